"""What the leader tells every partition: the incidents, and what is usual. These are stored formats."""

import math
from functools import lru_cache
from typing import Literal, NamedTuple

import msgspec
import xxhash

from casewatch.verdicts.records import Cause, IncidentKind

START = ""  # as a step: where a case is before its first event. No activity has this name
END = ""  # as the next activity: an end marker

Aspect = Literal["next", "field", "wait", "haste", "fewer", "more"]


class Place(NamedTuple):
    """Where in the process a trouble shows. Whatever goes wrong at one place is one incident."""

    step: str  # the activity that the cases had reached
    aspect: Aspect
    name: str = ""  # the next activity, or the field

    @property
    def tag(self) -> str:
        """Its incidents are TAG-1, TAG-2 and so on, so a partition can name one before the leader has answered."""
        return _tag_of(self)


@lru_cache(4096)
def _tag_of(place: Place) -> str:
    return xxhash.xxh32_hexdigest(ascii(tuple(place)).encode())


class Symptom(msgspec.Struct, frozen=True):
    """One way in which the cases of an incident differ from the others."""

    kind: IncidentKind
    place: Place
    next: str | None = None  # slower, faster: the activity waited for
    limit: float = 0.0  # waiting, slower, faster: the wait in seconds that sets its cases apart


class Incident(msgspec.Struct, kw_only=True):
    """Times are event time, in microseconds."""

    id: str
    symptoms: list[Symptom]  # the one that describes it best comes first
    since: int
    latest: int  # its newest case
    until: int | None = None  # when it stopped. An accepted one goes on until the model in use finds it normal
    accepted_by: str | None = None
    accepted_at: int | None = None  # by a person: on the wall clock
    note: str = ""
    cases: int = 0
    share: float = 0.0  # of the cases that reached its step; for arrivals, of the usual number
    usual: float = 0.0
    summary: str = ""
    examples: list[str] = []  # its first cases
    causes: list[Cause] = []
    aliases: list[str] = []  # other ids that partitions gave it

    @property
    def status(self) -> Literal["open", "resolved", "accepted"]:
        return "accepted" if self.accepted_by is not None else "open" if self.until is None else "resolved"

    @property
    def kind(self) -> IncidentKind:
        first = self.symptoms[0]
        return "waiting" if first.kind == "deviation" and first.place.aspect == "wait" else first.kind

    def overlaps(self, begin: int, end: int) -> bool:
        return end >= self.since and (self.until is None or begin <= self.until)


class Board(msgspec.Struct, kw_only=True):
    incidents: list[Incident] = []  # the oldest first
    numbers: dict[str, int] = {}  # by a place's tag: the number of its latest incident
    usual: dict[str, float] = {}  # by a place's tag: the share of cases that deviate there, unless it is tiny
    threshold: float = math.inf  # the evidence on which a partition may open an incident by itself
    young: bool = False  # the stream is, so a partition opens one only to stop a flood of alerts

    @property
    def open(self) -> list[Incident]:
        return [incident for incident in self.incidents if incident.status == "open"]

    @property
    def held(self) -> list[str]:
        """The activities whose waits must teach no timeout."""
        places = (symptom.place for incident in self.open for symptom in incident.symptoms)
        return sorted({place.step for place in places if place.aspect in ("wait", "haste")})
