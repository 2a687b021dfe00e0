"""What the user declared, which no refresh touches, and what is reported of it."""

from dataclasses import dataclass

import msgspec

from casewatch.cases.vocabulary import Label
from casewatch.checks.contract import Deviation
from casewatch.process.net import PetriNet
from casewatch.settings.rules import Rule, Severity


@dataclass(frozen=True, slots=True)
class Declared:
    net: PetriNet | None
    rules: tuple[Rule, ...]
    # The names that the net and the rules use. A model's vocabulary must hold them all.
    activities: tuple[str, ...]
    fields: tuple[str, ...]
    values: tuple[tuple[Label, ...], ...]  # one tuple a field


class Compliance(msgspec.Struct, frozen=True):
    """How many cases stand in each way with one rule."""

    rule: str
    severity: Severity
    kept: int
    broken: int
    pending: int  # something is still owed, and there is still time

    @property
    def applied(self) -> int:
        return self.kept + self.broken + self.pending


@dataclass(frozen=True, slots=True)
class Ruling:
    """A change in how a case stands with a rule."""

    rule: str
    severity: Severity
    deviations: list[Deviation]  # the latest first. None once the case keeps the rule again
    warning: bool  # a deadline is near, and nothing is broken
