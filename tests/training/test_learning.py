"""A stored model under settings that have changed."""

from dataclasses import replace

import numpy as np
import pytest

from casewatch.cases.whole_log import traces_of
from casewatch.model.file import model_to_bytes, write_model
from casewatch.offline.scoring import score_log
from casewatch.settings import Settings
from casewatch.simulation.simulator import simulate
from casewatch.training.learning import starting_model, train, with_declared
from tests.support.cases import settings_with
from tests.support.engines import case, in_order, orders_model, told, traffic, watching

NO_MANAGERS = "[{activity = 'approve', allow = {user = ['director']}}]"
HOUR = 3_600_000_000


def flagged(events, settings, model):
    return [verdict.anomalous for verdict in score_log(events, settings, model).verdicts]


def test_deleting_every_rule_removes_them_from_the_stored_model_and_its_successors():
    events = in_order(traffic(600, every=1500))
    ruled = with_declared(orders_model(), settings_with(rules=NO_MANAGERS))
    assert all(flagged(events, Settings(), ruled))
    freed = with_declared(ruled, Settings())
    assert freed.declared is None and not any(flagged(events, Settings(), freed))
    assert train(traces_of(events, Settings()), Settings(), freed).declared is None


def test_a_model_file_that_the_user_gives_keeps_its_rules(tmp_path):
    ruled = with_declared(orders_model(), settings_with(rules=NO_MANAGERS))
    write_model(ruled, tmp_path / "model.json")
    settings = settings_with(model__path=str(tmp_path / "model.json"))
    assert with_declared(orders_model(), settings, starting_model(settings)).declared == ruled.declared


def test_a_rule_changes_nothing_that_is_learned():
    settings = settings_with(rules="[{activity = 'audit', allow = {desk = ['north'], user = ['nobody']}}]")
    ruled, plain = train(traces_of(in_order(traffic(600, every=1500)), settings), settings), orders_model()
    del ruled.sections["declared"]
    assert model_to_bytes(replace(ruled, id=plain.id, vocabulary=plain.vocabulary)) == model_to_bytes(plain)


@pytest.mark.parametrize("shift", [0, -9], ids=["times with an offset", "times without one"])
def test_a_new_time_zone_makes_no_hour_odd_that_was_usual(shift):
    events = simulate(1000, 0.0, seed=3)[0]
    model, tokyo = train(traces_of(events, Settings()), Settings()), settings_with(timezone="Asia/Tokyo")
    assert np.mean(flagged(replace(events, times=events.times + shift * HOUR), tokyo, model)) < 0.01
    assert np.mean(flagged(replace(events, times=events.times + 6 * HOUR), tokyo, model)) > 0.5


@pytest.mark.parametrize("detector", ["auto", "half-space-trees", "isolation-forest"])
@pytest.mark.parametrize("threshold", ["auto", "empirical", "strict", "relaxed"])
@pytest.mark.parametrize("vector", ["evidence", "paper"])
def test_a_broken_rule_alerts_at_its_step_under_any_detection_settings(vector, threshold, detector):
    keys = {"detection__vector": vector, "detection__threshold": threshold, "detection__detector": detector}
    keys |= {"rules": NO_MANAGERS, "detection__sensitivity": 0}
    engine = watching(starting_model(settings_with(**keys)), **keys)
    outputs = [engine.process(in_order(case("bad"), case("valid", ("order", "check")))), engine.finish()]
    assert (told(outputs, "bad"), told(outputs, "valid")) == (["deviating", "anomalous"], [])
