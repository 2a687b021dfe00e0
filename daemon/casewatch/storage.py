"""How dataclasses that hold arrays become bytes and back. Nothing here can run code from its input."""

import struct
from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec
import numpy as np
import xxhash

from casewatch.errors import CasewatchError

Value = TypeVar("Value")

_MAGIC = b"CWCH"
_FEWEST_IN_PLANES = 4096  # bytes
_CACHED_BYTES = 32_000
_HEADER = struct.Struct(">4s16sH8s")  # magic, kind, format version, checksum of the body


class FormatError(CasewatchError):
    """Stored bytes are damaged, of another kind, or from a newer release."""


def encode_array(array: Any) -> Any:
    """msgspec's `enc_hook`: an array as its type, shape and raw bytes."""
    if isinstance(array, np.generic):
        return array.item()
    if isinstance(array, Sequence):  # a packed column
        return list(array)
    if not isinstance(array, np.ndarray):
        raise NotImplementedError(f"cannot store {type(array).__name__}")
    layout = array.dtype.descr if array.dtype.names else array.dtype.str
    return layout, array.shape, np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def _encode_for_kafka(array: Any) -> Any:
    """A long array as each row's first byte, then each row's second, and so on. That compresses quicker and better."""
    stored = encode_array(array)
    if not isinstance(array, np.ndarray) or array.nbytes < _FEWEST_IN_PLANES:
        return stored
    rows = np.asarray(stored[2]).reshape(len(array), -1)
    planes, step = np.empty(rows.shape[::-1], np.uint8), 1 + _CACHED_BYTES // rows.shape[1]
    for start in range(0, len(rows), step):
        planes[:, start : start + step] = rows[start : start + step].T
    return *stored[:2], planes.reshape(-1).data, "planes"


def decode_array(_type: Any, stored: Any) -> Any:
    """msgspec's `dec_hook`, the inverse of both."""
    layout, shape, raw, *in_planes = stored
    dtype = np.dtype(layout if isinstance(layout, str) else [tuple(field) for field in layout])
    content = msgspec.convert(raw, bytes) if isinstance(raw, str) else raw  # JSON holds bytes as base64
    if in_planes:
        array, planes = np.empty(shape, dtype), np.frombuffer(content, np.uint8).reshape(-1, shape[0])
        rows = array.reshape(-1).view(np.uint8).reshape(shape[0], -1)
        for place, plane in enumerate(planes):  # quicker than transposing, which goes a short row at a time
            rows[:, place] = plane
        return array
    return np.frombuffer(content, dtype).reshape(shape).copy()


def packed(value: object) -> msgspec.Raw:
    """MessagePack, which can be part of another value and be read later."""
    return msgspec.Raw(msgspec.msgpack.encode(value, enc_hook=_encode_for_kafka))


def unpacked(kind: str, body: msgspec.Raw | memoryview, as_type: type[Value]) -> Value:
    try:
        return msgspec.msgpack.decode(body, type=as_type, dec_hook=decode_array)
    except msgspec.DecodeError as error:
        raise FormatError(f"the {kind} is damaged: {error}") from error


def seal(kind: str, version: int, value: object) -> bytes:
    """MessagePack behind a header that names its kind, format version and checksum."""
    body = memoryview(packed(value))
    return _HEADER.pack(_MAGIC, kind.encode(), version, xxhash.xxh3_64_digest(body)) + body


def unseal(kind: str, version: int, sealed: bytes, as_type: type[Value]) -> Value:
    """The inverse of `seal`, for a reader that knows format `version`."""
    if len(sealed) < _HEADER.size:
        raise FormatError(f"the {kind} is damaged: it is cut short")
    magic, found_kind, found_version, checksum = _HEADER.unpack_from(sealed)
    if magic != _MAGIC or found_kind.rstrip(b"\0") != kind.encode():
        raise FormatError(f"this is not a casewatch {kind}")
    check_version(kind, found_version, version)
    body = memoryview(sealed)[_HEADER.size :]
    if xxhash.xxh3_64_digest(body) != checksum:
        raise FormatError(f"the {kind} is damaged: its checksum does not match")
    return unpacked(kind, body, as_type)


def version_of(sealed: bytes) -> int:
    """0 if it is too short to have one, which `unseal` then explains."""
    return int(_HEADER.unpack_from(sealed)[2]) if len(sealed) >= _HEADER.size else 0


def check_version(kind: str, found: int, known: int) -> None:
    if found != known:
        advice = "; upgrade casewatch" if found > known else ""
        raise FormatError(f"the {kind} has format version {found}, and this release reads {known}{advice}")
