"""Finds what was declared and matches no event. A control with a mistyped name would otherwise pass in silence."""

import difflib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import compress, islice
from typing import Literal

from casewatch.checks.declared.clauses import Clause, Form, as_read, clauses_of
from casewatch.checks.declared.reading import load_declared
from casewatch.checks.declared.rules import names_of
from casewatch.checks.declared.tables import Declared
from casewatch.events.batch import EventBatch
from casewatch.events.packed import values_of
from casewatch.process.names import comparable
from casewatch.settings import Settings
from casewatch.settings.conditions import Attribute, Constant, comparisons
from casewatch.settings.rules import EVERY_ACTIVITY

_MOST_REMEMBERED = 2_000  # names of one kind, among which the nearest is sought
_TIMING_FIELDS = ("duration", "weekday", "hour")

Owner = tuple[Literal["rule", "suppression", "task"], str]


@dataclass(frozen=True, slots=True)
class _Need:
    """An event of this activity, with this attribute, with this value."""

    activity: str = EVERY_ACTIVITY
    field: str | None = None
    value: Constant | None = None
    numeric: bool = False


class Coverage:
    """Costs nothing more once every name has been seen."""

    def __init__(self, declared: Declared | None, settings: Settings) -> None:
        self._needs = dict.fromkeys(_needs(declared, settings))
        self.owners = list(dict.fromkeys(owner for owner, _ in self._needs))
        self._activities: set[str] = set()
        self._fields: set[str] = set()
        self._values: dict[str, set[str]] = {}

    def see(self, events: EventBatch) -> None:
        if not self._needs:
            return
        activities = set(values_of(events.activities))
        activities |= set(map(comparable, activities))
        _remember(self._activities, activities)
        _remember(self._fields, events.attributes)
        found: dict[tuple[str, str], set[object]] = {}
        for owner, need in list(self._needs):
            if need.activity != EVERY_ACTIVITY and need.activity not in activities:
                continue
            if need.field is not None:
                if (need.activity, need.field) not in found:
                    found[need.activity, need.field] = self._values_at(events, need.activity, need.field)
                values = found[need.activity, need.field]
                numbers = (not isinstance(value, str) for value in values)
                if not (any(numbers) if need.numeric else values if need.value is None else need.value in values):
                    continue
            del self._needs[owner, need]

    def waiting(self) -> set[tuple[str, str]]:
        """The rules, suppressions and drawn tasks that name what no event has had."""
        return {owner for owner, _ in self._needs}

    def sentences(self) -> list[str]:
        told = (
            f"the {'drawn ' * (kind == 'task')}{kind} '{name}' matches nothing: {self._lack(need)}"
            for (kind, name), need in self._needs
        )
        return list(dict.fromkeys(told))

    def _values_at(self, events: EventBatch, activity: str, field: str) -> set[object]:
        column = events.attributes.get(field, ())
        spellings = {
            name for name in set(values_of(events.activities)) if activity in (comparable(name), EVERY_ACTIVITY)
        }
        rows = compress(column, map(spellings.__contains__, events.activities))
        values = set[object](rows) - {None}
        _remember(self._values.setdefault(field, set()), [value for value in values if isinstance(value, str)])
        return values

    def _lack(self, need: _Need) -> str:
        if need.field is None or (need.activity != EVERY_ACTIVITY and need.activity not in self._activities):
            return f"no event has the activity '{need.activity}'{_nearest(need.activity, self._activities)}"
        if need.field not in self._fields:
            return f"no event has the attribute '{need.field}'{_nearest(need.field, self._fields)}"
        events = "no event" if need.activity == EVERY_ACTIVITY else f"no '{need.activity}' event"
        if need.value is not None:
            nearest = _nearest(need.value, self._values.get(need.field, ())) if isinstance(need.value, str) else ""
            return f"{events} has {need.field} {need.value!r}{nearest}"
        return f"{events} has {'a number in ' * need.numeric}the attribute '{need.field}'"


def unmatched(settings: Settings, events: EventBatch, declared: Declared | None = None) -> list[str]:
    """`declared` stands in for what the settings declare."""
    coverage = Coverage(declared or load_declared(settings), settings)
    coverage.see(events)
    return coverage.sentences()


def _needs(declared: Declared | None, settings: Settings) -> Iterator[tuple[Owner, _Need]]:
    if declared:
        names = names_of(declared.rules)
        for clause in clauses_of(declared.rules):
            yield from ((("rule", names[clause.rule]), need) for need in _needs_of(clause, settings))
        for task in declared.net.activities() if declared.net else ():
            yield ("task", task), _Need(comparable(task))
    for one in settings.suppress:
        owner: Owner = (
            "suppression",
            " ".join(str(key) for key in (one.kind, one.activity, one.field, one.value) if key),
        )
        if one.activity:
            yield owner, _Need(one.activity)
        if one.field and one.field not in _TIMING_FIELDS:
            yield owner, _Need(field=one.field, value=None if one.value is None else as_read([one.value], settings)[0])


def _needs_of(clause: Clause, settings: Settings) -> Iterator[_Need]:
    own, target = clause.activation, clause.target
    yield from map(_Need, (*own.activities, *target.activities))
    if clause.form == Form.EVENT:  # an allowed value need never occur
        yield from (_Need(own.activities[0], field) for field in set(clause.fields) & set(clause.attributes()))
    conditions = [(own.condition, own, own), (target.condition, target, target)]
    for condition, activation, other in conditions + [(clause.match, own, target)] * (clause.form == Form.PAIR):
        for test in comparisons(condition):
            values = (
                as_read(test.right, settings) if test.operator in ("=", "in") and isinstance(test.right, tuple) else ()
            )
            for side in (test.left, test.right):
                if isinstance(side, Attribute) and side.name in clause.attributes():
                    for activity in (other if side.of_target else activation).activities:
                        yield _Need(activity, side.name, numeric=test.operator[0] in "<>")
                        yield from (_Need(activity, side.name, value) for value in values)


def _remember(known: set[str], names: Collection[str]) -> None:
    known.update(islice((name for name in names if name not in known), max(_MOST_REMEMBERED - len(known), 0)))


def _nearest(name: str, known: Collection[str]) -> str:
    spellings = {other.casefold()[:200]: other for other in sorted(known)}
    nearest = difflib.get_close_matches(name.casefold()[:200], spellings, n=1, cutoff=0)
    return f"; the nearest is '{spellings[nearest[0]]}'" if nearest else ""
