"""Faults that strike at an exact step."""

import threading
from concurrent.futures import Future
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest
from confluent_kafka import OFFSET_INVALID, KafkaError, KafkaException, murmur2

from casewatch.events.wire.decoding import Decoder, RegistryUnavailable
from casewatch.kafka import transactions
from casewatch.kafka.clients import RECORD_BYTES, Interrupted
from casewatch.kafka.membership import Membership
from casewatch.kafka.offsets import end_offsets
from tests.support.java import jars, java_command, run
from tests.support.replica import Turned
from tests.support.streams import claims, keyed, last_traces, traces_in
from tests.support.topics import Follower, create_topic, send

EVENTS = claims(200)


@contextmanager
def turning(bootstrap, name, model_file):
    """Gives a function that turns the replica until it has read `EVENTS`, and checks the verdicts."""
    with Turned(bootstrap, name, model__path=str(model_file)) as replica:
        yield replica.until, replica.metrics.counts
        replica.until(lambda: last_traces(replica.cases.records()) == traces_in(EVENTS))
        verdicts = [(verdict["case_id"], verdict["revision"]) for verdict in replica.cases.drain().records()]
        assert len(verdicts) == len(set(verdicts))


@pytest.fixture
def once(monkeypatch):
    """`fault(real)` stands in for the first call of a method. The test fails if there is none."""
    calls = count()

    def inject(owner, method, fault):
        real = getattr(owner, method)

        def standing_in(*arguments):
            return real(*arguments) if next(calls) else fault(lambda: real(*arguments))

        monkeypatch.setattr(owner, method, standing_in)

    yield inject
    assert next(calls), "the fault was never injected"


def fail(error):
    raise error


@pytest.fixture
def filled(bootstrap, name):
    send(bootstrap, create_topic(bootstrap, name), keyed(EVENTS))


@pytest.mark.usefixtures("filled")
def test_a_registry_outage_pauses_and_dead_letters_nothing(bootstrap, name, model_file, once, caplog):
    once(Decoder, "decode_pieces", lambda _: fail(RegistryUnavailable("the registry is away")))
    with turning(bootstrap, name, model_file) as (_, counts):
        pass
    assert counts["events",] == len(EVENTS) and "the registry is away; trying again" in caplog.text


@pytest.mark.usefixtures("filled")
def test_a_transaction_refused_in_a_rebalance_is_written_again_without_a_restore(bootstrap, name, model_file, once):
    once(
        Membership,
        "credentials",
        lambda _: fail(KafkaException(KafkaError(KafkaError.ILLEGAL_GENERATION))),
    )
    with turning(bootstrap, name, model_file) as (_, counts):
        pass
    assert (counts["transactions", "aborted"], counts["restores",]) == (1, 0)


@pytest.mark.usefixtures("filled")
def test_a_commit_whose_answer_is_lost_is_not_repeated(bootstrap, name, model_file, once):
    once(transactions.Transactions, "commit", lambda real: real() or fail(Interrupted("no answer")))
    with turning(bootstrap, name, model_file) as (until, counts):
        until(lambda: counts["restores",] == 1)


def test_a_leader_that_did_not_answer_is_not_taken_for_an_empty_log():
    offsets = iter([OFFSET_INVALID, 7])

    def list_offsets(request, **_):
        (answer := Future()).set_result(SimpleNamespace(offset=next(offsets)))
        return dict.fromkeys(request, answer)

    assert end_offsets(SimpleNamespace(list_offsets=list_offsets, list_topics=lambda *_: None), "state", [2]) == {2: 7}


def test_a_call_that_never_returns_is_left_behind(monkeypatch):
    monkeypatch.setattr(transactions, "_CALL_SECONDS", 0.01)
    release = threading.Event()
    with pytest.raises(KafkaException, match="did not answer"):
        transactions._within_its_timeout(lambda _: release.wait())
    release.set()


def test_a_few_stray_events_are_forwarded_and_the_rest_are_not(bootstrap, name, model_file):
    topic, half = create_topic(bootstrap, name, 2), len(EVENTS) // 2
    strays = {half + 100, half + 300}
    messages = [
        (key, event, murmur2(key.encode(), 2) ^ (number in strays)) for number, (key, event) in enumerate(keyed(EVENTS))
    ]
    with turning(bootstrap, name, model_file) as (until, counts):
        send(bootstrap, topic, messages[:half])
        until(lambda: counts["events",] == half)
        send(bootstrap, topic, messages[half:])
        until(lambda: counts["events",] == len(EVENTS))
    assert counts["forwarded_events",] == 2


def test_extreme_values_survive_forwarding_and_the_state_log(bootstrap, name, model_file):
    values = ["1e308", "18446744073709551615", "-9223372036854775809", '"123456789012345678901234567890"', '"\\u0000"']
    odd = [
        f'{{"case_id": "odd\\u0000{n}", "activity": "a", "timestamp": {EVENTS[0]["timestamp"]}, "amount": {value}}}'
        for n, value in enumerate(values)
    ]
    send(bootstrap, create_topic(bootstrap, name, 2), [(str(n), value) for n, value in enumerate([*odd, *EVENTS])])
    with turning(bootstrap, name, model_file) as (_, counts):
        pass
    assert counts["events",] == counts["forwarded_events",] == len(EVENTS) + len(odd)


def test_an_event_with_a_text_too_long_for_any_record_is_forwarded_without_it(bootstrap, name, model_file):
    events = [EVENTS[0] | {"note": "x" * RECORD_BYTES}, *EVENTS[1:]]
    astray = [(key, event, 1 - murmur2(key.encode(), 2)) for key, event in keyed(events)]
    send(bootstrap, create_topic(bootstrap, name, 2), astray)
    with turning(bootstrap, name, model_file) as (until, counts):
        until(lambda: counts["events",] == len(EVENTS) or counts["dead_letters", "message-size"])
        assert counts["events",] == counts["forwarded_events",] == len(EVENTS)


@pytest.mark.usefixtures("filled", "java")
def test_the_cloudevents_java_sdk_reads_alerts(bootstrap, name, model_file):
    with turning(bootstrap, name, model_file):
        pass
    with Follower(bootstrap, f"{name}.alerts") as alerts:
        expected = [f"{alert['id']} {alert['type']}" for alert in alerts.drain().records()]
    sdk = jars("cloudevents-4.0.1", *(f"io.cloudevents:cloudevents-{part}:4.0.1" for part in ("kafka", "json-jackson")))
    read = run([*java_command(sdk), Path(__file__).with_name("ReadAlerts.java"), bootstrap, f"{name}.alerts"])
    assert read.splitlines() == expected != []
