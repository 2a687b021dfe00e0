"""Sends events through NAME.repartition to the shard that owns their case, and delivers those that come back."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from confluent_kafka.admin import AdminClient
from msgspec import structs

from casewatch.errors import CasewatchError
from casewatch.events.batch import Refusal
from casewatch.kafka.clients import RECORD_BYTES
from casewatch.kafka.input.sources import Sources
from casewatch.kafka.offsets import trim
from casewatch.kafka.outbox import Origin, Outbox
from casewatch.kafka.reader import PartitionReader
from casewatch.kafka.repartition.placement import Placement
from casewatch.kafka.repartition.records import IDLE, Forwarded, RepartitionRecord, read_record
from casewatch.kafka.repartition.watermarks import Watermarks
from casewatch.kafka.shard import Shard
from casewatch.settings import Settings

_TRIM_SECONDS = 30.0
_BYTES_A_TURN = 4_000_000
_RECORD_COST = 1_000  # in bytes: what unpacking any record takes
_MOST_HELD = 24_000_000  # bytes a replica, as stored. Past it, the sources that hold more than their share pause


def _without_long_texts(one: Forwarded, longest: int) -> Forwarded | None:
    """A text past `limits.text_length` is not scored, so it need only stay too long. None if the event has none."""
    cut = {
        name: [text[: longest + 1]]
        for name, (text,) in one.events.attributes.items()
        if isinstance(text, str) and len(text) > longest + 1
    }
    events = replace(one.events, attributes={**one.events.attributes, **cut})
    return structs.replace(one, events=events) if cut else None


class Repartition:
    def __init__(
        self,
        settings: Settings,
        admin: AdminClient,
        sources: Sources,
        placement: Placement,
        shards: Mapping[int, Shard],
        outbox: Outbox,
    ) -> None:
        self.paused: set[int] = set()  # sources that should not be read for now
        self.watermarks = Watermarks(sources, settings.kafka.max_wait)
        self._admin, self._sources, self._placement = admin, sources, placement
        self._shards, self._outbox, self._longest_text = shards, outbox, settings.limits.text_length
        self._reader = PartitionReader(settings, outbox.topics.repartition, self._lost)
        self._trimmed: dict[int, int] = {}
        self._trimmed_at = time.monotonic()

    def forward(self, batch: Forwarded, shard: int, stray: bool) -> None:
        sealed = RepartitionRecord(batch, stray).sealed()
        if len(sealed) <= RECORD_BYTES:
            self._outbox.add(self._reader.topic, shard, None, sealed)
            self._outbox.counts["forwarded_events",] += len(batch)
        elif len(batch) > 1:
            for part in np.array_split(np.arange(len(batch)), min(len(sealed) // RECORD_BYTES + 1, len(batch))):
                self.forward(batch.take(part), shard, stray)
        elif (shorter := _without_long_texts(batch, self._longest_text)) is not None:
            self.forward(shorter, shard, stray)
        else:
            refusal = Refusal(0, "message-size", f"it must change partition, and is over {RECORD_BYTES} bytes")
            self._outbox.refuse(self._origins(batch)(0), refusal)

    def report(self) -> None:
        """Call once all that has been read has been forwarded."""
        if self._placement.merges:
            waiting = any(shard.merge.held_events for shard in self._shards.values())
            record = self.watermarks.report(waiting, self._placement.is_keyed)
        else:
            record = self.watermarks.farewell(self._still_merging())
        if record is not None:
            for shard in range(self._sources.shard_count):
                self._outbox.add(self._reader.topic, shard, None, record.sealed())

    def follow(self) -> None:
        self._reader.follow({number: shard.progress.merge.start for number, shard in self._shards.items()})
        self.watermarks.keep([source for number in self._shards for source in self._sources.of(number)])

    def deliver(self) -> bool:
        """Returns whether more is waiting."""
        work, now, sources, merges = 0, time.monotonic(), self._sources.all, self._placement.merges
        while work < _BYTES_A_TURN and (records := self._reader.read(20, 0)):
            for record in records:
                self._take(self._shards[record.partition()], record.offset(), record.value() or b"", now)
                work += _RECORD_COST + len(record)
        for shard in self._shards.values():
            awaited = sources if merges else shard.merge.forwarding(sources)
            if (batch := shard.merge.release(awaited, work < _BYTES_A_TURN)) is not None:
                shard.process(batch.events, self._origins(batch))
            shard.ceiling = shard.merge.ceiling(sources, now) if merges else IDLE
        if merges and 0 in self._shards and self._sources.match_the_shards:
            self._end_merging_if_keyed(self._shards[0].merge.keyed)
        # Events that are scored where they lie must not overtake those that went before them through the topic.
        self.paused = self._ahead(now) if self._placement.merges else set(self._still_merging())
        return work >= _BYTES_A_TURN

    def caught_up(self, shard: int) -> bool:
        return self._reader.drained(shard) if self._placement.merges else shard in self._reader.at_end

    def trim(self, on_failure: Callable[[], None]) -> None:
        """Call right after a commit."""
        if time.monotonic() - self._trimmed_at > _TRIM_SECONDS:
            starts = {number: start for number, shard in self._shards.items() if (start := shard.progress.merge.start)}
            trim(self._admin, self._reader.topic, dict(starts.items() - self._trimmed.items()), on_failure)
            self._trimmed, self._trimmed_at = starts, time.monotonic()

    def close(self) -> None:
        self._reader.close()

    def _take(self, shard: Shard, offset: int, sealed: bytes, now: float) -> None:
        record, shard.changed = read_record(sealed), True
        if shard.merge.take(offset, record, len(sealed), now):
            if record.stray and record.batch is not None:
                shard.process(record.batch.events, self._origins(record.batch))
            if record.message is not None:
                shard.publish(shard.engine.receive(record.message))
            if record.waiting:
                self.watermarks.ask()

    def _end_merging_if_keyed(self, keyed: set[int]) -> None:
        if keyed.issuperset(range(self._sources.shard_count)):
            keyed.clear()
            self._placement.stop_merging()

    def _ahead(self, now: float) -> set[int]:
        held: Counter[int] = Counter()
        for shard in self._shards.values():
            held.update(shard.merge.held_bytes())
        most = _MOST_HELD / (2 if self.paused else 1)
        if held.total() <= most:
            return set()
        slowest = {shard.merge.slowest(self._sources.all, now) for shard in self._shards.values()}
        ahead = {source for source, size in held.items() if size > most / len(self._sources.all or [0])}
        return ahead.difference(slowest)

    def _still_merging(self) -> list[int]:
        shards = self._shards.items()
        return [at for number, shard in shards for at in self._sources.of(number) if shard.merge.is_merging(at)]

    def _origins(self, batch: Forwarded) -> Callable[[int], Origin]:
        def origin_of(row: int) -> Origin:
            """The message stayed behind, so the dead letter holds the event as it was read."""
            from casewatch.events.writing import event_messages

            (key,), (value,) = event_messages(batch.events, row, row + 1)
            return Origin(*self._sources.place(int(batch.sources[row])), int(batch.offsets[row]), key, value)

        return origin_of

    def _lost(self, partition: int, wanted: int, found: int) -> int:
        if wanted == 0:  # a shard whose state is gone
            return found
        raise CasewatchError(
            f"partition {partition} of {self._reader.topic} has no offset {wanted}, which is needed; "
            "something other than casewatch has deleted its records"
        )
