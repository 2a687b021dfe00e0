"""Puts what the kernel found into a deviation, in words that an auditor can check against the case."""

import math
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from casewatch.cases.traces import Traces
from casewatch.cases.vocabulary import MISSING, Label
from casewatch.checks.contract import Deviation
from casewatch.checks.declared import records as r
from casewatch.checks.declared.clauses import ELAPSED, MINUTE, WEEKDAY, Clause, Form, Scope
from casewatch.checks.declared.ledger import Duplicate
from casewatch.checks.words import MOST_EXPECTED, clock, quoted, series
from casewatch.settings.alerts import Kind
from casewatch.settings.conditions import ALWAYS, attributes
from casewatch.settings.rules import DAYS, EVERY_ACTIVITY, Rule, spans_of, weekdays_of

_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))
_LATEST = 250_000_000_000_000_000  # microseconds; inside the years that datetime has


@dataclass(frozen=True, slots=True)
class Finding:
    rule: Rule
    name: str
    clause: Clause
    traces: Traces
    first: int  # the case's first event
    length: int
    why: int
    position: int  # of the event that showed it, or of the next one to come
    other: int  # the earlier event that it concerns
    due: int
    duplicate: Duplicate | None
    timezone: str

    def event(self, position: int) -> int:
        return self.first + min(position, self.length - 1)

    def activity(self, position: int) -> str:
        return self.traces.vocabulary.activities[self.traces.activities.item(self.event(position))]

    def time(self, position: int) -> int:
        return int(self.traces.times.item(self.event(position)))

    def value(self, position: int, field: str) -> Label | None:
        """Text past `limits.values` is compared by its hash, and cannot be shown."""
        vocabulary, event = self.traces.vocabulary, self.event(position)
        if field not in vocabulary.fields:
            return None
        column = vocabulary.fields.index(field)
        code, number = self.traces.values.item(event, column), self.traces.numbers.item(event, column)
        return (
            vocabulary.values[column][code] if code >= 0 else None if code == MISSING or math.isnan(number) else number
        )

    def had(self, position: int, field: str, unshown: str = "another") -> str:
        if (value := self.value(position, field)) is not None:
            return f"{field} {_in_full(value)}"
        fields = self.traces.vocabulary.fields
        present = field in fields and self.traces.values[self.event(position), fields.index(field)] != MISSING
        return f"{unshown if present else 'no'} {field}"

    def moment(self, time: int) -> datetime:
        return datetime.fromtimestamp(max(min(time, _LATEST), -_LATEST // 5) // 1_000_000, ZoneInfo(self.timezone))

    def date(self, time: int) -> str:
        return f"{self.moment(time):%Y-%m-%d %H:%M:%S %Z}"


class _Words(NamedTuple):
    kind: Kind
    position: int
    fact: str
    demand: str  # follows "the rule"
    field: str | None = None
    observed: Label | None = None
    expected: tuple[Label, ...] = ()


def deviation_of(found: Finding) -> Deviation:
    form, rule = found.clause.form, found.rule
    if found.why in (r.OVERDUE, r.AWAITED, r.UNFINISHED, r.INTERRUPTED):
        words = _owed(found)
    elif form == Form.PAIR:
        words = _forbidden(found) if found.why == r.FORBIDDEN else _unprepared(found)
    else:
        words = _one_event(found) if form == Form.EVENT else _repeated(found)
    subject = f"rule '{found.name}'" if rule.name or rule.declare else "a rule"
    return Deviation(
        kind=words.kind,
        position=words.position,
        activity=found.activity(words.position),
        field=words.field,
        observed=words.observed,
        expected=list(words.expected[:MOST_EXPECTED]),
        score=(rule.warn_at or 0.0) if found.why == r.AWAITED else 1.0,
        summary=f"{words.fact}; {subject} {words.demand}.",
        rule=found.name,
        severity=rule.severity,
    )


def _one_event(found: Finding) -> _Words:
    clause, at, (field,) = found.clause, found.position, found.clause.fields
    subject = f"'{found.activity(at)}'"
    local = found.moment(found.time(at))
    day, minute = local.weekday(), local.hour * 60 + local.minute
    if field == WEEKDAY:
        days = tuple(DAYS[number] for number in weekdays_of(found.rule.days))
        fact, demand = f"{subject} was done on a {DAYS[day]}", f"allows only {series(days, 'or')}"
        return _Words("timing", at, fact, demand, "weekday", DAYS[day], days)
    if field == MINUTE:
        spans = [(clock(start), clock(end)) for start, end in spans_of(found.rule.hours)]
        fact = f"{subject} was done at {clock(minute)} ({found.timezone})"
        demand = f"allows only {series([' to '.join(span) for span in spans], 'or', MOST_EXPECTED)}"
        return _Words("timing", at, fact, demand, "hour", clock(minute), sum(spans[:2], ()))
    expected: tuple[Label, ...] = clause.values or ()
    demand = f"allows only {series(list(map(_in_full, expected)), 'or', MOST_EXPECTED)}" if expected else "requires one"
    if bounds := clause.bounds:
        limits = {
            word: limit for word, limit in (("at least", bounds.min), ("at most", bounds.max)) if limit is not None
        }
        expected = tuple(limits.values())
        demand = "requires " + " and ".join(f"{word} {_in_full(limit)}" for word, limit in limits.items())
    return _Words(
        "attribute", at, f"{subject} had {found.had(at, field)}", demand, field, found.value(at, field), expected
    )


def _repeated(found: Finding) -> _Words:
    clause, at, name = found.clause, found.position, found.activity(found.position)
    if duplicate := found.duplicate:
        had = series([found.had(at, field, "the same") for field in clause.fields], "and")
        fact = f"'{name}' had {had}, as case '{duplicate.earlier_case_id}' did on {found.date(duplicate.earlier_time)}"
        demand = f"allows one case{_window(found)}"
        observed = found.value(at, clause.fields[0])
        return _Words("attribute", at, fact, demand, clause.fields[0], observed, (duplicate.earlier_case_id,))
    if clause.form == Form.FIRST:
        demand = f"requires {_awaited(found)} first"
        return _Words("skip", at, f"The case began with '{name}'", demand, None, name, clause.activation.activities)
    if not clause.count:
        return _Words("insert", at, f"'{name}' was done{_because(found, at)}", "forbids that", None, name)
    return _Words("rework", at, f"'{name}' was repeated", f"allows it at most {_times(clause.count)}", None, name)


def _unprepared(found: Finding) -> _Words:
    """An activation without the earlier event that it needs. `other` is the latest of that activity, if any."""
    clause, at, other, name = found.clause, found.position, found.other, found.activity(found.position)
    place = {Scope.ANYWHERE: "before it", Scope.ALTERNATE: "before each", Scope.CHAIN: "right before it"}[clause.scope]
    demand = f"requires {_awaited(found)}{_window(found)} {place}"
    if other >= 0:
        for field in _related(clause):
            if (own := found.value(at, field)) != (others := found.value(other, field)) or own is None:
                fact = (
                    f"'{name}' had {found.had(at, field)}, and '{found.activity(other)}' had {found.had(other, field)}"
                )
                if own is not None or not clause.window or fact.count(f"had no {field}"):
                    return _Words("attribute", at, fact, demand, field, own, () if others is None else (others,))
        if clause.window:
            gap = found.time(at) - found.time(other)
            fact = f"'{name}' came {_span(gap)} after '{found.activity(other)}'"
            return _Words("timing", at, fact, demand, "duration", gap / 1e6, _seconds(clause))
    lacked = f"{_awaited(found)}{' of its own' * (clause.scope != Scope.ANYWHERE)}"
    fact = f"'{name}' was done{_because(found, at)} without {lacked}"
    return _Words("skip", at, fact, demand, None, name, clause.target.activities)


def _forbidden(found: Finding) -> _Words:
    clause, at, other, name = found.clause, found.position, found.other, found.activity(found.position)
    for field in clause.fields:
        fact = f"'{name}' had {found.had(at, field, 'the same')}, as '{found.activity(other)}' did"
        return _Words("attribute", at, fact, "requires them to differ", field, found.value(at, field))
    gap = f"{_span(found.time(at) - found.time(other))} " if clause.window else "right " * (clause.scope == Scope.CHAIN)
    had = "".join(f" with {found.had(at, field, 'such a')}" for field in _related(clause)[:1])
    fact = f"'{name}'{had} came {gap}after '{found.activity(other)}'"
    return _Words("insert", at, fact, f"forbids that{_window(found)}", None, name)


def _owed(found: Finding) -> _Words:
    """An event that had to come, or still has to. `other` is the one that called for it."""
    clause, other = found.clause, found.other
    awaited, caller = _awaited(found), f"'{found.activity(other)}'"
    if clause.form == Form.PAIR:
        place = "in the same case as" if clause.earlier else "right after" if clause.scope == Scope.CHAIN else "after"
        demand = f"requires {awaited}{_window(found)} {place} {caller}"
    elif clause.form == Form.LAST:
        demand = f"requires {_awaited(found)} last"
    else:
        demand = f"requires {awaited} at least {_times(clause.count)}{_window(found)}"
    if found.why in (r.OVERDUE, r.AWAITED):
        state = "is due" if found.why == r.AWAITED else "was not done"
        fact = f"{awaited[0].upper()}{awaited[1:]} {state} by {found.date(found.due)}"
        elapsed = None if found.why == r.AWAITED else (found.due - found.time(other)) / 1e6
        return _Words("timing", other, fact, demand, "duration", elapsed, _seconds(clause))
    if found.why == r.UNFINISHED:
        fact = f"The case ended with {caller if clause.form == Form.LAST else awaited + ' still to come'}"
        return _Words("skip", found.length, fact, demand, None, None, clause.awaits())
    name = found.activity(found.position)
    return _Words("skip", found.position, f"'{name}' came next after {caller}", demand, None, name, clause.awaits())


def _named(activities: tuple[str, ...], conditional: bool) -> str:
    names = ["any step" if name == EVERY_ACTIVITY else f"'{name}'" for name in activities]
    return "a fitting " * conditional + series(names, "or")


def _awaited(found: Finding) -> str:
    clause = found.clause
    if same := found.rule.same:
        return f"{_named(clause.awaits(), False)} with the same {series(same, 'and')}"
    conditions = clause.conditions()[1:] if clause.form == Form.PAIR else clause.conditions()
    return _named(clause.awaits(), any(condition != ALWAYS for condition in conditions))


def _related(clause: Clause) -> list[str]:
    return list(dict.fromkeys(attribute.name for attribute in attributes(clause.match)))


def _because(found: Finding, at: int) -> str:
    if found.clause.activation.condition == ALWAYS:
        return ""
    fields = dict.fromkeys(one.name for one in attributes(found.clause.activation.condition) if one.name != ELAPSED)
    return f" with {series([found.had(at, field, 'such a') for field in fields], 'and')}" if fields else ""


def _window(found: Finding) -> str:
    if not (window := found.clause.window):
        return ""
    if found.rule.working:
        return f" within {window[1] / 3.6e9:g} working hours"
    return f" between {_span(window[0])} and {_span(window[1])}" if window[0] else f" within {_span(window[1])}"


def _seconds(clause: Clause) -> tuple[float, ...]:
    return tuple(end / 1e6 for end in clause.window or ())


def _span(microseconds: int) -> str:
    """Exact to the second, since it is held against a limit."""
    rest, parts = microseconds // 1_000_000, []
    for unit, size in _UNITS:
        count, rest = divmod(rest, size)
        parts += [f"{count} {unit}{'s' * (count > 1)}"] * bool(count)
    return " ".join(parts) or f"{microseconds / 1e6:g} seconds"


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")


def _in_full(value: Label) -> str:
    """A rule compares every digit."""
    return f"{value:.15g}" if isinstance(value, float) else quoted(value)
