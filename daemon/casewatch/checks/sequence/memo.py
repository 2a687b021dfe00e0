"""Remembers the probabilities of steps and values, and the weighings of cases, under a hash of what each depends on.

Cases keep taking the same few paths, and so do the repairs that are tried.
"""

import numpy as np

from casewatch.arrays import Ints, Records
from casewatch.checks.sequence.matrix import CODE_MASK, INTERVAL_MASK, PAD
from casewatch.checks.sequence.mixture import (
    echo_of,
    held,
    pair_of,
    probability,
    quick_probability,
    scattered,
    seen_through,
    surroundings,
)
from casewatch.checks.sequence.tables import RECALL, record
from casewatch.checks.sequence.workspace import Mixture, Workspace
from casewatch.events.hashing import mix
from casewatch.kernels import part, small, wide

_PLACES, ROW_PLACES = 4096, 1024
_SHORT = 32  # events
_MEMO = record(
    [
        ("seed", "u8"),
        ("uses", "i8"),  # of the steps' context models
        ("recalling", "i8"),  # a bit for each variable that looks back past the row before
        ("keys", "u8", _PLACES),
        ("probabilities", "f8", _PLACES),
        ("row_keys", "i8", ROW_PLACES),
    ]
)


def new_memo(variables: Records, models: Records) -> Records:
    memo = np.zeros(1, _MEMO)
    memo["seed"], memo["uses"] = 1, np.bitwise_or.reduce(models["uses"][: variables["model_stop"][:1].sum()])
    for column, (first, stop) in enumerate(variables[["first_model", "model_stop"]].tolist()):
        memo["recalling"] |= bool((models["uses"][first:stop] & RECALL).any()) << column % 63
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


@part
def values_place(mixture: Mixture, workspace: Workspace, matrix: Ints, row: int) -> int:
    """The row of `workspace.remembered` that holds the probabilities of this row's values, until the next call."""
    notes, width = workspace.memo[0], len(mixture.variables)
    key = mix(mix(wide(notes.seed) << 24 ^ matrix[row, 0] & 0xFF_FFFF) + matrix[row - 1, 0])
    for column in range(1, width):
        echo = wide(1000 * echo_of(RECALL, matrix, row, column)) if notes.recalling >> column % 63 & 1 else 0
        before = mix(matrix[row - 1, column] << 21 ^ column << 11 ^ echo & 0x7FF)
        key += mix(before + matrix[row, column] + held(matrix, row, column) * 0x1E3779B97F4A7C15)
    place = key & (ROW_PLACES - 1)
    if notes.row_keys[place] != key:
        notes.row_keys[place] = key
        for column in range(1, width):
            workspace.remembered[place, column] = quick_probability(mixture, matrix, row, column)
    return place
