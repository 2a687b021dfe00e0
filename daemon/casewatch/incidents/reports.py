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

PAST = -(2**62)  # as the time of a hit: the case had closed before there was a model to judge it

# `wait` is in seconds. A visit that is `resumed` has been reported before, as stopped.
VISIT = np.dtype([("time", "i8"), ("wait", "f4"), ("step", "i4"), ("next", "i4"), ("resumed", "?")])


class Hit(msgspec.Struct, array_like=True, gc=False):
    """A case that deviates at a place, told once."""

    visit: int  # how many of its report's visits came before it
    place: Place
    time: int
    summary: str
    claim: str | None = None  # the id of an incident that the partition has named ahead of the leader
    wait: float = 0.0  # the seconds of silence, if that is what is wrong
    run: int = 1  # the cases that bear out a claim


class Report(msgspec.Struct):
    """Its entries are its visits and its hits, in the order that they came."""

    activities: list[str]
    visits: Records  # VISIT
    hits: list[Hit]

    def __len__(self) -> int:
        return len(self.visits) + len(self.hits)

    @property
    def time(self) -> int | None:
        return int(self.visits["time"].max()) if len(self.visits) else None

    def count_until(self, time: int) -> int:
        """The entries before the first visit that is later."""
        visits = int(np.maximum.accumulate(self.visits["time"]).searchsorted(time, "right"))
        return visits + sum(hit.visit <= visits for hit in self.hits)

    def split(self, entries: int) -> tuple["Report", "Report"]:
        hits = sum(hit.visit + rank < entries for rank, hit in enumerate(self.hits))
        visits = entries - hits
        later = [msgspec.structs.replace(hit, visit=hit.visit - visits) for hit in self.hits[hits:]]
        first = Report(self.activities, self.visits[:visits], self.hits[:hits])
        return first, Report(self.activities, self.visits[visits:], later)

    def compacted(self) -> "Report":
        """With only the activities that it uses."""
        visits = self.visits.copy()
        used = np.union1d(visits["step"], visits["next"])
        used = used[used >= 0]
        for column in (visits["step"], visits["next"]):
            column[column >= 0] = used.searchsorted(column[column >= 0])
        return Report([self.activities[code] for code in used.tolist()], visits, self.hits)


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
