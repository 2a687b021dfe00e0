"""From the input topic to the shards: read, decode, and hand each event to the owner of its case."""

import logging
import time
from collections.abc import Callable, Mapping

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, TopicPartition
from confluent_kafka.admin import AdminClient

from casewatch.arrays import Ints, distinct
from casewatch.events.rows import take
from casewatch.events.wire.decoding import Decoded, Decoder, RegistryUnavailable
from casewatch.events.wire.payloads import PIECE
from casewatch.kafka.input.ends import InputEnds
from casewatch.kafka.input.inbox import Inbox, Run, taken_apart
from casewatch.kafka.outbox import Origin, Outbox
from casewatch.kafka.reader import PartitionReader
from casewatch.kafka.repartition.placement import Placement
from casewatch.kafka.repartition.records import Load
from casewatch.kafka.repartition.routing import Repartition
from casewatch.kafka.shard import Shard
from casewatch.kafka.topics import input_topic
from casewatch.settings import Settings
from casewatch.telemetry.metrics import Metrics

log = logging.getLogger(__name__)

_BATCH, _BATCH_BYTES = 16_000, 16_000_000
# In a backlog, a batch then comes from few partitions, so each engine gets a large part. Compressed, it is much more.
_FETCH_BYTES = 2_000_000
_BACKLOG_SECONDS = 0.25  # of work in one transaction, when there is no end of it
_SHORTEST_WAIT = 0.005
_TIMER_GRAIN = 0.002  # the client rounds a timeout to milliseconds
_REGISTRY_PAUSE = 2.0
_STAYS = -1


