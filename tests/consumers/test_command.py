"""`casewatch alerts` on real Kafka, with a webhook of the test's own and a real Alertmanager."""

import json
import threading
import time

import pytest
from cloudevents.core.bindings.http import HTTPMessage, from_http_event
from confluent_kafka import Producer

from casewatch.cli.main import main
from casewatch.verdicts.records import encode_record
from tests.support.alerts import case_alert, cleared, deviation, drift_alert, publish
from tests.support.broker import free_port
from tests.support.daemon import CASEWATCH
from tests.support.programs import get, get_json, program, running
from tests.support.services import DRIP_HEADERS, service, slack
from tests.support.topics import create_topic, send, wait_until

ALERTS = [case_alert(f"case-{number}") for number in range(5)]
IDS = [alert.id for alert in ALERTS]


@pytest.fixture
def options(bootstrap, name):
    create_topic(bootstrap, f"{name}.alerts")
    return ["alerts", "--bootstrap", bootstrap, "--name", name, "--set", "kafka.connect_timeout=60"]


@pytest.fixture
def alerts(options, monkeypatch):
    """Runs the command in this process, to the end of the topic, and gives its exit status."""
    monkeypatch.setattr("casewatch.cli.alerts.stop_on_signals", lambda *_: threading.Event())
    monkeypatch.setattr("casewatch.telemetry.logs.start_logging", lambda: None)
    return lambda *more: main([*options, "--no-follow", *more])


@pytest.fixture
def hook():
    with service() as server:
        server.ids = lambda: [from_http_event(HTTPMessage(*message)).get_id() for message in server.taken]
        yield server


def printed_ids(capfd):
    return [json.loads(line)["id"] for line in capfd.readouterr().out.splitlines()]


def test_it_prints_committed_alerts_only_and_filters_them(alerts, bootstrap, name, capfd):
    assert alerts() == 0
    skip = case_alert("Zoë", deviations=[deviation("skip")])
    publish(bootstrap, name, [ALERTS[0], skip])
    send(bootstrap, f"{name}.alerts", [("x", b"not an alert"), ("y", None)])
    producer = Producer({"bootstrap.servers": bootstrap, "transactional.id": name, "retry.backoff.ms": 10})
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(f"{name}.alerts", encode_record(ALERTS[1]))
    producer.flush()
    producer.abort_transaction()
    assert alerts() == 0
    assert printed_ids(capfd) == [IDS[0], skip.id]
    assert alerts("--json", "--kind", "skip", "--case", "Zoë", "--type", "casewatch.case.anomalous") == 0
    assert printed_ids(capfd) == [skip.id]


def test_since_starts_at_alerts_of_that_age(alerts, bootstrap, name, capfd):
    producer = Producer({"bootstrap.servers": bootstrap})
    for alert, hours in zip(ALERTS, (5, 3, 1), strict=False):
        producer.produce(f"{name}.alerts", encode_record(alert), timestamp=round((time.time() - hours * 3600) * 1000))
    producer.flush()
    assert alerts("--since", "4h") == 0
    assert printed_ids(capfd) == IDS[1:3]
    assert alerts("--since", "0") == 0
    assert printed_ids(capfd) == []


def test_a_webhook_gets_each_alert_once_in_order_through_failures(alerts, bootstrap, name, hook, tmp_path, caplog):
    publish(bootstrap, name, ALERTS)
    (tmp_path / "header").write_text("Authorization: Bearer t0ken\n")
    hook.script += [200, 503, None, 200, 429]
    for _ in range(2):
        assert alerts("--webhook", hook.url, "--header", f"@{tmp_path}/header") == 0
        assert hook.ids() == IDS
    assert {name.lower(): value for name, value in hook.taken[0][0].items()}["authorization"] == "Bearer t0ken"
    assert "it answered 503" in caplog.text
    assert "s3cret" not in caplog.text


@pytest.mark.parametrize("status", [302, 401, 422])
def test_a_refusal_stops_it_and_the_next_run_starts_with_that_alert(alerts, bootstrap, name, hook, capfd, status):
    publish(bootstrap, name, ALERTS)
    hook.script += [200, 200, status]
    assert alerts("--webhook", hook.url) == 1
    complaint = capfd.readouterr().err
    assert f"answered {status}" in complaint
    assert "s3cret" not in complaint
    assert alerts("--webhook", hook.url) == 0
    assert hook.ids() == IDS


