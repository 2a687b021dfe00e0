"""Streams in which most cases go wrong, where the engine leaves out work that cannot matter."""

import pytest

from casewatch.engine.examination import Examination
from casewatch.offline.monitor import Monitor
from tests.support.cases import settings_with
from tests.support.engines import STEPS, case, in_order, orders_model, published, traffic, watching
from tests.support.incidents import replayed

SKIPPING = STEPS[:1] + STEPS[2:]


def faulty(count, steps=SKIPPING, start=15_000):
    return [event for n in range(count) for event in case(f"f{n}", steps, start + 10 * n)]


def with_a_stranger(events, step):
    return [(*event[:3], event[3] | {"user": "stranger"} if event[1] == step else event[3]) for event in events]


def replay(*streams):
    monitor = Monitor(settings_with(model__refresh=False), orders_model())
    return replayed(in_order(traffic(1800), *streams), monitor=monitor)


@pytest.mark.parametrize(
    ("keys", "asked"), [({}, 1), ({"suppress": "[{kind = 'skip'}]"}, 2)], ids=["alerting", "suppressed"]
)
def test_postponing_the_later_steps_of_faulty_cases_changes_nothing(keys, asked, monkeypatch):
    events, calls, judged = (
        in_order(traffic(50), with_a_stranger(faulty(150, start=100), "ship")),
        [],
        Examination._judged,
    )
    engine = watching(**keys)
    small = [engine.process(events.slice(at, at + 100)) for at in range(0, len(events), 100)]
    monkeypatch.setattr(Examination, "_judged", lambda *given: calls.append(given) or judged(*given))
    whole = [watching(**keys).process(events)]
    assert published(whole) == published(small) and len(whole[0].alerts) >= 150
    assert len(calls) == asked


def test_a_quiet_case_alerts_at_its_closing_for_a_fault_that_its_incident_does_not_account_for():
    found = replay(faulty(300), with_a_stranger(case("x", SKIPPING, 17_000), "ship"))
    (opened,) = found.incidents()
    (alert,) = (alert for alert in found.alerts if alert.get("subject") == "x")
    assert (alert["type"], alert["data"]["incident"]) == ("casewatch.case.anomalous", opened["data"]["incident"])
    assert "'stranger'" in alert["data"]["summary"] and len(found.alerting) <= 55


def test_a_trouble_that_shows_at_two_places_goes_quiet_too():
    found = replay(with_a_stranger(faulty(300), "ship"))
    assert sum(verdict["anomalous"] for verdict in found.verdicts.values()) == 300
    assert len(found.incidents()) == 1 and len(found.alerting) <= 55
