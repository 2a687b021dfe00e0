"""What a perspective reports about cases. The perspectives are evidence, extreme numbers, timing and declared rules."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import msgspec

from casewatch.arrays import Bools, Floats
from casewatch.cases.traces import Steps, Traces
from casewatch.cases.vocabulary import Label
from casewatch.settings.alerts import Kind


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

    @property
    def likeness(self) -> object:
        """Equal for the same thing going wrong in different cases."""
        return self.kind, self.activity, self.field, None if self.kind == "timing" else self.observed


@dataclass(frozen=True, slots=True)
class Findings:
    # One a case: the natural log of the odds that it is anomalous. A perspective is calibrated so that 0 is the point
    # at which an operator wants an alert by default. Values are finite, and rank cases on both sides of 0.
    log_odds: Floats
    # A case's deviations, strongest first. Called for few cases, so words are made only here.
    explain: Callable[[int], list[Deviation]]


class Perspective(Protocol):
    """One instance serves one partition under one model. No result depends on what else is in the call."""

    def suspect(self, steps: Steps) -> Bools:
        """The steps after which an open case is worth examining. Constant time a step."""

    def examine(self, traces: Traces) -> Findings:
        """Judge whole cases, or open ones so far. It keeps no state."""
