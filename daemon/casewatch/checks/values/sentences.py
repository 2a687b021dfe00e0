"""Puts a case's broken relations into words. A field that goes wrong is told once, where it first does."""

import math
from typing import NamedTuple

import numpy as np

from casewatch.arrays import Floats
from casewatch.cases.traces import Traces
from casewatch.cases.vocabulary import Label
from casewatch.checks.confidence import THRESHOLD, Breaches, deviation_score, held
from casewatch.checks.contract import Deviation
from casewatch.checks.durations import spoken
from casewatch.checks.values import tables as kinds
from casewatch.checks.values.relations import ROUNDING
from casewatch.checks.values.tables import ANY, END, NO_TABLE, Relations
from casewatch.checks.words import MOST_EXPECTED, series
from casewatch.settings.alerts import Kind


class _Rule(NamedTuple):
    """A RULE in plain Python, which is quicker for one case at a time."""

    kind: int
    activity: int
    column: int
    other: int
    source: int
    table: int
    applied: int
    broken: int
    low: float
    high: float
    score: float


def explain(relations: Relations, scores: Floats, traces: Traces, breaches: Breaches, case: int) -> list[Deviation]:
    own, first = breaches.of_case(case), traces.offsets.item(case)
    found = [
        (event - first, _Rule(*relations.rules.item(at)), scores.item(at))
        for event, at in zip(own.events.tolist(), own.rules.tolist(), strict=True)
    ]
    telling = min(max([0, *(score for _, _, score in found)]), THRESHOLD)
    # For the same value, any reason says more than that it is not known.
    found.sort(key=lambda one: (one[0], one[1].kind == kinds.KNOWN, -one[2]))
    account, deviations = _Account(relations, traces, case), []
    told: set[int] = set()
    for position, rule, score in found:
        columns = {rule.column, rule.source if rule.kind <= kinds.FIXED else rule.column}
        if score >= telling and told.isdisjoint(columns):
            told |= columns
            deviations.append(account.tell(rule, position, score))
    return deviations


def _plain(number: float) -> float:
    """Without the digits that rounding may have added."""
    short = float(f"{number:.7g}" if abs(number) >= 1e4 else f"{number:.6g}")
    is_noise = number % 1 and float(np.float32(number)) == number and abs(short - number) <= ROUNDING * abs(number)
    return short if is_noise else float(number)


def _written(label: Label) -> str:
    return f"'{label}'" if isinstance(label, str) else f"{label:.12g}"


def _held(rule: _Rule) -> str:
    return held(rule.applied, rule.broken)


