"""Earlier model formats in today's form. They work on plain JSON values, so no old type has to be kept."""

from typing import Any

import msgspec
import numpy as np
import xxhash

from casewatch.storage import FormatError, encode_array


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
    if stored["detectors"]["encoding"]["composite"] is None:
        stored = stored | {"detectors": _unfitted(stored["detectors"])}
    return stored | {"sections": {name: {"version": 1, "content": own} for name, own in sections.items() if own}}


def _unfitted(detectors: dict[str, Any]) -> dict[str, Any]:
    """Version 1's default forests saw the sequence check's numbers, not the case. They abstain until the next model."""

    def zeros(kind: str, *shape: int) -> Any:
        return msgspec.to_builtins(np.zeros(shape, kind), enc_hook=encode_array)

    trees = {
        "roots": zeros("i4", 1),
        "columns": zeros("i4", 1),
        "children": zeros("i4", 1, 2),
        "values": zeros("f8", 1),
    }
    one = msgspec.to_builtins(np.ones(1, np.float32), enc_hook=encode_array)
    return detectors | {
        "encoding": {"composite": None, "origin": zeros("f4", 1), "unit": one},
        "isolation_trees": trees,
        "half_spaces": detectors["half_spaces"] | {"columns": zeros("i4", *detectors["half_spaces"]["columns"][1])},
        "sample": zeros("f4", detectors["sample"][1][0], 1),
    }


def _with_raw_arrays(value: Any) -> Any:
    match value:
        case [str() | list() as layout, list() as shape, str() as content]:
            return layout, shape, msgspec.convert(content, bytes)
        case list():
            return [_with_raw_arrays(item) for item in value]
        case dict():
            return {key: _with_raw_arrays(item) for key, item in value.items()}
    return value
