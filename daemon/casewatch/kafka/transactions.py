"""Writes an outbox and the offsets in one transaction. docs/reliability.md says what a crash at each step does.

All the work is done before the transaction begins, so it lasts only as long as its I/O. That allows a short timeout,
and the timeout is how long a dead replica's open transaction holds up its successor and every reader.
"""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from threading import Event, Thread
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer, TopicPartition

from casewatch.errors import InputError
from casewatch.kafka.clients import Interrupted, in_words, new_producer, refuse_if_hopeless, user_properties
from casewatch.kafka.membership import Membership
from casewatch.kafka.outbox import Headers, Outbox
from casewatch.kafka.topics import Topics
from casewatch.settings import Settings
from casewatch.telemetry.metrics import Metrics

log = logging.getLogger(__name__)

_TIMEOUT_MS = 6_000
_LONGEST_TIMEOUT_MS = 900_000  # a broker's default transaction.max.timeout.ms
_ATTEMPTS = 10
_CALL_SECONDS = 2
# Without it, CloudEvents' Kafka binding looks for an alert's attributes in the headers.
_CLOUDEVENT: Headers = [("content-type", "application/cloudevents+json")]
_SMALL_QUEUE = "a record is larger than kafka.properties.queue.buffering.max.kbytes"


def transactional_producer(settings: Settings, transactional_id: str, timeout_ms: int | None = None) -> Producer:
    timeout_ms = timeout_ms or _usual_timeout_ms(settings)
    required = {"transactional.id": transactional_id, "transaction.timeout.ms": timeout_ms}
    required["delivery.report.only.error"] = True
    # Providers suggest longer ones for any client, but librdkafka refuses one that would outlast the transaction.
    for name in ("socket.timeout.ms", "message.timeout.ms", "delivery.timeout.ms"):
        for spelling in {name, f"topic.{name}"} & user_properties(settings).keys():
            required[spelling] = min(_milliseconds(settings, spelling) or timeout_ms, timeout_ms)
    # Going back to the bootstrap servers is what sets off the hang below. A new producer does that safely.
    return new_producer(settings, required, metadata_recovery_strategy="none")


def _usual_timeout_ms(settings: Settings) -> int:
    return _milliseconds(settings, "transaction.timeout.ms") or _TIMEOUT_MS


def _milliseconds(settings: Settings, name: str) -> int:
    if not (text := user_properties(settings).get(name, "0")).isdecimal():
        raise InputError(f"kafka.properties.{name} takes a whole number of milliseconds")
    return int(text)


