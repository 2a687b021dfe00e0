"""NAME.repartition: events on their way to the shard that owns their case, and each input partition's progress.

Events travel decoded and in columns, so they are parsed once and no excluded attribute is among them. Behind them
travel marks, the event time that each input partition has reached, so that the slowest one sets every shard's clock.
"""

import time
from collections.abc import Callable, Mapping
from typing import TypeVar

import msgspec
import numpy as np
from confluent_kafka.admin import AdminClient

from casewatch.arrays import Ints
from casewatch.errors import CasewatchError
from casewatch.events.batch import EventBatch, Refusal
from casewatch.kafka.clients import RECORD_BYTES
from casewatch.kafka.feed import Feed
from casewatch.kafka.outbox import Origin, Outbox
from casewatch.kafka.shard import IDLE, Shard
from casewatch.kafka.topics import input_topic, trim
from casewatch.settings import Settings
from casewatch.storage import seal, unseal

Item = TypeVar("Item")

_KIND, _VERSION = "parcel", 1
_WITNESSES = 9  # a mark is the median of this many last events, so that one wild timestamp is outvoted
_IDLE_SECONDS = 1.0
_TRIM_SECONDS = 30.0
_EVENTS_A_STEP = 50_000


class Parcel(msgspec.Struct):
    marks: dict[int, int] = msgspec.field(default_factory=dict)
    events: EventBatch | None = None
    origins: Ints | None = None  # [event, 2]: the input partition and offset


def taken(events: EventBatch, rows: Ints) -> EventBatch:
    chosen = rows.tolist()

    def of(column: list[Item]) -> list[Item]:
        return list(map(column.__getitem__, chosen))

    attributes = {name: of(column) for name, column in events.attributes.items()}
    event_ids = events.event_ids and of(events.event_ids)
    return EventBatch(
        of(events.case_ids), of(events.activities), events.times[rows], events.ends[rows], attributes, event_ids
    )


class Repartition:
    def __init__(self, settings: Settings, admin: AdminClient, outbox: Outbox, shards: int) -> None:
        self._admin, self._outbox, self._shards = admin, outbox, shards
        self._input = input_topic(settings)
        self._feed = Feed(settings, outbox.topics.repartition, self._lost, queued_max_messages_kbytes=16_384)
        self._marks: dict[int, int] = {}  # of our input partitions
        self._unsent: set[int] = set()
        self._heard_at: dict[int, float] = {}
        self._trimmed: dict[int, int] = {}
        self._trimmed_at = time.monotonic()

    def forward(self, events: EventBatch, origins: Ints, rows: Ints, shard: int) -> None:
        sealed = seal(_KIND, _VERSION, Parcel({}, taken(events, rows), origins[rows]))
        if len(sealed) <= RECORD_BYTES:
            self._outbox.add(self._feed.topic, shard, None, sealed)
            self._outbox.counts["forwarded_events",] += len(rows)
        elif len(rows) > 1:
            for half in np.array_split(rows, 2):
                self.forward(events, origins, half, shard)
        else:
            refusal = Refusal(0, "message-size", f"it must change partition, and is over {RECORD_BYTES} bytes")
            self._outbox.refuse(self._origins(events, origins)(int(rows[0])), refusal)

    def reached(self, source: int, times: Ints) -> None:
        """Call once the events with these times have been processed or forwarded."""
        last = np.sort(times[-_WITNESSES:])
        self._marks[source], self._heard_at[source] = int(last[(len(last) - 1) // 2]), time.monotonic()
        self._unsent.add(source)

    def send_marks(self, at_end: set[int]) -> list[int]:
        """Returns the input partitions whose marks went out."""
        now = time.monotonic()
        for source in at_end:
            if self._marks.get(source) != IDLE and now - self._heard_at.setdefault(source, now) > _IDLE_SECONDS:
                self._marks[source] = IDLE
                self._unsent.add(source)
        marks = {source: self._marks[source] for source in self._unsent & self._marks.keys()}
        self._unsent.clear()
        if marks:
            sealed = seal(_KIND, _VERSION, Parcel(marks))
            for shard in range(self._shards):
                self._outbox.add(self._feed.topic, shard, None, sealed)
        return list(marks)

    def follow(self, shards: Mapping[int, Shard]) -> None:
        self._feed.follow({number: shard.progress.parcels for number, shard in shards.items()})
        for known in (self._marks, self._heard_at):
            for source in [source for source in known if source % self._shards not in shards]:
                del known[source]

    def deliver(self, shards: Mapping[int, Shard], sources: int) -> bool:
        """Returns whether more is waiting."""
        delivered = 0
        while delivered < _EVENTS_A_STEP and (records := self._feed.read(20, 0)):
            for record in records:
                shard, parcel = shards[record.partition()], unseal(_KIND, _VERSION, record.value() or b"", Parcel)
                if parcel.events is not None and parcel.origins is not None:
                    shard.process(parcel.events, self._origins(parcel.events, parcel.origins))
                    delivered += len(parcel.events)
                else:
                    shard.progress.marks |= parcel.marks
                    shard.follow_slowest(sources)
                    delivered += 20
                shard.progress.parcels, shard.changed = record.offset() + 1, True
        return delivered >= _EVENTS_A_STEP

    def caught_up(self, shard: int) -> bool:
        return shard in self._feed.at_end

    def trim(self, shards: Mapping[int, Shard]) -> None:
        """Call right after a commit."""
        if time.monotonic() - self._trimmed_at > _TRIM_SECONDS:
            read = {number: shard.progress.parcels for number, shard in shards.items()}
            trim(self._admin, self._feed.topic, dict(read.items() - self._trimmed.items()))
            self._trimmed, self._trimmed_at = read, time.monotonic()

    def close(self) -> None:
        self._feed.close()

    def _origins(self, events: EventBatch, origins: Ints) -> Callable[[int], Origin]:
        def origin_of(row: int) -> Origin:
            """The message stayed behind, so the dead letter holds the event as it was read."""
            from casewatch.events.writing import event_messages

            (key,), (value,) = event_messages(events, row, row + 1)
            return Origin(self._input, int(origins[row, 0]), int(origins[row, 1]), key, value)

        return origin_of

    def _lost(self, partition: int, wanted: int, found: int) -> None:
        raise CasewatchError(
            f"partition {partition} of {self._feed.topic} starts at offset {found}, and {wanted} is needed; "
            "something other than casewatch has deleted its records"
        )
