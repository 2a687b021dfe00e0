"""Kafka Connect's JSON, in which each message repeats its schema. The short cut reads only the payloads."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, NamedTuple

import msgspec
import numpy as np
import orjson

from casewatch.events.nesting import Record
from casewatch.events.packed import converted
from casewatch.events.reader import Block
from casewatch.events.wire.connect_types import meant, typed_fields
from casewatch.events.wire.json_format import JsonFormat
from casewatch.events.wire.payloads import Messages, Spans

_HEAD, _NECK = b'{"schema":', b',"payload":'  # as the converter writes them
_LOOKED_AT = 3  # messages, for the batch's schema; a delete's tombstone has none


class _Wrapped(msgspec.Struct):
    schema: msgspec.Raw


class _Schema(NamedTuple):
    prefix: bytes
    payloads: JsonFormat
    typed: dict[str, Record]


class ConnectJsonFormat:
    def __init__(self, new_json: Callable[[], JsonFormat]) -> None:
        self._plain, self._new_json = new_json(), new_json
        self._schema_of = lru_cache(16)(self._parse_schema)
        self._schema: _Schema | None = None  # of the latest batch

    def record(self, payload: bytes) -> object:
        if self._schema and payload.startswith(self._schema.prefix):
            self._schema.payloads.note_miss(payload[len(self._schema.prefix) : -1])
        return self._plain.record(payload)

    def columns(self, messages: Messages) -> Block | None:
        firsts = messages.at(np.arange(min(len(messages), _LOOKED_AT)))
        self._schema = schema = next(filter(None, map(self._schema_in, firsts)), None)
        if schema is None:
            return self._plain.columns(messages)
        content, starts, stops = messages.spans
        are_wrapped = map(partial(content.startswith, schema.prefix), starts.tolist(), (stops - 1).tolist())
        rows = np.flatnonzero(np.frombuffer(bytes(are_wrapped), np.bool_) & (messages.sizes <= self._plain.largest))
        rows = rows[np.frombuffer(content, np.uint8)[stops[rows] - 1] == ord("}")]
        inner = Messages(Spans(content, starts[rows] + len(schema.prefix), stops[rows] - 1))
        if not (block := schema.payloads.columns(inner)):
            return None
        columns = dict(block.columns)
        for name in columns.keys() & schema.typed.keys():
            columns[name] = converted(columns[name], partial(_all_meant, schema.typed[name]))
        return Block(columns, rows[block.rows])

    def _schema_in(self, message: bytes) -> _Schema | None:
        with suppress(msgspec.DecodeError, ValueError, RecursionError):
            if message.startswith(_HEAD):
                return self._schema_of(bytes(msgspec.json.decode(message, type=_Wrapped).schema))
        return None

    def _parse_schema(self, text: bytes) -> _Schema:
        typed = {".".join(path): field for path, field in typed_fields(orjson.loads(text))}
        return _Schema(_HEAD + text + _NECK, self._new_json(), typed)


def _all_meant(schema: Record, values: Sequence[Any]) -> list[Any]:
    return [meant(value, schema) for value in values]
