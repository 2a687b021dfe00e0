"""Delivers each wanted alert at least once: its offset is committed only after the receiver has taken it."""

import hashlib
import logging
import threading
from contextlib import closing, suppress
from functools import partial
from urllib.parse import urlsplit

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient

from casewatch.consumers.destinations import Destination
from casewatch.consumers.reading import alert_in, start_offsets
from casewatch.consumers.receiver import Rejected, Stopped
from casewatch.consumers.selection import Selection
from casewatch.errors import CasewatchError
from casewatch.kafka.clients import in_words, new_consumer, refuse_if_hopeless
from casewatch.kafka.feed import Record
from casewatch.kafka.topics import Topics
from casewatch.settings import Settings

log = logging.getLogger(__name__)

_BATCH = 50  # after a crash, at most this many are delivered again
_DAY_MS = 86_400_000


def group_for(name: str, destination: Destination, selection: Selection) -> str:
    """Forwarders that share a group share out the alerts, so any that differ in what goes where must not."""
    url = urlsplit(destination.receiver.url)
    route = ascii((destination.receiver.host, url.path, url.query, selection.fingerprint()))
    return f"{name}.forward-{hashlib.blake2b(route.encode(), digest_size=5).hexdigest()}"


class Forwarder:
    def __init__(
        self, settings: Settings, destination: Destination, selection: Selection, group: str, skip_rejected: bool
    ) -> None:
        self.delivered = 0
        self._settings, self._destination, self._selection = settings, destination, selection
        self._group, self._skip_rejected = group, skip_rejected
        self._topic = Topics.of(settings.name).alerts
        self._unfinished: set[int] | None = None  # assigned partitions not yet read to their end; None until some are

    def run(self, admin: AdminClient, since: float | None, endless: bool, stop: threading.Event) -> None:
        """`since` says where a new group starts."""
        starts = start_offsets(self._settings, admin, since)
        # Waiting for a receiver that is down is no reason to leave the group.
        required = {"group.id": self._group, "enable.partition.eof": True, "max.poll.interval.ms": _DAY_MS}
        defaults = {"session_timeout_ms": 10_000, "queued_max_messages_kbytes": 8192}
        with closing(new_consumer(self._settings, required, **defaults)) as consumer, suppress(Stopped):
            consumer.subscribe([self._topic], on_assign=partial(self._take, starts), on_revoke=self._give_up)
            log.info("forwarding %s to %s as the group %s", self._topic, self._destination.receiver.host, self._group)
            while not stop.is_set() and (endless or self._unfinished != set()):
                self._forward(consumer, consumer.consume(_BATCH, 0.2), stop)

    def _take(self, starts: dict[int, int], consumer: Consumer, assigned: list[TopicPartition]) -> None:
        self._unfinished = (self._unfinished or set()) | {each.partition for each in assigned}
        try:
            fresh = [each.partition for each in consumer.committed(assigned, 30) if each.offset < 0]
            # Committed at once, or a restart before the first delivery would start later and skip alerts.
            if chosen := [TopicPartition(self._topic, at, starts[at]) for at in fresh if starts.get(at, -1) >= 0]:
                consumer.commit(offsets=chosen, asynchronous=False)
        except KafkaException as error:
            raise CasewatchError(f"cannot start the group {self._group}: {in_words(error)}") from None

    def _give_up(self, _: Consumer, revoked: list[TopicPartition]) -> None:
        self._unfinished = (self._unfinished or set()) - {each.partition for each in revoked} or None

    def _forward(self, consumer: Consumer, records: list[Record], stop: threading.Event) -> None:
        done: dict[int, int] = {}
        try:
            for record in records:
                if stop.is_set():
                    break
                if (error := record.error()) is None:
                    self._deliver(record)
                    done[record.partition()] = record.offset() + 1
                elif error.code() == KafkaError._PARTITION_EOF:
                    self._unfinished = (self._unfinished or set()) - {record.partition()}
                else:
                    refuse_if_hopeless(error, f"read the topic {self._topic}")
                    log.warning("reading %s: %s", self._topic, in_words(error))
        finally:
            if done:
                self._commit(consumer, done)

    def _deliver(self, record: Record) -> None:
        alert = alert_in(record)
        if alert and self._selection.wants(alert):
            try:
                self._destination.deliver(alert, record.value())
                self.delivered += 1
            except Rejected as error:
                if not self._skip_rejected:
                    advice = "the next run starts with it, and --skip-rejected would go past it"
                    raise CasewatchError(f"alert {alert.id} was rejected: {error}; {advice}") from None
                log.warning("skipped alert %s: %s", alert.id, error)

    def _commit(self, consumer: Consumer, done: dict[int, int]) -> None:
        try:
            consumer.commit(offsets=[TopicPartition(self._topic, *each) for each in done.items()], asynchronous=False)
        except KafkaException as error:
            refuse_if_hopeless(error.args[0], f"commit as the group {self._group}")
            log.warning("cannot commit, so some alerts may be delivered again: %s", in_words(error))
