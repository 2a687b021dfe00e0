"""River's half-space trees (Tan, Ting and Liu, 2011), evaluated in batches with the same scores as River's.

The trees count the cases of one window and score by the counts of the window before. They follow the stream, which
is also their weakness: whatever fills a window becomes their norm.

The splits never change, so a case is reduced once to its leaf in each tree. Learning is then counting leaves, and
scoring is a look-up in a table that is rebuilt at the end of each window.
"""

import numpy as np

from casewatch.arrays import Codes, Flags, Floats, Ints, Singles
from casewatch.detectors.tables import HalfSpaces
from casewatch.kernels import kernel

# River's defaults. A window's count of one leaf fits in a byte.
TREES = 10
HEIGHT = 8
WINDOW = 250

_LEAVES = 1 << HEIGHT
_SPARSE = 0.1 * WINDOW  # scoring stops at the first node that held fewer cases
_MOST_MASS = TREES * WINDOW * (2 * _LEAVES - 1)


class HalfSpaceTrees:
    """The trees as one full window has left them."""

    name = "half-space-trees"

    def __init__(self, half_spaces: HalfSpaces, window: Flags) -> None:
        self._half_spaces = half_spaces
        self._window = window
        self._masses = _leaf_masses(window)

    def score(self, vectors: Singles) -> Floats:
        return self.score_leaves(leaves_of(vectors, self._half_spaces))

    def score_leaves(self, leaves: Ints) -> Floats:
        scores: Floats = 1 - self._masses[leaves].sum(axis=0) / _MOST_MASS
        return scores

    @property
    def own_score(self) -> float:
        """The mean score of the very cases that filled the window."""
        return 1 - int(self._masses @ self._window) / WINDOW / _MOST_MASS


def leaves_of(vectors: Singles, half_spaces: HalfSpaces) -> Ints:
    """[tree, case]: the leaf that a case falls in, numbered through all trees."""
    return _leaves(vectors, half_spaces.columns, half_spaces.cuts)


def count(leaves: Ints) -> Flags:
    """How many of these cases, at most a window of them, each leaf holds."""
    return np.bincount(leaves.ravel(), minlength=TREES * _LEAVES).astype(np.uint8)


def no_cases() -> Flags:
    return np.zeros(TREES * _LEAVES, np.uint8)


@kernel
def _leaves(vectors: Singles, columns: Codes, cuts: Floats) -> Ints:
    leaves = np.empty((TREES, len(vectors)), np.int64)
    nodes = np.empty(TREES, np.int64)
    for case in range(len(vectors)):
        nodes[:] = 0
        for _ in range(HEIGHT):
            for tree in range(TREES):  # innermost, so that the processor overlaps the ten walks
                node = nodes[tree]
                nodes[tree] = 2 * node + 1 + (vectors[case, columns[tree, node]] >= cuts[tree, node])
        for tree in range(TREES):
            leaves[tree, case] = tree * _LEAVES + nodes[tree] - (_LEAVES - 1)
    return leaves


@kernel
def _leaf_masses(window: Flags) -> Ints:
    """For each leaf, the sum of count × 2^depth on the way down to it."""
    masses = np.empty(TREES * _LEAVES, np.int64)
    counts = np.empty(2 * _LEAVES, np.int64)  # here the root is node 1, and the children of i are 2i and 2i + 1
    sums = np.empty(2 * _LEAVES, np.int64)
    for tree in range(TREES):
        for leaf in range(_LEAVES):
            counts[_LEAVES + leaf] = window[tree * _LEAVES + leaf]
        for node in range(_LEAVES - 1, 0, -1):
            counts[node] = counts[2 * node] + counts[2 * node + 1]
        sums[1] = counts[1]
        for depth in range(1, HEIGHT + 1):
            for node in range(1 << depth, 2 << depth):
                sums[node] = sums[node >> 1] + (counts[node] << depth) * (counts[node >> 1] >= _SPARSE)
        for leaf in range(_LEAVES):
            masses[tree * _LEAVES + leaf] = sums[_LEAVES + leaf]
    return masses
