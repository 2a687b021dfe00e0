"""Declared rules, put in the place of what the attribute profile and timing have learned."""

import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

import numpy as np

from casewatch.cases.vocabulary import MISSING, Label, Vocabulary
from casewatch.checks.consistency.profile import FIRST_VALUE, Profile, user_field, value_keys
from casewatch.checks.timing.calendar import always_open
from casewatch.checks.timing.tables import TimingTables
from casewatch.settings import Settings
from casewatch.settings.binding import Binding
from casewatch.settings.rules import DAY_MINUTES, Rule


def timing_under_rules(timing: TimingTables, vocabulary: Vocabulary, rules: Sequence[Rule]) -> TimingTables:
    """Days and hours that are declared are checked as declared, so timing has no more to say of them."""
    calendar = deepcopy(timing.calendar)
    for activity, own in _by_activity(vocabulary.activities[: len(calendar.days)], rules).items():
        if own.days() is not None:
            calendar.set_days(activity, range(7))
        if own.minutes() is not None:
            calendar.set_minutes(activity, np.ones(DAY_MINUTES, np.bool_))
    return replace(timing, calendar=calendar)


def profile_under_rules(profile: Profile, vocabulary: Vocabulary, settings: Settings) -> Profile:
    """Where several rules bind one activity, all hold. The vocabulary may have grown since the profile was learned."""
    if not settings.rules:
        return profile
    profile, by_activity = _widened(profile, vocabulary, settings), _by_activity(vocabulary.activities, settings.rules)
    columns = len(profile.fields)
    replaced: list[int] = []
    added, required = [profile.allowed[:0]], []
    for activity, own in by_activity.items():
        if (days := own.days()) is not None:
            profile.calendar.set_days(activity, days)
        if (minutes := own.minutes()) is not None:
            profile.calendar.set_minutes(activity, np.isin(np.arange(DAY_MINUTES), minutes))
        for column, field in enumerate(profile.fields.tolist()):
            name = vocabulary.fields[field]
            if own.requires(name):
                required.append(value_keys(activity, column, columns, MISSING))
            if own.values(name) is not None or own.range(name):
                values, profile.ranges[activity, column] = _allowed(own, name, vocabulary.values[field])
                profile.free[activity, column] = False
                replaced.append(activity * columns + column)
                added.append(value_keys(activity, column, columns, np.array([MISSING, *values], np.int64)))
    kept = profile.allowed[~np.isin(profile.allowed >> 32, replaced)]
    return replace(profile, allowed=np.setdiff1d(np.concatenate([kept, *added]), np.array(required, np.int64)))


def _by_activity(names: list[str], rules: Sequence[Rule]) -> dict[int, Binding]:
    found = {at: Binding(rules, name) for at, name in enumerate(names)}
    return {activity: own for activity, own in found.items() if own.rules}


def _widened(profile: Profile, vocabulary: Vocabulary, settings: Settings) -> Profile:
    """A copy with a row for every activity and a column for every declared field. Anything goes in the new cells."""
    declared = {name for rule in settings.rules for name in (*rule.allow, *rule.range, *rule.require)}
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


def _allowed(own: Binding, name: str, labels: list[Label]) -> tuple[list[int], tuple[float, float]]:
    """The codes of the field's allowed values if the rules list any, or else its range."""
    listed, bounds = own.values(name), own.range(name)
    if listed is None:
        return [], bounds or (-math.inf, math.inf)
    values = {
        value for value in listed if not bounds or (not isinstance(value, str) and bounds[0] <= value <= bounds[1])
    }
    return [code for code, label in enumerate(labels) if label in values], (math.nan, math.nan)
