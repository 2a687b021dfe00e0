"""Every topic of a pipeline that version 1 left. `python -m tests.kafka.test_upgrade BOOTSTRAP` made the sample."""

import gzip
import json
import signal
import sys
import time
import uuid
from collections import Counter
from pathlib import Path

import msgspec
from confluent_kafka import Producer

from casewatch.engine.partition import Engine
from casewatch.kafka.clients import connect
from casewatch.kafka.repartition.records import RepartitionRecord
from casewatch.kafka.topics import prepare_topics
from casewatch.storage import seal
from tests.chaos.release import released_environment
from tests.support.daemon import Daemon, sets
from tests.support.replica import Turned
from tests.support.streams import claims, last_traces, traces_in
from tests.support.topics import Follower, create_topic, send

SAMPLE = Path(__file__).parent / "formats" / "pipeline-1.msgpack.gz"
ENDINGS = ("", ".alerts", ".cases", ".models", ".state", ".repartition", ".samples")


def write_sample(bootstrap):
    """It is killed with a learned model, a snapshot, later blocks, alerted open cases and events held for merging."""
    name, events = f"sample-{uuid.uuid4().hex[:8]}", claims(400, anomaly_rate=0.15, event_ids=True)
    messages = [(None, event, number % 2) for number, event in enumerate(events)]
    options = sets(
        cases__idle_timeout="1000d", kafka__snapshot_bytes=60_000, kafka__ticks=False, discovery__effort=0.05
    )
    options += sets(model__warmup_cases=20, discovery__time_limit=600)
    with Daemon(bootstrap, name, create_topic(bootstrap, name, 2), *options, environment=released_environment()) as old:
        send(bootstrap, name, messages[:2200])
        old.wait_for(lambda: old.metric("cases_scored_total"), "a model", 900)
        send(bootstrap, name, messages[2200:2600])
        old.wait_for(lambda: old.metric("events_total") == 2600 and old.metric("snapshots_total"), "a snapshot")
        with Producer({"bootstrap.servers": bootstrap}) as producer:
            # Redeliveries keep the second partition behind, and never idle.
            for _, event, partition in [messages[2599]] * 20 + messages[2600:2700:2] + [messages[2599]] * 40:
                producer.produce(name, json.dumps(event), partition=partition)
                time.sleep(0.05 * partition)
        assert old.metric("events_total") == 2600
        old.stop(signal.SIGKILL)
    topics = {}
    for ending in ENDINGS:
        with Follower(bootstrap, name + ending) as topic:
            topics[ending] = [(m.partition(), m.offset(), m.key(), m.value()) for m in topic.drain().messages]
    rest = [event for _, event, _ in (*messages[2601:2700:2], *messages[2700:])]
    SAMPLE.write_bytes(gzip.compress(msgspec.msgpack.encode({"topics": topics, "rest": rest}), mtime=0))


def load(bootstrap, name, topics):
    for ending, records in topics.items():
        messages, ends = [], Counter()
        for partition, offset, key, value in records:
            if ending == ".repartition":  # the state names its offsets, so markers leave gaps to fill
                messages += [(None, RepartitionRecord().sealed(), partition)] * (offset - ends[partition])
                ends[partition] = offset + 1
            names_the_input = ending == ".models" and key.startswith(b"fact/input/")
            messages.append((key, seal("model record", 1, name) if names_the_input else value, partition))
        send(bootstrap, name + ending, messages)


def test_a_killed_pipeline_goes_on_with_nothing_lost_or_doubled(bootstrap, name, monkeypatch):
    # Heeding incidents can close cases, which nothing would judge if the model came only afterwards.
    heed, judged = Engine.heed, []
    monkeypatch.setattr(Engine, "heed", lambda engine, board: judged.append(engine.model) or heed(engine, board))
    sample = msgspec.msgpack.decode(gzip.decompress(SAMPLE.read_bytes()))
    topics, rest = sample["topics"], sample["rest"]
    events = {(event := json.loads(value))["event_id"]: event for *_, value in topics[""]}
    replica = Turned(bootstrap, create_topic(bootstrap, name, 2), kafka__max_wait=0.5, model__refresh=True)
    prepare_topics(connect(replica.settings), replica.settings)
    load(bootstrap, name, topics)
    send(bootstrap, name, [(None, event, 1) for event in rest])
    with replica, Follower(bootstrap, f"{name}.alerts") as alerts:
        replica.until(lambda: last_traces(replica.cases.records()) == traces_in([*events.values(), *rest]))
        replica.until(lambda: replica.count("snapshots") >= 2)  # so that no block of version 1 is read again
        verdicts, ids = replica.cases.drain().records(), [alert["id"] for alert in alerts.drain().records()]
    assert judged and all(judged)
    assert replica.count("restores") == 2 and replica.count("events") == len(rest) + 50
    assert len({(verdict["case_id"], verdict["revision"]) for verdict in verdicts}) == len(verdicts)
    assert len(set(ids)) == len(ids) > len(topics[".alerts"]) > 0
    assert {verdict["model"] for verdict in verdicts} <= {json.loads(value)["model"] for *_, value in topics[".cases"]}


if __name__ == "__main__":
    write_sample(sys.argv[1])
