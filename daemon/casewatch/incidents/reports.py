"""What a partition tells the leader: how each visit to a step ended, and which cases deviated. A stored format."""

import msgspec
import numpy as np

from casewatch.arrays import Records
from casewatch.cases.traces import Traces
from casewatch.checks.contract import Deviation
from casewatch.incidents.board import END, START, Place

# Codes below those of the activities.
BEGUN = -1  # as `step`: the case has just arrived
STOPPED, ENDED = -1, -2  # as `next`: it stalled or timed out; it had an end marker

VISIT = np.dtype([("time", "i8"), ("wait", "f4"), ("step", "i4"), ("next", "i4")])  # `wait` is in seconds


class Hit(msgspec.Struct, array_like=True, gc=False):
    """A case that deviates at a place, told once."""

    visit: int  # how many of its report's visits came before it
    place: Place
    case_id: str
    time: int
    summary: str
    claim: str | None = None  # the id of an incident that the partition has named ahead of the leader


class Report(msgspec.Struct):
    activities: list[str]
    visits: Records  # VISIT
    hits: list[Hit]


def place_of(deviation: Deviation, traces: Traces, case: int, ended: bool, stalled: bool = False) -> Place:
    """`ended` says that an end marker closed the case, so that a missing end is no wait."""
    first, stop = traces.offsets[case : case + 2].tolist()
    event = min(first + deviation.position, stop)
    before = traces.vocabulary.activities[traces.activities[event - 1]] if event > first else START
    if stalled:
        return Place(deviation.activity, "wait")
    if event == stop:
        return Place(before, "next", END) if ended else Place(before, "wait")
    if (deviation.kind, deviation.field) == ("timing", "duration"):
        seen, usual = deviation.observed, deviation.expected[:1]
        soon = isinstance(seen, float) and any(isinstance(low, float) and seen < low for low in usual)
        return Place(before, "haste" if soon else "wait")
    if deviation.field is not None:
        return Place(deviation.activity, "field", deviation.field)
    return Place(before, "next", deviation.activity)
