"""How cases usually begin and end, which tells a case that was cut short from one that went wrong."""

from dataclasses import dataclass, replace

import numpy as np

from casewatch.arrays import Bools, Codes
from casewatch.cases.traces import ENDED, FORGOTTEN, HEADLESS, OPEN, TAILLESS, Traces

_USUAL_SHARE = 0.05  # of all cases
_TYPICAL_SHARE = 0.5  # of the activity's own events


@dataclass(frozen=True, slots=True)
class Boundaries:
    starts: Bools | None  # by activity. None where no beginning is to be excused
    ends: Bools

    @classmethod
    def of(cls, traces: Traces) -> "Boundaries":
        size = len(traces.vocabulary.activities)
        events = np.bincount(traces.activities, minlength=size)

        def usual(edges: Codes, doubt: int) -> Bools:
            certain = traces.flags & doubt == 0
            telling = traces.flags & OPEN == 0 if doubt == TAILLESS else np.ones(len(traces), np.bool_)
            if certain.sum() >= max(telling.sum() // 4, 20):
                counts = np.bincount(edges[certain], minlength=size)
                often = counts >= _USUAL_SHARE * certain.sum()
            else:
                counts = np.bincount(edges[telling], minlength=size)
                often = counts >= counts.max(initial=0) / 2
            typical = (counts > 2) & (counts >= _TYPICAL_SHARE * events)
            return np.asarray(typical | (often & (counts > 0)))

        return cls(usual(_firsts(traces), HEADLESS), usual(_lasts(traces), TAILLESS))

    def settle(self, traces: Traces) -> Traces:
        """Drop the suspicion of a missing head or tail where the case begins or ends as cases do."""
        headless = traces.flags & FORGOTTEN != 0
        if self.starts is not None:
            headless |= (traces.flags & HEADLESS != 0) & ~_among(self.starts, _firsts(traces))
        tailless = (traces.flags & TAILLESS != 0) & ~_among(self.ends, _lasts(traces))
        tailless |= traces.flags & OPEN != 0
        flags = (
            (traces.flags & (ENDED | OPEN | FORGOTTEN)) | headless * np.uint8(HEADLESS) | tailless * np.uint8(TAILLESS)
        )
        return replace(traces, flags=flags)


def _firsts(traces: Traces) -> Codes:
    return traces.activities[traces.offsets[:-1]]


def _lasts(traces: Traces) -> Codes:
    return traces.activities[traces.offsets[1:] - 1]


def _among(usual: Bools, activities: Codes) -> Bools:
    return np.append(usual, False)[np.minimum(activities, len(usual))]
