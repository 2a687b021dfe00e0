"""Everything that changes a partition's cases."""

from dataclasses import dataclass

from casewatch.arrays import Codes
from casewatch.cases.rows import Arrivals


@dataclass(frozen=True, slots=True)
class Events:
    arrivals: Arrivals
    new_slots: Codes


@dataclass(frozen=True, slots=True)
class Tick:
    elapsed: int


@dataclass(frozen=True, slots=True)
class StallLimits:
    """From the model: the silence after each activity at which a case has stalled."""

    stall_after: dict[str, int]


@dataclass(frozen=True, slots=True)
class Hold:
    """The activities after which gaps teach no timeout, because an incident is under way."""

    activities: list[str]


class Reissue:
    """Close every dormant case again, as its next revision."""


class Finish:
    """The log is over: close every open case."""


Input = Events | Tick | StallLimits | Hold | Reissue | Finish
