import itertools

import numpy as np
import pytest
from river import anomaly
from sklearn import ensemble

from casewatch.detectors.half_space import WINDOW, HalfSpaceTrees, count, leaves_of
from casewatch.detectors.isolation import IsolationForest
from casewatch.detectors.learning import SEED, fit_isolation_trees, half_spaces_for

WIDTH = 5


def cloud(cases, seed=0):
    return np.random.default_rng(seed).beta(1, 8, (cases, WIDTH)).astype(np.float32)


def isolation_forest(vectors):
    return IsolationForest(fit_isolation_trees(vectors, 20))


def half_space_trees(vectors):
    half_spaces = half_spaces_for(WIDTH)
    return HalfSpaceTrees(half_spaces, count(leaves_of(vectors, half_spaces)))


@pytest.mark.parametrize("fit", [isolation_forest, half_space_trees])
def test_a_detector_keeps_the_contract(fit):
    detector = fit(cloud(WINDOW))
    vectors = np.concatenate((cloud(100, seed=1), 1 - cloud(20, seed=2)))
    scores = detector.score(vectors)
    assert ((scores >= 0) & (scores <= 1)).all()
    assert scores[100:].min() > np.quantile(scores[:100], 0.9)
    assert [detector.score(vectors[case : case + 1])[0] for case in range(120)] == scores.tolist()
    assert detector.score(vectors[:0]).shape == (0,)


@pytest.mark.parametrize("cases", [2, 3, 40, 1000])
def test_isolation_scores_equal_scikit_learns(cases):
    training, unseen = cloud(cases).round(1), np.concatenate((cloud(200, seed=1), cloud(200, seed=2).round(2)))
    theirs = ensemble.IsolationForest(n_estimators=20, random_state=SEED).fit(training)
    assert isolation_forest(training).score(unseen) == pytest.approx(-theirs.score_samples(unseen), abs=1e-12)


def test_half_space_scores_equal_rivers_window_after_window():
    windows = [cloud(WINDOW), cloud(WINDOW, seed=1) ** 0.3, 1 - cloud(WINDOW, seed=2), cloud(WINDOW, seed=3)]
    river, theirs = anomaly.HalfSpaceTrees(seed=SEED), []
    for vector in np.concatenate(windows).tolist():
        theirs.append(river.score_one(dict(enumerate(vector))))
        river.learn_one(dict(enumerate(vector)))
    ours = [half_space_trees(before).score(window) for before, window in itertools.pairwise(windows)]
    assert np.concatenate(ours).tolist() == theirs[WINDOW:]


def test_own_score_is_the_mean_over_the_window():
    trees = half_space_trees(cloud(WINDOW))
    assert trees.own_score == pytest.approx(trees.score(cloud(WINDOW)).mean())
