"""Producers and topics as they really behave."""

import json
import re
import time
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path

import pytest
from confluent_kafka import KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient, ConfigResource

from casewatch.kafka.clients import connect
from casewatch.kafka.topics import prepare_topics
from tests.support.cases import settings_with
from tests.support.daemon import Daemon, casewatch
from tests.support.replica import Turned
from tests.support.streams import claims, keyed, last_traces, traces_in
from tests.support.topics import create_topic, recreate_topic, send, wait_until

EVENTS = claims(60)


def event(case, activity="a", seconds=None, **others):
    return {"case_id": case, "activity": activity, "timestamp": seconds or time.time(), **others}


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads the peak from /proc")
def test_a_backlog_of_highly_compressed_messages_is_read_in_bounded_memory(bootstrap, name):
    large = json.dumps(event("large", filler="x" * 900_000, event_id="the same"))
    send(bootstrap, create_topic(bootstrap, name), keyed(EVENTS))
    send(
        bootstrap,
        name,
        [("large", large)] * 1500,
        **{"compression.type": "zstd", "queue.buffering.max.kbytes": 2_000_000},
    )
    with Daemon(bootstrap, name, name) as daemon:
        daemon.wait_for(lambda: daemon.metric("duplicate_events_total") == 1499, "the backlog")
        peak = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{daemon.process.pid}/status").read_text())
    assert int(peak[1]) < 1_000_000


def test_an_open_transaction_is_no_silence(bootstrap, name):
    create_topic(bootstrap, name)
    with (
        Producer({"bootstrap.servers": bootstrap, "transactional.id": name, "retry.backoff.ms": 10}) as producer,
        Turned(bootstrap, name, cases__idle_timeout=1) as replica,
    ):
        producer.init_transactions()
        send(bootstrap, name, keyed([event("c", "first", 1_700_000_000)]))
        producer.begin_transaction()
        producer.produce(name, json.dumps(event("c", "second", 1_700_000_000.5)))
        producer.flush()
        replica.until(lambda: replica.count("events") == 1)
        replica.turn_for(2.5)
        assert replica.gauge("lag_messages") == 1 and not replica.cases.records()
        producer.commit_transaction()
        replica.until(replica.cases.records)
        assert [verdict["trace"] for verdict in replica.cases.records()] == [["first", "second"]]


@pytest.mark.parametrize("in_transactions", [False, True])
def test_a_producer_an_hour_behind_delays_the_others_briefly_and_lag_shows_it(bootstrap, name, in_transactions):
    create_topic(bootstrap, name, 2)
    properties = {"transactional.id": name, "retry.backoff.ms": 10} if in_transactions else {}
    with Turned(bootstrap, name) as replica, Producer({"bootstrap.servers": bootstrap, **properties}) as slow:
        lags = []
        if in_transactions:
            slow.init_transactions()
            slow.begin_transaction()

        def verdicts_while_the_slow_one_sends():
            if in_transactions:  # one is always open
                slow.commit_transaction()
                slow.begin_transaction()
            slow.produce(name, json.dumps(event(f"slow{len(lags)}", seconds=time.time() - 3600)), partition=1)
            lags.append((replica.gauge("held_events") or 0, replica.gauge("lag_messages") or 0))
            return {verdict["case_id"] for verdict in replica.cases.records()}

        replica.until(
            lambda: verdicts_while_the_slow_one_sends() is not None and replica.count("forwarded_events") > 40
        )
        send(bootstrap, name, [(None, event(f"c{number}", end=True), 0) for number in range(50)])
        send(bootstrap, name, [(None, event(f"later{n}", seconds=time.time() + 1), 0) for n in range(50)])
        replica.until(lambda: len(verdicts_while_the_slow_one_sends()) >= 50)
    assert max(lags)[1] >= max(lags)[0] >= 100


def test_one_unkeyed_message_starts_no_merging_and_many_start_it_only_for_a_while(bootstrap, name, caplog):
    create_topic(bootstrap, name, 2)
    events = claims(1500, anomaly_rate=0)
    with Turned(bootstrap, name) as replica:
        sent = 0

        def forwarded(stop, partition=None):
            nonlocal sent
            part, sent, before = events[sent:stop], stop, replica.count("forwarded_events")
            send(bootstrap, name, keyed(part) if partition is None else [(None, each, partition) for each in part])
            replica.until(lambda: replica.count("events") == stop)
            return replica.count("forwarded_events") - before

        forwarded(1, partition=0)
        assert forwarded(1000) < 15  # the rest of the first message's case
        assert forwarded(1500, partition=1) > 400
        assert forwarded(9000) > 1000  # merging ends after some hundreds of keyed cases, between any two batches
        replica.turn_for(0.5)
        assert forwarded(len(events)) < 15
        replica.until(lambda: last_traces(replica.cases.records()) == traces_in(events))
        assert len(replica.cases.records()) == 1500


