import os
import shutil
import signal
import subprocess
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from confluent_kafka import OFFSET_END, Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from casewatch.events.files.reading import read_log
from casewatch.events.rows import take
from casewatch.events.writing import write_log
from casewatch.settings import Settings
from tests.support.cases import settings_with
from tests.support.daemon import Daemon, casewatch, sets
from tests.support.data import data_file
from tests.support.streams import claims, closing_events, events_of, keyed, last_traces, traces_in, without_kafka
from tests.support.topics import Follower, create_topic, send, wait_until

PATIENT = sets(cases__idle_timeout="1000d")  # so that each case closes once, at its end
FIXED = sets(kafka__ticks=False, model__refresh=False, drift__enabled=False)


def delete_all_records(bootstrap, topic):
    admin = AdminClient({"bootstrap.servers": bootstrap})
    for deletion in admin.delete_records([TopicPartition(topic, 0, OFFSET_END)]).values():
        deletion.result()


def read(bootstrap, topic):
    with Follower(bootstrap, topic) as follower:
        return follower.drain().records()


def test_a_restart_needs_no_old_input_and_changes_no_verdict_or_alert(bootstrap, name, model_file):
    events = claims(1200, stall_rate=0.02)
    events += closing_events(events)
    topic, third = create_topic(bootstrap, name), len(events) // 3 + 1
    options = ["--model", model_file, *FIXED, *sets(kafka__snapshot_bytes=50_000)]
    for start in range(0, len(events), third):
        part = events[start : start + third]
        with Daemon(bootstrap, name, topic, *options) as daemon:
            send(bootstrap, topic, keyed(part))
            daemon.wait_for(lambda part=part: daemon.metric("events_total") == len(part), "the events")
            assert daemon.metric("restores_total") == (start > 0)
            if start == 0:
                daemon.wait_for(lambda: daemon.metric("snapshots_total"), "a snapshot")
            assert daemon.stop(signal.SIGKILL if start else signal.SIGTERM) == (-signal.SIGKILL if start else 0)
        delete_all_records(bootstrap, topic)
    verdicts, alerts = without_kafka(events, settings_with(name=name), model_file)
    assert len(verdicts) >= 1200 and len(alerts) > 50
    assert read(bootstrap, f"{name}.cases") == verdicts
    assert read(bootstrap, f"{name}.alerts") == alerts
    with Follower(bootstrap, f"{name}.state") as state:
        assert state.drain().messages[0].offset() > 0, "the snapshot let no block go"


def test_metrics_and_summaries_agree_with_the_topics(bootstrap, name, model_file):
    events = claims(400, anomaly_rate=0.2, event_ids=True)
    topic = create_topic(bootstrap, name, 2)
    send(bootstrap, topic, [*keyed(events), *keyed(events[-3:]), ("k", b"{")])
    with Daemon(
        bootstrap, name, topic, "--model", model_file, *PATIENT, *sets(metrics__summary_interval=0.5)
    ) as daemon:
        daemon.wait_for(lambda: daemon.metric("cases_closed_total") == 400, "every verdict")
        daemon.wait_for(lambda: daemon.metric("open_cases") == daemon.metric("lag_messages") == 0, "the gauges")
        verdicts, alerts = read(bootstrap, f"{name}.cases"), read(bootstrap, f"{name}.alerts")
        assert daemon.metric("events_total", pipeline=name) == len(events)
        assert daemon.metric("duplicate_events_total") == 3
        assert daemon.metric("dead_letters_total", cause="not-json") == 1
        assert daemon.metric("cases_anomalous_total") == sum(verdict["anomalous"] for verdict in verdicts) > 0
        assert daemon.metric("case_icd_sum") == pytest.approx(sum(verdict["icd"] for verdict in verdicts))
        for kind, count in Counter(alert["type"].rpartition(".")[2] for alert in alerts).items():
            assert daemon.metric("alerts_total", type=kind) == count
        assert daemon.metric("model_info", model=verdicts[0]["model"]) == daemon.metric("leader") == 1
        assert daemon.get("/healthz")[0] == 200
        exposition = daemon.get("/metrics")[1]
        assert "claim-" not in exposition
        if shutil.which("promtool"):
            subprocess.run(["promtool", "check", "metrics"], input=exposition, text=True, check=True)
        assert daemon.stop() == 0
    summaries = read(bootstrap, f"{name}.metrics")
    assert sum(summary["events"] for summary in summaries) == len(events)
    assert sum(sum(summary["alerts"].values()) for summary in summaries) == len(alerts)


