"""Whole replays of the order process, at default settings."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from casewatch.cases.whole_log import traces_of
from casewatch.checks.timing.scoring import TimingCheck
from casewatch.offline.monitor import Monitor
from casewatch.settings import Settings
from casewatch.simulation.orders import START, Trouble, order_events
from casewatch.training.learning import train, with_declared
from tests.support.cases import settings_with
from tests.support.incidents import replayed, seconds_of

BEGINS = 150


@cache
def model():
    return train(traces_of(order_events(200, seed=99)[0], Settings()), Settings())


def monitor(**keys):
    settings = settings_with(**{"model__refresh": False, **keys})
    return Monitor(settings, with_declared(model(), settings))


def stream(seconds, *troubles):
    events, labels = order_events(seconds, troubles, seed=1)
    return events, {label.case_id for label in labels if label.kind != "normal"}


def told(found):
    return [
        alert["type"][19:] for alert in found.alerts if ".incident." in alert["type"] and "upd" not in alert["type"]
    ]


def delay(alert, start=BEGINS):
    return seconds_of(alert) - START / 1e6 - start


def halves(events, seconds):
    cut = int(events.times.searchsorted(START + seconds * 10**6))
    return events.slice(0, cut), events.slice(cut, len(events))


def test_a_bug_is_one_incident_that_goes_quiet_hides_nothing_and_is_never_learned():
    events, buggy = stream(500, Trouble("bug", BEGINS, size=0.2))
    watching = Monitor(settings_with(model__window_cases=1000, model__refresh_cases=1000), model())
    found = replayed(events, monitor=watching)
    (opened,) = found.incidents()
    data = opened["data"]
    assert told(found) == ["opened"] and 0 < delay(opened) < 20
    assert (data["kind"], data["activity"], data["causes"][0]["value"]) == ("deviation", "request payment", "beta")
    assert set(data["examples"]) <= buggy and 45 <= len(found.alerting & buggy) <= 55 < len(buggy) / 10
    assert all(found.verdicts[case]["anomalous"] for case in buggy)
    assert {found.verdicts[case]["incident"] for case in buggy - found.alerting} == {data["incident"]}
    assert len({verdict["model"] for verdict in found.verdicts.values()}) > 2, "rediscovery must go on"
    drifts = [alert for alert in found.alerts if "drift" in alert["type"] and delay(alert) > 0]
    assert [alert["data"]["incident"] for alert in drifts] == [data["incident"]]


def test_each_outage_is_one_incident_and_teaches_no_limit():
    events, held = stream(520, Trouble("outage", BEGINS, 60, every=200))
    watching = Monitor(settings_with(model__window_cases=1000, model__refresh_cases=1000), model())
    found = replayed(events, monitor=watching)
    assert told(found) == ["opened", "resolved"] * 2
    for alert, start in zip(found.incidents(), (BEGINS, BEGINS + 200), strict=True):
        assert (alert["data"]["kind"], alert["data"]["activity"]) == ("waiting", "take payment")
        assert 0 < delay(alert, start) < 20 and alert["data"]["causes"] == []
    assert len(found.alerts) <= 300 < len(held)
    assert not any("drift" in alert["type"] and delay(alert) > 0 for alert in found.alerts)
    stalled = {alert["subject"] for alert in found.alerts if "stalled" in alert["type"]}
    assert len(stalled & held) > 90 and len(stalled - held) < 5, "abandoned orders raise no stall"
    assert watching.model.id != model().id and watching.model.section(TimingCheck).stall_after.max() < 15e6


@pytest.mark.parametrize(
    ("trouble", "kind", "cause"),
    [("declines", "outcome", ["birch"]), ("slow", "slower", []), ("quiet", "fewer-arrivals", [])],
)
def test_a_shift_opens_one_incident_which_ends_with_it(trouble, kind, cause):
    found = replayed(stream(420, Trouble(trouble, BEGINS, 100))[0], monitor=monitor())
    data = (opened := found.incidents()[0])["data"]
    assert told(found) == ["opened", "resolved"] and 0 < delay(opened) < 80, "its baseline is short"
    assert (data["kind"], [each["value"] for each in data["causes"][:1]]) == (kind, cause)


def test_two_troubles_at_one_step_are_two_incidents():
    found = replayed(stream(260, Trouble("bug", BEGINS), Trouble("declines", BEGINS))[0], monitor=monitor())
    assert sorted(alert["data"]["causes"][0]["value"] for alert in found.incidents()) == ["beta", "birch"]


def test_a_declared_rule_alerts_for_every_case_even_once_the_incident_is_accepted():
    events, buggy = stream(260, Trouble("bug", BEGINS, size=0.3))
    rules = "[{activity = 'ship', after = 'take payment'}]"
    found = replayed(events, monitor=monitor(rules=rules, incidents__accept_after=30, incidents__accept_cases=60))
    assert told(found) == ["opened", "accepted"] and len(buggy) > 200
    assert buggy <= found.alerting and all(found.verdicts[case]["anomalous"] for case in buggy)


@pytest.mark.parametrize(("after", "words"), [(60, ["opened", "accepted"]), (0, ["opened"])])
def test_time_accepts_an_incident_unless_that_is_forbidden(after, words):
    events, buggy = stream(300, Trouble("bug", BEGINS, size=0.2))
    found = replayed(events, monitor=monitor(incidents__accept_after=after, incidents__accept_cases=100))
    late = [found.verdicts[case] for case in buggy if found.verdicts[case]["started"] > START / 1000 + 230_000]
    assert told(found) == words and {verdict["anomalous"] for verdict in late} == {not after}
    assert [alert["data"]["accepted_by"] for alert in found.incidents("accepted")] == ["time"] * bool(after)


def test_an_accepted_change_is_learned_and_a_later_trouble_there_is_still_heard():
    events = stream(480, Trouble("slow", BEGINS, size=3), Trouble("outage", 420, 40))[0]
    watching, (before, after) = Monitor(Settings(), model()), halves(events, 230)
    (opened,) = replayed(before, monitor=watching, finish=False).incidents()
    earlier = watching.model.section(TimingCheck).stall_after[
        watching.model.vocabulary.activities.index("take payment")
    ]
    assert [alert.data.accepted_by for alert in watching.accept(opened["data"]["incident"], "ann").alerts] == ["ann"]
    (outage,) = replayed(after, monitor=watching).incidents()
    later = watching.model.section(TimingCheck).stall_after[watching.model.vocabulary.activities.index("take payment")]
    assert later > 2 * earlier and outage["data"]["kind"] == "waiting" and 0 < delay(outage, 420) < 40


def test_a_small_process_is_heard_beside_a_busy_one():
    busy = order_events(700, seed=2)[0]
    small = order_events(700, [Trouble("outage", 620, 500)], seed=3, rate=0.7)[0]
    small = small.slice(0, int(small.times.searchsorted(START + 700 * 10**6)))
    times = np.append(busy.times, small.times)
    order = np.argsort(times, kind="stable")

    def both(column, other):
        return np.array([*column, *(f"gift {each}" for each in other)], object)[order].tolist()

    events = replace(
        busy,
        case_ids=both(busy.case_ids, small.case_ids),
        activities=both(busy.activities, small.activities),
        times=times[order],
        ends=np.zeros(len(times), np.bool_),
        attributes={},
    )
    found = replayed(events, settings_with(model__window_cases=2000), verdicts=False)
    assert [alert["data"]["activity"] for alert in found.incidents()] == ["gift take payment"]
