"""A shard's partition of the state topic: numbered blocks of changes, and snapshots that let older blocks go.

A record's key is its sealed `Entry`, and its value a piece of what the engine sealed. A block is written within one
transaction. A snapshot is spread over many, between later blocks, and counts only once its last piece is there.
"""

from collections import deque
from collections.abc import Iterator
from copy import deepcopy
from typing import Literal

import msgspec

from casewatch.kafka.clients import RECORD_BYTES
from casewatch.kafka.input.silence import SilenceMemory
from casewatch.kafka.memory import return_free_memory
from casewatch.kafka.repartition.merge import MergeProgress
from casewatch.storage import FormatError, seal, unseal

_KIND, _VERSION = "state record", 1
_BLOCK_OVERHEAD = 8_000  # applying any block takes about as long as applying this many more bytes
_WORTH_RETURNING = 32_000_000  # freed bytes

Record = tuple[bytes, bytes]


class Progress(msgspec.Struct):
    """How far a shard has read. It is committed with the state, and the group's offsets only mirror it."""

    inputs: dict[int, int] = msgspec.field(default_factory=dict)  # the next offset, by source
    merge: MergeProgress = msgspec.field(default_factory=MergeProgress)
    samples: int = 0  # the leader's next offset in the samples topic
    silence: SilenceMemory = msgspec.field(default_factory=SilenceMemory)
    topic_ids: dict[int, str] = msgspec.field(default_factory=dict)  # of the topic that each offset belongs to
    leader_epochs: dict[int, int] = msgspec.field(default_factory=dict)  # of the last message read


class Entry(msgspec.Struct):
    kind: Literal["block", "snapshot"]
    sequence: int  # of the block, from 1; or of the last block that the snapshot includes
    piece: int
    progress: Progress | None  # on the last piece


class StateReader:
    """Takes the records in order, and keeps the newest whole snapshot and the blocks after it."""

    def __init__(self) -> None:
        self.progress: Progress | None = None
        self.sequence = 0
        self.snapshot: deque[bytes] = deque()
        self._base = 0
        self._blocks: deque[tuple[int, bytes]] = deque()
        self._unfinished: dict[str, list[bytes]] = {"block": [], "snapshot": []}

    def take(self, key: bytes | None, value: bytes | None) -> None:
        entry = unseal(_KIND, _VERSION, key or b"", Entry)
        pieces = self._unfinished[entry.kind]
        if entry.piece == 0:
            pieces.clear()
        if entry.piece == len(pieces):  # else its beginning has been trimmed
            pieces.append(value or b"")
        if entry.progress is None:
            return
        if entry.sequence >= self.sequence:
            self.sequence, self.progress = entry.sequence, entry.progress
        if len(pieces) == entry.piece + 1 and entry.kind == "block":
            self._blocks.append((entry.sequence, b"".join(pieces)))
        elif len(pieces) == entry.piece + 1:
            self.snapshot, self._base = deque(pieces), entry.sequence
            self._blocks = deque(block for block in self._blocks if block[0] > entry.sequence)
        pieces.clear()

    def writer(self) -> "StateWriter":
        """Checks that nothing is missing, and gives the writer that carries on from here."""
        if [sequence for sequence, _ in self._blocks] != list(range(self._base + 1, self.sequence + 1)):
            raise FormatError(f"the state log is damaged: blocks {self._base + 1} to {self.sequence} are not all there")
        weight = sum(len(block) + _BLOCK_OVERHEAD for _, block in self._blocks)
        return StateWriter(self.sequence, sum(map(len, self.snapshot)), weight)

    def chunks(self) -> Iterator[bytes]:
        return _drained(self.snapshot)

    def blocks(self) -> Iterator[bytes]:
        blocks, self._blocks = deque(block for _, block in self._blocks if block), deque()
        return _drained(blocks)


class StateWriter:
    def __init__(self, sequence: int = 0, snapshot_bytes: int = 0, weight: int = 0) -> None:
        self._sequence = sequence
        self._snapshot_bytes = snapshot_bytes
        self._weight = weight  # of the blocks since the last snapshot

    def block(self, changes: bytes | None, progress: Progress) -> Iterator[Record]:
        changes = changes or b""
        self._sequence += 1
        self._weight += len(changes) + _BLOCK_OVERHEAD
        pieces = (changes[start : start + RECORD_BYTES] for start in range(0, len(changes) or 1, RECORD_BYTES))
        return _records("block", self._sequence, pieces, progress)

    def forget_the_log(self) -> None:
        """What has been written is gone, so a snapshot is due at once."""
        self._weight = 2**62

    def overdue(self, least: int) -> float:
        """Above 1, the blocks outweigh the last snapshot and `least` bytes, and another snapshot is due."""
        return self._weight / max(least, self._snapshot_bytes)

    def snapshot(self, chunks: Iterator[bytes], progress: Progress) -> "SnapshotRecords":
        """Only right after a block: should this one never be finished, the blocks alone must tell the whole story."""
        self._weight = self._snapshot_bytes = 0
        return SnapshotRecords(_records("snapshot", self._sequence, map(self._weighed, chunks), deepcopy(progress)))

    def _weighed(self, chunk: bytes) -> bytes:
        self._snapshot_bytes += len(chunk)
        return chunk


class SnapshotRecords:
    """Records on their way out."""

    def __init__(self, records: Iterator[Record]) -> None:
        self._records = records
        self._next = next(records, None)

    @property
    def sent(self) -> bool:
        return self._next is None

    def take(self, size: int) -> list[Record]:
        taken = []
        while self._next and size > 0:
            taken.append(self._next)
            size -= len(self._next[1])
            self._next = next(self._records, None)
        return taken


def _drained(pieces: deque[bytes]) -> Iterator[bytes]:
    """So that the stored and the restored state are never both in memory."""
    freed = 0
    while pieces:
        freed += len(pieces[0])
        yield pieces.popleft()
        if freed > _WORTH_RETURNING:
            freed = 0
            return_free_memory()


def _records(
    kind: Literal["block", "snapshot"], sequence: int, pieces: Iterator[bytes], progress: Progress
) -> Iterator[Record]:
    number, piece = 0, next(pieces)
    for following in pieces:
        yield seal(_KIND, _VERSION, Entry(kind, sequence, number, None)), piece
        number, piece = number + 1, following
    yield seal(_KIND, _VERSION, Entry(kind, sequence, number, progress)), piece
