"""The stored form of a partition's state: blocks of changes, and snapshots that let older blocks go."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import numpy as np

from casewatch.alerts.episodes import Episode
from casewatch.arrays import Codes, Records
from casewatch.cases import inputs, room
from casewatch.cases.assembler import Assembler
from casewatch.cases.slots import Slots
from casewatch.detection.forests import ForestChanges, ForestState
from casewatch.storage import FormatError, seal, unseal

_VERSION = 1
_CHUNK_BYTES = 800_000
_PIECE_BYTES = 4_000_000
_IDS_A_PIECE = 100_000
_BYTES_AN_ID = 20
_ROW_ARRAYS = ("times", "activities", "links", "marks", "cells", "identities")
_ARRAYS = ("gauges", "witnesses", "cases", "timers", "graces", "pace", "gaps", "ghosts", *_ROW_ARRAYS)


class Standing(msgspec.Struct):
    model_id: str | None = None
    warm: bool = False  # it has had a model that knows the process


class Block(msgspec.Struct):
    """Assembly's inputs, to be applied again, and what scoring made of them, to be taken as it is."""

    rules: Records
    ghosts: int
    inputs: list[inputs.Input]
    episodes: dict[int, Episode | None]
    forests: ForestChanges | None
    standing: Standing


class Head(msgspec.Struct, tag="head"):
    names: inputs.Names
    stall_after: dict[str, int]
    episodes: dict[int, Episode]
    forests: ForestState
    standing: Standing
    shapes: dict[str, list[int]]


class _Piece(msgspec.Struct, tag="piece"):
    name: str
    start: int
    content: Records


class _CaseIds(msgspec.Struct, tag="ids"):
    case_ids: list[str]
    slots: Codes


class _End(msgspec.Struct, tag="end"):
    parts: int


def seal_block(block: Block) -> bytes:
    return seal("state block", _VERSION, block)


def unseal_block(sealed: bytes) -> Block:
    return unseal("state block", _VERSION, sealed, Block)


def _stored_arrays(assembler: Assembler) -> dict[str, Records]:
    rows = assembler.gauge("rows")
    return {name: getattr(assembler.arrays, name)[: rows if name in _ROW_ARRAYS else None] for name in _ARRAYS}


def snapshot_bytes(assembler: Assembler) -> int:
    arrays = _stored_arrays(assembler)
    unused = 0 if assembler.gauge("forgotten") else arrays["ghosts"].nbytes
    return sum(array.nbytes for array in arrays.values()) - unused + _BYTES_AN_ID * assembler.slots.used


def snapshot_chunks(
    assembler: Assembler, episodes: dict[int, Episode], forests: ForestState, standing: Standing
) -> Iterator[bytes]:
    """Each part is sealed by itself, so the whole is never in memory. A chunk's first byte says if its part goes on."""
    arrays = _stored_arrays(assembler)
    shapes = {name: list(array.shape) for name, array in arrays.items()}
    head = Head(assembler.coder.everything(), assembler.stall_after, episodes, forests, standing, shapes)
    for part in _counted(_parts(head, arrays, assembler.slots)):
        sealed = seal("state snapshot", _VERSION, part)
        for start in range(0, len(sealed), _CHUNK_BYTES):
            yield bytes([start + _CHUNK_BYTES < len(sealed)]) + sealed[start : start + _CHUNK_BYTES]


def _parts(head: Head, arrays: dict[str, Records], slots: Slots) -> Iterator[object]:
    yield head
    for name, array in arrays.items():
        step = _PIECE_BYTES // max(array[:1].nbytes, 1)
        for start in range(0, len(array), step):
            if name != "ghosts" or array[start : start + step].any():
                yield _Piece(name, start, array[start : start + step])
    taken = slots.taken()
    for start in range(0, len(taken), _IDS_A_PIECE):
        yield _CaseIds(slots.names(some := taken[start : start + _IDS_A_PIECE]), some)


def _counted(parts: Iterator[object]) -> Iterator[object]:
    count = 0
    for part in parts:
        count += 1
        yield part
    yield _End(count)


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
