"""The values of Kafka Connect's JSON, as the schema beside them says they are meant."""

import binascii
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from casewatch.events.nesting import Record
from casewatch.events.wire.logical_types import LOGICAL_TYPES, VARIABLE_DECIMAL, decimal


def typed_fields(schema: Any, parent: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Record]]:
    """The path and the schema of each field that is not written as it is meant."""
    with suppress(TypeError, LookupError, AttributeError):
        for field in schema["fields"]:
            if field.get("name") in LOGICAL_TYPES and type(field["field"]) is str:
                yield (*parent, field["field"]), field
            elif "fields" in field and type(field["field"]) is str:
                yield from typed_fields(field, (*parent, field["field"]))


def typed(struct: Record, path: tuple[str, ...], schema: Record) -> Record:
    """A copy, with the field at that path converted."""
    value = struct.get(path[0])
    if value is None or (len(path) > 1 and type(value) is not dict):
        return struct
    return struct | {path[0]: typed(value, path[1:], schema) if len(path) > 1 else meant(value, schema)}


def meant(value: Any, schema: Record) -> Any:
    """A value that does not fit its type stays as it is, such as a DECIMAL that was sent as a number."""
    try:
        if schema["name"] == VARIABLE_DECIMAL:
            return decimal(binascii.a2b_base64(value["value"], strict_mode=True), value["scale"])
        if value is None or value == "":
            return None
        if schema.get("type") == "bytes":
            raw: Any = binascii.a2b_base64(value, strict_mode=True)
        elif type(value) in (int, float):
            raw = int(value)
        else:
            return value
        return LOGICAL_TYPES[schema["name"]](raw, int((schema.get("parameters") or {}).get("scale", 0)))
    except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError):
        return value
