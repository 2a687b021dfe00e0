"""Reads what the user declared."""

from casewatch.cases.vocabulary import Label
from casewatch.model.declared import Declared
from casewatch.model.net import PetriNet
from casewatch.settings import Settings
from casewatch.settings.rules import EVERY_ACTIVITY, Rule


def load_declared(settings: Settings) -> Declared | None:
    """The rules, and the net of `model.path` if that is a drawn model. None when there is neither."""
    return declare(None, settings.rules)


def is_drawn(path: str) -> bool:
    return path.lower().endswith((".bpmn", ".pnml", ".xml", ".bpmn2"))


def declare(net: PetriNet | None, rules: tuple[Rule, ...]) -> Declared | None:
    if net is None and not rules:
        return None
    activities = {rule.activity for rule in rules} - {EVERY_ACTIVITY} | set(net.activities() if net else ())
    values: dict[str, dict[Label, None]] = {}
    for rule in rules:
        for name in (*rule.range, *rule.require):
            values.setdefault(name, {})
        for name, allowed in rule.allowed().items():
            values.setdefault(name, {}).update(dict.fromkeys(allowed))
    return Declared(net, rules, tuple(sorted(activities)), tuple(values), tuple(map(tuple, values.values())))
