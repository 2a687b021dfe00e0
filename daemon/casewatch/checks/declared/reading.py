"""Reads what the user declared."""

import re
from pathlib import Path

from msgspec import structs

from casewatch.cases.vocabulary import Label
from casewatch.checks.declared.clauses import as_read, clauses_of, constants
from casewatch.checks.declared.tables import Declared
from casewatch.errors import InputError
from casewatch.process.formats.reading import DRAWING_SUFFIXES, read_net
from casewatch.process.net import PetriNet
from casewatch.settings import Settings
from casewatch.settings.declare import CONSTRAINT
from casewatch.settings.rules import EVERY_ACTIVITY, Rule

_DECLARE = ".decl"


def load_declared(settings: Settings) -> Declared | None:
    """The rules, and what `model.path` holds if a person wrote that. None when there is neither."""
    path, rules = settings.model.path or "", rules_as_read(settings)
    if path.lower().endswith(_DECLARE):
        return declare(None, rules + read_constraints(Path(path)))
    return declare(read_net(Path(path), settings.model.pool) if is_drawn(path) else None, rules)


def rules_as_read(settings: Settings) -> tuple[Rule, ...]:
    """With allowed values in the form that a vocabulary holds."""
    return tuple(
        structs.replace(rule, allow={name: as_read(constants(values), settings) for name, values in rule.allow.items()})
        for rule in settings.rules
    )


def read_constraints(path: Path) -> tuple[Rule, ...]:
    """A rule for each constraint of a Declare file. What it says of activities and attributes constrains nothing."""
    try:
        lines = [line.strip() for line in path.read_text("utf-8-sig").splitlines()]
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from None
    except ValueError:
        raise InputError(f"cannot use the model {path}: it is not UTF-8 text") from None
    with_commas = [line[8:].strip() for line in lines if line.startswith("activity ") and "," in line]
    rules = []
    for number, line in enumerate(lines, 1):
        if line.startswith(("#", "activity ", "bind ")) or not line or (":" in line and not CONSTRAINT.match(line)):
            continue
        for name in with_commas:
            line = re.sub(rf"(?<=[\[,]) ?({re.escape(name)})(?=[,\]])", r' "\1"', line, count=2)
        try:
            rules.append(Rule(declare=line))
        except ValueError as error:
            raise InputError(f"cannot use the model {path}: line {number}, {line[:200]}: {error}") from None
    if not rules:
        raise InputError(f"cannot use the model {path}: it has no constraint, such as Response[order, pay] | | |")
    return tuple(rules)


def is_drawn(path: str) -> bool:
    """Written by a person, and not learned."""
    return path.lower().endswith((*DRAWING_SUFFIXES, _DECLARE))


def declare(net: PetriNet | None, rules: tuple[Rule, ...]) -> Declared | None:
    if net is None and not rules:
        return None
    activities = set(net.activities() if net else ())
    values: dict[str, dict[Label, None]] = {}
    for clause in clauses_of(rules):
        activities.update(clause.activation.activities, clause.target.activities)
        for name in clause.attributes():
            values.setdefault(name, {}).update(dict.fromkeys(clause.values or () if name in clause.fields else ()))
    named = tuple(sorted(activities - {EVERY_ACTIVITY}))
    return Declared(net, rules, named, tuple(values), tuple(map(tuple, values.values())))
