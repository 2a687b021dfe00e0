"""The deviations that many cases of a scored log share, each with its likely causes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from casewatch.cases.traces import Traces
from casewatch.incidents.causes import find_causes
from casewatch.verdicts.records import Cause, Verdict

_FEWEST_CASES = 5
_MOST_DEVIATIONS, _EXAMPLES = 20, 5
_MOST_OTHERS = 20_000  # cases to compare with


@dataclass(frozen=True, slots=True)
class CommonDeviation:
    summary: str  # as one of its cases was told
    cases: int
    examples: list[str]
    causes: list[Cause]


def common_deviations(
    traces: Traces, verdicts: Sequence[Verdict], most: int = _MOST_DEVIATIONS
) -> list[CommonDeviation]:
    """The commonest first. A case counts by its first deviation, and is compared with the others that have its step."""
    alike: defaultdict[object, list[int]] = defaultdict(list)
    for case, verdict in enumerate(verdicts):
        if verdict.anomalous and verdict.deviations and not verdict.suppressed:
            first = verdict.deviations[0]
            alike[first.kind, first.activity, first.field, first.rule].append(case)
    groups = sorted((cases for cases in alike.values() if len(cases) >= _FEWEST_CASES), key=len, reverse=True)
    return [_explained(traces, verdicts, cases) for cases in groups[:most]]


def _explained(traces: Traces, verdicts: Sequence[Verdict], cases: list[int]) -> CommonDeviation:
    first, names = verdicts[cases[0]].deviations[0], traces.vocabulary.activities
    there = np.flatnonzero(traces.activities == (names.index(first.activity) if first.activity in names else -1))
    positions = np.full(len(traces), -1)
    owners = np.searchsorted(traces.offsets, there, "right") - 1
    positions[owners] = there - traces.offsets[owners]
    positions[cases] = np.minimum([verdicts[case].deviations[0].position for case in cases], traces.lengths[cases] - 1)
    compared = np.flatnonzero(positions >= 0)
    # Thinned alike, since the shares within each group are all that matters.
    own = np.array(cases)[:: 1 + len(cases) // _MOST_OTHERS]
    others = np.setdiff1d(compared, cases, assume_unique=True)
    compared = np.union1d(others[:: 1 + len(compared) // _MOST_OTHERS], own)
    some = traces.take(compared)
    causes = find_causes(some, some.offsets[:-1] + positions[compared], np.isin(compared, own))
    return CommonDeviation(first.summary, len(cases), [traces.case_ids[case] for case in cases[:_EXAMPLES]], causes)
