"""Fits the detectors of a model. The only user of scikit-learn's forest and River's trees."""

import functools
from typing import Any

import numpy as np

from casewatch.arrays import Floats, Ints, Singles
from casewatch.cases.traces import Traces, offsets_of
from casewatch.cases.vocabulary import MISSING
from casewatch.detectors.half_space import HEIGHT, TREES, WINDOW
from casewatch.detectors.isolation import IsolationForest
from casewatch.detectors.tables import CompositeLayout, DetectorTables, Encoding, HalfSpaces, IsolationTrees
from casewatch.detectors.vectors import Measures, compact, composite, encode
from casewatch.executor import IN_PROCESS, Executor
from casewatch.settings import Settings

SEED = 0

_SAMPLE_CASES = 256
_FITTED_CASES = 20_000  # each tree draws only 256 of them
_COMPACT_TREES = 50  # ample for a dozen columns
_COMPOSITE_TREES = 100
_SEQUENCE_COLUMNS = 512
_SMALLEST_UNIT = 0.01  # so that rounding noise in a column that never varies stays near 0


def learn_detectors(
    measures: Measures, settings: Settings, previous: DetectorTables | None = None, executor: Executor = IN_PROCESS
) -> DetectorTables:
    paper = settings.detection.vector == "paper"
    encoding = _composite_encoding(measures) if paper else _compact_encoding(measures)
    fitted = _evenly(len(measures.traces), _FITTED_CASES)
    vectors = encode(measures, encoding)[fitted]
    isolation_trees = executor.start(fit_isolation_trees, vectors, _COMPOSITE_TREES if paper else _COMPACT_TREES)()
    order = np.lexsort((IsolationForest(isolation_trees).score(vectors), measures.log_odds[fitted] > 0))
    sample = order[_evenly(len(order), _SAMPLE_CASES)]
    same_width = previous and previous.sample.shape[1] == vectors.shape[1]  # then River need not be imported
    return DetectorTables(
        encoding,
        isolation_trees,
        previous.half_spaces if previous and same_width else executor.start(half_spaces_for, vectors.shape[1])(),
        vectors[sample],
        measures.log_odds[fitted[sample]].astype(np.float64),
        (float(measures.icd.min()), float(measures.icd.max())) if len(vectors) else (0.0, 1.0),
    )


def fit_isolation_trees(vectors: Singles, trees: int, seed: int = SEED) -> IsolationTrees:
    if len(vectors) < 2:  # nothing to split: every case scores 0.5
        return IsolationTrees(np.zeros(1, np.int32), np.zeros(1, np.int32), np.zeros((1, 2), np.int32), np.ones(1))
    from sklearn import ensemble

    forest = ensemble.IsolationForest(n_estimators=trees, random_state=seed).fit(vectors)
    fitted = [estimator.tree_ for estimator in forest.estimators_]
    sizes = np.array([tree.node_count for tree in fitted])
    roots = offsets_of(sizes)[:-1]

    def joined(attribute: str) -> Any:
        return np.concatenate([getattr(tree, attribute) for tree in fitted])

    children = np.column_stack((joined("children_left"), joined("children_right")))
    leaves = children[:, 0] < 0
    depths = np.concatenate([tree.compute_node_depths() for tree in fitted]) - 1
    paths = (depths + _average_path(joined("n_node_samples"))) / _average_path(np.array([forest.max_samples_]))
    return IsolationTrees(
        roots.astype(np.int32),
        np.where(leaves, 0, joined("feature")).astype(np.int32),
        np.where(leaves, np.arange(len(leaves)), children.T + np.repeat(roots, sizes)).T.astype(np.int32, order="C"),
        np.where(leaves, paths, joined("threshold")),
    )


@functools.cache
def half_spaces_for(width: int) -> HalfSpaces:
    """The splits that River draws for vectors of this width. They depend on no data."""
    from river import anomaly

    river_trees = anomaly.HalfSpaceTrees(n_trees=TREES, height=HEIGHT, window_size=WINDOW, seed=SEED)
    river_trees.learn_one(dict.fromkeys(range(width), 0.0))  # River builds its trees at the first case
    branches = []
    for root in river_trees.trees:
        nodes = [root]
        for parent in range(2 ** (HEIGHT - 1) - 1):
            nodes += nodes[parent].children
        branches.append(nodes)
    return HalfSpaces(
        np.array([[node.feature for node in nodes] for nodes in branches], np.int32),
        np.array([[node.threshold for node in nodes] for nodes in branches]),
    )


def _compact_encoding(measures: Measures) -> Encoding:
    """The median of the usual cases goes to 0, and their 95th percentile to 0.5."""
    vectors = compact(measures)
    usual = vectors[measures.log_odds <= 0]
    if not len(usual):
        return Encoding(None, np.zeros(vectors.shape[1], np.float32), np.ones(vectors.shape[1], np.float32))
    median, high = np.quantile(usual, [0.5, 0.95], axis=0).astype(np.float32)
    return Encoding(None, median, np.maximum(np.maximum(high - median, vectors.std(axis=0) / 2), _SMALLEST_UNIT))


def _composite_encoding(measures: Measures) -> Encoding:
    layout = _composite_layout(measures.traces)
    greatest = composite(measures, layout).max(axis=0, initial=0)
    return Encoding(layout, np.zeros_like(greatest), np.where(greatest > 0, greatest, np.float32(1)))


def _composite_layout(traces: Traces) -> CompositeLayout:
    """Sequences hold 95% of the cases whole, unless that would make too many columns."""
    present = np.count_nonzero(traces.values != MISSING, axis=0)
    fields = np.flatnonzero(present)
    numeric = 2 * np.count_nonzero(~np.isnan(traces.numbers), axis=0) > present
    length = int(np.ceil(np.quantile(traces.lengths, 0.95))) if len(traces) else 1
    length = max(1, min(length, _SEQUENCE_COLUMNS // (1 + len(fields))))
    return CompositeLayout(len(traces.vocabulary.activities), fields.tolist(), numeric[fields].tolist(), length)


def _evenly(total: int, most: int) -> Ints:
    """Up to `most` indexes below `total`, each in the middle of an equal stretch."""
    taken = min(total, most)
    return (2 * np.arange(taken) + 1) * total // max(2 * taken, 1)


def _average_path(cases: Ints) -> Floats:
    """The mean depth at which a search ends in a random binary tree of so many cases."""
    others = np.maximum(cases - 1, 1)
    return np.where(cases > 2, 2 * (np.log(others) + np.euler_gamma - others / cases), cases - 1.0)
