"""A partition's whole state, which lets older blocks go. It is read out while the engine goes on."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from casewatch.arrays import Codes, Records
from casewatch.cases import inputs, room
from casewatch.cases.assembler import Assembler
from casewatch.detectors.forests import ForestChanges
from casewatch.engine.block import Standing
from casewatch.storage import FormatError, seal, unseal
from casewatch.verdicts.episodes import Episode

_VERSION = 1
_COPIED_BYTES = 40_000_000
_CHUNK_BYTES = 800_000
_PIECE_BYTES = 4_000_000
_IDS_A_PIECE = 100_000
_BYTES_AN_ID = 20
_ROW_ARRAYS = ("times", "activities", "links", "marks", "cells", "identities")
_ARRAYS = ("gauges", "witnesses", "cases", "timers", "graces", "pace", "gaps", "ghosts", *_ROW_ARRAYS)


class Head(msgspec.Struct, tag="head"):
    names: inputs.Names
    stall_after: dict[str, int]
    episodes: dict[int, Episode]
    forests: ForestChanges
    standing: Standing
    shapes: dict[str, list[int]]


class _Piece(msgspec.Struct, tag="piece"):
    name: str
    start: int
    content: Records


class _CaseIds(msgspec.Struct, tag="ids"):
    case_ids: Sequence[str]
    slots: Codes


class _End(msgspec.Struct, tag="end"):
    parts: int


def _stored_arrays(assembler: Assembler) -> dict[str, Records]:
    rows = assembler.gauge("rows")
    return {name: getattr(assembler.arrays, name)[: rows if name in _ROW_ARRAYS else None] for name in _ARRAYS}


def snapshot_bytes(assembler: Assembler) -> int:
    arrays = _stored_arrays(assembler)
    unused = 0 if assembler.gauge("forgotten") else arrays["ghosts"].nbytes
    return sum(array.nbytes for array in arrays.values()) - unused + _BYTES_AN_ID * assembler.slots.used


class Snapshot(Iterator[bytes]):
    """Chunks of parts. Each part is sealed by itself, and a chunk's first byte says if its part goes on.

    Released rows never change, and are most of the state, so they are read only when their turn comes.
    """

    def __init__(
        self,
        assembler: Assembler,
        episodes: dict[int, Episode],
        forests: ForestChanges,
        standing: Standing,
        may_copy: bool,
    ) -> None:
        self._assembler = assembler
        self._most_copied = _COPIED_BYTES if may_copy else 0
        self._changing: deque[tuple[int, Callable[[], object]]] = deque()  # a part's bytes, and what copies it
        self._copied: deque[object] = deque()
        self._settled: list[Callable[[], object]] = []
        arrays = _stored_arrays(assembler)
        self._shapes = {name: list(array.shape) for name, array in arrays.items()}
        self._plan(arrays)
        head = Head(assembler.coder.everything(), assembler.stall_after, episodes, forests, standing, self._shapes)
        count = 1 + len(self._changing) + len(self._settled)
        self._chunks = self._cut(seal("state snapshot", _VERSION, head), count)
        assembler.keeps_row_numbers = True
        self._copy_if_small()

    @property
    def holds_the_engine(self) -> bool:
        """No input may be applied yet: what it could change is too much to copy, until more has been read."""
        return bool(self._changing)

    def __next__(self) -> bytes:
        return next(self._chunks)

    def _plan(self, arrays: dict[str, Records]) -> None:
        assembler = self._assembler
        waiting = room.first_waiting_row(assembler.arrays)
        used = {"timers": assembler.gauge("open"), "graces": assembler.gauge("waiting")}
        for name, array in arrays.items():
            step, length = _PIECE_BYTES // max(array[:1].nbytes, 1), used.get(name, len(array))
            for start in range(0, length, step):
                stop = min(start + step, length)
                piece = partial(self._piece, name, start, stop)
                if name in _ROW_ARRAYS and (name not in ("links", "marks") or stop <= waiting):
                    self._settled.append(piece)
                elif name != "ghosts" or array[start:stop].any():
                    self._changing.append((array[start:stop].nbytes, piece))
        taken = assembler.slots.taken()
        for start in range(0, len(taken), _IDS_A_PIECE):
            some = taken[start : start + _IDS_A_PIECE]
            self._changing.append((_BYTES_AN_ID * len(some), partial(self._case_ids, some)))

    def _piece(self, name: str, start: int, stop: int) -> _Piece:
        rows = getattr(self._assembler.arrays, name)[start:stop]
        return _Piece(name, start, (rows[:, : self._shapes[name][1]] if name == "cells" else rows).copy())

    def _case_ids(self, slots: Codes) -> _CaseIds:
        return _CaseIds(self._assembler.slots.names(slots), slots)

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
        self._assembler.keeps_row_numbers = False
        yield _End(count)

    def _cut(self, head: bytes, count: int) -> Iterator[bytes]:
        for sealed in chain([head], (seal("state snapshot", _VERSION, part) for part in self._parts(count))):
            for start in range(0, len(sealed), _CHUNK_BYTES):
                yield bytes([start + _CHUNK_BYTES < len(sealed)]) + memoryview(sealed)[start : start + _CHUNK_BYTES]


def load_snapshot(assembler: Assembler, chunks: Iterable[bytes]) -> Head:
    """Fills a new assembler, and returns the rest."""
    parts = _unsealed(chunks)
    head = next(parts, None)
    if not isinstance(head, Head):
        raise FormatError("the state snapshot is damaged: its beginning is missing")
    arrays = {name: np.zeros(shape, getattr(assembler.arrays, name).dtype) for name, shape in head.shapes.items()}
    for count, part in enumerate(parts, 1):
        if isinstance(part, _Piece):
            arrays[part.name][part.start : part.start + len(part.content)] = part.content
        elif isinstance(part, _CaseIds):
            assembler.slots.put(part.case_ids, part.slots)
        elif part == _End(count):
            assembler.arrays = room.reindexed(assembler.arrays._replace(**arrays))
            assembler.coder.learn(head.names)
            assembler.stall_after = head.stall_after
            return head
    raise FormatError("the state snapshot is damaged: a part of it is missing")


def _unsealed(chunks: Iterable[bytes]) -> Iterator[object]:
    any_part: Any = Head | _Piece | _CaseIds | _End
    pieces = []
    for chunk in chunks:
        pieces.append(chunk[1:])
        if chunk[:1] != b"\1":
            yield unseal("state snapshot", _VERSION, b"".join(pieces), any_part)
            pieces = []
