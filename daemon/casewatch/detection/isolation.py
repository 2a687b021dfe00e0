"""scikit-learn's isolation forest (Liu, Ting and Zhou, 2008), evaluated from its flattened trees.

It needs no warming up and a burst cannot change it, but it is blind to a column that never varied in training.
"""

import numpy as np

from casewatch.arrays import Codes, Floats, Singles, kernel
from casewatch.model.detectors import LEAF, IsolationTrees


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
    for case in range(len(vectors)):
        paths = 0.0
        for node in roots:
            while columns[node] != LEAF:
                node = children[node, np.intp(vectors[case, columns[node]] > values[node])]
            paths += values[node]
        scores[case] = 2.0 ** (-paths / len(roots))
    return scores
