"""How cases usually begin and end, which tells a case that was cut short from one that went wrong."""

from dataclasses import dataclass, replace

import numpy as np

from casewatch.arrays import Bools, Codes
from casewatch.cases.traces import ENDED, FORGOTTEN, MISSING_END, MISSING_START, STILL_OPEN, Traces

_UNDER_WAY = STILL_OPEN | MISSING_END
_USUAL_SHARE = 0.05  # of all cases
_TYPICAL_SHARE, _TELLING_SHARE = 0.5, 0.2  # of the activity's own events
_MOST_WAITS = 1 - _TELLING_SHARE / 2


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
            if doubt == MISSING_END:
                certain |= _overdue(traces)
            telling = (
                traces.flags & _UNDER_WAY != _UNDER_WAY if doubt == MISSING_END else np.ones(len(traces), np.bool_)
            )
            if certain.sum() >= max(telling.sum() // 4, 20):
                counts = np.bincount(edges[certain], minlength=size)
                often = counts >= _USUAL_SHARE * certain.sum()
            else:
                counts = np.bincount(edges[telling], minlength=size)
                often = counts >= counts.max(initial=0) / 2
            typical = (counts > 2) & (counts >= _TYPICAL_SHARE * events)
            if doubt == MISSING_END:  # a step that cases nearly always go on from is no sign of an end
                often &= counts >= _TELLING_SHARE * events
            return np.asarray(typical | (often & (counts > 0)))

        return cls(usual(_firsts(traces), MISSING_START), usual(_lasts(traces), MISSING_END))

    def settle(self, traces: Traces) -> Traces:
        """Drop the suspicion of a missing head or tail where the case begins or ends as cases do."""
        missing_start = traces.flags & FORGOTTEN != 0
        if self.starts is not None:
            missing_start |= (traces.flags & MISSING_START != 0) & ~_among(self.starts, _firsts(traces))
        missing_end = (traces.flags & MISSING_END != 0) & ~_among(self.ends, _lasts(traces))
        missing_end |= traces.flags & _UNDER_WAY == _UNDER_WAY
        flags = (
            (traces.flags & (ENDED | STILL_OPEN | FORGOTTEN))
            | missing_start * np.uint8(MISSING_START)
            | missing_end * np.uint8(MISSING_END)
        )
        return replace(traces, flags=flags)


def _overdue(traces: Traces) -> Bools:
    """The cases that were cut off after waiting longer than most waits at their last step.

    Any one may yet go on, but many such show that cases end there, even where a few go on after very long.
    """
    overdue, cut_off = np.zeros(len(traces), np.bool_), np.flatnonzero(traces.flags & _UNDER_WAY == MISSING_END)
    if len(cut_off):
        lasts, waits, ends = _lasts(traces)[cut_off], np.diff(traces.times), traces.offsets[1:] - 1
        steps = traces.activities.copy()
        steps[ends] = -1
        silences = traces.times[ends].max() - traces.times[ends[cut_off]]
        for step in np.flatnonzero(np.bincount(lasts) > 2).tolist():
            own = waits[steps[:-1] == step]
            overdue[cut_off] |= (lasts == step) & (silences > (np.quantile(own, _MOST_WAITS) if len(own) else 0))
    return overdue


def _firsts(traces: Traces) -> Codes:
    return traces.activities[traces.offsets[:-1]]


def _lasts(traces: Traces) -> Codes:
    return traces.activities[traces.offsets[1:] - 1]


def _among(usual: Bools, activities: Codes) -> Bools:
    return np.append(usual, False)[np.minimum(activities, len(usual))]
