"""A partition's whole state, which lets older blocks go. It is read out while the engine goes on."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from casewatch.arrays import Codes
from casewatch.cases import allocation, state
from casewatch.cases.assembler import Assembler
from casewatch.cases.stored import CaseIds, Changes, Patch, apply_changes, lengths_of
from casewatch.engine.block import VERSION
from casewatch.engine.sections import Packed
from casewatch.storage import FormatError, seal, unseal

SNAPSHOT = "state snapshot"
_COPIED_BYTES = 40_000_000
_CHUNK_BYTES = 800_000
_PIECE_BYTES = 4_000_000
_IDS_A_PIECE = 100_000
_BYTES_AN_ID = 20


class _Head(msgspec.Struct, tag="head"):
    cases: Changes
    sections: Packed


class End(msgspec.Struct, tag="end"):
    parts: int


def snapshot_bytes(assembler: Assembler) -> int:
    sizes = {name: getattr(assembler.arrays, name)[:length].nbytes for name, length in lengths_of(assembler).items()}
    unused = 0 if assembler.counter("forgotten") else sizes["tombstones"]
    return int(sum(sizes.values()) - unused + _BYTES_AN_ID * assembler.slots.used)


class Snapshot(Iterator[bytes]):
    """Chunks of parts. Each part is sealed by itself, and a chunk's first byte says if its part goes on.

    Released rows never change, and are most of the state, so they are read only when their turn comes.
    """

    def __init__(self, assembler: Assembler, sections: Packed, may_copy: bool) -> None:
        self._assembler = assembler
        self._most_copied = _COPIED_BYTES if may_copy else 0
        self._changing: deque[tuple[int, Callable[[], object]]] = deque()  # a part's bytes, and what copies it
        self._copied: deque[object] = deque()
        self._settled: list[Callable[[], object]] = []
        lengths = lengths_of(assembler)
        self._plan(lengths)
        cases = Changes(lengths, assembler.coder.changes(everything=True), assembler.stall_after, assembler.held)
        count = 1 + len(self._changing) + len(self._settled)
        self._chunks = self._cut(seal(SNAPSHOT, VERSION, _Head(cases, sections)), count)
        assembler.keeps_numbers = True
        self._copy_if_small()

    @property
    def holds_the_engine(self) -> bool:
        """No input may be applied yet: what it could change is too much to copy, until more has been read."""
        return bool(self._changing)

    def __next__(self) -> bytes:
        return next(self._chunks)

    def _plan(self, lengths: dict[str, int]) -> None:
        assembler = self._assembler
        waiting = allocation.first_waiting_row(assembler.arrays)
        for name, length in lengths.items():
            array = getattr(assembler.arrays, name)
            step = _PIECE_BYTES // max(array[:1].nbytes, 1)
            for start in range(0, length, step):
                stop = min(start + step, length)
                piece = partial(self._piece, name, start, stop)
                never_changes = name not in ("links", "row_flags") or stop <= waiting
                if name in state.ROW_ARRAYS + state.CELL_ARRAYS and never_changes:
                    self._settled.append(piece)
                elif name != "tombstones" or array[start:stop].any():
                    self._changing.append((array[start:stop].nbytes, piece))
        taken = assembler.slots.taken()
        for start in range(0, len(taken), _IDS_A_PIECE):
            some = taken[start : start + _IDS_A_PIECE]
            self._changing.append((_BYTES_AN_ID * len(some), partial(self._case_ids, some)))

    def _piece(self, name: str, start: int, stop: int) -> Changes:
        return Changes(patches=[Patch(name, getattr(self._assembler.arrays, name)[start:stop].copy(), start)])

    def _case_ids(self, slots: Codes) -> Changes:
        return Changes(case_ids=CaseIds(np.zeros(0, np.int32), slots, self._assembler.slots.names(slots)))

    def _copy_if_small(self) -> None:
        if sum(size for size, _ in self._changing) <= self._most_copied:
            self._copied += (copy() for _, copy in self._changing)
            self._changing.clear()

    def _parts(self, count: int) -> Iterator[object]:
        while self._changing:
            part = self._changing.popleft()[1]()
            self._copy_if_small()
            yield part
        while self._copied:
            yield self._copied.popleft()
        for read in self._settled:
            yield read()
        self._assembler.keeps_numbers = False
        yield End(count)

    def _cut(self, head: bytes, count: int) -> Iterator[bytes]:
        for sealed in chain([head], (seal(SNAPSHOT, VERSION, part) for part in self._parts(count))):
            for start in range(0, len(sealed), _CHUNK_BYTES):
                yield bytes([start + _CHUNK_BYTES < len(sealed)]) + memoryview(sealed)[start : start + _CHUNK_BYTES]


def load_snapshot(assembler: Assembler, sealed_parts: Iterable[bytes]) -> Packed:
    """Fills a new assembler, and returns the rest."""
    parts = read_parts(sealed_parts, VERSION, _Head, Changes)
    head = next(parts)
    for changes in chain([head.cases], parts):
        apply_changes(assembler, changes)
    sections: Packed = head.sections
    return sections


def joined(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The sealed parts."""
    pieces = []
    for chunk in chunks:
        pieces.append(chunk[1:])
        if chunk[:1] != b"\1":
            yield b"".join(pieces)
            pieces = []


def read_parts(sealed_parts: Iterable[bytes], version: int, head: Any, others: Any) -> Iterator[Any]:
    """The head and then the others, if all are there."""
    for count, sealed in enumerate(sealed_parts):
        part = unseal(SNAPSHOT, version, sealed, head | others | End)
        if isinstance(part, head) != (count == 0):
            raise FormatError("the state snapshot is damaged: its beginning is missing")
        if part == End(count):
            return
        if not isinstance(part, End):
            yield part
    raise FormatError("the state snapshot is damaged: a part of it is missing")
