"""The learned invariants and relations as plain records, with names, for a person to review."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from casewatch.cases.vocabulary import Label, Vocabulary
from casewatch.checks.invariants import tables as flow
from casewatch.checks.values import tables as data

Template = Literal[
    "after", "not_after", "followed_by", "never_with", "at_most", "at_least", "as_often_as", "same", "different"
]

_OF_FLOW: dict[int, Template] = {
    flow.PRECEDENCE: "after",
    flow.NOT_AFTER: "not_after",
    flow.RESPONSE: "followed_by",
    flow.NOT_TOGETHER: "never_with",
    flow.AT_MOST: "at_most",
    flow.AT_LEAST: "at_least",
    flow.EQUAL_COUNTS: "as_often_as",
}
_OF_DATA: dict[int, Template] = {
    data.SAME: "same",
    data.DIFFERENT: "different",
    data.WITHIN: "after",
    data.TAKES: "after",
    data.AVOIDS: "not_after",
}


@dataclass(frozen=True, slots=True)
class Condition:
    """The field has one of the values, or without any, lies strictly between the bounds."""

    field: str
    values: tuple[Label, ...] = ()
    above: float | None = None
    below: float | None = None


@dataclass(frozen=True, slots=True)
class Invariant:
    """Read as "`activity` `kind` `other`". With `same` and `different`, the other came before."""

    kind: Template
    activity: str
    held: int  # cases
    applied: int
    other: str | None = None
    field: str | None = None
    limit: int | None = None
    within: float | None = None  # seconds
    when: Condition | None = None


def invariants_of(
    invariants: flow.InvariantTables | None, values: data.ValueTables | None, vocabulary: Vocabulary
) -> list[Invariant]:
    """Those that speak of single activities, without any that follow from the others."""
    of_flow = _without_implied(list(_of_flow(invariants, vocabulary.activities))) if invariants else []
    return [*of_flow, *(_of_data(values.relations, vocabulary) if values else ())]


def _of_flow(tables: flow.InvariantTables, activities: list[str]) -> Iterator[Invariant]:
    names = dict(zip(tables.terms[:-1, 0].tolist(), activities, strict=False))
    for kind, a, b, applied, broken, _ in tables.rules.tolist():
        if kind in (flow.AT_MOST, flow.AT_LEAST) and a in names:
            yield Invariant(_OF_FLOW[kind], names[a], applied - broken, applied, limit=b)
        elif kind in _OF_FLOW and a in names and b in names:
            yield Invariant(_OF_FLOW[kind], names[a], applied - broken, applied, names[b])


def _without_implied(found: list[Invariant]) -> list[Invariant]:
    others: dict[tuple[str, str], set[str]] = {}
    for one in found:
        if one.other:
            others.setdefault((one.kind, one.activity), set()).add(one.other)
            if one.kind == "never_with":
                others.setdefault((one.kind, one.other), set()).add(one.activity)
    limits = {one.activity: one.limit for one in reversed(found) if one.kind == "at_most"}

    def of(kind: str, activity: str) -> set[str]:
        return others.get((kind, activity), set())

    def is_implied(one: Invariant) -> bool:
        a, b = one.activity, one.other or ""
        match one.kind:
            case "at_most":
                return one.limit != limits[a]
            case "after" | "followed_by":
                return any(b in of(one.kind, between) for between in of(one.kind, a))
            case "not_after":
                by_once = limits.get(a) == 1 and a in of("after", b)
                by_next = any(b in of("not_after", later) for later in of("followed_by", a))
                return by_once or by_next or bool(of("not_after", a) & of("after", b))
            case "never_with":
                return bool(of("never_with", a) & of("after", b) or of("never_with", b) & of("after", a))
            case _:
                return False

    return [one for one in found if not is_implied(one)]


def _of_data(relations: data.Relations, vocabulary: Vocabulary) -> Iterator[Invariant]:
    for rule in relations.rules:
        kind, applied = int(rule["kind"]), int(rule["applied"])
        if kind not in _OF_DATA or rule["activity"] == data.END or rule["other"] == data.ANY:
            continue
        activity, other = vocabulary.activities[rule["activity"]], vocabulary.activities[rule["other"]]
        found = Invariant(_OF_DATA[kind], activity, applied - int(rule["broken"]), applied, other)
        if kind == data.WITHIN:
            yield replace(found, within=float(rule["high"]) / 1e6)
            continue
        field = relations.field_of(rule["column"])
        if kind < data.TAKES:
            yield replace(found, field=vocabulary.fields[field])
        else:
            keys = relations.table(rule["table"])["key"].tolist()
            above, below = (float(rule[end]) if np.isfinite(rule[end]) else None for end in ("low", "high"))
            values = tuple(vocabulary.values[field][key] for key in keys)
            yield replace(found, when=Condition(vocabulary.fields[field], values, above, below))
