"""Reads JSON objects straight into columns, when their fields are known. It builds no dictionaries."""

import math
import re
import struct
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import repeat
from operator import iadd
from types import GenericAlias, NoneType
from typing import Annotated, Any

import msgspec
import numpy as np

from casewatch.arrays import Ints
from casewatch.events.nesting import CONTAINERS, LONGEST_PATH, Record
from casewatch.events.packed import SEPARATOR, Numbers, Texts
from casewatch.events.reader import Block
from casewatch.events.rows import EXACT, chained, numbers_of
from casewatch.events.wire.payloads import Payloads

Path = tuple[str, ...]
Fields = dict[Path, frozenset[type]]  # the types that each has been seen to hold; a parent comes before its children

_Scalar: Any = str | Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)] | float | bool
_Number: Any = Annotated[int, msgspec.Meta(gt=-EXACT, lt=EXACT)] | float
_ITEM = "\ud800"  # in a path, for a list's items. No name can be half a surrogate pair
_ESCAPED = re.compile(r'["\\\x00-\x1f]')
_FEWEST_USES = 3
_NUMBERS = frozenset((int, float))
_UNREADABLE = (msgspec.DecodeError, ValueError, RecursionError)


class _LongInt:
    """Among a field's types: a whole number that no float holds."""


def usual_fields(sample: list[Record], most: int, levels: int) -> Fields:
    uses, kinds = Counter[Path](), defaultdict[Path, set[type]](set)

    def paths(container: Any, parent: Path) -> Iterator[Path]:
        for name, value in container.items() if type(container) is dict else zip(repeat(_ITEM), container):
            kinds[path := (*parent, name)].add(type(value))
            if type(value) is int and abs(value) >= EXACT:
                kinds[path].add(_LongInt)
            yield path
            if type(value) in CONTAINERS and len(path) < levels:
                yield from paths(value, path)

    for record in sample:
        uses.update(dict.fromkeys(paths(record, ()), 1))
    fields: Fields = {}
    names = set[str]()
    for path, count in uses.most_common(most):
        name = ".".join(path)
        is_usable = name not in names and len(name) < LONGEST_PATH and not _ESCAPED.search(name)
        has_room = len(path) < levels or CONTAINERS.isdisjoint(kinds[path])
        if count >= _FEWEST_USES and is_usable and has_room and (len(path) == 1 or path[:-1] in fields):
            fields[path] = frozenset(kinds[path])
            names.add(name)
    return {path: fields[path] for path in uses if path in fields}


class _Object:
    """The objects at one path, as a struct."""

    def __init__(self, fields: Fields, path: Path) -> None:
        self._own = {inner: kinds for inner, kinds in fields.items() if inner[:-1] == path and inner[-1] != _ITEM}
        self._objects = {inner: _Object(fields, inner) for inner, kinds in self._own.items() if dict in kinds}
        slots = {f"field_{at}": inner for at, inner in enumerate(self._own)}
        self.struct: Any = msgspec.defstruct(
            "Row",
            [(slot, *self._type_and_default(fields, inner)) for slot, inner in slots.items()],
            rename={slot: inner[-1] for slot, inner in slots.items()},
            forbid_unknown_fields=True,
            frozen=True,
            gc=False,
        )
        self.empty = self.struct()

    def _type_and_default(self, fields: Fields, path: Path) -> tuple[Any, Any]:
        kinds = self._own[path]
        if kinds <= _NUMBERS:
            return _Number, math.nan
        if CONTAINERS.isdisjoint(kinds):
            return _Scalar | None, "" if str in kinds else None  # empty text means the same as null, and can be packed
        inner = self._objects.get(path)
        kind = inner.struct if inner else _list_type(fields, path)
        return kind | None if NoneType in kinds else kind, inner and inner.empty

    def pieces(self, rows: Sequence[Any]) -> Iterator[tuple[str, Any]]:
        """For each column: its texts with separators between them, or a sequence of its values."""
        cells: list[Any] = reduce(iadd, map(msgspec.structs.astuple, rows), [])
        for at, (path, kinds) in enumerate(self._own.items()):
            values = cells[at :: len(self._own)]
            if CONTAINERS.isdisjoint(kinds):
                yield ".".join(path), _packed(values, kinds)
                continue
            if NoneType in kinds:  # a null is a field, and its name may bear on the mapping
                yield ".".join(path), SEPARATOR * (len(rows) - 1)
            if inner := self._objects.get(path):
                yield from inner.pieces([value or inner.empty for value in values] if NoneType in kinds else values)


def _list_type(fields: Fields, path: Path) -> Any:
    """A list is left out, but is held to the limit on nesting. It takes no null, which stands between messages."""
    item, kinds = _Scalar, fields.get((*path, _ITEM), frozenset())
    if dict in kinds:
        item |= _Object(fields, (*path, _ITEM)).struct
    return GenericAlias(list, item | _list_type(fields, (*path, _ITEM)) if list in kinds else item)


class Layout:
    def __init__(self, fields: Fields, largest: int) -> None:
        self.fields, self._largest = fields, largest
        self._root = _Object(fields, ())
        self._decode_one = msgspec.json.Decoder(self._root.struct).decode
        self._decode_all = msgspec.json.Decoder(GenericAlias(list, self._root.struct | None)).decode

    def columns(self, messages: Sequence[Payloads]) -> Block | None:
        pieces, rows, start = [], [], 0
        for some in messages:
            structs, read = self._structs(some)
            if structs:
                pieces.append(dict(self._root.pieces(structs)))
                rows.append(read + start)
            start += len(some)
        if not pieces:
            return None
        block = Block({name: _column([piece[name] for piece in pieces]) for name in pieces[0]}, np.concatenate(rows))
        # A column is too long if a text holds a separator of its own.
        return block if all(len(column) == len(block.rows) for column in block.columns.values()) else None

    def _structs(self, messages: Payloads) -> tuple[list[Any], Ints]:
        if len(messages.listed) <= self._largest or max(messages.sizes) <= self._largest:
            with suppress(*_UNREADABLE):
                structs = self._decode_all(messages.listed)
                if len(structs) == 2 * len(messages) - 1 and all(structs := structs[::2]):
                    return structs, np.arange(len(messages))
        structs, rows = [], []
        for row, message in enumerate(messages):
            try:
                structs.append(self._decode_one(message if message and len(message) <= self._largest else b""))
            except _UNREADABLE:
                continue
            rows.append(row)
        return structs, np.array(rows, np.int64)


def _packed(values: list[Any], kinds: frozenset[type]) -> Any:
    if kinds <= _NUMBERS:
        return Numbers(np.frombuffer(struct.pack(f"{len(values)}d", *values)))
    if kinds == {NoneType} and values.count(None) == len(values):
        return SEPARATOR * (len(values) - 1)
    try:
        return SEPARATOR.join(values) if str in kinds else numbers_of(values)
    except TypeError:
        return values


def _column(pieces: list[Any]) -> Sequence[Any]:
    if all(type(piece) is str for piece in pieces):
        return Texts.split(SEPARATOR.join(pieces))
    return chained([piece.split(SEPARATOR) if type(piece) is str else piece for piece in pieces])
