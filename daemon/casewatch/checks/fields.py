"""The one profile of the fields: which hold categories, numbers or identifiers, and how far a number reaches."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import numpy as np

from casewatch.arrays import Bools, Floats, Ints, distinct, run_starts
from casewatch.cases.traces import Traces
from casewatch.cases.vocabulary import MISSING, UNTRACKED

COMMON = 0.02  # of cases. What so many have is a kind of case, however odd it looks

_FEWEST_CASES = 10  # to tell that values do not come back
_LATER = 0.3  # the share of cases, the latest, on which the earlier ones' values are put to the test
_MOST = 0.8  # of a field's values: the rest may be stray words among numbers, or have no code
_FEW_NUMBERS = 12  # so few distinct numbers are categories
_STICKY = 0.3  # an identifier is worth following if this share of events repeats the value before
_REACH = 5  # times the distance from the median to the furthest ordinary number


class Role(Enum):
    """The value tells a user what becomes of such a field."""

    CATEGORY = "scored"
    NUMBER = "scored as a number"
    CASE_KEY = "scored for changes within a case: most cases bring a new value"
    IDENTIFIER = "ignored: most cases bring a new value, like an identifier"
    COUNTER = "ignored: its numbers keep moving on, like a counter or a clock"
    EMPTY = "ignored: no training case has it"


@dataclass(frozen=True, slots=True)
class FieldProfile:
    """By field, in the order of the vocabulary."""

    roles: tuple[Role, ...]
    notes: dict[str, str]  # by name, for a user to read

    def having(self, *roles: Role) -> list[int]:
        return [field for field, role in enumerate(self.roles) if role in roles]


class Range(NamedTuple):
    low: float  # of the numbers seen, without their own outliers
    high: float
    floor: float  # a number below it, or above the ceiling, is unlike any of them. Either may be infinite
    ceiling: float


def profile_fields(traces: Traces) -> FieldProfile:
    cases = traces.owners
    later = later_cases(traces)[cases]
    roles, notes = [], {}
    for field, name in enumerate(traces.vocabulary.fields):
        at = np.flatnonzero(traces.values[:, field] != MISSING)
        codes = traces.values[at, field].astype(np.int64)
        role = _role(codes, traces.numbers[at, field], cases[at], later[at]) if len(at) else Role.EMPTY
        roles.append(role)
        notes[name] = role.value
        if role is Role.CATEGORY:
            count = int(np.count_nonzero(np.bincount(codes - UNTRACKED)))
            notes[name] += f", with {count} value{'s' * (count != 1)}"
    return FieldProfile(tuple(roles), notes)


def later_cases(traces: Traces) -> Bools:
    """Those that began last."""
    ranks = np.argsort(np.argsort(traces.times[traces.offsets[:-1]], kind="stable"))
    return ranks >= (1 - _LATER) * len(traces)


def range_of(numbers: Floats) -> Range:
    """Of one or more numbers, none of them NaN. Outliers are a few that lie past a wide gap."""
    ascending = np.sort(numbers)
    (low, floor), (high, ceiling) = _furthest(-ascending[::-1]), _furthest(ascending)
    return Range(-low, high, max(-floor, 0.0) if -low > 0 else -floor, ceiling)  # what was always positive stays so


def _furthest(ascending: Floats) -> tuple[float, float]:
    """The greatest number below the first wide gap near the top, and the limit that follows from it."""
    median = float(ascending[len(ascending) // 2])
    top = ascending[-1 - int(np.ceil(len(ascending) * COMMON)) * (len(ascending) >= _FEWEST_CASES) :]
    heights = top - median
    gaps = np.flatnonzero((heights[1:] / _REACH > heights[:-1]) & (heights[:-1] > 0))
    last = gaps[0] if len(gaps) else -1
    return float(top[last]), median + _REACH * float(heights[last]) if heights[last] > 0 else np.inf


def _role(codes: Ints, numbers: Floats, cases: Ints, later: Bools) -> Role:
    """Given the events that have the field."""
    is_number, tracked = ~np.isnan(numbers), codes != UNTRACKED
    overflowed = tracked.mean() < _MOST
    cases_with = np.bincount(distinct(codes[tracked] << 32 | cases[tracked]) >> 32)
    cases_with = cases_with[cases_with > 0]
    telling = np.count_nonzero(run_starts(cases)) >= _FEWEST_CASES and later.any() and not later.all()

    def mostly(new: Bools) -> bool:
        """Whether most of the later cases have such an event."""
        return bool(telling and 2 * run_starts(cases[new & later]).sum() > run_starts(cases[later]).sum())

    # Whole numbers that keep coming back, such as staff numbers, are names.
    newcomers = (0.5 ** (np.minimum(cases_with, 30) - 1)).sum() / (cases[-1] + 1)
    varied = newcomers > COMMON or (numbers[is_number] % 1).any()
    # So are a few numbers with some strays, which may be the very faults that we look for.
    varied &= np.sort(cases_with)[:-_FEW_NUMBERS].sum() > COMMON * cases_with.sum()
    if is_number.mean() >= _MOST and (overflowed or varied):
        earlier = numbers[is_number & ~later]
        if not len(earlier):
            return Role.NUMBER
        low, high = np.quantile(earlier, [COMMON, 1 - COMMON], method="nearest")
        return Role.COUNTER if mostly((numbers < low) | (numbers > high)) else Role.NUMBER
    if overflowed:
        return Role.IDENTIFIER
    known = np.bincount(codes[~later] - UNTRACKED, minlength=int(codes.max()) - UNTRACKED + 1) > 0
    if not mostly(~known[codes - UNTRACKED] & tracked):
        return Role.CATEGORY
    same_case = cases[1:] == cases[:-1]
    repeats = np.count_nonzero((codes[1:] == codes[:-1]) & same_case)
    return Role.CASE_KEY if repeats > _STICKY * same_case.sum() else Role.IDENTIFIER
