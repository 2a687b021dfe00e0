import functools
import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

from casewatch.checks.calibration import score_of
from casewatch.detectors.forests import ForestChanges, Forests
from casewatch.detectors.half_space import WINDOW
from casewatch.detectors.learning import learn_detectors
from casewatch.detectors.tables import DetectorTables
from casewatch.errors import InputError
from casewatch.storage import seal, unseal
from tests.support.cases import settings_with
from tests.support.measures import made_up_measures, part_of

TREES, ISOLATION = "half-space-trees", "isolation-forest"


def stored(value, as_type):
    return unseal("test", 1, seal("test", 1, value), as_type)


@functools.cache
def tables_for(vector="evidence", cases=2000, seed=0):
    tables = learn_detectors(made_up_measures(cases, seed), settings_with(detection__vector=vector))
    return stored(tables, DetectorTables)


def detection(**keys):
    return settings_with(**{f"detection__{key}": value for key, value in keys.items()})


def forests_with(online=True, **keys):
    forests = Forests(detection(**keys), online)
    forests.adopt(tables_for(keys.get("vector", "evidence")))
    return forests


def decide(forests, measures):
    return forests.decide(measures)


def against(measures, log_odds):
    log_odds = np.broadcast_to(log_odds, len(measures.traces))
    return replace(measures, log_odds=log_odds, margins=log_odds)


def usual(cases, seed=1):
    return made_up_measures(cases, seed, anomaly_rate=0)


def test_the_trees_take_over_after_one_window():
    forests = forests_with()
    assert forests.name == ISOLATION
    assert decide(forests, usual(600)).detectors == [ISOLATION] * WINDOW + [TREES] * 350
    assert forests.name == TREES


@pytest.mark.parametrize(
    ("online", "detector", "used"),
    [(False, "auto", ISOLATION), (True, ISOLATION, ISOLATION), (False, TREES, TREES), (True, TREES, TREES)],
)
def test_either_detector_can_be_forced(online, detector, used):
    assert set(decide(forests_with(online, detector=detector), usual(600)).detectors) == {used}


@pytest.mark.parametrize("keys", [{}, {"vector": "paper"}, {"detector": TREES, "threshold": "strict"}])
def test_neither_batch_size_nor_restoring_changes_a_decision(keys):
    measures, vector = made_up_measures(1500, seed=2), keys.get("vector", "evidence")
    first, second = tables_for(vector), tables_for(vector, seed=5)
    whole = forests_with(**keys)
    expected = [decide(whole, part_of(measures, 0, 700))]
    whole.adopt(second)
    expected.append(decide(whole, part_of(measures, 700, 1500)))

    random = np.random.default_rng(0)
    cuts = sorted({0, 700, 1500, *random.integers(1500, size=60).tolist()})
    forests = Forests(detection(**keys), online=True)
    snapshot, blocks, found = forests.state(), [], []
    for start, stop in itertools.pairwise(cuts):
        forests.adopt(first if start < 700 else second)
        found.append(decide(forests, part_of(measures, start, stop)))
        if changes := forests.changes():
            blocks.append(stored(changes, ForestChanges))
        if random.random() < 0.1:
            snapshot, blocks = forests.state(), []
        forests = Forests(detection(**keys), online=True)
        forests.apply(stored(snapshot, ForestChanges))
        for block in blocks:
            forests.apply(block)
    for part in ("score", "anomalous", "detectors"):
        ours, theirs = (np.concatenate([getattr(one, part) for one in side]) for side in (found, expected))
        assert ours.tolist() == theirs.tolist()


def test_there_are_changes_only_after_learning_and_they_are_small():
    forests = forests_with()
    decide(forests, usual(300))
    assert len(seal("test", 1, forests.changes())) < 6000
    assert forests.changes() is None


def test_the_trees_stay_warm_across_models_unless_the_columns_change_meaning():
    for vector, after in (("evidence", TREES), ("paper", ISOLATION)):
        forests = forests_with(vector=vector)
        decide(forests, usual(300))
        assert forests.name == TREES
        forests.adopt(tables_for(vector, seed=5))
        assert forests.name == after


