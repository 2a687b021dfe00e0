"""The values, ranges, days and hours that are allowed for each activity."""

import numpy as np

from casewatch.arrays import Bools, Ints, distinct
from casewatch.cases.traces import Traces
from casewatch.cases.vocabulary import MISSING, UNTRACKED
from casewatch.checks.consistency.profile import Profile, user_field, value_keys
from casewatch.checks.fields import FieldProfile, Role, profile_fields, range_of
from casewatch.checks.timing.calendar_learning import learn_calendar
from casewatch.checks.timing.history import recall
from casewatch.samples import by_group, examples_of, numbered
from casewatch.settings import Settings

_OPEN_SHARE = 0.2  # of an activity's values that no other case has: too many more are still to come
_FEWEST_CASES = 10  # to tell that
_RARE = 0.05  # a value this much rarer than the activity's typical one is taken for an anomaly
_MOST_DROPPED = 0.05  # of the activity's events


def learn_profile(traces: Traces, settings: Settings, known: FieldProfile | None = None) -> Profile:
    vocabulary = traces.vocabulary
    size, activities = len(vocabulary.activities), traces.activities.astype(np.int64)
    cases = traces.owners
    user = user_field(vocabulary.fields, settings)
    known = known or profile_fields(traces)
    numeric = [field != user and role is Role.NUMBER for field, role in enumerate(known.roles)]
    fields = sorted({*known.having(Role.CATEGORY, Role.NUMBER), *([] if user is None else [user])})

    free = np.repeat(np.bincount(activities, minlength=size)[:, None] == 0, len(fields), axis=1)
    ranges = np.full((size, len(fields), 2), np.nan)
    allowed = [np.zeros(0, np.int64)]
    for column, field in enumerate(fields):
        values, numbers = traces.values[:, field].astype(np.int64), traces.numbers[:, field]
        measured = ~np.isnan(numbers) & numeric[field]
        for activity, sample in by_group(activities[measured], numbers[measured]):
            ranges[activity, column] = range_of(sample)[:2]
        # The numbers count as one value, so that a rare gap or word among them is seen to be rare.
        keys = value_keys(activities, column, len(fields), np.where(measured, UNTRACKED, values))
        examples, kinds = examples_of(keys)
        owners = activities[examples]
        spread = _cases_with(kinds, cases)
        met = np.bincount(owners, spread, size)
        free[:, column] |= (met >= _FEWEST_CASES) & (np.bincount(owners, spread == 1, size) > _OPEN_SHARE * met)
        listed = (values[examples] != UNTRACKED) & ~measured[examples] & ~free[owners, column]
        allowed.append(keys[examples[listed & _is_usual(owners, np.bincount(kinds))]])
    may_lack, its_column = np.nonzero(free)
    allowed.append(value_keys(may_lack, its_column, len(fields), MISSING))
    events_a_case = len(activities) / max(len(traces), 1)
    calendar = learn_calendar(recall(traces, None)[0], size, events_a_case, settings.timezone)
    column = fields.index(user) if user in fields else -1
    return Profile(np.array(fields, np.int32), column, free, ranges, distinct(np.concatenate(allowed)), calendar)


def _cases_with(kinds: Ints, cases: Ints) -> Ints:
    """How many cases have each kind of value."""
    return np.bincount(distinct(kinds << 32 | cases) >> 32)


def _is_usual(owners: Ints, counts: Ints) -> Bools:
    """For each activity's values, given in order of activity: is it too common to be put down to anomalies?"""
    shares = counts / np.bincount(owners, counts)[owners]
    typical = np.bincount(owners, shares**2)[owners]
    order = np.lexsort((counts, owners))
    rarer = np.empty(len(shares))  # each activity's shares add up to 1
    rarer[order] = np.cumsum(shares[order]) - numbered(owners)[1]
    usual: Bools = (shares >= _RARE * typical) | (rarer > _MOST_DROPPED)
    return usual
