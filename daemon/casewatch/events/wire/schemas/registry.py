"""Confluent's framing, and the Schema Registry that it points into.

A frame is a 0 and a schema's id in four bytes, or a 1 and its GUID in sixteen. For Protobuf, the place of the message
type in its file follows. The frame starts the message, or is a header of its own.
"""

import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any
from uuid import UUID

from casewatch.errors import CasewatchError, InputError
from casewatch.events.wire.formats import WireError, WireFormat
from casewatch.settings import Settings
from casewatch.settings.loading import read_secret

FRAME_SIZES = {0: 5, 1: 17}  # by the first byte
# The daemon retries with its loop alive, so the client itself must not block for long.
_CLIENT = {"timeout": 3, "max.retries": 0}
_NO_SUCH_SCHEMA = (40400, 40403)  # the mock's code and the registry's. Any other 404 may come from a proxy
_ASK_AGAIN_AFTER = 60  # seconds for which an unknown schema stays unknown
_MOST_INDEXES = 32


class RegistryUnavailable(CasewatchError):
    """The Schema Registry gave no answer about a schema. Decode the same messages again later."""


class Registry:
    def __init__(self, settings: Settings, topic: str | None, json: WireFormat) -> None:
        from confluent_kafka.schema_registry import SchemaRegistryClient

        fields = settings.fields
        properties = _properties(fields.schema_registry_properties)
        try:
            self._client = SchemaRegistryClient.new_client({**_CLIENT, **properties, "url": fields.schema_registry})
        except (ValueError, TypeError, OSError) as error:
            # The client repeats a bad URL, which may hold a password.
            problem = "it is not an http or https URL" if "url" in str(error).lower() else error
            raise InputError(f"bad setting in fields.schema_registry or its properties: {problem}") from None
        self._settings, self._topic, self._json = settings, topic, json
        context = (fields.schema_context or "").strip(":.")
        self._context = f":.{context}:" if context else ""
        self._schema = lru_cache(1000)(self._fetch)
        self._format = lru_cache(1000)(self._compile)
        self._subjects = lru_cache(1000)(self._fetch_subjects)

    def format_of(self, framed: bytes, part: str = "value") -> tuple[WireFormat, int]:
        """The format that the frame names, and the frame's size. `part` is "key" or "value"."""
        size = FRAME_SIZES.get(framed[0], 0) if framed else 0
        if not 0 < size <= len(framed):
            raise WireError("avro", "it lacks a whole frame of Confluent's wire format")
        name = str(UUID(bytes=framed[1:size]) if framed[0] else int.from_bytes(framed[1:size]))
        schema = self._schema(name, part, _period())
        if schema is None:
            raise WireError("avro", f"the Schema Registry has no schema {name}")
        indexes, size = _message_indexes(framed, size) if schema.schema_type == "PROTOBUF" else ((), size)
        found = self._format(name, part, indexes)
        if isinstance(found, tuple):
            raise WireError(*found)
        return found, size

    def is_key_schema(self, schema_id: int) -> bool:
        """Whether it is registered for this topic's keys, as far as can be told."""
        subjects = self._subjects(schema_id, _period()) if self._topic else None
        return subjects is None or f"{self._topic}-key" in [subject.rpartition(":")[2] for subject in subjects]

    def _subject(self, part: str) -> str | None:
        """An id is unique only within a context, which the registry finds by the subject."""
        return (f"{self._context}{self._topic}-{part}" if self._topic else self._context) or None

    def _fetch(self, name: str, part: str, _period: float) -> Any:
        """The client remembers those that it has found. Only Protobuf heeds the format."""
        if not name.isdecimal():
            return _asked(lambda: self._client.get_schema_by_guid(name, "serialized"))
        if 0 < int(name) < 2**31:
            return _asked(lambda: self._client.get_schema(int(name), self._subject(part), "serialized"))
        return None

    def _fetch_subjects(self, schema_id: int, _period: float) -> list[str] | None:
        subjects = _asked(lambda: self._client.get_subjects_by_schema_id(schema_id, self._subject("key")), needed=False)
        return subjects if isinstance(subjects, list) else None

    def _compile(self, name: str, part: str, indexes: tuple[int, ...]) -> WireFormat | tuple[str, str]:
        """Or why messages of this schema cannot be read."""
        schema = self._schema(name, part, _period())
        kind = schema.schema_type or "AVRO"
        if kind == "JSON":
            return self._json
        try:
            texts = self._referenced(schema, self._context, {}) | {f"schema {name}": schema.schema_str}
            if kind == "PROTOBUF":
                from casewatch.events.wire.schemas.protobuf import ProtobufFormat

                return ProtobufFormat(name, texts, indexes, self._settings)
            if kind == "AVRO":
                from casewatch.events.wire.schemas.avro import AvroFormat

                return AvroFormat(name, list(dict.fromkeys(texts.values())), self._settings)
        except ValueError:
            if kind == "PROTOBUF":
                return "protobuf", f"its schema, {name}, lacks its message type, or did not come as format=serialized"
            return "avro", f"its schema, {name}, is not valid Avro"
        return "avro", f"its schema, {name}, is {kind}; only Avro, Protobuf and JSON are read"

    def _referenced(self, schema: Any, context: str, texts: dict[str, str]) -> dict[str, str]:
        """Every schema that it names, each after those that it names in turn."""
        for reference in schema.references or ():
            if reference.name not in texts:
                subject = reference.subject if reference.subject.startswith(":") else context + reference.subject
                try:
                    named = self._client.get_version(subject, reference.version, True, "serialized").schema
                except Exception as error:
                    raise _unavailable(error) from None
                self._referenced(named, subject[: subject.rfind(":") + 1] if subject[0] == ":" else "", texts)
                texts[reference.name] = named.schema_str or ""
        return texts


def _period() -> float:
    return time.monotonic() // _ASK_AGAIN_AFTER


def _asked(ask: Callable[[], Any], needed: bool = True) -> Any:
    """None if the registry has no such schema or, unless the answer is `needed`, refuses the question."""
    try:
        return ask()
    except Exception as error:
        is_refused = getattr(error, "http_status_code", 0) in (403, 404, 405)
        if getattr(error, "error_code", None) in _NO_SUCH_SCHEMA or (is_refused and not needed):
            return None
        raise _unavailable(error) from None


def _unavailable(error: Exception) -> RegistryUnavailable:
    return RegistryUnavailable(f"the Schema Registry is unavailable: {str(error)[:200] or type(error).__name__}")


def _message_indexes(framed: bytes, at: int) -> tuple[tuple[int, ...], int]:
    """Their count and then each, as zigzag varints. No indexes stand for the first message."""
    numbers: list[int] = []
    bits = shift = 0
    for end, byte in enumerate(framed[at : at + _MOST_INDEXES], at + 1):
        bits, shift = bits | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            if bits & 1:
                break
            numbers.append(bits >> 1)
            bits = shift = 0
            if len(numbers) > numbers[0]:
                return tuple(numbers[1:]) or (0,), end
    raise WireError("protobuf", "its frame does not say which message of its schema it is")


def _properties(given: dict[str, str]) -> dict[str, object]:
    properties: dict[str, object] = {}
    for key, value in given.items():
        name = key.replace("_", ".")  # an environment variable's name cannot have dots
        if name.endswith(".file"):
            name, value = name.removesuffix(".file"), read_secret(f"fields.schema_registry_properties.{key}", value)
        is_number = name.endswith(("timeout", "capacity", "retries", ".ms", ".sec")) and value.isdecimal()
        properties[name] = int(value) if is_number else value
    return properties
