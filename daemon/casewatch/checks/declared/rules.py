"""Checks events against the declared rules: who may do an activity, with what, and when."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from casewatch.arrays import Bools, Codes, Floats, Ints
from casewatch.cases.traces import Traces
from casewatch.cases.vocabulary import MISSING, UNTRACKED, Label, Vocabulary, index_of
from casewatch.checks.contract import Deviation
from casewatch.checks.timing.calendar import week_minutes
from casewatch.checks.words import MOST_EXPECTED, clock, series
from casewatch.settings.alerts import Kind
from casewatch.settings.binding import Binding
from casewatch.settings.rules import DAY_MINUTES, DAYS, EVERY_ACTIVITY, Rule

_ROUNDING = 1e-6  # an untracked number keeps about six digits
Breach = tuple[Kind, str, Label | None, list[Label], str]  # kind, field, observed, expected, and the rest of a sentence


@dataclass(frozen=True, slots=True)
class _FieldTable:
    """One row for each activity that has rules, after row 0 for all others."""

    column: int
    listed: Bools  # only some values are allowed
    allowed: Bools  # [row, code]; the last column stands for every value that the model does not know
    numbers: Floats  # [row, n]: the allowed values that are numbers, then NaN
    ranged: Bools
    bounds: Floats  # [row, 2]
    required: Bools

    def breaches(self, rows: Codes, values: Codes, numbers: Floats) -> tuple[Bools, Bools, Bools]:
        """Of the allowed values, of the range, and of the need for a value."""
        codes, numbers = values[:, self.column], numbers[:, self.column]
        unlisted = self.listed[rows] & (codes >= 0)
        unlisted &= ~self.allowed[rows, np.clip(codes, 0, self.allowed.shape[1] - 1)]
        slack = np.where(codes == UNTRACKED, _ROUNDING * np.abs(numbers), 0)
        if len(at := np.flatnonzero(self.listed[rows] & (codes == UNTRACKED))):
            # Declared text always keeps its code, so untracked text is none of it.
            unlisted[at] = ~(np.abs(self.numbers[rows[at]] - numbers[at, None]) <= slack[at, None]).any(axis=1)
        inside = (numbers + slack >= self.bounds[rows, 0]) & (numbers - slack <= self.bounds[rows, 1])
        return unlisted, self.ranged[rows] & (codes != MISSING) & ~inside, self.required[rows] & (codes == MISSING)


class RuleCheck:
    """All the rules that name an activity, or every activity, hold at once."""

    def __init__(self, rules: Sequence[Rule], vocabulary: Vocabulary, timezone: str) -> None:
        self._timezone = timezone
        named = [EVERY_ACTIVITY, *sorted({rule.activity for rule in rules} - {EVERY_ACTIVITY})]
        row_of = index_of(named)
        self._rows = np.array([*(row_of.get(name, 0) for name in vocabulary.activities), 0], np.int32)
        self._bindings = [Binding(rules, name) for name in named]
        fields = sorted({name for rule in rules for name in (*rule.allow, *rule.range, *rule.require)})
        self._fields = {name: self._table(name, vocabulary) for name in fields}
        self._days = np.ones((len(named), len(DAYS)), np.bool_)
        self._minutes = np.ones((len(named), DAY_MINUTES), np.bool_)
        for row, binding in enumerate(self._bindings):
            for table, allowed in ((self._days, binding.days()), (self._minutes, binding.minutes())):
                if allowed is not None:
                    table[row] = np.isin(np.arange(table.shape[1]), allowed)
        self._timed = not (self._days.all() and self._minutes.all())

    def _table(self, field: str, vocabulary: Vocabulary) -> _FieldTable:
        column = vocabulary.fields.index(field)
        code_of = index_of(vocabulary.values[column])
        lists = [binding.values(field) for binding in self._bindings]
        allowed = np.zeros((len(lists), len(code_of) + 1), np.bool_)
        numeric = [[value for value in values or () if not isinstance(value, str)] for values in lists]
        numbers = np.full((len(lists), max(map(len, numeric))), np.nan)
        bounds = np.tile([-np.inf, np.inf], (len(lists), 1))
        for row, values in enumerate(lists):
            allowed[row, [code_of[value] for value in values or ()]] = True
            numbers[row, : len(numeric[row])] = numeric[row]
            bounds[row] = self._bindings[row].range(field) or bounds[row]
        listed = np.array([values is not None for values in lists])
        required = np.array([binding.requires(field) for binding in self._bindings])
        return _FieldTable(column, listed, allowed, numbers, np.isfinite(bounds).any(axis=1), bounds, required)

    def _rows_of(self, activities: Codes) -> Codes:
        return self._rows[np.minimum(activities, len(self._rows) - 1)]

    def broken(self, activities: Codes, times: Ints, values: Codes, numbers: Floats) -> Bools:
        rows, broken = self._rows_of(activities), np.zeros(len(activities), np.bool_)
        for table in self._fields.values():
            for breaches in table.breaches(rows, values, numbers):
                broken |= breaches
        if self._timed:
            days, minutes = np.divmod(week_minutes(times, self._timezone), DAY_MINUTES)
            broken |= ~(self._days[rows, days] & self._minutes[rows, minutes])
        return broken

    def explain(self, traces: Traces, case: int, position: int) -> list[Deviation]:
        event = int(traces.offsets[case]) + position
        activity = traces.vocabulary.activities[traces.activities[event]]
        rows = self._rows_of(traces.activities[event : event + 1])
        return [
            Deviation(
                kind=kind,
                position=position,
                activity=activity,
                field=field,
                observed=observed,
                expected=expected[:MOST_EXPECTED],
                score=1.0,
                summary=f"'{activity}' {words}.",
            )
            for kind, field, observed, expected, words in (
                *self._wrong_values(traces, event, rows),
                *self._wrong_times(traces.times[event : event + 1], int(rows[0])),
            )
        ]

    def _wrong_values(self, traces: Traces, event: int, rows: Codes) -> Iterator[Breach]:
        one = np.s_[event : event + 1]
        for field, table in self._fields.items():
            unlisted, outside, missing = table.breaches(rows, traces.values[one], traces.numbers[one])
            code, number = traces.values[event, table.column], float(traces.numbers[event, table.column])
            seen = traces.vocabulary.values[table.column][code] if code >= 0 else None if np.isnan(number) else number
            had = f"had another {field}" if seen is None else f"had {field} {_quoted(seen)}"
            allowed = self._bindings[int(rows[0])].values(field) or []
            if missing[0]:
                yield "attribute", field, None, allowed, f"had no {field}; a rule requires one"
            elif unlisted[0]:
                yield (
                    "attribute",
                    field,
                    seen,
                    allowed,
                    f"{had}; a rule allows only {_any_of(list(map(_quoted, allowed)))}",
                )
            elif outside[0]:
                limits = zip(("at least", "at most"), table.bounds[rows[0]].tolist(), strict=True)
                given = {word: limit for word, limit in limits if np.isfinite(limit)}
                words = " and ".join(f"{word} {_quoted(limit)}" for word, limit in given.items())
                yield "attribute", field, seen, list(given.values()), f"{had}; a rule requires {words}"

    def _wrong_times(self, time: Ints, row: int) -> Iterator[Breach]:
        day, minute = divmod(int(week_minutes(time, self._timezone)[0]), DAY_MINUTES)
        if not self._days[row, day]:
            days = [DAYS[number] for number in np.flatnonzero(self._days[row])]
            words = f"was done on a {DAYS[day]}; a rule allows only {_any_of(days, len(DAYS))}"
            yield "timing", "weekday", DAYS[day], list(days), words
        if not self._minutes[row, minute]:
            edges = [
                clock(int(edge)) for edge in np.flatnonzero(np.diff(self._minutes[row], prepend=False, append=False))
            ]
            spans = _any_of([f"{start} to {end}" for start, end in zip(edges[::2], edges[1::2], strict=True)])
            words = f"was done at {clock(minute)} ({self._timezone}); a rule allows only {spans}"
            yield "timing", "hour", clock(minute), list(edges[:4]), words


def _quoted(value: Label) -> str:
    return f"'{value}'" if isinstance(value, str) else f"{value:.15g}"


def _any_of(options: list[str], most: int = MOST_EXPECTED) -> str:
    return series(options, "or", most) or "what another rule forbids"