class _Account:
    def __init__(self, relations: Relations, traces: Traces, case: int) -> None:
        self._relations, self._traces, self._steps = relations, traces, traces.names(case)
        self._first, self._vocabulary = traces.offsets.item(case), traces.vocabulary

    def tell(self, rule: _Rule, position: int, score: float) -> Deviation:
        kind: Kind = "attribute"
        field: str | None = None
        if rule.kind == kinds.WITHIN:
            kind, field, (observed, expected, summary) = "timing", "duration", self._late(rule, position)
        elif rule.kind >= kinds.TAKES:
            kind = "skip" if rule.kind == kinds.TAKES else "insert"
            position, expected, summary = self._branch(rule, position)
            observed = self._steps[position] if position < len(self._steps) else None
        else:
            field, observed = self._name(rule.column), self._label(rule.column, position)
            expected, summary = self._value(rule, position, f"{field} {_written(observed)}")
        return Deviation(
            kind=kind,
            position=position,
            activity=self._steps[min(position, len(self._steps) - 1)],
            field=field,
            observed=observed,
            expected=expected,
            score=deviation_score(score),
            summary=summary,
        )

    def _value(self, rule: _Rule, position: int, value: str) -> tuple[list[Label], str]:
        step, column, source = self._steps[position], rule.column, rule.source
        if rule.kind == kinds.KNOWN:
            usual = self._keys(rule)
            words = f"{_held(rule)} cases have {series([*map(_written, usual)], 'or', MOST_EXPECTED)} there"
            return usual[:MOST_EXPECTED], f"'{step}' has {value}; {words}"
        if rule.kind == kinds.FIXED:
            keyed = self._latest(source, ANY, position + 1)
            table = self._relations.table(rule.table)
            (entry,) = table[table["key"] == self._reading(source, keyed)]
            fixed = self._label_of(column, float(entry["value"]))
            cases = f"{entry['agreeing']:,} of {entry['cases']:,} cases"
            key = f"{self._name(source)} {_written(self._label(source, keyed))}"
            return [fixed], f"'{step}' has {value}; {cases} with {key} have {_written(fixed)} there"
        earlier = self._latest(source, rule.other, position)
        other, before = self._steps[earlier], self._label(source, earlier)
        if rule.kind == kinds.DIFFERENT:
            return [], f"'{other}' and '{step}' have the same {value}; they differ in {_held(rule)} cases"
        had = _written(before) if source == column else f"{self._name(source)} {_written(before)}"
        usually = "it stays the same" if rule.other == ANY and source == column else "they are the same"
        return [before], f"'{step}' has {value}, but '{other}' had {had}; {usually} in {_held(rule)} cases"

    def _late(self, rule: _Rule, position: int) -> tuple[Label | None, list[Label], str]:
        earlier, times = self._latest(kinds.TIME, rule.other, position), self._traces.times
        seconds, limit = (times.item(self._first + position) - times.item(self._first + earlier)) / 1e6, rule.high / 1e6
        words = f"'{self._steps[position]}' came {spoken(seconds)} after '{self._steps[earlier]}'"
        usual = f"it usually takes {spoken(rule.low / 1e6)}, and at most {spoken(limit)} in {_held(rule)} cases"
        return seconds, [0.0, limit], f"{words}; {usual}"

    def _branch(self, rule: _Rule, position: int) -> tuple[int, list[Label], str]:
        column, other = rule.column, self._vocabulary.activities[rule.other]
        name, value = self._name(column), self._label(column, self._latest(column, ANY, position + 1))
        if rule.table != NO_TABLE:
            condition = series([*map(_written, self._keys(rule))], "or", MOST_EXPECTED)
        else:
            condition = f"above {rule.low:.12g}" if math.isfinite(rule.low) else f"below {rule.high:.12g}"
        ended = rule.activity == END
        reach = "end" if ended else f"reach '{self._steps[position]}'"
        cases = f"{_held(rule)} cases that {reach} with {name} {condition}"
        though = f"though {name} is {_written(value)}; {cases}"
        if rule.kind == kinds.AVOIDS:
            return self._steps.index(other), [], f"'{other}' was done {though} do without it"
        missing = (
            f"the case ended without '{other}'" if ended else f"'{other}' did not come before '{self._steps[position]}'"
        )
        return position, [other], f"{missing}, {though} have had it"

    def _latest(self, column: int, activity: int, stop: int) -> int:
        """The last position before `stop` at which that activity had the column."""
        stop = min(stop, len(self._steps))
        fitting = (
            at for at in reversed(range(stop)) if activity in (ANY, self._traces.activities.item(self._first + at))
        )
        return next(at for at in fitting if column == kinds.TIME or not math.isnan(self._reading(column, at)))

    def _keys(self, rule: _Rule) -> list[Label]:
        """The commonest first."""
        entries = sorted(self._relations.table(rule.table).tolist(), key=lambda entry: -entry[2])
        return [self._label_of(rule.column, key) for _, key, *_ in entries]

    def _name(self, column: int) -> str:
        return self._vocabulary.fields[self._relations.field_of(column)]

    def _reading(self, column: int, position: int) -> float:
        """A number or a code, or NaN."""
        field, numeric = self._relations.columns.item(column - 1)
        reading: float = (self._traces.numbers if numeric else self._traces.values).item(self._first + position, field)
        return reading if numeric or reading >= 0 else math.nan

    def _label(self, column: int, position: int) -> Label:
        return self._label_of(column, self._reading(column, position))

    def _label_of(self, column: int, reading: float) -> Label:
        field, numeric = self._relations.columns.item(column - 1)
        return _plain(reading) if numeric else self._vocabulary.values[field][int(reading)]
