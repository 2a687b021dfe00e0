"""Reads chosen partitions of one topic from chosen offsets, outside the consumer group."""

import logging
from bisect import bisect_right
from collections.abc import Callable, Mapping
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException, Message, TopicPartition

from casewatch.kafka.clients import Interrupted, in_words, new_consumer, refuse_if_hopeless
from casewatch.settings import Settings

log = logging.getLogger(__name__)

Record = Any  # a Message without an error: its partition and offset are numbers, whatever the client's stubs say

_partition_of: Callable[[Record], Any] = Message.partition


class PartitionReader:
    """`on_gap(partition, wanted, found)` is told when the offset that was wanted no longer exists."""

    def __init__(
        self, settings: Settings, topic: str, on_gap: Callable[[int, int, int], None] | None = None, **defaults: Any
    ) -> None:
        self.topic = topic
        self.positions: dict[int, int] = {}  # the next offset of each partition followed, or OFFSET_BEGINNING
        self.at_end: set[int] = set()
        self._on_gap = on_gap
        self._complaint = ""
        self._consumer = new_consumer(
            settings, {"enable.partition.eof": True, "auto.offset.reset": "error"}, **defaults
        )

    def follow(self, starts: Mapping[int, int]) -> None:
        """Follow just these partitions. One that is already followed goes on from where it is."""
        if starts.keys() == self.positions.keys():
            return
        if gone := self.positions.keys() - starts.keys():
            self._consumer.incremental_unassign([TopicPartition(self.topic, partition) for partition in gone])
        if new := starts.keys() - self.positions.keys():
            self._consumer.incremental_assign([TopicPartition(self.topic, at, starts[at]) for at in new])
        self.positions = {partition: self.positions.get(partition, start) for partition, start in starts.items()}
        self.at_end -= gone

    def read(self, most: int, timeout: float) -> list[Record]:
        """Committed records, sorted by partition and in order within each."""
        records: list[Record] = self._consumer.consume(most, timeout)
        notices = []
        if any(map(Message.error, records)):
            notices = [record for record in records if record.error() is not None]
            records = [record for record in records if record.error() is None]
        if len(self.positions) > 1:
            records.sort(key=_partition_of)
        for partition, _, stop in runs(records):
            self.positions[partition] = records[stop - 1].offset() + 1
            self.at_end.discard(partition)
        for notice in notices:
            self._note(notice.error(), notice.partition(), notice.offset())
        return records

    def close(self) -> None:
        self._consumer.close()

    def _note(self, error: KafkaError, partition: int, offset: int) -> None:
        if error.code() == KafkaError._PARTITION_EOF:
            if partition in self.positions and offset >= self.positions[partition]:
                self.positions[partition] = offset  # past the markers and aborted records that follow the last one
                self.at_end.add(partition)
        elif error.code() == KafkaError._AUTO_OFFSET_RESET and partition in self.positions:
            self._resume(partition)
        else:
            refuse_if_hopeless(error, f"read the topic {self.topic}")
            if self._complaint != (complaint := in_words(error)):
                self._complaint = complaint
                log.warning("reading %s: %s", self.topic, complaint)

    def _resume(self, partition: int) -> None:
        try:
            first, end = self._consumer.get_watermark_offsets(TopicPartition(self.topic, partition), 10)
        except KafkaException as error:
            raise Interrupted(f"cannot find the start of {self.topic}: {in_words(error)}") from None
        wanted = self.positions[partition]
        found = wanted if first <= wanted <= end else first
        if self._on_gap and wanted not in (found, OFFSET_BEGINNING):
            self._on_gap(partition, wanted, found)
        others = {other: position for other, position in self.positions.items() if other != partition}
        self.follow(others)
        self.follow({**others, partition: found})


def runs(records: list[Record]) -> list[tuple[int, int, int]]:
    """The partition, start and stop of each stretch of what `PartitionReader.read` gave."""
    found, start = [], 0
    while start < len(records):
        partition = records[start].partition()
        stop = bisect_right(records, partition, start, key=_partition_of)
        found.append((partition, start, stop))
        start = stop
    return found
