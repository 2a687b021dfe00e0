"""Writes what a model has learned as rules, for a person to review and adopt."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from casewatch.cases.traces import Traces
from casewatch.checks.confidence import MOST_BROKEN
from casewatch.checks.declared.rules import RuleBook
from casewatch.checks.invariants.check import InvariantsCheck
from casewatch.checks.listing import Condition, Invariant, invariants_of
from casewatch.checks.values.scoring import ValuesCheck
from casewatch.model.reference import Model
from casewatch.settings import Settings
from casewatch.settings.rules import Rule

_OPENING = """\
# Rules that casewatch proposes. Each held in nearly every case of one log, which does not make it required.
# Keep those that you mean, give them a name and a severity, and pass the file with --config.
"""
_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))

Keys = dict[str, Any]


def write_proposals(path: Path, traces: Traces, model: Model, settings: Settings) -> int:
    """Each is counted as the rule that it has become, which may say more than the invariant did. Returns how many."""
    traces = model.boundaries.settle(traces.recoded(model.vocabulary))
    learned = invariants_of(model.section(InvariantsCheck), model.section(ValuesCheck), model.vocabulary)
    proposed = list({repr(keys): keys for invariant in learned for keys in _rules_of(invariant, traces)}.values())
    proposed.sort(key=lambda keys: keys["activity"])
    parts = []
    if proposed:
        book = RuleBook(msgspec.convert(proposed, list[Rule]), settings)
        for keys, row in zip(proposed, book.compliance(book.audit_log(traces).totals), strict=True):
            if row.kept and row.broken <= MOST_BROKEN * (decided := row.kept + row.broken):
                lines = "".join(f"{key} = {_toml(value)}\n" for key, value in keys.items())
                parts.append(f"# Held in {row.kept:,} of {decided:,} cases.\n[[rules]]\n{lines}")
    path.write_text("\n".join([_OPENING, *parts]), "utf-8")
    return len(parts)


def _rules_of(invariant: Invariant, traces: Traces) -> Iterator[Keys]:
    kind, keys = invariant.kind, Keys(activity=invariant.activity)
    if invariant.when:
        keys["when"] = {invariant.when.field: _wanted(invariant.when, traces)}
    if kind in ("after", "not_after", "followed_by"):
        yield keys | {kind: invariant.other} | ({"within": _rounded_up(invariant.within)} if invariant.within else {})
    elif kind in ("same", "different"):
        yield keys | {"after": invariant.other, kind: [invariant.field]}
    elif kind == "at_most":
        yield keys | {kind: invariant.limit}
    elif kind == "never_with":
        yield keys | {"not_after": invariant.other}
        yield keys | {"activity": invariant.other, "not_after": invariant.activity}


def _wanted(condition: Condition, traces: Traces) -> object:
    """A rule's range includes its ends and an invariant's does not, so an end that occurs moves to its neighbour."""
    if condition.values:
        return list(condition.values)
    numbers, bounds = traces.numbers[:, traces.vocabulary.fields.index(condition.field)], {}
    for key, end, side in (("min", condition.above, 1), ("max", condition.below, -1)):
        if end is not None:
            inside = (side * numbers)[side * numbers > side * end]
            bounds[key] = side * float(inside.min()) if np.any(numbers == end) and len(inside) else end
    return bounds


def _rounded_up(seconds: float) -> str:
    unit, size = next(((unit, size) for unit, size in _UNITS if seconds >= 3 * size), _UNITS[-1])
    return f"{math.ceil(seconds / size)}{unit}"


def _toml(value: object) -> str:
    """TOML writes text, numbers and lists as JSON does. Its own writers would lose the comments and inline tables."""
    if isinstance(value, dict):
        keys = (key if key.isascii() and key.isidentifier() else _toml(key) for key in value)
        return "{ " + ", ".join(map("{} = {}".format, keys, map(_toml, value.values()))) + " }"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