def test_bad_messages_are_dead_letters_even_through_a_tiny_producer_queue(bootstrap, name, model_file):
    topic = create_topic(bootstrap, name, config={"max.message.bytes": "4000000"})
    events = claims(100)
    bad = [b"\xff\xfe", None, b'{"activity": "a"}', b"x" * 3_000_000, b"[" * 100_000]
    send(bootstrap, topic, [*((b"k" * 20, value) for value in bad), *keyed(events)], **{"message.max.bytes": 4_000_000})
    options = ["--model", model_file, *PATIENT, "--set", "kafka.properties.queue.buffering.max.messages=3"]
    with Daemon(bootstrap, name, topic, *options) as daemon, Follower(bootstrap, f"{name}.dead-letters") as follower:
        daemon.wait_for(lambda: daemon.metric("cases_closed_total") == 100, "every verdict")
        letters = sorted(follower.drain().messages, key=lambda letter: dict(letter.headers())["casewatch.offset"])
    assert last_traces(read(bootstrap, f"{name}.cases")) == traces_in(events)
    assert [letter.value() for letter in letters] == [value and value[:900_000] for value in bad]
    headers = [{key: value.decode() for key, value in letter.headers()} for letter in letters]
    assert [each["casewatch.payload"] for each in headers] == ["whole", "whole", "whole", "cut", "whole"]
    assert [each["casewatch.offset"] for each in headers] == ["0", "1", "2", "3", "4"]
    assert all(each["casewatch.topic"] == topic and each["casewatch.reason"] for each in headers)


def test_an_idle_topic_closes_its_cases_and_raises_one_silence_alert(bootstrap, name):
    topic = create_topic(bootstrap, name)
    with Producer({"bootstrap.servers": bootstrap, "transactional.id": name, "retry.backoff.ms": 10}) as producer:
        producer.init_transactions()
        for case, end in (("aborted", producer.abort_transaction), ("kept", producer.commit_transaction)):
            producer.begin_transaction()  # so the last offset is a marker
            producer.produce(topic, f'{{"case_id": "{case}", "activity": "a", "timestamp": {time.time()}}}')
            producer.flush()
            end()
    options = sets(cases__idle_timeout=1, cases__reorder_grace=0.1, kafka__silence_alert_after=1)
    with Daemon(bootstrap, name, topic, *options) as daemon:
        daemon.wait_for(lambda: daemon.metric("cases_closed_total") and daemon.metric("input_silent"), "both")
        assert daemon.metric("lag_messages") == 0
        assert "warming up" in daemon.log()
    with Daemon(bootstrap, name, topic, *options, *sets(metrics__summary_interval=2)) as daemon:
        daemon.wait_for(lambda: daemon.metric("transactions_total") and daemon.metric("input_silent"), "a summary")
    assert [(each["case_id"], each["closed_by"]) for each in read(bootstrap, f"{name}.cases")] == [("kept", "timeout")]
    assert [alert["type"] for alert in read(bootstrap, f"{name}.alerts")] == ["casewatch.input.silent"]


