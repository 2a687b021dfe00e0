"""Writes one shard's snapshot at a time, a little in each transaction, and then trims that shard's log."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from confluent_kafka.admin import AdminClient

from casewatch.engine.snapshot import Snapshot
from casewatch.kafka.offsets import end_offsets, trim
from casewatch.kafka.outbox import Outbox
from casewatch.kafka.shard import Shard
from casewatch.kafka.state.log import SnapshotRecords
from casewatch.settings import Settings
from casewatch.telemetry.metrics import Metrics

_BYTES_A_TRANSACTION = 4_000_000


class _Writing(NamedTuple):
    shard: Shard
    source: Snapshot
    snapshot: SnapshotRecords
    start: int  # no record before this offset is needed once the snapshot is whole


class Snapshots:
    def __init__(self, settings: Settings, admin: AdminClient, outbox: Outbox, metrics: Metrics) -> None:
        self._least, self._admin, self._outbox = settings.kafka.snapshot_bytes, admin, outbox
        self._failed = partial(metrics.count, "trim_failures")
        self._writing: _Writing | None = None

    @property
    def under_way(self) -> bool:
        return self._writing is not None

    @property
    def holds_an_engine(self) -> bool:
        """Too much to copy could change, so nothing may be processed until more of it has gone out."""
        return self._writing is not None and self._writing.source.holds_the_engine

    def contribute(self) -> None:
        if self._writing:
            shard, _, snapshot, _ = self._writing
            self._outbox.records[self._outbox.topics.state, shard.number] += snapshot.take(_BYTES_A_TRANSACTION)
            self._outbox.counts["snapshots",] += snapshot.sent

    def committed(self, saved: Iterable[Shard], behind: bool) -> None:
        """`saved` are the shards whose blocks were in the transaction. A backlog can wait, so it gets no copy."""
        topic = self._outbox.topics.state
        if self._writing and self._writing.snapshot.sent:
            trim(self._admin, topic, {self._writing.shard.number: self._writing.start}, self._failed)
            self._writing = None
        elif self._writing is None and (due := [shard for shard in saved if shard.writer.overdue(self._least) > 1]):
            shard = max(due, key=lambda shard: shard.writer.overdue(self._least))
            start = end_offsets(self._admin, topic, [shard.number])[shard.number]
            source = shard.engine.snapshot(may_copy=not behind)
            self._writing = _Writing(shard, source, shard.writer.snapshot(source, shard.progress), start)

    def cancel(self, shard: int) -> None:
        if self._writing and self._writing.shard.number == shard:
            self._writing = None