def test_topics_that_a_pattern_matches_are_merged_and_a_new_one_joins(bootstrap, name, monkeypatch):
    monkeypatch.setattr("casewatch.kafka.input.watch._SECONDS_BETWEEN_LISTINGS", 0)
    later = [each | {"timestamp": each["timestamp"] + 10**10} for each in claims(20, prefix="later-")]
    for number in (1, 2):
        send(bootstrap, create_topic(bootstrap, f"{name}-{number}", number), keyed(EVENTS[number - 1 :: 2]))
    with Turned(bootstrap, name, kafka__input=f"{name}.*", kafka__max_wait=0.5) as replica:
        replica.until(lambda: last_traces(replica.cases.records()) == traces_in(EVENTS))
        assert replica.count("late_events") == 0 and len(replica.cases.records()) == 60
        send(bootstrap, create_topic(bootstrap, f"{name}-0", 3), [*keyed(later), ("k", "garbage", 2)])
        replica.until(lambda: last_traces(replica.cases.records()) == traces_in(EVENTS + later))
        assert replica.count("dead_letters", "not-json") == 1


def test_check_reads_each_topic_by_its_own_mapping(bootstrap, name):
    send(bootstrap, create_topic(bootstrap, f"{name}-a"), keyed(EVENTS))
    send(bootstrap, create_topic(bootstrap, f"{name}-b", 2), [("k", {"ref": "c", "timestamp": 1_700_000_000})])
    mapping = [f"--set=fields.topics.{name}-b.{each}" for each in ("case_id=ref", "activity=$topic")]
    done = casewatch("check", "--bootstrap", bootstrap, "--name", name, "--input", f"{name}-.*", *mapping)
    found = [(each["subject"], each["message"]) for each in map(json.loads, done.stdout.splitlines())]
    assert done.returncode == 0 and (f"{name}-b", "1 of the first 1 messages are events") in found
    assert [subject for subject, message in found if "merged with" in message] == [f"{name}-a", f"{name}-b"]


@pytest.mark.parametrize(
    ("first_to_notice", "old"), [("watch", 10), ("reader", 10), ("reader", 400), ("next replica", 10)]
)
def test_a_recreated_input_is_read_once_from_its_start(bootstrap, name, caplog, monkeypatch, first_to_notice, old):
    def recreate():
        recreate_topic(bootstrap, name)
        send(bootstrap, name, keyed(EVENTS[old:]))

    monkeypatch.setattr("casewatch.kafka.input.intake._RETRY_SECONDS", 0.1)
    send(bootstrap, create_topic(bootstrap, name), keyed(EVENTS[:old]))
    with ExitStack() as stack:
        replica = stack.enter_context(Turned(bootstrap, name))
        replica.until(lambda: replica.count("events") == old)
        if first_to_notice == "next replica":
            stack.close()
            recreate()
            replica = stack.enter_context(Turned(bootstrap, name))
        elif first_to_notice == "reader":
            with monkeypatch.context() as blind:
                blind.setattr(replica.watch, "_look", lambda: None)
                recreate()
                replica.until(lambda: "no longer the topic" in caplog.text or replica.count("events") > old)
        else:
            recreate()
            wait_until(lambda: replica.watch.view.ends == {(name, 0): len(EVENTS) - old}, "the watch")
        replica.until(lambda: len(replica.cases.records()) >= 60)
        assert last_traces(replica.cases.records()) == traces_in(EVENTS)
    assert replica.count("events") == len(EVENTS) - old * (first_to_notice == "next replica")
    assert replica.count("input_rewinds") == 1


def test_a_recreated_state_topic_is_filled_again_from_memory(bootstrap, name, caplog):
    half = len(EVENTS) // 2
    send(bootstrap, create_topic(bootstrap, name), keyed(EVENTS[:half]))
    with Turned(bootstrap, name) as replica:
        replica.until(lambda: replica.count("events") == half)
        recreate_topic(bootstrap, f"{name}.state", config={"retention.ms": "-1"})
        replica.until(lambda: replica.count("snapshots"))
        assert f"{name}.state was deleted and made again" in caplog.text
    send(bootstrap, name, keyed(EVENTS[half:]))
    with Turned(bootstrap, name) as replica:
        replica.until(lambda: last_traces(replica.cases.records()) == traces_in(EVENTS))


def test_a_broker_that_cannot_delete_records_bounds_the_state_by_size(bootstrap, name, monkeypatch):
    def unsupported(_, partitions, **options):
        (refusal := Future()).set_exception(KafkaException(KafkaError(KafkaError._UNSUPPORTED_FEATURE)))
        return dict.fromkeys(partitions, refusal)

    monkeypatch.setattr(AdminClient, "delete_records", unsupported)
    create_topic(bootstrap, name)
    for memory in (10**9, 2 * 10**9):
        settings = settings_with(name=name, kafka__bootstrap=bootstrap, kafka__input=name, limits__memory_bytes=memory)
        prepare_topics(admin := connect(settings), settings)

        def bound(admin=admin):
            (config,) = admin.describe_configs([ConfigResource("topic", f"{name}.state")]).values()
            return int(config.result()["retention.bytes"].value)

        wait_until(lambda memory=memory: bound() == 4 * memory + 16_000_000, "the new retention")


def test_refused_messages_reach_the_log_without_flooding_it(bootstrap, name, caplog):
    send(bootstrap, create_topic(bootstrap, name), [*[("k", "secret")] * 500, ("k", None)])
    with Turned(bootstrap, name) as replica:
        replica.until(lambda: replica.count("dead_letters", "empty"))
    lines = [line for line in caplog.messages if "dead letter" in line]
    assert len(lines) == 2 and f"offset 0 of partition 0 of {name} was refused: it is not JSON" in lines[0]
    assert "secret" not in caplog.text
