"""However the input is partitioned, each case is assembled whole."""

import json
import subprocess
from pathlib import Path
from random import Random

import pytest
from confluent_kafka.admin import AdminClient, NewPartitions

from tests.support.broker import JAVA
from tests.support.daemon import Daemon, sets
from tests.support.streams import claims, closing_events, keyed, last_traces, traces_in
from tests.support.topics import Follower, create_topic, partition_count, send, wait_until

FIXED = sets(model__refresh=False, drift__enabled=False, cases__idle_timeout="1000d")


def verdicts_of(bootstrap, name, topic, count, model_file):
    """Of a run over `count` events, none of which may need forwarding."""
    with Daemon(bootstrap, name, topic, "--model", model_file, *FIXED, *sets(kafka__ticks=False)) as daemon:
        daemon.wait_for(lambda: daemon.metric("events_total") == count, "the events")
    with Follower(bootstrap, f"{name}.cases") as cases, Follower(bootstrap, f"{name}.repartition") as forwarded:
        assert forwarded.drain().messages == []
        return sorted(cases.drain().records(), key=lambda verdict: verdict["case_id"])


@pytest.mark.usefixtures("java")
def test_javas_client_with_every_codec_gives_the_same_verdicts(bootstrap, name, model_file):
    events = claims(600, prefix="dossier-é-")
    messages = keyed(events + closing_events(events, 3))
    ours, theirs = create_topic(bootstrap, f"{name}-python", 3), create_topic(bootstrap, f"{name}-java", 3)
    send(bootstrap, ours, messages, partitioner="murmur2_random")
    lines = "".join(f"{key}\t{json.dumps(event, ensure_ascii=False)}\n" for key, event in messages)
    command = [*JAVA, Path(__file__).with_name("Send.java"), bootstrap, theirs]
    subprocess.run(command, input=lines.encode(), check=True, capture_output=True)
    verdicts = verdicts_of(bootstrap, theirs, theirs, len(messages), model_file)
    assert last_traces(verdicts) == traces_in(events)
    assert verdicts == verdicts_of(bootstrap, ours, ours, len(messages), model_file)


def test_librdkafkas_partitioner_pays_nothing_either(bootstrap, name, model_file):
    topic, events = create_topic(bootstrap, name, 3), claims(200)
    messages = keyed(events + closing_events(events, 3))
    send(bootstrap, topic, messages, partitioner="consistent_random")
    assert last_traces(verdicts_of(bootstrap, name, topic, len(messages), model_file)) == traces_in(events)


def test_unkeyed_input_closes_each_case_once_across_replicas_and_a_pause(bootstrap, name, model_file):
    topic, events, random = create_topic(bootstrap, name, 4), claims(3000, anomaly_rate=0), Random(1)
    messages = [(None, event, random.choices(range(4), (10, 4, 1, 0))[0]) for event in events]
    half, options = len(messages) // 2, ["--model", model_file, *FIXED]
    with (
        Daemon(bootstrap, name, topic, *options) as first,
        Daemon(bootstrap, name, topic, *options) as second,
        Follower(bootstrap, f"{name}.cases") as cases,
    ):

        def total(metric):
            return first.metric(metric) + second.metric(metric)

        first.wait_for(lambda: first.metric("partitions_owned") == second.metric("partitions_owned") == 2, "sharing")
        first.wait_ready(), second.wait_ready()
        send(bootstrap, topic, messages[:half])
        first.wait_for(lambda: total("events_total") == half, "the first half")
        commits = total("transactions_total")
        first.wait_for(lambda: total("transactions_total") > commits + 2, "the partitions to fall idle")
        send(bootstrap, topic, messages[half:])
        first.wait_for(lambda: last_traces(cases.records()) == traces_in(events), "whole traces")
        assert len(cases.records()) == 3000
        assert total("late_events_total") == 0
        assert total("forwarded_events_total") == len(events)


def test_added_partitions_split_no_case(bootstrap, name, model_file):
    topic, events = create_topic(bootstrap, name, 2), claims(500)
    half, admin = len(events) // 2, AdminClient({"bootstrap.servers": bootstrap})
    with Daemon(bootstrap, name, topic, "--model", model_file) as daemon, Follower(bootstrap, f"{name}.cases") as cases:
        send(bootstrap, topic, keyed(events[:half]))
        daemon.wait_for(lambda: daemon.metric("events_total") == half, "the first half")
        admin.create_partitions([NewPartitions(topic, 5)])[topic].result()
        wait_until(lambda: partition_count(admin, topic) == 5, "the new partitions")
        send(bootstrap, topic, keyed(events[half:]))
        daemon.wait_for(lambda: last_traces(cases.records()) == traces_in(events), "whole traces")
        assert daemon.metric("events_total") == len(events)


def test_a_forwarded_event_past_a_limit_is_a_dead_letter_with_its_origin(bootstrap, name):
    topic = create_topic(bootstrap, name, 2)
    events = [{"case_id": "c", "activity": "a", "timestamp": 1_700_000_000 + n, "pin": "4711"} for n in range(8)]
    send(bootstrap, topic, [(None, event, number % 2) for number, event in enumerate(events)])
    with Daemon(bootstrap, name, topic, *sets(limits__case_events=2, fields__exclude="pin")) as daemon:
        daemon.wait_for(lambda: daemon.metric("dead_letters_total") == 6, "the dead letters")
        assert daemon.metric("events_total") == 2
    with (
        Follower(bootstrap, f"{name}.dead-letters") as letters,
        Follower(bootstrap, f"{name}.repartition") as forwarded,
    ):
        headers = [dict(letter.headers()) for letter in letters.drain().messages]
        assert len({(each["casewatch.partition"], each["casewatch.offset"]) for each in headers}) == 6
        assert {letter.value() for letter in letters.messages} == {None}
        assert forwarded.drain().messages and not any(b"4711" in record.value() for record in forwarded.messages)
