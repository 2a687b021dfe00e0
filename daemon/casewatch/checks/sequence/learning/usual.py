"""What is usual after and at each activity: the repairs worth trying, and the words for what was expected."""

import numpy as np

from casewatch.arrays import Codes, Floats, Ints
from casewatch.cases.traces import MISSING_START, Traces
from casewatch.checks.sequence.learning.variables import Fields
from casewatch.checks.sequence.matrix import ABSENT, CODE_MASK, UNKNOWN
from casewatch.checks.sequence.tables import CHOICES
from casewatch.samples import by_group, numbered

_NAMED = 5  # usual values for an explanation
_SETTLED, _SETTLED_EVENTS = 0.995, 30


class _Pairs:
    """The distinct pairs of a group and a symbol among the events, found once and weighed in every round."""

    def __init__(self, groups: Ints, symbols: Ints) -> None:
        self._events = np.flatnonzero(symbols != UNKNOWN)
        self._pairs, self._index = numbered(groups[self._events] << 32 | symbols[self._events])

    def ranked(self, weights: Floats) -> tuple[Ints, Ints, Ints, Floats, Floats]:
        """Each pair's group and symbol, with its rank in the group, its weight and its share of the group."""
        totals = np.bincount(self._index, weights[self._events], len(self._pairs)).astype(np.float64)
        order = np.lexsort((-totals, self._pairs >> 32))
        pairs, totals = self._pairs[order], totals[order]
        groups = pairs >> 32
        ranks = np.arange(len(groups)) - np.searchsorted(groups, groups)
        return groups, pairs & CODE_MASK, ranks, totals, totals / np.bincount(groups, totals)[groups].clip(1e-9)


class Usual:
    """Makes the tables of the same names. `weights` has one entry an event."""

    def __init__(self, traces: Traces, fields: Fields) -> None:
        self._traces, self._variables = traces, fields.variables
        activities = fields.symbols[:, 0]
        before = np.roll(activities, 1) + 1
        before[traces.offsets[:-1]] = 0
        self._steps = _Pairs(before, activities)
        self._values = {at: _Pairs(activities, fields.symbols[:, at]) for at in range(1, len(fields.variables))}

    def successors(self, weights: Floats) -> Codes:
        traces, weights = self._traces, weights.copy()
        weights[traces.offsets[:-1][traces.flags & MISSING_START > 0]] = 0
        groups, symbols, ranks, totals, shares = self._steps.ranked(weights)
        table = np.full((len(traces.vocabulary.activities) + 1, CHOICES), -1, np.int32)
        kept = (ranks < CHOICES) & (totals > 0) & (shares > 0.002)
        table[groups[kept], ranks[kept]] = symbols[kept]
        return table

    def settled(self, weights: Floats) -> Codes:
        table = np.full((len(self._traces.vocabulary.activities), len(self._variables)), UNKNOWN, np.int32)
        for column, pairs in self._values.items():
            groups, symbols, _, totals, shares = pairs.ranked(weights)
            named = self._variables["mask"][column] == CODE_MASK
            sure = (shares >= _SETTLED) & (totals >= _SETTLED_EVENTS) & (named | (symbols == ABSENT))
            table[groups[sure], column] = symbols[sure]
        return table

    def keys_and_values(self, weights: Floats) -> tuple[Ints, Floats]:
        keys, rows = [np.zeros(0, np.int64)], [np.zeros((0, _NAMED))]
        for column in self._values:
            named = self._variables["mask"][column] == CODE_MASK
            having, usual = self._commonest(column, weights) if named else self._ranges(column, weights)
            keys.append(having * len(self._variables) + column)
            rows.append(usual)
        order = np.argsort(np.concatenate(keys))
        return np.concatenate(keys)[order], np.concatenate(rows)[order]

    def _commonest(self, column: int, weights: Floats) -> tuple[Ints, Floats]:
        groups, symbols, ranks, _, shares = self._values[column].ranked(weights)
        kept = (ranks < _NAMED) & (symbols > ABSENT) & (shares >= 0.02)
        having, index = numbered(groups[kept])
        usual = np.full((len(having), _NAMED), np.nan)
        usual[index, ranks[kept]] = symbols[kept] - 1
        return having, usual

    def _ranges(self, column: int, weights: Floats) -> tuple[Ints, Floats]:
        """From the 1st to the 99th percentile."""
        numbers = self._traces.numbers[:, self._variables["field"][column]]
        kept = ~np.isnan(numbers) & (weights >= 0.5)
        samples = dict(by_group(self._traces.activities[kept].astype(np.int64), numbers[kept]))
        usual = np.full((len(samples), _NAMED), np.nan)
        for row, sample in enumerate(samples.values()):
            usual[row, :2] = sample[len(sample) // 100], sample[-1 - len(sample) // 100]
        return np.array(list(samples), np.int64), usual
