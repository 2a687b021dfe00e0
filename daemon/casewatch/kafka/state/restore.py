"""Rebuilds shards from the state topic, a little at each turn of the main loop, so that a rebalance can cancel it."""

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING
from confluent_kafka.admin import AdminClient

from casewatch.engine.partition import Engine
from casewatch.kafka.offsets import end_offsets
from casewatch.kafka.reader import PartitionReader
from casewatch.kafka.state.log import Progress, StateReader, StateWriter
from casewatch.kafka.topics import Topics
from casewatch.settings import Settings
from casewatch.storage import FormatError

log = logging.getLogger(__name__)

_SECONDS_A_TURN = 0.2
_SUSPICIOUS_SECONDS = 30.0


class Restored(NamedTuple):
    shard: int
    engine: Engine
    progress: Progress | None  # None if the shard has no state yet
    writer: StateWriter
    seconds: float


@dataclass(slots=True)
class _Pending:
    began: float = field(default_factory=time.monotonic)
    complain_at: float = field(default_factory=lambda: time.monotonic() + _SUSPICIOUS_SECONDS)
    end: int | None = None
    reader: StateReader = field(default_factory=StateReader)


class Restorer:
    def __init__(self, settings: Settings, admin: AdminClient, shards: int) -> None:
        self.pending: dict[int, _Pending] = {}
        self._settings, self._admin, self._shards = settings, admin, shards
        self._topic = Topics.of(settings.name).state
        self._reader: PartitionReader | None = None

    def begin(self, shard: int) -> None:
        self.pending[shard] = _Pending()

    def cancel(self, shard: int) -> None:
        self.pending.pop(shard, None)
        self._follow()

    def advance(self, wait: float) -> Iterator[Restored]:
        """The shards that are now whole. An earlier owner's open transaction holds a shard up until it is decided."""
        if unmeasured := [shard for shard, pending in self.pending.items() if pending.end is None]:
            for shard, end in end_offsets(self._admin, self._topic, unmeasured).items():
                self.pending[shard].end = end
        self._follow()
        deadline = time.monotonic() + _SECONDS_A_TURN
        shard = -1
        try:
            while self._reader and time.monotonic() < deadline and (records := self._reader.read(200, wait)):
                for record in records:
                    shard = record.partition()
                    self.pending[shard].reader.take(record.key(), record.value())
            deadline = time.monotonic() + _SECONDS_A_TURN
            for shard, pending in list(self.pending.items()):
                whole = not pending.end or (self._reader and self._reader.positions[shard] >= pending.end)
                if whole and time.monotonic() < deadline:
                    restored = self._rebuild(shard, pending)
                    self.cancel(shard)
                    yield restored
                elif self._reader and shard in self._reader.at_end and time.monotonic() > pending.complain_at:
                    pending.complain_at = time.monotonic() + _SUSPICIOUS_SECONDS
                    log.warning(
                        "partition %d of %s still has an open transaction at offset %d; "
                        "if it stays, see kafka-transactions.sh find-hanging",
                        *(shard, self._topic, self._reader.positions[shard]),
                    )
        except FormatError as error:
            raise FormatError(f"cannot restore partition {shard} of {self._topic}: {error}") from None

    def close(self) -> None:
        if self._reader:
            self._reader.close()
            self._reader = None

    def _follow(self) -> None:
        starts = {shard: OFFSET_BEGINNING for shard, pending in self.pending.items() if pending.end}
        if not starts:
            self.close()
            return
        self._reader = self._reader or PartitionReader(
            self._settings, self._topic, fetch_wait_max_ms=50, fetch_max_bytes=4_000_000
        )
        self._reader.follow(starts)

    def _rebuild(self, shard: int, pending: _Pending) -> Restored:
        reader, writer = pending.reader, pending.reader.writer()
        if reader.snapshot:
            engine = Engine.restore(self._settings, self._shards, reader.chunks())
        else:
            engine = Engine(self._settings, self._shards)
        for block in reader.blocks():
            engine.apply(block)
        return Restored(shard, engine, reader.progress, writer, time.monotonic() - pending.began)
