"""Sends events to a topic, keyed by case."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import repeat

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import NewTopic

from casewatch.cli.terminal import say
from casewatch.errors import CasewatchError
from casewatch.events.batch import EventBatch
from casewatch.events.mapping import configured
from casewatch.events.names import RECORD_TIME
from casewatch.events.writing import event_messages
from casewatch.kafka.clients import connect, in_words, new_producer, partition_count
from casewatch.kafka.topics import create_topics
from casewatch.settings import Settings

_PATIENCE = 60  # seconds for which an event is retried


class Sender:
    def __init__(self, settings: Settings, topic: str, partitions: int | None) -> None:
        admin = connect(settings)
        if partition_count(admin, topic) is None:
            create_topics(admin, [NewTopic(topic, partitions or -1)])
            say(f"Created the topic {topic}")
        self._topic, self._fields = topic, settings.fields.of_topic(topic)
        self._failures: list[KafkaError] = []
        reports = {"on_delivery": self._report, "delivery.report.only.error": True}
        self._producer = new_producer(settings, reports, message_timeout_ms=_PATIENCE * 1000)
        # Otherwise a record gets the time of sending: retention goes by it, and would delete an old log at once.
        self._stamps_records = configured(self._fields, "timestamp") == (RECORD_TIME,)

    def send(self, events: EventBatch) -> None:
        """Blocks while the producer's queue is full, and raises if an earlier event could not be delivered."""
        keys, values = event_messages(events, 0, len(events), self._fields)
        stamps = (events.times // 1000).tolist() if self._stamps_records else repeat(0)
        produce, topic = self._producer.produce, self._topic
        for key, value, stamp in zip(keys, values, stamps, strict=False):
            while True:
                try:
                    produce(topic, value, key, timestamp=stamp)
                    break
                except BufferError:
                    self._poll(0.05)
                except KafkaException as error:
                    raise CasewatchError(f"cannot send case {key.decode()} to {topic}: {in_words(error)}") from None
        self._poll(0)

    def flush(self) -> None:
        while self._producer.flush(0.2):  # in steps, so that Ctrl-C is heard
            self._poll(0)
        self._poll(0)

    def _report(self, error: KafkaError | None, _: object) -> None:
        if error is not None:
            self._failures.append(error)

    def _poll(self, seconds: float) -> None:
        self._producer.poll(seconds)
        if self._failures:
            raise CasewatchError(f"not every event reached {self._topic}: {in_words(self._failures[0])}")


@contextmanager
def open_sender(settings: Settings, topic: str, partitions: int | None = None) -> Iterator[Sender]:
    """Creates the topic if it is missing. Leaving the block waits until Kafka has every event."""
    sender = Sender(settings, topic, partitions)
    try:
        yield sender
    except KeyboardInterrupt:
        sender.flush()
        raise
    sender.flush()
