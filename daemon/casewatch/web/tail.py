"""The newest records of a topic, fetched on demand, so that the work does not grow with the traffic."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from typing import Generic, NamedTuple, TypeVar

from confluent_kafka import OFFSET_BEGINNING
from confluent_kafka.admin import AdminClient

from casewatch.kafka.clients import partition_count
from casewatch.kafka.offsets import end_offsets
from casewatch.kafka.reader import PartitionReader, Record
from casewatch.settings import Settings

Value = TypeVar("Value")

_MOST_BYTES = 4_000_000
_PATIENCE = 5.0
# A commit marker takes an offset too, so in a slow stream only every other one is a record.
_OFFSETS_A_RECORD = 2


class Entry(NamedTuple, Generic[Value]):
    number: int  # rises by one with each record taken
    size: int
    value: Value


class Tail(Generic[Value]):
    def __init__(self, settings: Settings, topic: str, decode: Callable[[Record], Value], most: int) -> None:
        self.entries: deque[Entry[Value]] = deque()
        self.taken = 0
        self._settings, self._topic, self._most = settings, topic, most
        self._decode = decode
        self._positions: dict[int, int] = {}
        self._bytes = 0

    def refresh(self, admin: AdminClient) -> None:
        """Take what has been written since the last call, skipping what would not be kept."""
        count = partition_count(admin, self._topic, _PATIENCE)
        ends = end_offsets(admin, self._topic, range(count), patience=0) if count else {}
        behind = {at: end - self._positions.get(at, 0) for at, end in ends.items()}
        behind = {at: lag if lag >= 0 else ends[at] for at, lag in behind.items() if lag}  # < 0: the topic was remade
        share = min(self._most * _OFFSETS_A_RECORD / max(sum(behind.values()), 1), 1)
        starts = {at: ends[at] - max(round(lag * share), min(lag, 20)) for at, lag in behind.items()}
        if starts:
            for record in sorted(self._read(starts, ends), key=lambda record: record.timestamp()[1])[-self._most :]:
                self._take(record)

    def _read(self, starts: dict[int, int], ends: dict[int, int]) -> list[Record]:
        found: list[Record] = []
        size, deadline = 0, time.monotonic() + _PATIENCE
        # The consumer lives for this call alone, or it would go on fetching for a page that nobody has open.
        with closing(
            PartitionReader(self._settings, self._topic, queued_max_messages_kbytes=2048, fetch_wait_max_ms=20)
        ) as reader:
            reader.follow({at: start or OFFSET_BEGINNING for at, start in starts.items()})
            while reader.positions and time.monotonic() < deadline and size < 4 * _MOST_BYTES:
                for record in reader.read(200, 0.02):
                    found.append(record)
                    size += len(record)
                self._positions |= {at: position for at, position in reader.positions.items() if position >= 0}
                reader.follow(
                    {at: to for at, to in reader.positions.items() if to < ends[at] and at not in reader.at_end}
                )
        return found

    def _take(self, record: Record) -> None:
        try:
            value = self._decode(record)
        except (ValueError, RecursionError):
            return  # someone else's message
        self.taken += 1
        self.entries.append(Entry(self.taken, len(record), value))
        self._bytes += len(record)
        while len(self.entries) > self._most or self._bytes > _MOST_BYTES:
            self._bytes -= self.entries.popleft().size
