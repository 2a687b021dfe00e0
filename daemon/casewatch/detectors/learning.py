"""Fits the detectors of a model. The only user of scikit-learn's forest and River's trees."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from casewatch.arrays import Floats, Ints, Singles
from casewatch.cases.traces import Traces, offsets_of
from casewatch.cases.vocabulary import MISSING
from casewatch.checks.calibration import FALSE_ALARMS
from casewatch.detectors.half_space import HEIGHT, TREES, WINDOW
from casewatch.detectors.isolation import IsolationForest
from casewatch.detectors.shape import excess, learn_shape
from casewatch.detectors.tables import CompositeLayout, DetectorTables, Encoding, HalfSpaces, IsolationTrees
from casewatch.detectors.thresholds import surprise, usual_rows
from casewatch.detectors.vectors import Measures, composite, raw_vectors, squashed, whole_case
from casewatch.settings import Settings

SEED = 0

_SAMPLE_CASES = 256
_FITTED_CASES = 20_000  # each tree draws only 256 of them
_DEFAULT_TREES, _COMPOSITE_TREES = 50, 100
_CAUTION = 4.0  # nats for each factor e by which the cases are too few to show the stated rate
_GAP = 10  # times as many cases above the least threshold as in the two nats below it
_SEQUENCE_COLUMNS = 512


def learn_detectors(measures: Measures, settings: Settings, previous: DetectorTables | None = None) -> DetectorTables:
    paper = settings.detection.vector == "paper"
    encoding = _composite_encoding(measures) if paper else _default_encoding(measures)
    fitted = _evenly(len(measures.traces), _FITTED_CASES)
    raw = raw_vectors(measures, encoding)[fitted]
    vectors = squashed(raw, encoding)
    isolation_trees = fit_isolation_trees(vectors, _COMPOSITE_TREES if paper else _DEFAULT_TREES)
    isolation = IsolationForest(isolation_trees).score(vectors)
    order = np.lexsort((isolation, measures.log_odds[fitted] > 0))
    sample = order[_evenly(len(order), _SAMPLE_CASES)]
    same_width = previous and previous.sample.shape[1] == vectors.shape[1]  # then River need not be imported
    tables = DetectorTables(
        encoding,
        isolation_trees,
        previous.half_spaces if previous and same_width else half_spaces_for(vectors.shape[1]),
        vectors[sample],
        measures.log_odds[fitted[sample]].astype(np.float64),
        (float(measures.icd.min()), float(measures.icd.max())) if len(vectors) else (0.0, 1.0),
    )
    if not (encoding.shape and len(vectors)):
        return tables
    beyond = excess(raw[:, : len(encoding.shape.highest)], encoding.shape).max(axis=1)
    surprises = surprise(isolation, np.sort(isolation[sample][usual_rows(tables)]), beyond)
    young = _CAUTION * max(-np.log(FALSE_ALARMS * len(vectors)), 0)
    least, stated = tables.threshold + young, np.quantile(surprises, 1 - FALSE_ALARMS, method="higher")
    # Cases past a gap are all extreme, and the furthest must not hide the others.
    past_a_gap = np.count_nonzero(surprises > least) > _GAP * np.count_nonzero(abs(surprises - least + 1) < 1)
    threshold = least if past_a_gap else max(least, stated)
    return replace(tables, threshold=float(threshold))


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


def _default_encoding(measures: Measures) -> Encoding:
    """Units are powers of 2, so that they seldom change from one model to the next and the trees stay warm."""
    shape = learn_shape(measures.traces)
    vectors = whole_case(measures, shape)
    high = np.quantile(vectors, 0.9, axis=0) if len(vectors) else np.ones(vectors.shape[1])
    unit = (2 ** np.ceil(np.log2(np.maximum(high, 1)))).astype(np.float32)
    return Encoding(None, np.zeros_like(unit), unit, shape)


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