def test_rejected_alerts_are_skipped_on_request(alerts, bootstrap, name, hook):
    publish(bootstrap, name, ALERTS)
    hook.script += [200, 413]
    assert alerts("--webhook", hook.url, "--skip-rejected") == 0
    assert hook.ids() == IDS[:1] + IDS[2:]


def test_a_new_group_remembers_where_it_started_and_other_filters_get_another(alerts, bootstrap, name, hook):
    publish(bootstrap, name, ALERTS[:2])
    time.sleep(0.01)  # Kafka's timestamps are in milliseconds
    assert alerts("--webhook", hook.url, "--since", "0") == 0
    publish(bootstrap, name, ALERTS[2:])
    assert alerts("--webhook", hook.url, "--since", "0") == 0
    assert alerts("--webhook", hook.url, "--case", "case-0") == 0
    assert hook.ids() == IDS[2:] + IDS[:1]


def test_stopping_it_while_the_receiver_drips_loses_nothing(alerts, options, bootstrap, name, hook):
    publish(bootstrap, name, ALERTS)
    hook.script += [200, 200, 500, DRIP_HEADERS]
    with running(*CASEWATCH, *options, "--webhook", hook.url) as forwarder:
        wait_until(lambda: hook.dripped, "the dripping answer")
        forwarder.terminate()
        assert forwarder.wait(12) == 0
    hook.script.clear()
    assert alerts("--webhook", hook.url) == 0
    assert hook.ids() == IDS


def test_slack_hears_once_of_a_case_through_restarts_but_not_of_what_was_never_sent(alerts, bootstrap, name):
    with service(slack) as chat:
        publish(bootstrap, name, [case_alert("before", "deviating")])
        time.sleep(0.01)
        command = ["--slack", chat.url, "--since", "0", "--set", "web.url=https://watch.example/"]
        for arrivals in ([], [case_alert("during", "deviating")], [case_alert("during"), case_alert("before")]):
            publish(bootstrap, name, arrivals)
            assert alerts(*command) == 0
    titles = [json.loads(text)["blocks"][0]["text"]["text"] for text in chat.texts()]
    assert titles == ["Case during is deviating", "Case before is anomalous"]
    assert "https://watch.example/#case=during" in chat.texts()[0]


def test_alertmanager_fires_alerts_and_resolves_those_cleared_after_a_restart(alerts, bootstrap, name, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    url, stall = f"http://{address}", case_alert('<b>"x"</b>', "stalled", [deviation("timing")])
    flags = ["--config.file=deploy/alertmanager/alertmanager.yml", f"--storage.path={tmp_path}"]
    flags += [f"--web.listen-address={address}", "--cluster.listen-address="]
    command = ["--alertmanager", url, "--type", "stalled", "--type", "drift"]

    def firing():
        return {alert["labels"]["alertname"]: alert for alert in get_json(f"{url}/api/v2/alerts")}

    with running(program("alertmanager", "prometheus-alertmanager"), *flags):
        wait_until(lambda: get(f"{url}/-/ready"), "Alertmanager")
        publish(bootstrap, name, [stall, ALERTS[0], drift_alert()])
        assert alerts(*command) == 0
        assert set(firing()) == {"CasewatchCaseStalled", "CasewatchProcessDrift"}
        shown = firing()["CasewatchCaseStalled"]
        assert shown["labels"].items() >= {"case_id": stall.subject, "kind": "timing", "pipeline": "claims"}.items()
        assert shown["annotations"]["summary"] == stall.data.summary
        assert shown["receivers"] == [{"name": "process-owners"}]
        publish(bootstrap, name, [cleared(stall), cleared(ALERTS[0])])
        assert alerts(*command) == 0
        assert set(firing()) == {"CasewatchProcessDrift"}


@pytest.mark.parametrize(
    ("more", "words"),
    [
        (["--name", "no-such-pipeline"], "there is no topic no-such-pipeline.alerts"),
        (["--webhook", "127.0.0.1:1"], "must be a URL"),
        (["--webhook", ""], "must be a URL"),
        (["--webhook", "http://127.0.0.1:1", "--header", "A: b\r\nC: d"], "--header takes one line"),
        (["--header", "A: b"], "go with --webhook"),
        (["--pagerduty", "short", "--pagerduty-url", "http://127.0.0.1:1"], "32 characters"),
        (["--slack", "http://127.0.0.1:1", "--template", "x"], "goes with --webhook"),
        (["--expire", "1h"], "goes with --alertmanager"),
    ],
)
def test_bad_usage_gets_one_line(alerts, capfd, more, words):
    assert alerts(*more) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert words in line
