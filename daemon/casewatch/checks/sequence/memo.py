"""Remembers the chances of steps. Cases keep taking the same few paths, and so do the repairs that are tried."""

from typing import Any

import numpy as np

from casewatch.arrays import Ints, Records
from casewatch.checks.sequence.mixture import chance, pair_of, scattered, seen_through, surroundings
from casewatch.kernels import small, wide

_PLACES = 4096
_MEMO = np.dtype([("seed", "u8"), ("uses", "i8"), ("keys", "u8", _PLACES), ("chances", "f8", _PLACES)])


def new_memo(variables: Records, experts: Records) -> Records:
    memo = np.zeros(1, _MEMO)
    memo["seed"], memo["uses"] = 1, np.bitwise_or.reduce(experts["uses"][: variables["expert_stop"][:1].sum()])
    return memo


@small
def forget(memo: Records) -> None:
    """The counts have changed."""
    memo[0].seed += np.uint64(32)  # past the bits that say what is unknown


@small
def step_chance(mixture: Any, memo: Records, sheet: Ints, row: int) -> float:
    notes, around = memo[0], surroundings(mixture[0], sheet, row, 0)
    key = pair_of(notes.seed + seen_through(notes.uses, around) + np.uint64(notes.uses & around[5]), sheet[row, 0])
    place = scattered(key) % np.uint64(_PLACES)
    if notes.keys[place] != key:
        notes.keys[place], notes.chances[place] = key, chance(mixture, sheet, row, wide(0))
    found: float = notes.chances[place]
    return found
