"""Reads chosen partitions from chosen offsets, outside the consumer group.

A source is a partition of a numbered topic. Most readers have only topic 0, whose sources are its partitions.
"""

import logging
import re
import time
from bisect import bisect_right
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException, Message, TopicPartition

from casewatch.kafka.clients import Interrupted, in_words, new_consumer, refuse_if_hopeless
from casewatch.settings import Settings

log = logging.getLogger(__name__)

SOURCES_A_TOPIC = 1_000_000
_FEW, _MOST_BYTES = 50, 16_000_000

Record = Any  # a Message without an error: its partition and offset are numbers, whatever the client's stubs say

_partition_of: Callable[[Record], Any] = Message.partition
_topic_of: Callable[[Record], Any] = Message.topic


class PartitionReader:
    """`on_gap(source, wanted, found)` is told when the offset that was wanted is gone, and says where to go on.

    `found` is the first offset if that is later, and otherwise the point at which the log was cut short.
    """

    def __init__(
        self, settings: Settings, topic: str, on_gap: Callable[[int, int, int], int] | None = None, **defaults: Any
    ) -> None:
        self.topic = topic
        self.positions: dict[int, int] = {}  # the next offset of each source followed, or OFFSET_BEGINNING
        self.leader_epochs: dict[int, int] = {}  # of the record just before, which shows if the log has been rewritten
        self.at_end: set[int] = set()  # of what is committed
        self._names, self._numbers = {0: topic}, {topic: 0}
        self._fetched: set[int] = set()
        self._on_gap = on_gap
        self._complaint = ""
        self._consumer = new_consumer(
            settings, {"enable.partition.eof": True, "auto.offset.reset": "error"}, **defaults
        )

    def add_topic(self, number: int, topic: str) -> None:
        self._names[number], self._numbers[topic] = topic, number

    def locate(self, source: int, offset: int = OFFSET_BEGINNING) -> TopicPartition:
        number, partition = divmod(source, SOURCES_A_TOPIC)
        return TopicPartition(self._names[number], partition, offset)

    def follow(self, starts: Mapping[int, int], leader_epochs: Mapping[int, int] | None = None) -> None:
        """Follow just these sources. One that is already followed goes on from where it is."""
        for source in self.positions.keys() - starts.keys():
            self.drop(source)
        if new := starts.keys() - self.positions.keys():
            self.positions |= {source: starts[source] for source in new}
            self.leader_epochs |= {source: epoch for source, epoch in (leader_epochs or {}).items() if source in new}
            self._consumer.incremental_assign([self._position_of(source) for source in new])
            for source in new & self.leader_epochs.keys():
                with suppress(KafkaException):  # it has not started, and will check the epoch when it does
                    self._consumer.seek(self._position_of(source))  # which makes it check the epoch at once

    def drop(self, source: int) -> None:
        if self.positions.pop(source, None) is not None:
            self._consumer.incremental_unassign([self.locate(source)])
            self.leader_epochs.pop(source, None)
            self.at_end.discard(source)
            self._fetched.discard(source)

    def read(self, most: int, timeout: float) -> list[Record]:
        """Committed records, sorted by source and in order within each."""
        records = self._consume(most, timeout)
        notices = []
        if any(map(Message.error, records)):
            notices = [record for record in records if record.error() is not None]
            records = [record for record in records if record.error() is None]
        if len(self.positions) > 1:
            records.sort(key=_partition_of)
            if len(self._names) > 1:
                records.sort(key=_topic_of)
        for source, _, stop in self.runs(records):
            self.positions[source] = records[stop - 1].offset() + 1
            if (epoch := records[stop - 1].leader_epoch()) is not None:
                self.leader_epochs[source] = epoch
            self.at_end.discard(source)
            self._fetched.add(source)
        for notice in notices:
            self._note(notice)
        return records

    def runs(self, records: list[Record]) -> list[tuple[int, int, int]]:
        """The source, start and stop of each stretch of what `read` gave."""
        found, start = [], 0
        while start < len(records):
            first = records[start]
            stop = bisect_right(records, first.topic(), start, key=_topic_of)
            stop = bisect_right(records, first.partition(), start, stop, key=_partition_of)
            found.append((self._source_of(first), start, stop))
            start = stop
        return found

    def drained(self, source: int) -> bool:
        """At its end as of the last fetch, with no open transaction hiding more. A steady trickle is never `at_end`."""
        if source not in self._fetched:
            return False
        return self._consumer.get_watermark_offsets(self.locate(source), cached=True)[1] <= self.positions[source]

    def close(self) -> None:
        self._consumer.close()

    def _consume(self, most: int, timeout: float) -> list[Record]:
        """A few at a time, since their size is known only once they have been copied."""
        records: list[Record] = []
        size, deadline = 0, time.monotonic() + timeout
        while (asked := min(most - len(records), _FEW)) and size < _MOST_BYTES:
            some = self._consumer.consume(asked, timeout and max(deadline - time.monotonic(), 0))
            records += some
            size += sum(map(len, some))
            if len(some) < asked:
                break
        return records

    def _position_of(self, source: int) -> TopicPartition:
        at, epoch = self.locate(source), self.leader_epochs.get(source, -1)
        return TopicPartition(at.topic, at.partition, self.positions[source], leader_epoch=epoch)

    def _source_of(self, record: Record) -> int:
        return self._numbers.get(record.topic(), 0) * SOURCES_A_TOPIC + int(record.partition())

    def _note(self, notice: Record) -> None:
        error, source = notice.error(), -1 if notice.partition() is None else self._source_of(notice)
        if error.code() == KafkaError._PARTITION_EOF:
            if source in self.positions and notice.offset() >= self.positions[source]:
                if notice.offset() > self.positions[source]:  # past markers and aborted records, of unknown epochs
                    self.positions[source] = notice.offset()
                    self.leader_epochs.pop(source, None)
                self.at_end.add(source)
                self._fetched.add(source)
        elif error.code() == KafkaError._AUTO_OFFSET_RESET and source in self.positions:
            self._resume(source, error.str())
        elif error.code() != KafkaError._AUTO_OFFSET_RESET:
            topic = notice.topic() or self.topic
            refuse_if_hopeless(error, f"read the topic {topic}")
            if self._complaint != (complaint := in_words(error)):
                self._complaint = complaint
                log.warning("reading %s: %s", topic, complaint)

    def _resume(self, source: int, why: str) -> None:
        partition, wanted = self.locate(source), self.positions[source]
        try:
            first, end = self._consumer.get_watermark_offsets(partition, 10)
        except KafkaException as error:
            raise Interrupted(f"cannot find the start of {partition.topic}: {in_words(error)}") from None
        # The log may have grown again since it was cut, and librdkafka gives the place only in its sentence.
        if cut := re.search(r"truncation detected .* end offset is (\d+)", why):
            end = min(end, int(cut[1]))
        found = max(first, min(wanted, end))
        if wanted not in (found, OFFSET_BEGINNING):
            found = self._on_gap(source, wanted, found) if self._on_gap else first
        self.drop(source)
        self.follow({**self.positions, source: found})
