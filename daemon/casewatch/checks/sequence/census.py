"""Plain counts of the training cases. An explanation cites these, since a user can check them in the log."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from casewatch.arrays import Bools, Codes, Ints, run_starts
from casewatch.cases.traces import Traces
from casewatch.cases.vocabulary import MISSING

START, END = -1, -2  # stand before and after each variant
_MOST_STEPS, _MOST_VALUES = 250_000, 50_000


@dataclass(frozen=True, slots=True)
class Census:
    steps: Codes  # the variants, one after another. There are none if they would be too many
    cases: Codes  # that each variant has
    # The events of each activity, by field and value.
    value_keys: Ints  # (activity * fields + field) << 32 | code + 2, ascending
    value_counts: Codes
    changes: Codes  # [activity, field, 2]: its events whose number or value differs from the event before's, and all


_NONE = np.zeros(0, np.int32)
NO_CENSUS = Census(_NONE, _NONE, np.zeros(0, np.int64), _NONE, _NONE.reshape(0, 0, 2))


class Count(NamedTuple):
    some: int
    of: int

    @property
    def rarity(self) -> float:
        return (self.of + 2) / (self.some + 1)


def census_of(traces: Traces) -> Census:
    raw, size = traces.activities.tobytes(), traces.activities.itemsize
    variants = Counter(raw[start:stop] for start, stop in pairwise((traces.offsets * size).tolist()))
    start, end = np.int32(START).tobytes(), np.int32(END).tobytes()
    steps = np.frombuffer(b"".join(start + variant + end for variant in variants), np.int32)
    cases = np.array(list(variants.values()), np.int32)
    if len(steps) > _MOST_STEPS:
        steps, cases = steps[:0], cases[:0]

    activities, fields = traces.activities.astype(np.int64), traces.values.shape[1]
    changes = np.zeros((len(traces.vocabulary.activities), fields, 2), np.int32)
    keys, counts, later = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)], ~run_starts(traces.owners)
    for field in range(fields):
        codes, numbers = traces.values[:, field], np.nan_to_num(traces.numbers[:, field])
        compared = later & (codes != MISSING) & (np.roll(codes, 1) != MISSING)
        for at, events in enumerate((compared & (run_starts(codes) | run_starts(numbers)), compared)):
            changes[:, field, at] = np.bincount(activities[events], minlength=len(changes))
        if len(traces.vocabulary.values[field]) <= _MOST_VALUES / fields:
            found, often = np.unique((activities * fields + field) << 32 | codes + 2, return_counts=True)
            if len(found) <= _MOST_VALUES / fields:
                keys.append(found)
                counts.append(often)
    order = np.argsort(joined := np.concatenate(keys))
    return Census(steps, cases, joined[order], np.concatenate(counts)[order].astype(np.int32), changes)


class Counts:
    """Answers questions about a census. Like faults ask the same ones, so the answers are kept."""

    def __init__(self, census: Census) -> None:
        self._census, self.cases = census, int(census.cases.sum())
        self._variants = np.cumsum(census.steps == START) - 1
        self.having = lru_cache(4096)(self._having)
        self.repeating = lru_cache(4096)(self._repeating)
        self.first_of = lru_cache(4096)(self._first_of)
        self._places = lru_cache(1024)(lambda activity: np.flatnonzero(census.steps == activity))

    def _having(self, run: tuple[int, ...]) -> int:
        """The cases with these steps in a row."""
        places = self._places(run[0])
        for ahead, step in enumerate(run[1:], 1):
            places = places[self._census.steps.take(places + ahead, mode="clip") == step]
        return self._cases(self._by_variant(places) > 0)

    def _repeating(self, activity: int, times: int) -> int:
        """The cases with the activity so many times or more."""
        return self._cases(self._by_variant(self._places(activity)) >= times)

    def _first_of(self, activity: int, other: int) -> Count:
        """Of the cases with `activity`, those where it first comes with no `other` before it."""
        firsts = np.full((2, len(self._census.cases)), len(self._census.steps))
        for row, places in enumerate((self._places(activity)[::-1], self._places(other)[::-1])):
            firsts[row, self._variants[places]] = places
        return Count(self._cases(firsts[0] < firsts[1]), self.having((activity,)))

    def value(self, activity: int, field: int, code: int) -> Count:
        """Of the activity's events, those with that value."""
        census = self._census
        group = (activity * census.changes.shape[1] + field) << 32
        first, at, after, stop = census.value_keys.searchsorted(
            [group, group + code + 2, group + code + 3, group + 2**32]
        )
        return Count(int(census.value_counts[at:after].sum()), int(census.value_counts[first:stop].sum()))

    def changing(self, activity: int, field: int) -> Count:
        changes = self._census.changes
        return Count(*changes[activity, field].tolist()) if activity < len(changes) else Count(0, 0)

    def _by_variant(self, places: Ints) -> Ints:
        return np.bincount(self._variants[places], minlength=len(self._census.cases))

    def _cases(self, variants: Bools) -> int:
        return int(self._census.cases @ variants)
