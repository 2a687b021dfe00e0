"""Avro in Confluent's wire format: a zero, a schema's id in four bytes, then the record."""

import io
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import orjson

from casewatch.errors import CasewatchError, InputError
from casewatch.events.nesting import plain_value
from casewatch.settings import Settings
from casewatch.settings.loading import read_secret

_HEADER = 5
# The daemon retries with its loop alive, so the client itself must not block for long.
_CLIENT = {"timeout": 3, "max.retries": 0}
_NO_SUCH_SCHEMA = (40400, 40403)  # the mock's code and the registry's. Any other 404 may come from a proxy
_ASK_AGAIN_AFTER = 60  # seconds for which an unknown id stays unknown


class RegistryUnavailable(CasewatchError):
    """The Schema Registry gave no answer about a schema. Decode the same messages again later."""


class AvroError(ValueError):
    """The message itself is at fault. Its text is the reason."""


class AvroReader:
    def __init__(self, settings: Settings) -> None:
        from confluent_kafka.schema_registry import SchemaRegistryClient

        properties = _properties(settings.fields.schema_registry_properties)
        try:
            self._client = SchemaRegistryClient.new_client(
                {**_CLIENT, **properties, "url": settings.fields.schema_registry}
            )
        except (ValueError, TypeError, OSError) as error:
            # The client repeats a bad URL, which may hold a password.
            problem = "it is not an http or https URL" if "url" in str(error).lower() else error
            raise InputError(f"bad setting in fields.schema_registry or its properties: {problem}") from None
        self._levels = min(settings.limits.nesting, 200) + 1
        self._parser = lru_cache(1000)(self._fetch_parser)
        self._is_unknown = lru_cache(1000)(self._ask_if_unknown)

    def read(self, message: bytes) -> object:
        if len(message) < _HEADER:
            raise AvroError("it is too short for Confluent's wire format")
        schema_id = int.from_bytes(message[1:_HEADER])
        if self._is_unknown(schema_id, time.monotonic() // _ASK_AGAIN_AFTER):
            raise AvroError(f"the Schema Registry has no schema {schema_id}")
        parse = self._parser(schema_id)
        if isinstance(parse, str):
            raise AvroError(parse)
        try:
            return plain_value(parse(message[_HEADER:]), self._levels)
        except Exception:  # fastavro raises whatever damaged bytes lead to, and may quote them
            raise AvroError(f"it does not follow its schema, {schema_id}") from None

    def _ask_if_unknown(self, schema_id: int, _period: float) -> bool:
        try:
            if schema_id < 2**31:
                self._client.get_schema(schema_id)  # the client remembers those that it has found
                return False
        except Exception as error:
            if getattr(error, "error_code", None) not in _NO_SUCH_SCHEMA:
                raise _unavailable(error) from None
        return True

    def _fetch_parser(self, schema_id: int) -> Callable[[bytes], Any] | str:
        """Or why messages of this schema cannot be read."""
        from fastavro import parse_schema, schemaless_reader

        try:
            schema = self._client.get_schema(schema_id)
            texts = dict.fromkeys(self._with_references(schema))
        except Exception as error:
            raise _unavailable(error) from None
        if schema.schema_type == "JSON":
            return orjson.loads
        if schema.schema_type not in (None, "AVRO"):
            return f"its schema, {schema_id}, is {schema.schema_type}; only Avro and JSON are read"
        try:
            named: dict[str, Any] = {}
            parsed = [parse_schema(orjson.loads(text), named) for text in texts][-1]
        except Exception:
            return f"its schema, {schema_id}, is not valid Avro"

        def parse(payload: bytes) -> Any:
            stream = io.BytesIO(payload)
            record = schemaless_reader(stream, parsed, None)
            if stream.tell() != len(payload):
                raise ValueError("bytes are left over")
            return record

        return parse

    def _with_references(self, schema: Any) -> list[str]:
        """The schema's text, after that of every schema that it names."""
        named = [self._client.get_version(to.subject, to.version, True).schema for to in schema.references or ()]
        return [*(text for other in named for text in self._with_references(other)), schema.schema_str]


def _unavailable(error: Exception) -> RegistryUnavailable:
    return RegistryUnavailable(f"the Schema Registry is unavailable: {str(error)[:200] or type(error).__name__}")


def _properties(given: dict[str, str]) -> dict[str, object]:
    properties: dict[str, object] = {}
    for key, value in given.items():
        name = key.replace("_", ".")  # an environment variable's name cannot have dots
        if name.endswith(".file"):
            name, value = name.removesuffix(".file"), read_secret(f"fields.schema_registry_properties.{key}", value)
        is_number = name.endswith(("timeout", "capacity", "retries", ".ms", ".sec")) and value.isdecimal()
        properties[name] = int(value) if is_number else value
    return properties
