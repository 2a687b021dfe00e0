"""The learned relations between values, and the limits of numbers, as the model holds them."""

from dataclasses import dataclass, field

import numpy as np

from casewatch.arrays import Floats, Ints, Records

# Each is about `column` at every event of `activity`. An earlier value is the latest of `source` at the activity
# `other`, and "the case's" value is the latest at any activity, this event included.
SAME = 0  # it equals the earlier value
DIFFERENT = 1  # it does not
FIXED = 2  # it is the table's entry for the case's value of `source`
KNOWN = 3  # it is in the table
WITHIN = 4  # it is the time, and at most `high` after the earlier one
# These apply if the case's value is in the table, or without one, above `low` and below `high`.
TAKES = 5  # `other` has come before
AVOIDS = 6  # it has not

ANY = -1  # as `other`: whichever activity
END = -1  # as `activity`: the case's end
NO_TABLE = -1
TIME = 0  # the column
RULE = np.dtype(
    [(name, "<i4") for name in ("kind", "activity", "column", "other", "source", "table", "applied", "broken")]
    + [(name, "<f8") for name in ("low", "high", "score")]
)
# Of the `cases` that have the key, so many are `agreeing` on the value.
ENTRY = np.dtype([("table", "<i4"), ("key", "<i4"), ("cases", "<i4"), ("agreeing", "<i4"), ("value", "<f8")])
COLUMN = np.dtype([("field", "<i4"), ("numeric", "?")])


@dataclass(frozen=True, slots=True)
class Relations:
    columns: Records = field(default_factory=lambda: np.zeros(0, COLUMN))  # those after TIME
    rules: Records = field(default_factory=lambda: np.zeros(0, RULE))  # in order of activity
    entries: Records = field(default_factory=lambda: np.zeros(0, ENTRY))

    def field_of(self, column: int) -> int:
        return int(self.columns["field"][column - 1])

    def table(self, table: int) -> Records:
        entries: Records = self.entries[self.entries["table"] == table]
        return entries


@dataclass(frozen=True, slots=True)
class ValueTables:
    fields: Ints  # those with limits
    limits: Floats  # [one of `fields`, lowest and highest]: past these a number is unlike any that its field has held
    seen: Floats  # likewise: the range of the training cases, without their own outliers
    relations: Relations = field(default_factory=Relations)
