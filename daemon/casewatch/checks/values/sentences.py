"""Puts a case's broken relations into words. A field that goes wrong is told once, where it first does."""

import numpy as np

from casewatch.arrays import Floats, Record, Records
from casewatch.cases.traces import Traces
from casewatch.cases.vocabulary import Label
from casewatch.checks.confidence import THRESHOLD, Breaches, deviation_score, held
from casewatch.checks.contract import Deviation
from casewatch.checks.durations import spoken
from casewatch.checks.values import tables as kinds
from casewatch.checks.values.relations import ROUNDING, readings_of
from casewatch.checks.values.tables import ANY, END, NO_TABLE, Relations
from casewatch.checks.words import MOST_EXPECTED, series
from casewatch.settings.alerts import Kind


def explain(relations: Relations, scores: Floats, traces: Traces, breaches: Breaches, case: int) -> list[Deviation]:
    own = breaches.of_case(case)
    telling = min(scores[own.rules].max(initial=0), THRESHOLD)
    account, deviations = _Account(relations, traces.take(np.array([case]))), []
    told: set[int] = set()
    vague = relations.rules["kind"][own.rules] == kinds.KNOWN  # any other reason for the same value says more
    for at in np.lexsort((-scores[own.rules], vague, own.events)).tolist():
        rule, score = relations.rules[own.rules[at]], scores[own.rules[at]]
        columns = {rule["column"], rule["source"] if rule["kind"] <= kinds.FIXED else rule["column"]}
        if score >= telling and told.isdisjoint(columns):
            told |= columns
            deviations.append(account.tell(rule, int(own.events[at] - traces.offsets[case]), score))
    return deviations


def _label_of(relations: Relations, traces: Traces, column: int, reading: float) -> Label:
    field, numeric = relations.columns[column - 1].tolist()
    return _plain(reading) if numeric else traces.vocabulary.values[field][int(reading)]


def _plain(number: float) -> float:
    """Without the digits that rounding may have added."""
    short = float(f"{number:.7g}" if abs(number) >= 1e4 else f"{number:.6g}")
    is_noise = number % 1 and float(np.float32(number)) == number and abs(short - number) <= ROUNDING * abs(number)
    return short if is_noise else float(number)


def _written(label: Label) -> str:
    return f"'{label}'" if isinstance(label, str) else f"{label:.12g}"


def _held(rule: Record) -> str:
    return held(int(rule["applied"]), int(rule["broken"]))


class _Account:
    def __init__(self, relations: Relations, case: Traces) -> None:
        self._relations, self._case, self._steps = relations, case, case.names(0)
        self._readings = readings_of(relations.columns, case.times, case.values, case.numbers)

    def tell(self, rule: Record, position: int, score: float) -> Deviation:
        kind: Kind = "attribute"
        field: str | None = None
        if rule["kind"] == kinds.WITHIN:
            kind, field, (observed, expected, summary) = "timing", "duration", self._late(rule, position)
        elif rule["kind"] >= kinds.TAKES:
            kind = "skip" if rule["kind"] == kinds.TAKES else "insert"
            position, expected, summary = self._branch(rule, position)
            observed = self._steps[position] if position < len(self._steps) else None
        else:
            field, observed = self._name(rule["column"]), self._label(rule["column"], position)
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

    def _value(self, rule: Record, position: int, value: str) -> tuple[list[Label], str]:
        step, column, source = self._steps[position], rule["column"], rule["source"]
        if rule["kind"] == kinds.KNOWN:
            usual = self._keys(rule)
            words = f"{_held(rule)} cases have {series([*map(_written, usual)], 'or', MOST_EXPECTED)} there"
            return usual[:MOST_EXPECTED], f"'{step}' has {value}; {words}"
        if rule["kind"] == kinds.FIXED:
            keyed = self._latest(source, ANY, position + 1)
            table = self._relations.table(rule["table"])
            (entry,) = table[table["key"] == self._readings[keyed, source]]
            fixed = _label_of(self._relations, self._case, column, entry["value"])
            cases = f"{entry['agreeing']:,} of {entry['cases']:,} cases"
            key = f"{self._name(source)} {_written(self._label(source, keyed))}"
            return [fixed], f"'{step}' has {value}; {cases} with {key} have {_written(fixed)} there"
        earlier = self._latest(source, rule["other"], position)
        other, before = self._steps[earlier], self._label(source, earlier)
        if rule["kind"] == kinds.DIFFERENT:
            return [], f"'{other}' and '{step}' have the same {value}; they differ in {_held(rule)} cases"
        had = _written(before) if source == column else f"{self._name(source)} {_written(before)}"
        usually = "it stays the same" if rule["other"] == ANY and source == column else "they are the same"
        return [before], f"'{step}' has {value}, but '{other}' had {had}; {usually} in {_held(rule)} cases"

    def _late(self, rule: Record, position: int) -> tuple[Label | None, list[Label], str]:
        earlier = self._latest(kinds.TIME, rule["other"], position)
        seconds, limit = float(self._case.times[position] - self._case.times[earlier]) / 1e6, float(rule["high"]) / 1e6
        words = f"'{self._steps[position]}' came {spoken(seconds)} after '{self._steps[earlier]}'"
        usual = f"it usually takes {spoken(rule['low'] / 1e6)}, and at most {spoken(limit)} in {_held(rule)} cases"
        return seconds, [0.0, limit], f"{words}; {usual}"

    def _branch(self, rule: Record, position: int) -> tuple[int, list[Label], str]:
        column, other = rule["column"], self._case.vocabulary.activities[rule["other"]]
        name, value = self._name(column), self._label(column, self._latest(column, ANY, position + 1))
        if rule["table"] != NO_TABLE:
            condition = series([*map(_written, self._keys(rule))], "or", MOST_EXPECTED)
        else:
            condition = f"above {rule['low']:.12g}" if np.isfinite(rule["low"]) else f"below {rule['high']:.12g}"
        ended = rule["activity"] == END
        reach = "end" if ended else f"reach '{self._steps[position]}'"
        cases = f"{_held(rule)} cases that {reach} with {name} {condition}"
        though = f"though {name} is {_written(value)}; {cases}"
        if rule["kind"] == kinds.AVOIDS:
            return self._steps.index(other), [], f"'{other}' was done {though} do without it"
        missing = (
            f"the case ended without '{other}'" if ended else f"'{other}' did not come before '{self._steps[position]}'"
        )
        return position, [other], f"{missing}, {though} have had it"

    def _latest(self, column: int, activity: int, stop: int) -> int:
        """The last position before `stop` at which that activity had the column."""
        fitting = ~np.isnan(self._readings[:stop, column]) & (
            (self._case.activities[:stop] == activity) | (activity == ANY)
        )
        return int(np.flatnonzero(fitting)[-1])

    def _keys(self, rule: Record) -> list[Label]:
        """The commonest first."""
        table: Records = self._relations.table(rule["table"])
        keys = table["key"][np.argsort(-table["cases"], kind="stable")].tolist()
        return [_label_of(self._relations, self._case, rule["column"], key) for key in keys]

    def _name(self, column: int) -> str:
        return self._case.vocabulary.fields[self._relations.field_of(column)]

    def _label(self, column: int, position: int) -> Label:
        return _label_of(self._relations, self._case, column, self._readings[position, column])
