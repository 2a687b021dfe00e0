"""Observations counted, and split by what they were observed of."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from casewatch.arrays import Ints, Records, run_starts

_MULTIPLIER = 0x2545F4914F6CDD1D


def numbered(keys: Ints) -> tuple[Ints, Ints]:
    """The distinct keys, and each key's place among them."""
    high, low = keys >> 32, keys & 0xFFFF_FFFF  # most keys are a pair of small codes, which need no sorting
    width = int(low.max(initial=0)) + 1
    if high.min(initial=0) < 0 or width * (int(high.max(initial=0)) + 1) > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    cells = high * width + low
    seen = np.bincount(cells) > 0
    high, low = np.divmod(np.flatnonzero(seen), width)
    return high << 32 | low, (seen.cumsum() - 1)[cells]


def examples_of(keys: Ints) -> tuple[Ints, Ints]:
    """Where each distinct key last occurs, in ascending order of key, and each key's place in that order."""
    found, kinds = numbered(keys)
    examples = np.empty(len(found), np.int64)
    examples[kinds] = np.arange(len(keys))
    return examples, kinds


def mixed(keys: Ints) -> Ints:
    """A 64-bit hash of each."""
    keys = (keys ^ keys >> 31) * _MULTIPLIER
    return (keys ^ keys >> 29) * _MULTIPLIER


def by_group(groups: Ints, observations: Records, fewest: int = 1) -> Iterator[tuple[int, Records]]:
    """Each group that has enough observations, in ascending order, with those in ascending order."""
    order = np.argsort(groups)
    groups, observations = groups[order], observations[order]
    for first, stop in pairwise([*np.flatnonzero(run_starts(groups)).tolist(), len(groups)]):
        if stop - first >= fewest:
            yield int(groups[first]), np.sort(observations[first:stop])
