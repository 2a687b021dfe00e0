"""What each activity's events may carry, and when they may happen: the attribute side of the model."""

import re
from dataclasses import dataclass

import numpy as np

from casewatch.arrays import Bools, Codes, Floats, Ints
from casewatch.checks.timing.calendar import Calendar
from casewatch.settings import Settings

FIRST_VALUE = 2  # added to a code in a key, which makes room for MISSING and UNTRACKED
# In order of preference, without case, punctuation or spaces. Most tools call the performer a resource.
_USER_FIELDS = (
    *("user", "username", "userid", "orgresource", "performer", "performedby", "originator", "actor", "assignee"),
    *("employee", "operator", "agent", "resource", "resourceid", "resourcename", "orgrole", "role"),
)


@dataclass(frozen=True, slots=True)
class Profile:
    """Column i of the tables is the field `fields[i]`. Identifier-like fields have no column."""

    fields: Codes
    user: int  # the column of the user attribute, or -1
    free: Bools  # [activity, column]: any value goes
    ranges: Floats  # [activity, column, 2]: the lowest and highest number allowed; NaN for none
    allowed: Ints  # the value_key of every other value allowed, and of MISSING where that is, ascending
    calendar: Calendar


def user_field(fields: list[str], settings: Settings) -> int | None:
    if (named := settings.scoring.user_field) is not None:
        return fields.index(named) if named in fields else None
    plain = [re.sub(r"[\W_]", "", name.lower()) for name in fields]
    return next((plain.index(name) for name in _USER_FIELDS if name in plain), None)


def value_keys(activities: Ints | int, column: Ints | int, columns: int, values: Ints | int) -> Ints:
    return np.asarray((activities * columns + column) << 32 | (values + FIRST_VALUE), np.int64)
