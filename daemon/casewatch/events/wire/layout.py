"""Reads a batch of flat JSON objects straight into columns, when their field names are already known.

It builds no dictionaries, and keeps no string. Any other batch is left to the general reader.
"""

from collections.abc import Sequence
from functools import reduce
from operator import iadd
from typing import Annotated, Any

import msgspec
import numpy as np

from casewatch.arrays import Floats
from casewatch.events.columns import AnyColumns
from casewatch.events.packed import SEPARATOR, Numbers, Texts
from casewatch.events.values import NUMBER_TYPES
from casewatch.events.wire.envelopes import Record
from casewatch.events.wire.payloads import Payloads

_Scalar: Any = str | Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)] | float | bool | None
_EXACT = 2.0**53

_Piece = str | Floats | list[Any]  # of a column: texts with separators between them, numbers, or any values


class Layout:
    def __init__(self, example: Record, largest: int) -> None:
        """`example` has every field. Raises ValueError for a name that JSON would have to escape."""
        self.names = tuple(example)
        self._largest = largest
        self._numeric = [type(value) in (int, float) for value in example.values()]
        slots = {f"field_{at}": name for at, name in enumerate(example)}
        # Empty text means the same as null, and can be packed.
        fields = [(slot, _Scalar, "" if type(example[name]) is str else None) for slot, name in slots.items()]
        row: Any = msgspec.defstruct("Row", fields, rename=slots, forbid_unknown_fields=True, gc=False)
        self._decode = msgspec.json.Decoder(list[row | None]).decode

    def columns(self, messages: Sequence[Payloads]) -> AnyColumns | None:
        try:
            pieces = list(map(self._pieces, messages))
        except (ValueError, TypeError, msgspec.DecodeError):
            return None
        columns, count = map(_column, zip(*pieces, strict=True)), sum(map(len, messages))
        named = dict(zip(self.names, columns, strict=True))
        return named if all(len(column) == count for column in named.values()) else None

    def _pieces(self, messages: Payloads) -> list[_Piece]:
        if len(messages.listed) > self._largest and max(messages.sizes) > self._largest:
            raise ValueError("a message is too large")
        rows: list[Any] = self._decode(messages.listed)
        if len(rows) != 2 * len(messages) - 1:
            raise ValueError("a message holds several objects")
        values: list[Any] = reduce(iadd, map(msgspec.structs.astuple, rows[::2]), [])
        return [_piece(values[at :: len(self.names)], numeric) for at, numeric in enumerate(self._numeric)]


def _piece(values: list[Any], are_numbers: bool) -> _Piece:
    if are_numbers and NUMBER_TYPES.issuperset(map(type, values)):
        numbers = np.array(values, np.float64)
        if not (np.abs(numbers) >= _EXACT).any():
            return numbers
    try:
        return SEPARATOR.join(values)
    except TypeError:
        return values


def _column(pieces: tuple[Any, ...]) -> Sequence[Any]:
    """Too long, if a text holds a separator of its own."""
    kinds = set(map(type, pieces))
    if kinds == {str}:
        return Texts.split(SEPARATOR.join(pieces))
    if kinds == {np.ndarray}:
        return Numbers(np.concatenate(pieces))
    return reduce(iadd, map(_values, pieces), [])


def _values(piece: _Piece) -> Sequence[Any]:
    return piece.split(SEPARATOR) if isinstance(piece, str) else piece if isinstance(piece, list) else Numbers(piece)
