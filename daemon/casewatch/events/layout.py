"""Reads a batch of flat JSON objects straight into columns, when their field names are already known.

It builds no dictionaries, and keeps no string. Any other batch is left to the general reader.
"""

from collections.abc import Sequence
from functools import reduce
from operator import iadd
from typing import Annotated, Any

import msgspec

from casewatch.events.columns import AnyColumns
from casewatch.events.envelopes import Record
from casewatch.events.packed import SEPARATOR, Texts

_Scalar: Any = str | Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)] | float | bool | None
_VALUES_A_PIECE = 2_500  # few enough to be made, packed and freed within the processor's cache
# No string or flat object can hold this, so a broken message cannot join its neighbour and go unnoticed.
_BETWEEN = b"\n,null,"

_Piece = str | list[Any]  # of a column: texts with separators between them, or any values


class Layout:
    def __init__(self, example: Record, largest: int) -> None:
        """`example` has every field. Raises ValueError for a name that JSON would have to escape."""
        self.names = tuple(example)
        self._largest = largest
        slots = {f"field_{at}": name for at, name in enumerate(example)}
        # Empty text means the same as null, and can be packed.
        fields = [(slot, _Scalar, "" if type(example[name]) is str else None) for slot, name in slots.items()]
        row: Any = msgspec.defstruct("Row", fields, rename=slots, forbid_unknown_fields=True, gc=False)
        self._decode = msgspec.json.Decoder(list[row | None]).decode

    def columns(self, messages: Sequence[Any]) -> AnyColumns | None:
        step = 1 + _VALUES_A_PIECE // len(self.names)
        try:
            pieces = [self._pieces(messages[start : start + step]) for start in range(0, len(messages), step)]
        except (ValueError, TypeError, msgspec.DecodeError):
            return None
        columns = dict(zip(self.names, map(_column, zip(*pieces, strict=True)), strict=True))
        return columns if all(len(column) == len(messages) for column in columns.values()) else None

    def _pieces(self, messages: Sequence[Any]) -> list[_Piece]:
        listed = b"[%b]" % _BETWEEN.join(messages)
        if len(listed) > self._largest and max(map(len, messages)) > self._largest:
            raise ValueError("a message is too large")
        rows: list[Any] = self._decode(listed)
        if len(rows) != 2 * len(messages) - 1:
            raise ValueError("a message holds several objects")
        values: list[Any] = reduce(iadd, map(msgspec.structs.astuple, rows[::2]), [])
        return [_piece(values[at :: len(self.names)]) for at in range(len(self.names))]


def _piece(values: list[Any]) -> _Piece:
    try:
        return SEPARATOR.join(values)
    except TypeError:
        return values


def _column(pieces: tuple[Any, ...]) -> Sequence[Any]:
    """Too long, if a text holds a separator of its own."""
    if all(type(piece) is str for piece in pieces):
        return Texts.split(SEPARATOR.join(pieces))
    return reduce(iadd, (piece.split(SEPARATOR) if type(piece) is str else piece for piece in pieces), [])
