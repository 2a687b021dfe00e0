"""A causal matrix as an array of numbers, for the kernel of the paper's objective."""

from array import array
from functools import lru_cache

import numpy as np

from casewatch.arrays import Codes, Flags
from casewatch.kernels import inline
from casewatch.process.miners.annealing.matrix import (
    INPUT,
    MOST_SETS,
    OUTPUT,
    Condition,
    Matrix,
    bindings,
    members,
    ordered,
)

UNSOUND = -1


def encoded(matrix: Matrix) -> Codes:
    """Each node's outputs, then each node's inputs, as the kernels read them."""
    parts = [*map(_encoded_outputs, matrix.sides[OUTPUT]), *map(_encoded_inputs, matrix.sides[INPUT])]
    return np.frombuffer(b"".join(parts), np.int32)


@lru_cache(1 << 14)
def _encoded_outputs(condition: Condition) -> bytes:
    """The number of sets and of successors; then each successor, with a bit for every set that holds it."""
    choices = ordered(condition)
    numbers = [len(choices), len(members(condition))]
    for node in members(condition):
        numbers += [node, sum(1 << bit for bit, choice in enumerate(choices[:MOST_SETS]) if node in choice)]
    return array("i", numbers).tobytes()


@lru_cache(1 << 14)
def _encoded_inputs(condition: Condition) -> bytes:
    """The number of sets and of bindings; then each binding's length and predecessors."""
    groups = bindings(condition)
    return array("i", [len(condition), len(groups), *(n for group in groups for n in (len(group), *group))]).tobytes()


@inline
def read_outputs(code: Codes, needs: Flags, gives: Flags) -> tuple[int, int]:
    """Fill `gives[a]` with a's tokens, as bits, and `needs[a, b]` with those of them that b takes.

    Gives where the inputs begin in `code`, or UNSOUND after too many sets; and the number of arcs.
    """
    at = arcs = 0
    for node in range(len(gives)):
        if code[at] > MOST_SETS:
            return UNSOUND, 0
        gives[node] = (1 << code[at]) - 1
        arcs += code[at + 1]
        for successor in range(code[at + 1]):
            needs[node, code[at + 2 + 2 * successor]] = code[at + 3 + 2 * successor]
        at += 2 + 2 * code[at + 1]
    return at, arcs