def test_input_that_expired_unread_is_reported_and_the_rest_is_read(bootstrap, name):
    topic, events = create_topic(bootstrap, name), claims(10)
    send(bootstrap, topic, keyed(events[:10]))
    with Daemon(bootstrap, name, topic) as daemon:
        daemon.wait_for(lambda: daemon.metric("events_total") == 10, "the first events")
        assert daemon.stop() == 0
    send(bootstrap, topic, keyed(events[10:17]))
    delete_all_records(bootstrap, topic)
    send(bootstrap, topic, keyed(events[17:]))
    with Daemon(bootstrap, name, topic) as daemon:
        daemon.wait_for(lambda: daemon.metric("events_total") == len(events) - 17, "the last events")
        assert daemon.metric("expired_messages_total") == 7
        assert "ERROR INPUT LOST: offsets 10 to 16" in daemon.log()


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="finds the discovery process through /proc")
def test_a_backlog_ends_up_scored_although_the_first_discovery_dies(bootstrap, name):
    topic, events = create_topic(bootstrap, name, 2), claims(30_000)
    send(bootstrap, topic, keyed(events))
    with Daemon(bootstrap, name, topic, *PATIENT) as daemon, Follower(bootstrap, f"{name}.cases") as cases:
        children = Path(f"/proc/{daemon.process.pid}/task/{daemon.process.pid}/children")

        def discovering():
            pids = children.read_text().split()
            return [int(pid) for pid in pids if "casewatch.worker" in Path(f"/proc/{pid}/cmdline").read_text()]

        os.kill(daemon.wait_for(discovering, "the discovery process")[0], signal.SIGKILL)
        daemon.wait_for(lambda: daemon.metric("cases_scored_total") >= 30_000, "every case to be scored")
        assert daemon.metric("discoveries_total", outcome="failed") == 1
        assert "reading pauses" in daemon.log()
        scored = [verdict for verdict in cases.drain().records() if verdict["score"] is not None]
    assert last_traces(scored) == traces_in(events)


@pytest.mark.parametrize("log", ["Helpdesk", "Sepsis"])
def test_a_real_log_is_assembled_while_the_model_is_refreshed(bootstrap, name, log, tmp_path):
    batch, topic = read_log(data_file(f"logs/{log}.xes.gz"), Settings()).events, create_topic(bootstrap, name, 2)
    batch, quarter = take(batch, np.argsort(batch.times, kind="stable")), len(batch) // 4
    events, options = events_of(batch), sets(model__refresh_cases=20, discovery__effort=0.02)
    with Daemon(bootstrap, name, topic, *options) as daemon, Follower(bootstrap, f"{name}.cases") as cases:
        for part, (start, stop) in enumerate(pairwise([0, 2 * quarter, 3 * quarter, len(batch)])):
            write_log(batch.slice(start, stop), tmp_path / "part.csv")
            produced = casewatch("produce", tmp_path / "part.csv", "--bootstrap", bootstrap, "--topic", topic)
            assert produced.returncode == 0, produced.stderr
            daemon.wait_for(lambda part=part: daemon.metric("discoveries_total") > part, "another discovery")
        send(bootstrap, topic, keyed(closing_events(events, 2, days=2000)), partitioner="murmur2_random")
        daemon.wait_for(lambda: last_traces(cases.records()).items() >= traces_in(events).items(), "whole traces")
        assert daemon.metric("model_version") > 1
        assert daemon.metric("discoveries_total", outcome="failed") == daemon.metric("forwarded_events_total") == 0
    assert any(alert["type"] == "casewatch.case.anomalous" for alert in read(bootstrap, f"{name}.alerts"))


def test_workers_share_the_partitions_and_one_port_and_a_killed_one_is_replaced(bootstrap, name, model_file):
    topic, events = create_topic(bootstrap, name, 4), claims(300)
    options = ["--workers", 2, "--model", model_file, *PATIENT, "--set", "kafka.properties.session.timeout.ms=6000"]
    with Daemon(bootstrap, name, topic, *options) as daemon, Follower(bootstrap, f"{name}.cases") as cases:
        daemon.wait_for(lambda: [daemon.metric("partitions_owned", worker=n) for n in "01"] == [2, 2], "a fair share")
        send(bootstrap, topic, keyed(events))
        os.kill(int(daemon.log().partition("worker 1 is process ")[2].split()[0]), signal.SIGKILL)
        daemon.wait_for(lambda: last_traces(cases.records()) == traces_in(events), "every verdict")
        wait_until(lambda: daemon.log().count("worker 1 is process") == 2, "a new worker")
        assert daemon.wait_ready().stop() == 0
        assert daemon.log().count("stopped") == 2
        assert len(cases.drain().records()) == 300
