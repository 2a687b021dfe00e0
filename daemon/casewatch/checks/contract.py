"""What every check does. tests/checks/test_contract.py holds each of them to it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

import msgspec

from casewatch.arrays import Bools, Flags, Floats, Ints
from casewatch.cases.traces import Steps, Traces
from casewatch.cases.vocabulary import Label, Vocabulary
from casewatch.checks.fields import FieldProfile, profile_fields
from casewatch.process.net import ProcessGraph
from casewatch.settings import Settings
from casewatch.settings.alerts import Kind

Section = TypeVar("Section")

# What `screen` says of a step, if not 0. True counts as RECENT_STEPS.
RECENT_STEPS = 1  # the case is worth judging, and its last few dozen steps will show why
WHOLE_CASE = 2  # only the whole case will. That costs its length, so say it once for each fault


class Deviation(msgspec.Struct, frozen=True, kw_only=True):
    """One thing that went wrong in a case."""

    kind: Kind
    position: int  # from 0. For a skip, the event after the gap, which is the trace's length if the end is missing
    activity: str  # the activity at `position`, or the last one if the end is missing
    field: str | None = None  # the attribute; for timing "duration", "weekday" or "hour"
    observed: Label | None  # the activity or value seen; a duration is in seconds
    expected: list[Label]  # the skipped steps, the usual steps or values (at most 5), or a range's two ends
    score: float  # in [0, 1]
    summary: str  # one sentence that an operator can act on
    rule: str | None = None  # the name of the declared rule that was broken
    severity: str | None = None  # that rule's
    # The judge fills in these two.
    check: str | None = None
    attributes: dict[str, Label] = {}  # of the event at `position`

    @property
    def likeness(self) -> object:
        """Equal for the same thing going wrong in different cases."""
        return self.kind, self.activity, self.field, None if self.kind == "timing" else self.observed


@dataclass(frozen=True, slots=True)
class Findings:
    scores: Floats  # one a case, finite and in nats: the higher, the more speaks against the case
    explain: Callable[[int], list[Deviation]]  # strongest first. Called for few cases, so words are made only here
    # No deviation names a field, so there is nothing to add once another check has told of the steps.
    of_steps: Bools | bool = False


@dataclass(frozen=True)
class TrainingSet:
    traces: Traces  # in the codes of the model to be. There may be none, and up to half may be faulty
    settings: Settings
    graph: ProcessGraph

    @cached_property
    def fields(self) -> FieldProfile:
        return profile_fields(self.traces)


@dataclass(frozen=True, slots=True)
class Learned(Generic[Section]):
    section: Section | None  # None if there is nothing to check
    held_out: Findings | None = None  # each training case as if it had been left out. None if `judge` gives that


@dataclass(frozen=True, slots=True)
class Context:
    """The rest of the model. The vocabulary may have grown since the section was learned."""

    vocabulary: Vocabulary
    graph: ProcessGraph
    settings: Settings  # its rules are the model's, and its time zone is today's


class Check(ABC, Generic[Section]):
    """One instance serves one partition under one model. No result depends on what else is in a call."""

    name: ClassVar[str]
    section_type: ClassVar[type[Any]]  # a dataclass of arrays and plain values. A new field needs only a default
    version: ClassVar[int] = 1  # any other change needs the next version, and `migrate`
    threshold: ClassVar[float] = 0.0  # the score above which a case alerts, unless calibration asks for more
    binding: ClassVar[bool] = (
        False  # it is declared and not learned, so past its threshold it alerts under any settings
    )
    depth = 6  # the columns of `Steps.activities` that it needs

    def __init__(self, section: Section, context: Context) -> None:
        self.section, self.context = section, context

    @classmethod
    def learn(cls, training: TrainingSet, previous: Section | None) -> Learned[Section]:
        """`previous` is in the codes of the previous model."""
        return Learned(None)

    @classmethod
    def migrate(cls, version: int, stored: dict[str, Any]) -> dict[str, Any]:
        """A section as an earlier version stored it, in today's form."""
        return stored

    @abstractmethod
    def screen(self, steps: Steps) -> Bools | Flags:
        """The steps after which an open case is worth judging, in constant time a step."""

    @abstractmethod
    def judge(self, traces: Traces) -> Findings:
        """Whole cases, or open ones so far. It keeps no state."""

    def measure(self, traces: Traces) -> dict[str, Floats]:
        """Numbers that every verdict publishes, by name."""
        return {}

    def follow(self, steps: Steps, wanted: Ints) -> dict[str, Floats]:
        """Takes in every step, and gives what `measure` would give of a case so far at the ascending `wanted` ones."""
        return {}

    def stall_limits(self) -> dict[str, int]:
        """By activity, the microseconds of silence after which to ask `stall`."""
        return {}

    def stall(self, traces: Traces, case: int, silence_us: int) -> Deviation | None:
        """What is wrong with an open case that has been silent this long, if anything."""
        return None
