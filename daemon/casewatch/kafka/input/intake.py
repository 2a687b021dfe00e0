"""From the input topics to the shards: read, decode, and hand each event to the owner of its case."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np
from confluent_kafka.admin import AdminClient

from casewatch.arrays import Ints, distinct
from casewatch.events.batch import EventBatch
from casewatch.events.rows import take
from casewatch.events.wire.decoding import Decoded, Decoder, RegistryUnavailable
from casewatch.events.wire.payloads import PIECE
from casewatch.kafka.clients import Interrupted
from casewatch.kafka.input.inbox import Inbox, Run
from casewatch.kafka.input.sources import Sources
from casewatch.kafka.outbox import Origin, Outbox
from casewatch.kafka.registry.registry import LiveRegistry
from casewatch.kafka.repartition.placement import Placement
from casewatch.kafka.repartition.records import Forwarded
from casewatch.kafka.repartition.routing import Repartition
from casewatch.kafka.shard import Shard
from casewatch.settings import Settings
from casewatch.telemetry.metrics import Metrics

log = logging.getLogger(__name__)

_BATCH, _BATCH_BYTES = 16_000, 16_000_000
_BACKLOG_SECONDS, _BACKLOG_BYTES = 0.25, 48_000_000  # of work in one transaction, when there is no end of it
_SHORTEST_WAIT = 0.005
_TIMER_GRAIN = 0.002  # the client rounds a timeout to milliseconds
_RETRY_SECONDS = 2.0
_STAYS = -1


class Intake:
    def __init__(
        self,
        settings: Settings,
        admin: AdminClient,
        registry: LiveRegistry,
        decoder_for: Callable[[str], Decoder],
        shards: Mapping[int, Shard],
        outbox: Outbox,
        metrics: Metrics,
    ) -> None:
        self._settings, self._shards, self._outbox, self._metrics = settings, shards, outbox, metrics
        self.sources = Sources(settings, admin, registry, shards, outbox)
        self._decoder = decoder_for
        self._placement = Placement(settings, registry, self.sources.shard_count)
        self._repartition = Repartition(settings, admin, self.sources, self._placement, shards, outbox)
        self.behind = False  # the last read left a backlog
        self._paused_until = self._gathered_at = 0.0
        self._bytes = 0  # read for this transaction

    def pause(self, seconds: float) -> None:
        self._paused_until = time.monotonic() + seconds

    def follow(self) -> None:
        """Read for just the shards that there are now."""
        self._repartition.follow()
        paused = time.monotonic() < self._paused_until
        self.sources.follow(() if paused else self._shards.values(), but=self._repartition.paused)

    def read(self, see: Callable[[EventBatch], None]) -> None:
        """One transaction's worth. `see` is shown the events, wherever they go."""
        self.behind, self._bytes = False, 0
        self.sources.refresh()
        if not self.sources.match_the_shards:
            self._placement.merge(f"{len(self.sources.all)} input partitions feed {self.sources.shard_count} shards")
        self._repartition.follow()
        if self._repartition.deliver():
            return  # more input would only lengthen its queue
        self.follow()
        began = time.monotonic()
        # Events have been gathering since the last read, through its scoring and its commit.
        wait = max(self._gathered_at + self._settings.kafka.commit_interval - began, _SHORTEST_WAIT)
        while self._take(self._gather(wait), see) and self.behind:
            if time.monotonic() - began > _BACKLOG_SECONDS or self._bytes > _BACKLOG_BYTES:
                break
            wait = _SHORTEST_WAIT
        self._repartition.report()

    def caught_up(self, shard: int) -> bool:
        return all(map(self.sources.drained, self.sources.of(shard))) and self._repartition.caught_up(shard)

    def held_events(self) -> int:
        return sum(shard.merge.held_events for shard in self._shards.values())

    def committed(self) -> None:
        self._repartition.trim(lambda: self._metrics.count("trim_failures"))

    def close(self) -> None:
        self.sources.close()
        self._repartition.close()

    def _gather(self, wait: float) -> dict[str, Inbox]:
        reader, deadline, count, size = self.sources.reader, time.monotonic() + wait, 0, 0
        gathered: dict[str, list[Run]] = defaultdict(list)
        while count < _BATCH and size < _BATCH_BYTES:
            records = reader.read(PIECE, max(deadline - time.monotonic(), 0))
            for source, start, stop in reader.runs(records):
                topic = records[start].topic()
                gathered[topic].append(run := Run.of(source, records[start:stop], self._decoder(topic)))
                size += len(run.values.listed) + len(run.keys)
            count += len(records)
            if len(records) < PIECE and time.monotonic() > deadline - _TIMER_GRAIN:
                break
        self._gathered_at, self.behind = time.monotonic(), count >= _BATCH or size >= _BATCH_BYTES
        self._bytes += size
        return {topic: Inbox(topic, runs) for topic, runs in gathered.items()}

    def _take(self, inboxes: dict[str, Inbox], see: Callable[[EventBatch], None]) -> bool:
        """All of them or, if a schema cannot be had or a topic may be another, none."""
        began = time.monotonic()
        try:
            self.sources.confirm({source for inbox in inboxes.values() for source, _, _ in inbox.stretches()})
            batches = [inbox.decoded(self._decoder(topic)) for topic, inbox in inboxes.items()]
        except (Interrupted, RegistryUnavailable) as error:
            log.warning("%s; trying again in %g s", error, _RETRY_SECONDS)
            self.pause(_RETRY_SECONDS)
            self.follow()  # which forgets how far the reader had come
            return False
        for inbox, decoded in zip(inboxes.values(), batches, strict=True):
            for refusal in decoded.refusals:
                self._outbox.refuse(inbox.origin(refusal.index), refusal)
            self._outbox.counts["filtered_messages",] += decoded.filtered
            see(decoded.events)
            self._route(inbox, decoded)
            self._outbox.first_message_ms = self._outbox.first_message_ms or inbox.first_time
        self.sources.advance()
        if inboxes:
            self._metrics.observe("batch_duration_seconds", time.monotonic() - began)
        return True

    def _route(self, inbox: Inbox, decoded: Decoded) -> None:
        spans = []
        for source, start, stop in inbox.stretches():
            shard = self._shards[self.sources.shard_of(source)]
            first, last = np.searchsorted(decoded.indexes, (start, stop)).tolist()
            if first < last:
                events = decoded.events if last - first == len(decoded.events) else decoded.events.slice(first, last)
                owners = self._placement.owners(events.case_ids, source, shard)
                spans.append((source, shard, np.s_[first:last], events, owners))
        merges = self._placement.merges
        destinations, reached = np.full(len(decoded.events), _STAYS), decoded.events.times.copy()
        for source, shard, span, events, owners in spans:
            indexes = decoded.indexes[span]
            if merges:
                destinations[span] = shard.number if owners is None else owners
                reached[span] = self._repartition.watermarks.advance(source, events.times)
            elif owners is None:
                shard.process(events, _origins(inbox, indexes))
            else:
                destinations[span] = np.where(owners == shard.number, _STAYS, owners)
                own = np.flatnonzero(owners == shard.number)
                shard.process(take(events, own), _origins(inbox, indexes[own]))
        if (destinations != _STAYS).any():
            batch = Forwarded(decoded.events, inbox.sources[decoded.indexes], inbox.offsets[decoded.indexes], reached)
            for owner in distinct(destinations[destinations != _STAYS]).tolist():
                self._repartition.forward(batch.take(np.flatnonzero(destinations == owner)), owner, stray=not merges)


def _origins(inbox: Inbox, indexes: Ints) -> Callable[[int], Origin]:
    return lambda row: inbox.origin(indexes[row])
