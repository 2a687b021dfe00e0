"""Sends events through NAME.repartition to the shard that owns their case, and delivers those that come back."""

import time
from collections import Counter
from collections.abc import Callable, Mapping

import numpy as np
from confluent_kafka.admin import AdminClient

from casewatch.arrays import Ints
from casewatch.errors import CasewatchError
from casewatch.events.batch import Refusal
from casewatch.kafka.clients import RECORD_BYTES
from casewatch.kafka.outbox import Origin, Outbox
from casewatch.kafka.reader import PartitionReader
from casewatch.kafka.repartition.merge import IDLE, WITNESSES, turns_of
from casewatch.kafka.repartition.records import Load, Parcel, read_parcel
from casewatch.kafka.shard import Shard
from casewatch.kafka.topics import input_topic, trim
from casewatch.settings import Settings

_IDLE_SECONDS = 1.0
_TRIM_SECONDS = 30.0
_EVENTS_A_TURN = 50_000
_MOST_HELD = 300_000  # events a replica; the input partitions that are ahead pause when they have their share of it


class Repartition:
    def __init__(self, settings: Settings, admin: AdminClient, outbox: Outbox, shards: int) -> None:
        self.ahead: set[int] = set()  # input partitions that should not be read for now
        self._admin, self._outbox, self._shards = admin, outbox, shards
        self._input = input_topic(settings)
        self._reader = PartitionReader(
            settings, outbox.topics.repartition, self._lost, queued_max_messages_kbytes=16_384
        )
        self._marks: dict[int, int] = {}  # of our input partitions, as are the next three
        self._recent: dict[int, Ints] = {}
        self._heard_at: dict[int, float] = {}
        self._unsent: set[int] = set()
        self._trimmed: dict[int, int] = {}
        self._trimmed_at = time.monotonic()

    def turns(self, source: int, times: Ints) -> Ints:
        """The events with these times must be forwarded before the next marks are sent."""
        before = self._recent.get(source, times[:0])
        turns = turns_of(times, before)
        self._recent[source] = np.concatenate((before, times))[1 - WITNESSES :]
        self._marks[source], self._heard_at[source] = int(turns[-1]), time.monotonic()
        self._unsent.add(source)
        return turns

    def forward(self, load: Load, shard: int, stray: bool) -> None:
        sealed = Parcel(load, stray).sealed()
        if len(sealed) <= RECORD_BYTES:
            self._outbox.add(self._reader.topic, shard, None, sealed)
            self._outbox.counts["forwarded_events",] += len(load)
        elif len(load) > 1:
            for half in np.array_split(np.arange(len(load)), 2):
                self.forward(load.take(half), shard, stray)
        else:
            refusal = Refusal(0, "message-size", f"it must change partition, and is over {RECORD_BYTES} bytes")
            self._outbox.refuse(self._origins(load)(0), refusal)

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
            sealed = Parcel(marks=marks).sealed()
            for shard in range(self._shards):
                self._outbox.add(self._reader.topic, shard, None, sealed)
        return list(marks)

    def follow(self, shards: Mapping[int, Shard]) -> None:
        self._reader.follow({number: shard.progress.merge.start for number, shard in shards.items()})
        for known in (self._marks, self._recent, self._heard_at):
            for source in [source for source in known if source % self._shards not in shards]:
                del known[source]

    def deliver(self, shards: Mapping[int, Shard], sources: int | None) -> bool:
        """`sources` is the number of input partitions, if their events are merged. Returns whether more is waiting."""
        work, now = 0, time.monotonic()
        while work < _EVENTS_A_TURN and (records := self._reader.read(50, 0)):
            for record in records:
                shard, parcel = shards[record.partition()], read_parcel(record.value() or b"")
                self._process(shard, shard.merge.take(record.offset(), parcel, now))
                shard.changed = True
                work += 10 + len(parcel.load or ())
        if sources:
            held: Counter[int] = Counter()
            for shard in shards.values():
                self._process(shard, shard.merge.release(sources, now))
                shard.ceiling = shard.merge.ceiling
                held.update(shard.merge.held)
            share = _MOST_HELD / sources
            self.ahead = {source for source in held if held[source] > (share / 2 if source in self.ahead else share)}
            self.ahead -= {source for shard in shards.values() for source in shard.merge.slowest()}
        return work >= _EVENTS_A_TURN

    def caught_up(self, shard: int) -> bool:
        return shard in self._reader.at_end

    def trim(self, shards: Mapping[int, Shard]) -> None:
        """Call right after a commit."""
        if time.monotonic() - self._trimmed_at > _TRIM_SECONDS:
            starts = {number: shard.progress.merge.start for number, shard in shards.items()}
            trim(self._admin, self._reader.topic, dict(starts.items() - self._trimmed.items()))
            self._trimmed, self._trimmed_at = starts, time.monotonic()

    def close(self) -> None:
        self._reader.close()

    def _process(self, shard: Shard, load: Load | None) -> None:
        if load is not None:
            shard.process(load.events, self._origins(load))

    def _origins(self, load: Load) -> Callable[[int], Origin]:
        def origin_of(row: int) -> Origin:
            """The message stayed behind, so the dead letter holds the event as it was read."""
            from casewatch.events.writing import event_messages

            (key,), (value,) = event_messages(load.events, row, row + 1)
            return Origin(self._input, int(load.sources[row]), int(load.offsets[row]), key, value)

        return origin_of

    def _lost(self, partition: int, wanted: int, found: int) -> None:
        raise CasewatchError(
            f"partition {partition} of {self._reader.topic} starts at offset {found}, and {wanted} is needed; "
            "something other than casewatch has deleted its records"
        )
