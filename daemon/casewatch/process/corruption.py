"""Copies of cases with one slip each: steps skipped, repeated or moved, or one put in."""

import numpy as np

from casewatch.arrays import Codes, Ints, distinct
from casewatch.cases.traces import events_of, offsets_of
from casewatch.process.variants import Variants

_SKIP, _REPEAT, _MOVE, _INSERT = range(4)
_FEWEST, _COPIES_A_CASE, _SPARE = 20, 4, 2000
_DIRTY, _LEAST_STRICTNESS = 0.1, 0.4


def strictness(fitting: float) -> float:
    """The cases that one copy counts against. The more of the cases fit, the fewer rare paths are slips."""
    return min(max((1 - fitting) / _DIRTY, _LEAST_STRICTNESS), 1)


def corrupted(log: Variants, events: int) -> Variants:
    """With about so many events. They weigh as much as the log's cases do, less those that a slip left unchanged."""
    random, total = np.random.default_rng(0), log.cases.sum()
    copies = int(np.clip(events * total / (log.cases @ np.diff(log.offsets)), _FEWEST, _COPIES_A_CASE * total + _SPARE))
    sources = log.cases.cumsum().searchsorted((np.arange(copies) + 0.5) * total / copies)
    lengths = np.diff(log.offsets)[sources]
    kinds = random.integers(4, size=copies)
    # Short stretches and short moves are the likeliest.
    spans = np.where(kinds == _INSERT, 1, np.clip(random.geometric(0.6, copies), 1, np.maximum(lengths - 1, 1)))
    passed = np.where(kinds == _MOVE, np.minimum(random.geometric(0.4, copies), lengths - spans), 0)
    spans, passed = np.where((kinds == _MOVE) & (random.random(copies) < 0.5), (passed, spans), (spans, passed))
    starts = random.integers(lengths - spans - passed + 1 + (kinds == _INSERT))

    offsets = offsets_of(lengths + np.select([kinds == _SKIP, kinds == _MOVE], [-spans, 0], spans))
    owners = np.repeat(np.arange(copies), np.diff(offsets))
    kind, span, over = kinds[owners], spans[owners], passed[owners]
    after = np.arange(len(owners)) - (offsets[:-1] + starts)[owners]  # the slip's first position
    shifts: Ints = np.select(
        [after < 0, kind == _SKIP, kind == _REPEAT, kind == _INSERT, after < over, after < over + span],
        [0, span, np.where(after < span, 0, -span), -1, span, -over],
        0,
    )
    activities: Codes = log.activities[(log.offsets[sources] + starts)[owners] + after + shifts]
    strangers = np.flatnonzero((kind == _INSERT) & (after == 0))
    activities[strangers] = random.choice(distinct(log.activities), len(strangers))

    changed = np.diff(offsets) != lengths
    moved = np.flatnonzero(~changed)
    differing = activities[events_of(offsets, moved)[1]] != log.activities[events_of(log.offsets, sources[moved])[1]]
    changed[np.repeat(moved, lengths[moved])[differing]] = True
    copied = Variants(activities, offsets, log.flags[sources], np.full(copies, total / copies))
    return copied.only(changed[owners]).merged()
