"""Reads what the user declared."""

from pathlib import Path

from msgspec import structs

from casewatch.cases.vocabulary import Label
from casewatch.checks.declared.tables import Declared
from casewatch.errors import InputError
from casewatch.events.values import ValueReader
from casewatch.process.automaton import followed
from casewatch.process.firing import TooManyStates
from casewatch.process.formats.bpmn_reading import read_diagram
from casewatch.process.formats.checking import net_of_diagram
from casewatch.process.formats.pnml import read_pnml
from casewatch.process.formats.xml import read_root, tag
from casewatch.process.net import PetriNet
from casewatch.settings import Settings
from casewatch.settings.base import clean_text
from casewatch.settings.rules import EVERY_ACTIVITY, Allowed, Rule


def load_declared(settings: Settings) -> Declared | None:
    """The rules, and the net of `model.path` if that is a drawn model. None when there is neither."""
    path = settings.model.path
    return declare(read_drawn(Path(path)) if path and is_drawn(path) else None, rules_as_read(settings))


def rules_as_read(settings: Settings) -> tuple[Rule, ...]:
    """With names and values as they come out of an event, where the text "112" is the number 112."""

    def as_read(rule: Rule) -> Rule:
        read = ValueReader(settings, whole_log=False).read
        allow: dict[str, Allowed | tuple[Allowed, ...]] = {
            clean_text(field): tuple(
                dict.fromkeys(old if new is None else new for old in values for new in read(field, [old]))
            )
            for field, values in rule.allowed().items()
        }
        ranges = {clean_text(field): bounds for field, bounds in rule.range.items()}
        require = tuple(map(clean_text, rule.require))
        return structs.replace(rule, activity=clean_text(rule.activity), allow=allow, range=ranges, require=require)

    return tuple(map(as_read, settings.rules))


def read_drawn(path: Path) -> PetriNet:
    """The net of a BPMN or PNML file. It is sound, and has the traces of the drawing's complete runs."""
    try:
        root = read_root(path)
        if tag(root) not in ("definitions", "pnml"):
            raise InputError(f"it is neither BPMN 2.0 nor PNML: its root element is <{tag(root)}>")
        net = read_pnml(root) if tag(root) == "pnml" else net_of_diagram(read_diagram(root))
        if not net.activities():
            raise InputError("none of its steps has a name")
        followed(net)
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from None
    except (InputError, TooManyStates) as error:
        raise InputError(f"cannot use the model {path}: {error}") from None
    return net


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
