"""Declared rules, put in the place of what the attribute profile and timing have learned."""

import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

import numpy as np

from casewatch.cases.vocabulary import MISSING, Label, Vocabulary, index_of
from casewatch.checks.consistency.profile import FIRST_VALUE, Profile, user_field, value_keys
from casewatch.checks.declared.clauses import MINUTE, WEEKDAY, Clause, Form, clauses_of
from casewatch.checks.timing.calendar import always_open
from casewatch.checks.timing.tables import TimingTables
from casewatch.settings import Settings
from casewatch.settings.conditions import ALWAYS
from casewatch.settings.rules import DAY_MINUTES, Rule


def timing_under_rules(timing: TimingTables, vocabulary: Vocabulary, rules: Sequence[Rule]) -> TimingTables:
    """Days and hours that are declared are checked as declared, so timing has no more to say of them."""
    calendar = deepcopy(timing.calendar)
    for activity, field in _demands(vocabulary.activities[: len(calendar.days)], rules):
        if field == WEEKDAY:
            calendar.set_days(activity, range(7))
        if field == MINUTE:
            calendar.set_minutes(activity, np.ones(DAY_MINUTES, np.bool_))
    return replace(timing, calendar=calendar)


def profile_under_rules(profile: Profile, vocabulary: Vocabulary, settings: Settings) -> Profile:
    """Where several rules bind one activity, all hold. The vocabulary may have grown since the profile was learned."""
    if not (demands := _demands(vocabulary.activities, settings.rules)):
        return profile
    profile = _widened(profile, vocabulary, {field for _, field in demands}, settings)
    column_of, columns = index_of([vocabulary.fields[field] for field in profile.fields]), len(profile.fields)
    replaced: list[int] = []
    added, required = [profile.allowed[:0]], []
    for (activity, field), clauses in demands.items():
        listed, bounds = _allowed(clauses)
        if field == WEEKDAY:
            profile.calendar.set_days(activity, map(int, listed or ()))
        elif field == MINUTE:
            profile.calendar.set_minutes(activity, np.isin(np.arange(DAY_MINUTES), list(listed or ())))
        elif (column := column_of.get(field)) is not None:
            if any(clause.values is None and clause.bounds is None for clause in clauses):
                required.append(value_keys(activity, column, columns, MISSING))
            if any(clause.values or clause.bounds for clause in clauses):
                labels = vocabulary.values[profile.fields[column]]
                values = [code for code, label in enumerate(labels) if label in (listed or ())]
                profile.ranges[activity, column] = bounds if listed is None else math.nan
                profile.free[activity, column] = False
                replaced.append(activity * columns + column)
                added.append(value_keys(activity, column, columns, np.array([MISSING, *values], np.int64)))
    kept = profile.allowed[~np.isin(profile.allowed >> 32, replaced)]
    return replace(profile, allowed=np.setdiff1d(np.concatenate([kept, *added]), np.array(required, np.int64)))


def _demands(activities: list[str], rules: Sequence[Rule]) -> dict[tuple[int, str], list[Clause]]:
    """By activity and field, the clauses that hold for every such event."""
    demands: dict[tuple[int, str], list[Clause]] = {}
    for clause in clauses_of(rules):
        if clause.form == Form.EVENT and clause.activation.condition == ALWAYS:
            for activity in (at for at, name in enumerate(activities) if clause.activation.takes(name)):
                demands.setdefault((activity, clause.fields[0]), []).append(clause)
    return demands


def _widened(profile: Profile, vocabulary: Vocabulary, declared: set[str], settings: Settings) -> Profile:
    """A copy with a row for every activity and a column for every declared field. Anything goes in the new cells."""
    fields = profile.fields.tolist()
    fields += [field for field, name in enumerate(vocabulary.fields) if name in declared and field not in fields]
    rows, columns = profile.free.shape
    new = np.ones((len(vocabulary.activities), len(fields)), np.bool_)
    new[:rows, :columns] = False
    free, ranges, calendar = new.copy(), np.full((*new.shape, 2), np.nan), always_open(len(new))
    free[:rows, :columns], ranges[:rows, :columns] = profile.free, profile.ranges
    calendar.days[:rows], calendar.minutes[:rows] = profile.calendar.days, profile.calendar.minutes
    activities, its_columns = np.divmod(profile.allowed >> 32, max(columns, 1))
    old = value_keys(activities, its_columns, len(fields), (profile.allowed & 0xFFFF_FFFF) - FIRST_VALUE)
    activities, its_columns = np.nonzero(new)
    allowed = np.union1d(old, value_keys(activities, its_columns, len(fields), MISSING))
    user = user_field(vocabulary.fields, settings)
    return Profile(
        np.array(fields, np.int32), fields.index(user) if user in fields else -1, free, ranges, allowed, calendar
    )


def _allowed(clauses: list[Clause]) -> tuple[set[Label] | None, tuple[float, float]]:
    """The values that all the clauses allow, if any lists some, and the range that all do."""
    ranges = [clause.bounds for clause in clauses if clause.bounds]
    low = max((bounds.min for bounds in ranges if bounds.min is not None), default=-math.inf)
    high = min((bounds.max for bounds in ranges if bounds.max is not None), default=math.inf)
    lists = [set(clause.values) for clause in clauses if clause.values]
    listed = set.intersection(*lists) if lists else None
    if listed and ranges:
        listed = {value for value in listed if not isinstance(value, str) and low <= value <= high}
    return listed, (low, high)
