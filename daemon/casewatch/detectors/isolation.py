"""scikit-learn's isolation forest (Liu, Ting and Zhou, 2008), evaluated from its flattened trees.

It needs no warming up and a burst cannot change it, but it is blind to a column that never varied in training.
"""

import numpy as np

from casewatch.arrays import Codes, Floats, Singles
from casewatch.detectors.tables import ISOLATION_DEPTH, IsolationTrees
from casewatch.kernels import kernel


class IsolationForest:
    name = "isolation-forest"

    def __init__(self, trees: IsolationTrees) -> None:
        self._trees = trees

    def score(self, vectors: Singles) -> Floats:
        trees = self._trees
        return _scores(vectors, trees.roots, trees.columns, trees.children, trees.values)


@kernel
def _scores(vectors: Singles, roots: Codes, columns: Codes, children: Codes, values: Floats) -> Floats:
    scores = np.empty(len(vectors))
    nodes = roots.astype(np.uint32)  # unsigned indexes are not checked for wrapping
    for case in range(len(vectors)):
        for tree in range(len(roots)):
            nodes[tree] = roots[tree]
        for _ in range(ISOLATION_DEPTH):
            for tree in range(len(roots)):  # innermost, so that the processor overlaps the walks
                node = nodes[tree]
                nodes[tree] = children[node, np.uint32(vectors[case, np.uint32(columns[node])] > values[node])]
        paths = 0.0
        for node in nodes:
            paths += values[node]
        scores[case] = 2.0 ** (-paths / len(roots))
    return scores
