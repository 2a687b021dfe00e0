"""A stream is sent while faults are inflicted, and a reader that shares no code with the daemon checks the output."""

import json
import sys
import threading
import time
from collections import Counter
from random import Random
from typing import NamedTuple

from confluent_kafka import Consumer, Producer, TopicPartition

from tests.chaos.faults import REPLICAS, Fleet
from tests.support.daemon import Daemon, sets
from tests.support.streams import claims, closing_events, last_traces, traces_in
from tests.support.topics import Follower, create_topic, partition_count, wait_until

PARTITIONS = 6
CASE_ALERTS = {f"casewatch.case.{kind}" for kind in ("deviating", "stalled", "anomalous", "cleared")}
# Ticks follow the wall clock, so two runs are alike only without them. Small snapshots are interrupted often.
REPEATABLE = sets(kafka__ticks=False, kafka__snapshot_bytes=300_000, kafka__silence_alert_after=0)
QUICK_TAKEOVER = ["--set", "kafka.properties.session.timeout.ms=3000"]


class Plan(NamedTuple):
    events: int
    faults: int
    seed: int


class Stream:
    """Claims with redeliveries, disorder and garbage among them."""

    def __init__(self, plan):
        random = Random(plan.seed)
        self.events = claims(plan.events // 7, seed=plan.seed, stall_rate=0.01, event_ids=True)
        self.messages, delayed = [], {}
        for number, event in enumerate(self.events):
            message = event["case_id"], json.dumps(event)
            dice = random.random()
            if dice < 0.002 and not event.get("end"):
                delayed.setdefault(number + random.randrange(20, 2000), []).append(message)
            else:
                self.messages += [message] * (2 if dice > 0.995 else 1)
            self.messages += delayed.pop(number, [])
        self.messages += [message for messages in delayed.values() for message in messages]
        self.garbage = [f"garbage {number}" for number in range(len(self.events) // 1000)]
        for text in self.garbage:
            self.messages.insert(random.randrange(len(self.messages)), (text, text))
        self.messages += [(each["case_id"], json.dumps(each)) for each in closing_events(self.events, PARTITIONS)]


class Sender(threading.Thread):
    """Keeps the replicas under load until the last fault: each fault releases a share, and a trickle never stops."""

    def __init__(self, bootstrap, topic, messages):
        super().__init__(daemon=True)
        self.released, self.failures = 0.0, []
        self._topic, self._messages = topic, messages
        self._producer = Producer(
            {"bootstrap.servers": bootstrap, "enable.idempotence": True, "log_level": 0, "message.timeout.ms": 0}
            | {"queue.buffering.max.messages": 0, "on_delivery": lambda error, _: error and self.failures.append(error)}
        )

    def run(self):
        sent = 0
        while sent < len(self._messages):
            due = self.released * len(self._messages) - sent
            count = int(due) + 1 if self.released >= 1 else max(int(due / 100), 2)
            for key, value in self._messages[sent : sent + count]:
                self._producer.produce(self._topic, value, key)
            sent += count
            self._producer.poll(0)
            time.sleep(0.05)
        self._producer.flush()


def fixed_model_trial(broker, name, plan, model_file):
    stream, topic = Stream(plan), create_topic(broker.bootstrap, f"{name}-events", PARTITIONS)
    options = ["--model", model_file, *REPEATABLE, *sets(model__refresh=False, drift__enabled=False)]
    faults = _under_faults(broker, name, topic, stream, plan, options)
    with Daemon(broker.bootstrap, f"{name}-calm", topic, *options) as calm:
        calm.wait_for(lambda: _has_read_everything(broker.bootstrap, f"{name}-calm", topic), "the undisturbed run", 900)
    verdicts, alerts = _output(broker.bootstrap, name, stream)
    calm_verdicts, calm_alerts = _output(broker.bootstrap, f"{name}-calm", stream)
    assert {alert["type"] for alert in calm_alerts} == CASE_ALERTS
    _assert_same(_by_case(verdicts, "case_id"), _by_case(calm_verdicts, "case_id"))
    _assert_same(_by_case(_nameless(alerts), "subject"), _by_case(_nameless(calm_alerts), "subject"))
    return _row("Fixed model", broker, name, stream, faults, verdicts, alerts)


def refreshing_trial(broker, name, plan):
    stream, topic = Stream(plan), create_topic(broker.bootstrap, f"{name}-events", PARTITIONS)
    options = [*REPEATABLE, *sets(model__refresh_interval=2, model__window_cases=2000, discovery__effort=0.05)]

    def let_discovery_finish(fleet):
        """On a slow machine, every leader might die first."""
        version = fleet.newest_model()
        wait_until(lambda: fleet.newest_model() > version, "another model", 600)

    faults = _under_faults(broker, name, topic, stream, plan, options, every_tenth=let_discovery_finish)
    verdicts, alerts = _output(broker.bootstrap, name, stream)
    assert len({verdict["model"] for verdict in verdicts} - {None}) > 1, "the model was never refreshed"
    return _row("Refreshing", broker, name, stream, faults, verdicts, alerts)


def unkeyed_trial(broker, name, plan, model_file):
    """Every event goes through the repartition topic, where some are always held when a fault strikes."""
    stream, topic = Stream(plan), create_topic(broker.bootstrap, f"{name}-events", PARTITIONS)
    stream.messages = [(str(number), value) for number, (_, value) in enumerate(stream.messages)]
    options = ["--model", model_file, *REPEATABLE, *sets(model__refresh=False)]
    with Follower(broker.bootstrap, f"{name}.cases") as cases:
        whole = traces_in(stream.events)
        faults = _under_faults(
            broker, name, topic, stream, plan, options, lambda: last_traces(cases.records()) == whole
        )
    return _row("Unkeyed input", broker, name, stream, faults, *_output(broker.bootstrap, name, stream))


def _under_faults(broker, name, topic, stream, plan, options, finished=lambda: True, every_tenth=lambda _: None):
    random = Random(plan.seed)
    restarts = 1 + plan.faults // 25
    faults = [Fleet.FAULTS[number % len(Fleet.FAULTS)] for number in range(plan.faults - restarts)]
    faults = random.sample(faults + ["restart_broker"] * restarts, plan.faults)
    sender = Sender(broker.bootstrap, topic, stream.messages)
    with Fleet(broker, name, topic, PARTITIONS, [*options, *QUICK_TAKEOVER], random) as fleet:
        for replica in [fleet.start() for _ in range(REPLICAS)]:
            replica.wait_ready()
        sender.start()
        for number, fault in enumerate(faults, 1):
            sender.released = 0.9 * number / len(faults)
            print(f"{time.strftime('%X')} {name}: fault {number} of {len(faults)}, {fault}", file=sys.stderr)
            fleet.inflict(fault)
            if number % 10 == 2:
                every_tenth(fleet)
            assert sender.is_alive(), "the stream ran out before the faults did"
        sender.released = 1
        sender.join()
        assert not sender.failures
        wait_until(lambda: _has_read_everything(broker.bootstrap, name, topic), "the replicas to catch up", 900)
        wait_until(finished, "the last verdicts", 300)
        for replica in fleet.replicas:
            assert replica.wait_ready().stop() == 0
        return fleet.done.total()


def _has_read_everything(bootstrap, name, topic):
    with Consumer({"bootstrap.servers": bootstrap, "group.id": name, "log_level": 0}) as observer:
        offsets = observer.committed([TopicPartition(topic, number) for number in range(PARTITIONS)], 120)
        return all(each.offset == observer.get_watermark_offsets(each, 120)[1] for each in offsets)


def _output(bootstrap, name, stream):
    """The committed verdicts and alerts, once what must hold in any run has been checked."""
    with Follower(bootstrap, f"{name}.cases") as cases, Follower(bootstrap, f"{name}.alerts") as raised:
        verdicts, alerts = cases.drain().records(), raised.drain().records()
    with Follower(bootstrap, f"{name}.dead-letters") as letters:
        assert sorted(letter.value().decode() for letter in letters.drain().poll()) == sorted(stream.garbage)
    for case, revisions in _by_case(verdicts, "case_id").items():
        assert [verdict["revision"] for verdict in revisions] == list(range(len(revisions))), f"revisions of {case}"
    _assert_same(last_traces(verdicts), traces_in(stream.events))
    assert [each for each, times in Counter(alert["id"] for alert in alerts).items() if times > 1] == []
    return verdicts, alerts


def _by_case(records, key):
    cases = {}
    for record in records:
        cases.setdefault(record[key], []).append(record)
    return cases


def _nameless(alerts):
    """An alert's source holds the pipeline's name, which the two runs cannot share."""
    return [alert | {"source": None} for alert in alerts]


def _assert_same(found, expected):
    different = [case for case in found.keys() | expected.keys() if found.get(case) != expected.get(case)]
    for case in sorted(different)[:1]:
        raise AssertionError(
            f"{len(different)} cases differ. {case}:\n{found.get(case)}\nand not\n{expected.get(case)}"
        )


def _row(trial, broker, name, stream, faults, verdicts, alerts):
    models = len({verdict["model"] for verdict in verdicts} - {None})
    aborted = _count_uncommitted(broker.bootstrap, f"{name}.cases") - len(verdicts)
    return trial, len(stream.events), faults, len(verdicts), len(alerts), aborted, models


def _count_uncommitted(bootstrap, topic):
    properties = {"isolation.level": "read_uncommitted", "enable.partition.eof": True, "enable.auto.commit": False}
    with Consumer({"bootstrap.servers": bootstrap, "group.id": "unused", "log_level": 0, **properties}) as reader:
        unfinished, count = partition_count(reader, topic), 0
        reader.assign([TopicPartition(topic, number, 0) for number in range(unfinished)])
        while unfinished:
            messages = reader.consume(10_000, 0.1)
            ends = sum(message.error() is not None for message in messages)
            unfinished, count = unfinished - ends, count + len(messages) - ends
        return count