def test_a_burst_of_anomalies_teaches_the_trees_nothing():
    calm, stormy = forests_with(), forests_with()
    decide(calm, usual(300)), decide(stormy, usual(300))
    assert decide(stormy, made_up_measures(1000, seed=3, anomaly_rate=1)).anomalous.all()
    after = made_up_measures(300, seed=4)
    assert decide(stormy, after).score.tolist() == decide(calm, after).score.tolist()


def test_a_burst_that_the_evidence_misses_benches_the_trees_until_they_recover():
    forests = forests_with()
    decide(forests, usual(WINDOW))
    burst = usual(WINDOW, seed=2)
    assert set(decide(forests, replace(burst, bcd=burst.bcd - 20, acd=burst.acd - 20)).detectors) == {TREES}
    assert decide(forests, usual(300, seed=3)).detectors == [ISOLATION] * WINDOW + [TREES] * 50


def test_a_clean_stream_raises_nothing():
    assert not decide(forests_with(), usual(3000)).anomalous.any()


def test_sensitivity_moves_the_threshold_of_open_and_closed_cases_alike():
    measures, flagged = against(usual(200), np.linspace(-6, 6, 200)), []
    for sensitivity, threshold in ((0.0, 4), (0.5, 0), (0.8, -2.4)):
        forests = forests_with(sensitivity=sensitivity)
        assert forests.threshold == pytest.approx(threshold)
        anomalous = forests.decide(measures).anomalous
        assert anomalous.tolist() == (measures.margins > threshold).tolist()
        flagged.append(anomalous.sum())
    assert flagged[0] < flagged[1] < flagged[2]


@pytest.mark.parametrize("detector", [TREES, ISOLATION])
@pytest.mark.parametrize("vector", ["evidence", "paper"])
@pytest.mark.parametrize(("threshold", "share"), [("empirical", 0.05), ("strict", 0.047), ("relaxed", 0.5)])
def test_the_papers_thresholds_flag_their_share(detector, vector, threshold, share):
    forests = forests_with(detector=detector, vector=vector, threshold=threshold)
    assert forests.threshold == math.inf
    assert decide(forests, made_up_measures(2000)).anomalous.mean() == pytest.approx(share, rel=0.3)


def test_with_the_papers_vector_the_score_is_the_forests_alone_but_certainty_still_flags():
    measures = usual(100)
    quiet, certain = (forests_with(vector="paper").decide(against(measures, odds)) for odds in (-5.0, 20.0))
    assert quiet.score.tolist() == certain.score.tolist()
    assert certain.anomalous.all()
    assert quiet.anomalous.mean() < 0.2


def test_scores_rank_overwhelming_odds():
    scores = score_of(np.array([-500.0, -50, 0, 50, 51, 500]))
    assert (np.diff(scores) > 1e-4).all()
    assert scores[0] > 0 and scores[2] == 0.5 and scores[-1] < 1


@pytest.mark.parametrize("cases", [0, 1, 2])
@pytest.mark.parametrize("vector", ["evidence", "paper"])
@pytest.mark.parametrize("detector", ["auto", TREES])
def test_a_model_of_next_to_no_cases_still_works(cases, vector, detector):
    forests = Forests(detection(vector=vector, detector=detector), online=True)
    forests.adopt(tables_for(vector, cases))
    measures = usual(300)
    assert forests.decide(against(measures, 20.0)).anomalous.all()
    decisions = decide(forests, measures)
    assert ((decisions.score >= 0) & (decisions.score <= 1)).all()
    assert vector == "paper" or cases or not decisions.anomalous.any()
    assert decide(forests, usual(0)).detectors == []


def test_a_model_of_the_other_vector_is_refused_offline_and_kept_online(caplog):
    with pytest.raises(InputError, match=r"learned with detection\.vector = 'paper'"):
        Forests(detection(), online=False).adopt(tables_for("paper"))
    forests = Forests(detection(), online=True)
    forests.adopt(tables_for("paper"))
    assert "until the next model" in caplog.text
    assert decide(forests, usual(9)).score.tolist() == decide(forests_with(vector="paper"), usual(9)).score.tolist()
