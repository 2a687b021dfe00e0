import os
import signal
import time
from types import SimpleNamespace

import numpy as np
import pytest

from casewatch.cases.traces import STILL_OPEN, no_traces
from casewatch.cases.whole_log import traces_of
from casewatch.checks.sequence.learning.variables import RESTLESS, plan_fields
from casewatch.incidents.board import Incident, Place, Symptom
from casewatch.incidents.membership import flagged
from casewatch.settings import Settings
from casewatch.simulation.simulator import simulate
from casewatch.training import background
from casewatch.training.background import BackgroundDiscovery, Rediscovery
from casewatch.training.challenge import Challenge, Decision, decide
from casewatch.training.refresh import Refresher
from casewatch.training.window import Window
from tests.support.cases import settings_with
from tests.support.engines import STEPS, case, in_order, orders_model
from tests.support.orders import closing_order
from tests.support.topics import wait_until

SWAPPED = ("order", "approve", "check", "ship", "pay", "close")


def closed(numbers, steps=STEPS):
    return traces_of(in_order(*(case(f"c{n}", steps, start=1500 * n) for n in numbers)), Settings())


def test_the_window_holds_the_newest_cases_and_some_history_within_both_limits():
    by_cases, by_events = (
        Window(settings_with(**{f"model__window_{limit}": 60}).model) for limit in ("cases", "events")
    )
    for n in range(300):
        by_cases.add(one := closed([n]), [])
        by_events.add(one, [])
    history = [f"c{n}" for n in range(7, 272, 8)]
    assert by_cases.cases()[0].case_ids == history + [f"c{n}" for n in range(274, 300)]
    assert sum(by_events.cases()[0].lengths) == 60
    by_cases.keep_only(3)
    assert by_cases.cases()[0].case_ids == [f"c{n}" for n in (*range(31, 297, 32), 297, 298, 299)]


def test_no_case_stays_open_in_the_history_once_it_has_closed():
    window = Window(settings_with(model__window_cases=200).model)
    for n in range(0, 1_515, 101):
        begun = closed(range(n, n + 101), STEPS[:2])
        begun.flags[:] = STILL_OPEN
        window.add(begun, [])
        window.add(closed(range(n, n + 101)), [])
    assert set(window.cases()[0].lengths.tolist()) == {6}


def test_a_case_that_woke_leaves_the_window_until_it_closes_again():
    window = Window(Settings().model)
    window.add(closed([0, 1], STEPS[:2]), [])
    window.add(no_traces(), ["c0"])
    assert window.cases()[0].case_ids == ["c1"]
    window.add(closed([0]), [])
    assert (window.cases()[0].case_ids, window.cases()[0].lengths.tolist()) == (["c1", "c0"], [2, 6])


def challenges(refresher, count, overdue=False):
    """The number of cases closed at each challenge."""
    moments = []
    for n in range(0, count, 10):
        refresher.observe(closed(range(n, n + 10)), [])
        if refresher.challenge(overdue):
            moments.append(n + 10)
            refresher.conclude(Decision(orders_model(), ""))
    return moments


def test_refreshes_follow_a_young_stream_closely_and_then_the_case_count():
    settings = settings_with(model__window_cases=300, model__refresh_cases=250)
    assert challenges(Refresher(settings, None), 800) == [100, 150, 230, 480, 730]


def test_time_brings_a_refresh_only_if_a_case_has_closed():
    refresher = Refresher(settings_with(model__window_cases=600), orders_model())
    assert challenges(refresher, 200) == []
    assert refresher.challenge(overdue=True)
    assert not refresher.challenge(overdue=True)


def test_without_refresh_only_the_first_model_is_learned():
    assert challenges(Refresher(settings_with(model__refresh=False), None), 400, overdue=True) == [100]


def test_a_challenger_that_does_worse_on_the_newest_cases_is_rejected():
    window = Window(Settings().model)
    window.add(closed(range(170), SWAPPED), [])
    window.add(closed(range(170, 200)), [])
    assert decide(Challenge(window.cases()[0], 30, orders_model(), Settings())).model is None


def test_a_challenger_that_does_better_is_adopted_and_never_saw_its_trial():
    decision = decide(Challenge(closed(range(200), SWAPPED), 200, orders_model(), Settings()))
    assert decision.model.cases == 166


def test_a_discovery_that_dies_is_reported_and_tried_again():
    discovery = BackgroundDiscovery(Settings(), None)

    def news():
        return [item for item in discovery.poll() if isinstance(item, Rediscovery)]

    try:
        discovery.observe(closed(range(120)), [])
        assert news() == []
        os.kill(discovery._worker.pid, signal.SIGKILL)
        (failure,) = wait_until(news, "the failure")
        (success,) = wait_until(news, "the second try", 240)
    finally:
        discovery.close()
    assert (failure.outcome, failure.model) == ("failed", None)
    assert (success.outcome, success.model.cases) == ("adopted", 120)


def test_the_child_stays_while_cases_come_and_ends_once_they_stop(monkeypatch):
    discovery, now = BackgroundDiscovery(Settings(), None), time.monotonic()
    monkeypatch.setattr(background, "time", SimpleNamespace(monotonic=lambda: now))
    try:
        discovery.observe(closed(range(120)), [])
        wait_until(discovery.poll, "the first model", 240)
        now += 60
        discovery.observe(closed([120]), [])
        assert discovery.poll() == [] and discovery._worker.pid is not None
        now += 31
        assert discovery.poll() == [] and discovery._worker.pid is None
    finally:
        discovery.close()


def test_a_window_shorter_than_its_cases_does_not_pass_for_a_changing_process():
    closings = closing_order(simulate(9000, seed=1, cases_per_day=300)[0])
    fields = plan_fields(closings.take(np.arange(3000, 5100)))  # one week's
    assert fields.variables["unrest"].max() < RESTLESS


def test_a_new_leader_owes_a_model_to_an_accepted_incident_before_it_has_any_case():
    refresher, symptom = Refresher(Settings(), orders_model()), Symptom("waiting", Place("pay", "wait"))
    refresher.heed([Incident(id="a-1", symptoms=[symptom], since=0, latest=1, accepted_by="ann")])
    assert refresher.owes_a_model and challenges(refresher, 120) == [100] and not refresher.owes_a_model


@pytest.mark.parametrize(("deviating", "due"), [(1, []), (2, [90])])
def test_a_model_is_out_of_date_when_many_cases_deviate(deviating, due):
    refresher = Refresher(settings_with(model__window_cases=600, model__warmup_cases=50), orders_model())
    for n in range(0, 90, 10):
        refresher.observe(flagged(closed(range(n, n + 10)), np.arange(10) < deviating), [])
        assert bool(refresher.challenge(overdue=False)) == (n + 10 in due)
