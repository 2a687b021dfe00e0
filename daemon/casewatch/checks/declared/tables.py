"""What the user declared: a drawn model and attribute rules. No refresh touches it."""

from dataclasses import dataclass

from casewatch.cases.vocabulary import Label
from casewatch.process.net import PetriNet
from casewatch.settings.rules import Rule


@dataclass(frozen=True, slots=True)
class Declared:
    net: PetriNet | None
    rules: tuple[Rule, ...]
    # The names that the net and the rules use. A model's vocabulary must hold them all.
    activities: tuple[str, ...]
    fields: tuple[str, ...]
    values: tuple[tuple[Label, ...], ...]  # one tuple a field
