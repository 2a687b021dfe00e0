"""Earlier model formats in today's form. They work on plain JSON values, so no old type has to be kept."""

from typing import Any

import msgspec
import xxhash

from casewatch.storage import FormatError


def from_version_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had a fixed key for each part, and its id was a hash of their MessagePack."""
    checksum = xxhash.xxh3_64_hexdigest(msgspec.msgpack.encode(_with_raw_arrays(stored | {"id": ""})))
    if checksum[:12] != stored.get("id"):
        raise FormatError(f"model {stored.get('id')} is damaged: its checksum does not match")
    sections = {
        "declared": stored["declared"],
        "timing": stored["timing"],
        "values": stored["extremes"],
        "sequence": stored["evidence"],
        "consistency": {"neighbourhoods": stored["neighbourhoods"], "profile": stored["profile"]},
    }
    return stored | {"sections": {name: {"version": 1, "content": own} for name, own in sections.items() if own}}


def _with_raw_arrays(value: Any) -> Any:
    match value:
        case [str() | list() as layout, list() as shape, str() as content]:
            return layout, shape, msgspec.convert(content, bytes)
        case list():
            return [_with_raw_arrays(item) for item in value]
        case dict():
            return {key: _with_raw_arrays(item) for key, item in value.items()}
    return value
