"""Delivers each wanted alert at least once: its offset is committed only after the receiver has taken it."""

import hashlib
import logging
import threading
import time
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
from casewatch.kafka.reader import PartitionReader, Record
from casewatch.kafka.topics import Topics
from casewatch.settings import Settings

log = logging.getLogger(__name__)

_BATCH = 50  # after a crash, at most this many are delivered again
_COMMIT_SECONDS = 0.2  # so a slow receiver, such as a chat, gets one repeat at most
_RECALLED = 200_000  # offsets, over all partitions
_DAY_MS = 86_400_000


def group_for(name: str, url: str, destination: Destination, selection: Selection) -> str:
    """Forwarders that share a group share out the alerts, so any that differ in what goes where must not."""
    parts = urlsplit(url)
    route = ascii(
        (parts.netloc.rpartition("@")[2], parts.path, parts.query, selection.fingerprint(), *destination.route)
    )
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
        self._firsts: dict[int, int] = {}  # where the group began. Each commit carries it as metadata

    def run(self, admin: AdminClient, since: float | None, endless: bool, stop: threading.Event) -> None:
        """`since` says where a new group starts."""
        starts = start_offsets(self._settings, admin, since)
        # Waiting for a receiver that is down is no reason to leave the group.
        required = {"group.id": self._group, "enable.partition.eof": True, "max.poll.interval.ms": _DAY_MS}
        required["partition.assignment.strategy"] = "range"  # each assignment is whole, and so is what is recalled
        defaults = {"session_timeout_ms": 10_000, "queued_max_messages_kbytes": 8192}
        with closing(new_consumer(self._settings, required, **defaults)) as consumer, suppress(Stopped):
            consumer.subscribe([self._topic], on_assign=partial(self._take, starts, stop), on_revoke=self._give_up)
            hosts = ", ".join(receiver.host for receiver in self._destination.receivers)
            log.info("forwarding %s to %s as the group %s", self._topic, hosts, self._group)
            while not stop.is_set() and (endless or self._unfinished != set()):
                self._forward(consumer, consumer.consume(_BATCH, 0.2), stop)
                self._destination.keep_up()

    def _take(
        self, starts: dict[int, int], stop: threading.Event, consumer: Consumer, assigned: list[TopicPartition]
    ) -> None:
        self._unfinished = {each.partition for each in assigned}
        try:
            committed = consumer.committed(assigned, 30) if assigned else []
            resumed = {each.partition: each.offset for each in committed if each.offset >= 0}
            noted = {each.partition: each.metadata or "" for each in committed}
            self._firsts = {at: int(first) for at, first in noted.items() if first.isdecimal()}
            # Committed at once, or a restart before the first delivery would start later and skip alerts.
            if chosen := {at: starts[at] for at in self._unfinished - resumed.keys() if starts.get(at, -1) >= 0}:
                self._firsts |= chosen
                consumer.commit(offsets=self._offsets(chosen), asynchronous=False)
        except KafkaException as error:
            raise CasewatchError(f"cannot start the group {self._group}: {in_words(error)}") from None
        if self._destination.remembers and resumed:
            self._recall(resumed, stop)

    def _recall(self, ends: dict[int, int], stop: threading.Event) -> None:
        """Reads again what the group has delivered, so that the forwarder needs no state of its own."""
        starts = {at: max(self._firsts.get(at, 0), end - _RECALLED // len(ends)) for at, end in ends.items()}
        with closing(PartitionReader(self._settings, self._topic, queued_max_messages_kbytes=8192)) as reader:
            reader.follow({at: start for at, start in starts.items() if start < ends[at]})
            while reader.positions and not stop.is_set():
                for record in reader.read(1000, 0.05):
                    alert = record.offset() < ends[record.partition()] and alert_in(record)
                    if alert and self._selection.wants(alert):
                        self._destination.recall(alert, record.timestamp()[1] / 1000)
                reader.follow(
                    {at: to for at, to in reader.positions.items() if to < ends[at] and at not in reader.at_end}
                )

    def _give_up(self, *_: object) -> None:
        self._unfinished = None
        self._destination.forget()

    def _offsets(self, offsets: dict[int, int]) -> list[TopicPartition]:
        return [TopicPartition(self._topic, at, to, str(self._firsts.get(at, 0))) for at, to in offsets.items()]

    def _forward(self, consumer: Consumer, records: list[Record], stop: threading.Event) -> None:
        done: dict[int, int] = {}
        commit_at = time.monotonic() + _COMMIT_SECONDS
        try:
            for record in records:
                if stop.is_set():
                    break
                if (error := record.error()) is None:
                    self._deliver(record)
                    done[record.partition()] = record.offset() + 1
                    if time.monotonic() > commit_at:
                        self._commit(consumer, done)
                        done, commit_at = {}, time.monotonic() + _COMMIT_SECONDS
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
                self.delivered += self._destination.deliver(alert, record.value())
            except Rejected as error:
                if not self._skip_rejected:
                    advice = "the next run starts with it, and --skip-rejected would go past it"
                    raise CasewatchError(f"alert {alert.id} was rejected: {error}; {advice}") from None
                log.warning("skipped alert %s: %s", alert.id, error)

    def _commit(self, consumer: Consumer, done: dict[int, int]) -> None:
        try:
            consumer.commit(offsets=self._offsets(done), asynchronous=False)
        except KafkaException as error:
            refuse_if_hopeless(error.args[0], f"commit as the group {self._group}")
            log.warning("cannot commit, so some alerts may be delivered again: %s", in_words(error))