class Intake:
    def __init__(
        self,
        settings: Settings,
        admin: AdminClient,
        decoder: Decoder,
        placement: Placement,
        shards: Mapping[int, Shard],
        outbox: Outbox,
        metrics: Metrics,
    ) -> None:
        self._settings, self._admin, self._decoder, self._placement = settings, admin, decoder, placement
        self._shards, self._outbox, self._metrics = shards, outbox, metrics
        self._reader = PartitionReader(
            settings,
            input_topic(settings),
            self._expired,
            queued_min_messages=40_000,
            queued_max_messages_kbytes=16_384,
            fetch_max_bytes=_FETCH_BYTES,
        )
        self.watch = InputEnds(admin, self._reader.topic)
        self._sources = self.watch.partitions
        self._repartition: Repartition | None = None
        self.behind = False  # the last read left a backlog
        self._paused_until = self._gathered_at = 0.0

    def sources(self, shard: int) -> range:
        return range(shard, self._sources, self._placement.shards)

    def pause(self, seconds: float) -> None:
        self._paused_until = time.monotonic() + seconds

    def follow(self) -> None:
        """Read for just the shards that there are now, from where their state ends."""
        self._sources = self.watch.partitions
        shards = self._shards if time.monotonic() >= self._paused_until else {}
        self._reader.follow(
            {
                source: shard.progress.inputs.get(source, OFFSET_BEGINNING)
                for number, shard in shards.items()
                for source in self.sources(number)
                if not (self._repartition and source in self._repartition.ahead)
            }
        )
        if self._repartition:
            self._repartition.follow(self._shards)

    def read(self) -> None:
        """One transaction's worth."""
        self.behind = False
        self.follow()
        if self._sources > self._placement.shards:
            self._placement.merge(f"the input has {self._sources} partitions for {self._placement.shards} shards")
        repartition = self._repartition_if_needed()
        if repartition and repartition.deliver(self._shards, self._sources if self._placement.merges else None):
            return  # more input would only lengthen its queue
        began = time.monotonic()
        # Events have been gathering since the last read, through its scoring and its commit.
        wait = max(self._gathered_at + self._settings.kafka.commit_interval - began, _SHORTEST_WAIT)
        while inbox := self._gather(wait):
            if not self._take(inbox):
                return
            if not self.behind or time.monotonic() - began > _BACKLOG_SECONDS:
                break
            wait = _SHORTEST_WAIT
        for source, position in self._reader.positions.items():
            shard = self._reader_of(source)
            if position > 0 and position != shard.progress.inputs.get(source):
                shard.progress.inputs[source], shard.changed = position, True
        if self._repartition and self._placement.merges:
            for source in self._repartition.send_marks(self._reader.at_end):
                self._reader_of(source).changed = True

    def caught_up(self, shard: int) -> bool:
        at_end = self._reader.at_end.issuperset(self.sources(shard))
        return at_end and (self._repartition is None or self._repartition.caught_up(shard))

    def offsets(self, shard: Shard) -> list[TopicPartition]:
        inputs = shard.progress.inputs
        return [TopicPartition(self._reader.topic, at, inputs.get(at, 0)) for at in {shard.number, *inputs}]

    def lag(self) -> int | None:
        if (ends := self.watch.ends) is None:
            return None
        return sum(
            max(ends.get(source, 0) - shard.progress.inputs.get(source, 0), 0)
            for number, shard in self._shards.items()
            for source in self.sources(number)
        )

    def committed(self) -> None:
        if self._repartition:
            self._repartition.trim(self._shards)

    def close(self) -> None:
        self.watch.close()
        self._reader.close()
        if self._repartition:
            self._repartition.close()

    def _reader_of(self, source: int) -> Shard:
        return self._shards[source % self._placement.shards]

    def _repartition_if_needed(self) -> Repartition | None:
        if self._repartition is None and self._placement.forwards:
            self._repartition = Repartition(self._settings, self._admin, self._outbox, self._placement.shards)
            self._repartition.follow(self._shards)
        return self._repartition

    def _gather(self, wait: float) -> Inbox:
        deadline, count, size = time.monotonic() + wait, 0, 0
        gathered: list[Run] = []
        while count < _BATCH and size < _BATCH_BYTES:
            runs = taken_apart(
                self._reader.read(PIECE, max(deadline - time.monotonic(), 0)), self._decoder.needs_metadata
            )
            gathered += runs
            count += (read := sum(len(run.offsets) for run in runs))
            size += sum(len(run.values.listed) for run in runs)
            if read < PIECE and time.monotonic() > deadline - _TIMER_GRAIN:
                break
        self._gathered_at, self.behind = time.monotonic(), count >= _BATCH or size >= _BATCH_BYTES
        return Inbox(self._reader.topic, gathered)

    def _take(self, inbox: Inbox) -> bool:
        began = time.monotonic()
        try:
            metadata = (inbox.keys, inbox.times) if self._decoder.needs_metadata else ()
            decoded = self._decoder.decode_pieces(inbox.payloads, *metadata)
        except RegistryUnavailable as error:
            log.warning("%s; trying again in %g s", error, _REGISTRY_PAUSE)
            self.pause(_REGISTRY_PAUSE)
            self.follow()  # which forgets how far the reader had come
            return False
        for refusal in decoded.refusals:
            self._outbox.refuse(inbox.origin(refusal.index), refusal)
        self._route(inbox, decoded)
        if self._outbox.first_message_ms is None:
            self._outbox.first_message_ms = inbox.first_time
        self._metrics.observe("batch_duration_seconds", time.monotonic() - began)
        return True

    def _route(self, inbox: Inbox, decoded: Decoded) -> None:
        spans = []
        for source, (start, stop, following) in inbox.stretches().items():
            shard = self._reader_of(source)
            shard.progress.inputs[source], shard.changed = following, True
            first, last = np.searchsorted(decoded.indexes, (start, stop)).tolist()
            if first < last:
                events = decoded.events if last - first == len(decoded.events) else decoded.events.slice(first, last)
                spans.append((source, np.s_[first:last], events, self._placement.owners(events.case_ids, shard)))
        repartition, merges = self._repartition_if_needed(), self._placement.merges
        destinations, turns = np.full(len(decoded.events), _STAYS), decoded.events.times.copy()
        for source, span, events, owners in spans:
            shard, indexes = self._reader_of(source), decoded.indexes[span]
            if repartition and merges:
                destinations[span] = shard.number if owners is None else owners
                turns[span] = repartition.turns(source, events.times)
            elif owners is None:
                shard.process(events, _origins(inbox, indexes))
            else:
                destinations[span] = np.where(owners == shard.number, _STAYS, owners)
                own = np.flatnonzero(owners == shard.number)
                shard.process(take(events, own), _origins(inbox, indexes[own]))
        if repartition and (destinations != _STAYS).any():
            load = Load(decoded.events, inbox.partitions[decoded.indexes], inbox.offsets[decoded.indexes], turns)
            for owner in distinct(destinations[destinations != _STAYS]).tolist():
                repartition.forward(load.take(np.flatnonzero(destinations == owner)), owner, stray=not merges)

    def _expired(self, source: int, wanted: int, found: int) -> None:
        where = f"partition {source} of {self._reader.topic}"
        if found > wanted:
            self._outbox.counts["expired_messages",] += found - wanted
            log.error("INPUT LOST: offsets %d to %d of %s expired before they were read", wanted, found - 1, where)
        else:
            log.error(
                "%s ends before offset %d, so it was recreated or truncated; reading from %d", where, wanted, found
            )
        shard = self._reader_of(source)
        shard.progress.inputs[source], shard.changed = found, True


def _origins(inbox: Inbox, indexes: Ints) -> Callable[[int], Origin]:
    return lambda row: inbox.origin(indexes[row])
