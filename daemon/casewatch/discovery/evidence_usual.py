"""What is usual after and at each activity: the repairs worth trying, and the words for what was expected."""

import numpy as np

from casewatch.arrays import Codes, Floats, Ints
from casewatch.cases.traces import HEADLESS, Traces
from casewatch.discovery.evidence_fields import Fields
from casewatch.model.evidence import CHOICES
from casewatch.scoring.evidence.sheet import ABSENT, CODE_MASK, UNKNOWN

_NAMED = 5  # usual values for an explanation
_SETTLED, _SETTLED_EVENTS = 0.995, 30


def _ranked(groups: Ints, symbols: Ints, weights: Floats) -> tuple[Ints, Ints, Ints, Floats, Floats]:
    """Each distinct (group, symbol), with its rank in the group, its weight and its share of the group."""
    pairs, index = np.unique(groups << 32 | symbols, return_inverse=True)
    totals = np.bincount(index, weights, len(pairs)).astype(np.float64)
    order = np.lexsort((-totals, pairs >> 32))
    groups, totals = pairs[order] >> 32, totals[order]
    ranks = np.arange(len(groups)) - np.searchsorted(groups, groups)
    return groups, pairs[order] & CODE_MASK, ranks, totals, totals / np.bincount(groups, totals)[groups].clip(1e-9)


def successors(traces: Traces, weights: Floats) -> Codes:
    """`weights` has one entry an event, here and below."""
    before, starts = np.roll(traces.activities, 1) + np.int64(1), traces.offsets[:-1]
    before[starts] = 0
    weights = weights.copy()
    weights[starts[traces.flags & HEADLESS > 0]] = 0
    groups, symbols, ranks, totals, shares = _ranked(before, traces.activities.astype(np.int64), weights)
    table = np.full((len(traces.vocabulary.activities) + 1, CHOICES), -1, np.int32)
    kept = (ranks < CHOICES) & (totals > 0) & (shares > 0.002)
    table[groups[kept], ranks[kept]] = symbols[kept]
    return table


def usual_values(traces: Traces, fields: Fields, weights: Floats) -> tuple[Codes, Ints, Floats]:
    """The tables' `settled`, `usual_keys` and `usual_values`."""
    width, activities = len(fields.variables), fields.symbols[:, 0]
    settled = np.full((len(traces.vocabulary.activities), width), UNKNOWN, np.int32)
    keys, rows = [np.zeros(0, np.int64)], [np.zeros((0, _NAMED))]
    for column, variable in enumerate(fields.variables[1:], 1):
        known = fields.symbols[:, column] != UNKNOWN
        groups, symbols, ranks, totals, shares = _ranked(
            activities[known], fields.symbols[known, column], weights[known]
        )
        named = variable["mask"] == CODE_MASK
        sure = (shares >= _SETTLED) & (totals >= _SETTLED_EVENTS) & (named | (symbols == ABSENT))
        settled[groups[sure], column] = symbols[sure]
        if named:
            kept = (ranks < _NAMED) & (symbols > ABSENT) & (shares >= 0.02)
            having, index = np.unique(groups[kept], return_inverse=True)
            usual = np.full((len(having), _NAMED), np.nan)
            usual[index, ranks[kept]] = symbols[kept] - 1
        else:
            numbers = traces.numbers[:, variable["field"]]
            kept = ~np.isnan(numbers) & (weights >= 0.5)
            having, usual = _ranges(activities[kept], numbers[kept])
        keys.append(having * width + column)
        rows.append(usual)
    order = np.argsort(np.concatenate(keys))
    return settled, np.concatenate(keys)[order], np.concatenate(rows)[order]


def _ranges(activities: Ints, numbers: Floats) -> tuple[Ints, Floats]:
    """From the 1st to the 99th percentile."""
    order = np.lexsort((numbers, activities))
    having, firsts, sizes = np.unique(activities[order], return_index=True, return_counts=True)
    usual = np.full((len(having), _NAMED), np.nan)
    usual[:, 0], usual[:, 1] = numbers[order[firsts + sizes // 100]], numbers[order[firsts + sizes - 1 - sizes // 100]]
    return having, usual
