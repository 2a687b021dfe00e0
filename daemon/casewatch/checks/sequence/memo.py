"""Remembers the probabilities of steps and the weighings of cases, each under a hash of all that it depends on.

Cases keep taking the same few paths, and so do the repairs that are tried.
"""

import numpy as np

from casewatch.arrays import Ints, Records
from casewatch.checks.sequence.matrix import CODE_MASK, INTERVAL_MASK, PAD
from casewatch.checks.sequence.mixture import pair_of, probability, scattered, seen_through, surroundings
from casewatch.checks.sequence.tables import record
from casewatch.checks.sequence.workspace import Mixture
from casewatch.events.hashing import mix
from casewatch.kernels import small, wide

_PLACES = 4096
_SHORT = 32  # events
_MEMO = record([("seed", "u8"), ("uses", "i8"), ("keys", "u8", _PLACES), ("probabilities", "f8", _PLACES)])


def new_memo(variables: Records, models: Records) -> Records:
    memo = np.zeros(1, _MEMO)
    memo["seed"], memo["uses"] = 1, np.bitwise_or.reduce(models["uses"][: variables["model_stop"][:1].sum()])
    return memo


@small
def case_key(matrix: Ints, stop: int, width: int, flags: int) -> int:
    key = mix(stop << 9 | flags)
    for row in range(PAD, stop):
        symbols = 0  # so that a row's multiplications need not wait for the rows before
        for column in range(width):
            symbol = matrix[row, column]
            if symbol > CODE_MASK and stop <= PAD + _SHORT:  # of a number, only its interval and its equals matter
                first = PAD
                while matrix[first, column] != symbol:
                    first += 1
                symbol = first << 32 | symbol & INTERVAL_MASK
            symbols += mix(symbol << 16 | column)
        key = mix(key + symbols)
    return key


@small
def forget(memo: Records) -> None:
    """The counts have changed."""
    memo[0].seed += np.uint64(32)  # past the bits that say what is unknown


@small
def step_probability(mixture: Mixture, memo: Records, matrix: Ints, row: int) -> float:
    notes, around = memo[0], surroundings(mixture.variables, matrix, row, 0)
    key = pair_of(notes.seed + seen_through(notes.uses, around) + np.uint64(notes.uses & around[5]), matrix[row, 0])
    place = scattered(key) % np.uint64(_PLACES)
    if notes.keys[place] != key:
        notes.keys[place], notes.probabilities[place] = key, probability(mixture, matrix, row, wide(0))
    found: float = notes.probabilities[place]
    return found
