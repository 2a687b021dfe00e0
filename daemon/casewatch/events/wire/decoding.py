"""Kafka messages as events."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import orjson

from casewatch.events.columns import Problems
from casewatch.events.mapping import ROLES, Mapping, MappingError, configured
from casewatch.events.names import KEY, RECORD_TIME
from casewatch.events.records import RecordReader
from casewatch.events.rows import Decoded as Decoded
from casewatch.events.wire.avro import AvroError, AvroReader
from casewatch.events.wire.avro import RegistryUnavailable as RegistryUnavailable
from casewatch.events.wire.envelopes import Record
from casewatch.events.wire.payloads import PIECE, Payloads
from casewatch.settings import Settings

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class Decoder:
    """A message's result never depends on the others in its batch."""

    def __init__(self, settings: Settings, topic: str | None = None) -> None:
        fields = self.fields = settings.fields
        self.needs_headers = False
        names = [name for role in ROLES for name in configured(fields, role) or ()]
        self._reads_key = any(name == KEY or name.startswith(KEY + ".") for name in names)
        self._reads_key_fields = any(name.startswith(KEY + ".") for name in names)
        self._reads_record_time = RECORD_TIME in names
        self.needs_metadata = self._reads_key or self._reads_record_time
        self.withholds_payloads = bool(fields.exclude) or fields.include is not None
        self._largest = settings.limits.message_bytes
        self._avro = AvroReader(settings) if fields.schema_registry else None
        self._records = RecordReader(settings, whole_log=False)

    @property
    def mapping(self) -> Mapping | None:
        """How most messages of the last usable batch were read."""
        return self._records.mapping

    @property
    def mapping_error(self) -> MappingError | None:
        """The last one, with the message's field names, which a refusal leaves out."""
        return self._records.mapping_error

    def decode(
        self,
        values: Sequence[bytes | None],
        keys: Sequence[bytes | None] | None = None,
        record_times_ms: Sequence[int | None] | None = None,
        headers: Sequence[Any] | None = None,
    ) -> Decoded:
        """Raises RegistryUnavailable, having changed nothing, if a schema cannot be fetched just now."""
        pieces = [Payloads(values[start : start + PIECE]) for start in range(0, len(values), PIECE)]
        return self.decode_pieces(pieces, keys, record_times_ms)

    def decode_pieces(
        self,
        pieces: Sequence[Payloads],
        keys: Sequence[bytes | None] | None = None,
        record_times_ms: Sequence[int | None] | None = None,
        headers: Sequence[Any] | None = None,
    ) -> Decoded:
        if pieces and not self.needs_metadata and not self._avro and (decoded := self._records.read_known(pieces)):
            return decoded
        values = list(chain.from_iterable(pieces))
        problems: Problems = {}
        records = self.parse(values, problems)
        if not self.needs_metadata:
            return self._records.read(records, problems)
        metadata: list[Record] = [{} for _ in values]
        if self._reads_key:
            for fields, key in zip(metadata, keys or [None] * len(values), strict=True):
                fields[KEY] = self._key(key)
        if self._reads_record_time:
            for fields, time in zip(metadata, record_times_ms or [None] * len(values), strict=True):
                fields[RECORD_TIME] = _iso(time) if time is not None and time >= 0 else None
        return self._records.read(records, problems, metadata)

    def parse(self, values: Sequence[Any], problems: Problems) -> list[Any]:
        """What each message holds. One that cannot be parsed gives None, and an entry in `problems`."""
        if not all(values) or max(map(len, values), default=0) > self._largest:
            values = list(values)
            for row in [row for row, value in enumerate(values) if not value or len(value) > self._largest]:
                too_large = ("message-size", f"it is larger than {self._largest} bytes (limits.message_bytes)")
                problems[row] = too_large if values[row] else ("empty", "the message has no value")
                values[row] = b"null"
        records: list[Any] = []
        parsed = map(orjson.loads, values)
        while len(records) < len(values):
            try:
                records.extend(parsed)  # keeps what it had before a failure, and the iterator carries on after it
            except orjson.JSONDecodeError as error:
                records.append(self._not_json(values[len(records)], error, len(records), problems))
        return records

    def _not_json(self, value: bytes, error: orjson.JSONDecodeError, row: int, problems: Problems) -> object:
        if value[0] == 0 and self._avro:
            try:
                return self._avro.read(value)
            except AvroError as fault:
                problems[row] = ("avro", str(fault))
        elif value[0] == 0:
            problems[row] = ("not-json", "it is not JSON; if it is Avro, set fields.schema_registry")
        else:
            with suppress(orjson.JSONDecodeError):
                if value.startswith(_BYTE_ORDER_MARK):
                    return orjson.loads(value.removeprefix(_BYTE_ORDER_MARK))
            problems[row] = ("not-json", f"it is not JSON: {error.msg} at character {error.pos}")
        return None

    def _key(self, key: bytes | None) -> object:
        if not key or len(key) > self._largest:
            return None
        with suppress(ValueError):
            if key[0] == 0 and self._avro:
                return self._avro.read(key)
            if self._reads_key_fields:
                fields = orjson.loads(key)
                return fields["payload"] if type(fields) is dict and fields.keys() == {"schema", "payload"} else fields
            if key[0] == 0 and len(key) in (4, 8):  # Java's IntegerSerializer and LongSerializer
                return int.from_bytes(key)
            return orjson.loads(key) if key[:1] == key[-1:] == b'"' else key.decode()
        return None


def _iso(milliseconds: int) -> str:
    """As text, so that no setting or guess about units applies to it."""
    return f"{np.datetime64(milliseconds, 'ms')}Z"
