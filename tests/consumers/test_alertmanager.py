"""The real Alertmanager: its own clock, its restarts and its replicas."""

import threading
import time
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest

from casewatch.consumers.destinations import Options, alertmanager
from tests.support.alerts import case_alert, cleared
from tests.support.broker import free_port
from tests.support.incident_alerts import incident_alert
from tests.support.programs import get, get_json, program, running
from tests.support.topics import wait_until


@contextmanager
def replica(url, folder):
    flags = ["--config.file=deploy/alertmanager/alertmanager.yml", f"--storage.path={folder}"]
    flags += [f"--web.listen-address={url.removeprefix('http://')}", "--cluster.listen-address="]
    with running(program("alertmanager", "prometheus-alertmanager"), *flags):
        wait_until(lambda: get(f"{url}/-/ready"), "Alertmanager")
        yield


def firing(url):
    return {alert["labels"].get("case_id", alert["labels"]["alertname"]) for alert in get_json(f"{url}/api/v2/alerts")}


def destination_for(*urls, **options):
    return closing(alertmanager.Alertmanager(Options(urls, threading.Event(), "http://localhost:8464/", **options)))


@pytest.mark.parametrize("ahead", [0.1, 7200, -7200])
def test_alerts_fire_and_clear_whatever_our_clock_says(ahead, tmp_path, monkeypatch):
    url, alert = f"http://127.0.0.1:{free_port()}", case_alert("a", "stalled")
    monkeypatch.setattr(
        alertmanager, "time", SimpleNamespace(time=lambda: time.time() + ahead, monotonic=time.monotonic)
    )
    with replica(url, tmp_path), destination_for(url, expire=600) as destination:
        destination.deliver(alert, b"")
        assert firing(url) == {"a"}
        assert destination._replicas[0].ahead == pytest.approx(-ahead, abs=5)
        for later in (cleared(alert), incident_alert(), incident_alert("updated")):
            destination.deliver(later, b"")
        assert firing(url) == {"CasewatchIncident"}
        destination.deliver(incident_alert("accepted"), b"")
        assert firing(url) == set()


def test_each_replica_gets_what_fires_though_one_is_down_and_then_restarts(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(alertmanager, "RESEND_SECONDS", 0.2)
    steady, flaky = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    a, b, c = (case_alert(name, "stalled") for name in "abc")

    def catches_up(cases):
        assert firing(flaky) == set()
        wait_until(lambda: destination.keep_up() or firing(flaky) == cases, "the alerts to be sent again")

    with replica(steady, tmp_path / "1"), destination_for(flaky, steady) as destination:
        destination.recall(case_alert("expired", "stalled"), time.time() - 90_000)
        destination.recall(a, time.time() - 60)
        destination.deliver(b, b"")
        assert "Connection refused" in caplog.text
        assert firing(steady) == {"b"}
        with replica(flaky, tmp_path / "2"):
            catches_up({"a", "b"})
            for alert in (c, cleared(a)):
                destination.deliver(alert, b"")
            assert firing(steady) == firing(flaky) == {"b", "c"}
        with replica(flaky, tmp_path / "2"):
            catches_up({"b", "c"})
