"""The unpacked size that a Parquet file states in its footer, which Polars does not show.

The footer is a FileMetaData in Thrift's compact protocol.
"""

import io
from typing import Any

_BYTE, _DOUBLE, _BINARY, _LIST, _SET, _STRUCT = 3, 7, 8, 9, 10, 12
_ROW_GROUPS, _COLUMNS, _METADATA, _UNPACKED_SIZE = 4, 1, 3, 6  # the numbers of fields


def unpacked_size(data: bytes) -> int:
    """Raises ValueError if the footer is damaged."""
    try:
        footer = _value(io.BytesIO(data[-8 - int.from_bytes(data[-8:-4], "little") : -8]), _STRUCT)
        chunks = [chunk for group in footer[_ROW_GROUPS] for chunk in group[_COLUMNS]]
        return sum(chunk[_METADATA][_UNPACKED_SIZE] >> 1 for chunk in chunks)
    except (LookupError, TypeError, RecursionError, OverflowError):
        raise ValueError("its footer cannot be read") from None


def _value(source: io.BytesIO, kind: int) -> Any:
    """A struct is a dictionary by field number, and an integer keeps its sign in its lowest bit."""
    if kind == _STRUCT:
        fields, number = {}, 0
        while head := source.read(1)[0]:
            number = number + (head >> 4) if head >> 4 else _varint(source) >> 1
            fields[number] = _value(source, head & 15) if head & 15 >= _BYTE else None  # a flag is its own kind
        return fields
    if kind in (_LIST, _SET):
        head = source.read(1)[0]
        return [_value(source, head & 15) for _ in range(head >> 4 if head < 0xF0 else _varint(source))]
    if kind == _BINARY:
        return source.read(_varint(source))
    return source.read(8 if kind == _DOUBLE else 1)[0] if kind <= _BYTE or kind == _DOUBLE else _varint(source)


def _varint(source: io.BytesIO) -> int:
    number = 0
    for shift in range(0, 70, 7):
        number |= ((byte := source.read(1)[0]) & 0x7F) << shift
        if byte < 0x80:
            break
    return number
