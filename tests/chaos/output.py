"""A reader that shares no code with the daemon checks what it published."""

from collections import Counter

from confluent_kafka import Consumer, KafkaException, TopicPartition

from tests.chaos.stream import ODD
from tests.support.streams import last_traces, traces_in
from tests.support.topics import Follower, partition_count, watermarks


def has_read_everything(bootstrap, name, topics):
    with Consumer({"bootstrap.servers": bootstrap, "group.id": name, "log_level": 0}) as observer:
        partitions = [TopicPartition(topic, at) for topic in topics for at in range(partition_count(observer, topic))]
        try:
            offsets = observer.committed(partitions, 20) if {each.topic for each in partitions} == set(topics) else []
        except KafkaException:  # the coordinator is on the move
            return False
        return offsets and all(each.offset == watermarks(observer, each)[1] for each in offsets)


def is_complete(verdicts, stream):
    traces = last_traces(verdicts)
    return traces.keys() >= stream.odd_cases and traces.items() >= traces_in(stream.events).items()


def checked_output(bootstrap, name, stream):
    """The committed verdicts and alerts, once what must hold in any run has been checked."""
    with Follower(bootstrap, f"{name}.cases") as cases, Follower(bootstrap, f"{name}.alerts") as raised:
        verdicts, alerts = cases.drain().records(), raised.drain().records()
    with Follower(bootstrap, f"{name}.dead-letters") as letters:
        assert sorted(letter.value().decode() for letter in letters.drain().poll()) == sorted(stream.garbage)
    for case, revisions in _by_case(verdicts, "case_id").items():
        assert [verdict["revision"] for verdict in revisions] == list(range(len(revisions))), f"revisions of {case}"
    traces = last_traces(verdicts)
    assert {case for case in traces if case.startswith(ODD)} == stream.odd_cases
    _assert_same({case: trace for case, trace in traces.items() if not case.startswith(ODD)}, traces_in(stream.events))
    assert [each for each, times in Counter(alert["id"] for alert in alerts).items() if times > 1] == []
    return verdicts, alerts


def assert_same_output(found, expected):
    _assert_same(*(_by_case(verdicts, "case_id") for verdicts, _ in (found, expected)))
    _assert_same(*(_by_case(_nameless(alerts), "subject") for _, alerts in (found, expected)))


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


def count_uncommitted(bootstrap, topic):
    properties = {"isolation.level": "read_uncommitted", "enable.partition.eof": True, "enable.auto.commit": False}
    with Consumer({"bootstrap.servers": bootstrap, "group.id": "unused", "log_level": 0, **properties}) as reader:
        unfinished, count = partition_count(reader, topic), 0
        reader.assign([TopicPartition(topic, number, 0) for number in range(unfinished)])
        while unfinished:
            messages = reader.consume(10_000, 0.1)
            ends = sum(message.error() is not None for message in messages)
            unfinished, count = unfinished - ends, count + len(messages) - ends
        return count
