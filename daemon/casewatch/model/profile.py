"""What each activity's events may carry, and when they may happen: the attribute side of the model."""

from dataclasses import dataclass

from casewatch.arrays import Bools, Codes, Floats, Ints
from casewatch.model.calendar import Calendar

FIRST_VALUE = 2  # added to a code in a key, which makes room for MISSING and UNTRACKED


@dataclass(frozen=True, slots=True)
class Profile:
    """Column i of the tables is the field `fields[i]`. Identifier-like fields have no column."""

    fields: Codes
    user: int  # the column of the user attribute, or -1
    free: Bools  # [activity, column]: anything goes
    ranges: Floats  # [activity, column, 2]: the lowest and highest number allowed; NaN for none
    allowed: Ints  # the value_key of every other value allowed, ascending
    calendar: Calendar


def value_keys(activities: Ints, column: int, columns: int, values: Ints) -> Ints:
    return (activities * columns + column) << 32 | (values + FIRST_VALUE)