class Transactions:
    def __init__(self, settings: Settings, replica: str, membership: Membership, metrics: Metrics, stop: Event) -> None:
        self._settings, self._membership, self._metrics, self._stop = settings, membership, metrics, stop
        self._id = f"{settings.name}.{replica}"
        log.info("this replica's transactional id is %s", self._id)
        self._topic = Topics.of(settings.name).state
        self._usual_timeout_ms = _usual_timeout_ms(settings)
        self._timeout_ms = self._usual_timeout_ms
        self._producer: Producer | None = None

    def prepare(self) -> Producer:
        """A new producer has the same transactional id, so the broker aborts whatever the last one left open."""
        if self._producer is None:
            producer = transactional_producer(self._settings, self._id, self._timeout_ms)
            try:
                producer.list_topics(self._topic, 5)  # an unconnected search for the coordinator naps before it retries
                self._persist(producer.init_transactions)
            except KafkaException as error:
                refuse_if_hopeless(error.args[0], f"use the transactional id {self._id}")
                raise Interrupted(f"cannot start transactions: {in_words(error)}") from None
            self._producer = producer
        return self._producer

    def commit(self, outbox: Outbox, offsets: list[TopicPartition]) -> None:
        """Returns once all of it is committed. After Interrupted, only the state topic knows whether it was."""
        assert offsets, "a transaction without offsets is not fenced"
        producer = self._stage(outbox, offsets)
        try:
            self._persist(producer.commit_transaction)
        except KafkaException as error:
            self._abandon(error)
            raise Interrupted(f"a commit failed: {in_words(error)}") from None
        self._metrics.count("transactions", "committed")
        if self._timeout_ms != self._usual_timeout_ms:
            self._timeout_ms, self._producer = self._usual_timeout_ms, None

    def _stage(self, outbox: Outbox, offsets: list[TopicPartition]) -> Producer:
        """Nothing can have been committed yet, so after a failure the same outbox is simply written again."""
        for attempt in range(1, _ATTEMPTS + 1):
            producer, began = self.prepare(), time.monotonic()
            try:
                producer.begin_transaction()
                self._write(producer, outbox)
                # The state records are in the log before the group's check, so a successor sees and awaits them.
                while producer.flush(0.5):
                    self._keep_waiting()
                self._persist(partial(producer.send_offsets_to_transaction, offsets, self._membership.credentials()))
                return producer
            except Interrupted as error:
                self._abandon(error)
                raise
            except KafkaException as error:
                if (time.monotonic() - began) * 1000 > self._timeout_ms:  # perhaps too much for the time allowed
                    self._timeout_ms = max(min(2 * self._timeout_ms, _LONGEST_TIMEOUT_MS), self._timeout_ms)
                self._abandon(error)
                if error.args[0].code() == KafkaError.UNKNOWN_MEMBER_ID or self._stop.wait(0.05 * attempt):
                    break
                log.warning("a transaction failed, and will be tried again: %s", error.args[0].name())
                self._keep_waiting()
        raise Interrupted("a transaction was refused")

    def _write(self, producer: Producer, outbox: Outbox) -> None:
        for topic, partition, records in outbox.by_destination():
            produce = (
                partial(producer.produce, headers=_CLOUDEVENT) if topic == outbox.topics.alerts else producer.produce
            )
            for key, value in records:
                try:
                    produce(topic, value, key, partition)
                except BufferError:
                    self._when_there_is_room(producer, partial(produce, topic, value, key, partition))
        for key, value, headers in outbox.dead_letters:
            self._when_there_is_room(
                producer, partial(producer.produce, outbox.topics.dead_letters, value, key, headers=headers)
            )

    def _when_there_is_room(self, producer: Producer, produce: Callable[[], None]) -> None:
        while True:
            try:
                return produce()
            except BufferError:
                if not len(producer):
                    raise KafkaException(KafkaError(KafkaError.MSG_SIZE_TOO_LARGE, _SMALL_QUEUE)) from None
                producer.flush(0.5)
                self._keep_waiting()

    def _persist(self, call: Callable[[float], Any]) -> None:
        """librdkafka resumes a call that timed out when it is made again."""
        deadline = time.monotonic() + self._timeout_ms / 1000 + _CALL_SECONDS
        while True:
            try:
                return _within_its_timeout(call)
            except KafkaException as error:
                if not error.args[0].retriable() or time.monotonic() > deadline or self._stop.is_set():
                    raise
                self._metrics.beat()

    def _keep_waiting(self) -> None:
        self._metrics.beat()
        self._membership.check()

    def _abandon(self, error: Exception) -> None:
        if self._producer is not None:
            self._producer.purge(blocking=False)
            self._producer = None
        self._metrics.count("transactions", "aborted")
        if isinstance(error, KafkaException):
            refuse_if_hopeless(error.args[0], f"write to the topics {self._settings.name}.*")


def _within_its_timeout(call: Callable[[float], Any]) -> None:
    """`send_offsets_to_transaction` can hang for ever once its coordinator has gone (librdkafka's bugs 5456 and 5511).

    So calls are made on a thread that can be left behind. The next producer fences whatever that one still does.
    """
    outcome: Future[None] = Future()

    def make() -> None:
        try:
            outcome.set_result(call(_CALL_SECONDS))
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=make, name="transaction", daemon=True).start()
    # In short waits, so that a pause of the whole process is not taken for a hang.
    if not any(wait([outcome], _CALL_SECONDS).done for _ in range(3)):
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "the client did not answer"))
    outcome.result()
