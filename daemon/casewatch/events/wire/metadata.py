"""A message's key, headers, topic and record time, as fields. Only those that the settings name are read."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
import orjson

from casewatch.events.mapping import named_fields
from casewatch.events.names import HEADER, KEY, RECORD_TIME, TOPIC, folded
from casewatch.events.nesting import CONTAINERS, flattened
from casewatch.events.packed import Coded
from casewatch.events.records import most_levels
from casewatch.events.times import Instants
from casewatch.events.wire.envelopes import cloud_events
from casewatch.events.wire.envelopes.plain import OpenColumns
from casewatch.events.wire.schemas.registry import FRAME_SIZES, Registry
from casewatch.settings import Settings

RawHeaders = Sequence[Sequence[tuple[str, Any]] | None]  # for each message, as the Kafka client gives them
_JAVA_SIZES = (4, 8)  # of an Integer and a Long


class Headers:
    def __init__(self, raw: RawHeaders | None, count: int) -> None:
        self._raw, self._count = raw if raw and any(raw) else None, count

    def __bool__(self) -> bool:
        return self._raw is not None

    @cached_property
    def _tables(self) -> list[dict[str, Any]]:
        return [dict(pairs or ()) for pairs in self._raw or ()]

    def values(self, name: str) -> list[bytes | None]:
        """The last of that name in each message."""
        return list(map(dict.get, self._tables, repeat(name))) if self else [None] * self._count

    def texts(self, name: str) -> list[str | None]:
        return [None if value is None else value.decode(errors="backslashreplace") for value in self.values(name)]


class MetadataReader:
    def __init__(self, settings: Settings, topic: str | None, registry: Registry | None) -> None:
        fields = settings.fields
        self._topic, self._registry, self._key_format = topic, registry, fields.key_format
        self._largest, self._levels = settings.limits.message_bytes, most_levels(settings)
        self._named = dict.fromkeys([*named_fields(fields), *(fields.include or ())])
        self._key_names = [name for name in self._named if name == KEY or name.startswith(KEY + ".")]
        self._headers = {name: name.removeprefix(HEADER) for name in self._named if name.startswith(HEADER)}
        self._headers |= {name: name for name in fields.headers}
        extensions = [name.removeprefix("$") for name in self._named if name not in (KEY, TOPIC)]
        attributes = dict.fromkeys([*cloud_events.ATTRIBUTES, *filter(str.isalnum, extensions)])
        self._attributes = attributes if fields.preset == "cloudevents" else {}
        self.needs_keys_and_times = bool(self._key_names) or RECORD_TIME in self._named
        self.needs_headers = bool(self._headers or self._attributes or registry)

    def columns(
        self, count: int, keys: Sequence[bytes | None] | None, times_ms: Sequence[int | None] | None, headers: Headers
    ) -> OpenColumns:
        columns: OpenColumns = {}
        for name, header in self._headers.items():
            written = headers.values(header)
            read: dict[bytes | None, object] = {value: _scalar(value) for value in set(written) if value}
            columns[name] = list(map(read.get, written))
        if self._key_names:
            columns |= self._of_keys(list(map(self._key, keys or [None] * count, headers.values("__key_schema_id"))))
        if RECORD_TIME in self._named:
            times = np.array(times_ms or [None] * count, np.float64)
            is_given = (times >= 0) & (times < Instants.NONE / 1000)
            columns[RECORD_TIME] = Instants(np.where(is_given, times, Instants.NONE // 1000).astype(np.int64) * 1000)
        if TOPIC in self._named:
            columns[TOPIC] = Coded([self._topic], np.zeros(count, np.int32))
        return columns

    def cloud_attributes(self, headers: Headers) -> OpenColumns:
        """Those of CloudEvents in binary mode, if there are any."""
        if not (self._attributes and headers and any(headers.values("ce_specversion"))):
            return {}
        return {f"${name}": headers.texts(f"ce_{name}") for name in self._attributes}

    def _of_keys(self, keys: list[Any]) -> Iterator[tuple[str, list[Any]]]:
        for name in self._key_names:
            if name == KEY:
                yield name, [None if type(key) in CONTAINERS else key for key in keys]
            else:
                path = folded(name.removeprefix(KEY + "."))
                yield name, [self._field_of(key, path) for key in keys]

    def _field_of(self, key: object, path: str) -> object:
        with suppress(ValueError):
            fields = orjson.loads(key) if type(key) is str else key
            if type(fields) is dict and fields.keys() == {"schema", "payload"}:
                fields = fields["payload"]
            if type(fields) is dict:
                return next((v for n, v in flattened(fields, self._levels).items() if folded(n) == path), None)
        return None

    def _key(self, key: bytes | None, frame: bytes | None) -> object:
        if not key or len(key) > self._largest:
            return None
        if self._key_format == "integer":
            return int.from_bytes(key, signed=True) if len(key) <= 8 else None
        if self._registry and self._key_format != "text" and (frame or key[0] in FRAME_SIZES):
            with suppress(ValueError):
                wire_format, size = self._registry.format_of(frame or key, "key")
                value = wire_format.record(key if frame else key[size:])
                if frame or self._key_format or len(key) not in _JAVA_SIZES or self._is_framed(key, value):
                    return value
            if frame or len(key) not in _JAVA_SIZES:
                return None
        return None if self._key_format == "registry" else _scalar(key, may_be_integer=not self._key_format)

    def _is_framed(self, key: bytes, value: object) -> bool:
        """A Long from 16,777,216 up starts like the frame of schema 1, and may even follow that schema."""
        assert self._registry
        if type(value) in CONTAINERS:
            return self._key_names != [KEY]
        return self._registry.is_key_schema(int.from_bytes(key[1:5]))


def _scalar(written: bytes, may_be_integer: bool = True) -> object:
    """Text, unless it has the size of one of Java's integers and would not print."""
    text = None
    with suppress(ValueError):
        text = orjson.loads(written) if len(written) > 1 and written[0] == written[-1] == ord('"') else written.decode()
    if may_be_integer and len(written) in _JAVA_SIZES and not (text is not None and text.rstrip("\r\n").isprintable()):
        return int.from_bytes(written, signed=True)
    return text
