"""Kafka messages as events. Their format's short cut reads those it can, and the rest are parsed one by one."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace

from casewatch.arrays import Ints
from casewatch.events.columns import AnyColumns, Problems
from casewatch.events.mapping import Mapping, MappingError
from casewatch.events.reader import EventReader
from casewatch.events.records import RecordReader, most_columns
from casewatch.events.rows import Decoded as Decoded
from casewatch.events.rows import merged
from casewatch.events.wire.connect_json import ConnectJsonFormat
from casewatch.events.wire.envelopes.cloud_events import binary_modes
from casewatch.events.wire.formats import WireError, WireFormat
from casewatch.events.wire.json_format import JsonFormat
from casewatch.events.wire.metadata import Headers, MetadataReader, RawHeaders
from casewatch.events.wire.payloads import Messages, Payloads, pieces_of
from casewatch.events.wire.schemas.framing import Framed
from casewatch.events.wire.schemas.registry import Registry
from casewatch.events.wire.schemas.registry import RegistryUnavailable as RegistryUnavailable
from casewatch.settings import Settings

_PARSED_AT_ONCE = 1_000_000  # bytes; as objects they can take thirty times as much


class Decoder:
    """For one topic. A message's result never depends on the others in its batch."""

    def __init__(self, settings: Settings, topic: str | None = None) -> None:
        self.fields = fields = settings.fields.of_topic(topic)
        settings = replace(settings, fields=fields)
        self._largest, self._most_columns = settings.limits.message_bytes, most_columns(settings)
        self._reader = EventReader(settings, whole_log=False)
        self._records = RecordReader(settings, self._reader)
        new_json = partial(JsonFormat, settings, self._reader.envelope.expanded)
        self._json: WireFormat = ConnectJsonFormat(new_json) if fields.preset == "debezium" else new_json()
        self._registry = Registry(settings, topic, self._json) if fields.schema_registry else None
        self._metadata = MetadataReader(settings, topic, self._registry)
        self.needs_metadata, self.needs_headers = self._metadata.needs_keys_and_times, self._metadata.needs_headers
        self.withholds_payloads = bool(fields.exclude) or fields.include is not None

    @property
    def mapping(self) -> Mapping | None:
        """How most messages of the last usable batch were read."""
        return self._reader.mapping

    @property
    def mapping_error(self) -> MappingError | None:
        """The last one, with the message's field names, which a refusal leaves out."""
        return self._reader.mapping_error

    def decode(
        self,
        values: Sequence[bytes | None],
        keys: Sequence[bytes | None] | None = None,
        record_times_ms: Sequence[int | None] | None = None,
        headers: RawHeaders | None = None,
    ) -> Decoded:
        """Raises RegistryUnavailable, having changed nothing, if a schema cannot be fetched just now."""
        return self.decode_pieces(pieces_of(values), keys, record_times_ms, headers)

    def decode_pieces(
        self,
        pieces: Sequence[Payloads],
        keys: Sequence[bytes | None] | None = None,
        record_times_ms: Sequence[int | None] | None = None,
        headers: RawHeaders | None = None,
    ) -> Decoded:
        batch = Messages(pieces)
        by_name = Headers(headers, len(batch))
        columns = self._metadata.columns(len(batch), keys, record_times_ms, by_name)
        frames = by_name.values("__value_schema_id") if by_name and self._registry else None
        self._reader.restart()
        parts = []
        for rows, metadata, has_fields in self._modes(batch, columns, by_name):
            if metadata:  # what a key or a header rules out need not even be readable
                dropped = self._reader.filter.dropped(metadata, len(batch), only_given=True)[rows]
                rows = rows[~dropped]
                parts.append(Decoded(filtered=int(dropped.sum())))
            if not has_fields:
                parts.append(self._records.read([(row, {}) for row in rows.tolist()], {}, metadata))
                continue
            if self._registry:
                framed = Framed(self._registry, batch, rows, frames, self._largest)
                for wire_format, skipped, some in framed.groups():
                    parts += self._read(wire_format, batch.take(some, skipped), some, metadata)
                parts.append(Decoded(refusals=framed.refusals))
                rows = framed.others
            if len(rows):
                parts += self._read(self._json, batch.take(rows), rows, metadata)
        if self.mapping_error and not self.fields.preset and by_name and any(by_name.values("ce_specversion")):
            advice = "set fields.preset=cloudevents"
            self._reader.mapping_error = MappingError("these are CloudEvents in binary mode", None, advice)
        return merged(parts, self._most_columns)

    def _modes(self, batch: Messages, columns: AnyColumns, headers: Headers) -> Iterator[tuple[Ints, AnyColumns, bool]]:
        """Rows with the same metadata fields, those fields, and whether their values hold any more."""
        if not (attributes := self._metadata.cloud_attributes(headers)):
            yield np.arange(len(batch)), columns, True
            return
        for rows, lacking, has_fields in binary_modes(attributes, headers.texts("content-type"), batch.sizes > 0):
            given = {name: column for name, column in attributes.items() if name not in lacking}
            yield rows, given | dict(columns), has_fields

    def _read(self, wire_format: WireFormat, messages: Messages, rows: Ints, metadata: AnyColumns) -> Iterator[Decoded]:
        is_left = np.ones(len(rows), np.bool_)
        if block := wire_format.columns(messages):
            decoded, doubtful = self._reader.read(block._replace(rows=rows[block.rows]), metadata, alike=False)
            is_left[block.rows] = False
            is_left[np.searchsorted(rows, doubtful)] = True
            yield decoded
        if is_left.any():
            left = np.flatnonzero(is_left)
            turns = np.cumsum(messages.sizes[left]) // _PARSED_AT_ONCE
            for some in np.split(left, np.flatnonzero(np.diff(turns)) + 1):
                problems: Problems = {}
                records = self._parsed(wire_format, messages.at(some), rows[some].tolist(), problems)
                yield self._records.read(records, problems, metadata)

    def _parsed(
        self, wire_format: WireFormat, payloads: Iterator[bytes], rows: list[int], problems: Problems
    ) -> Iterator[tuple[int, object]]:
        for row, payload in zip(rows, payloads, strict=True):
            if len(payload) > self._largest:
                problems[row] = "message-size", f"it is larger than {self._largest} bytes (limits.message_bytes)"
                continue
            try:
                yield row, wire_format.record(payload)
            except WireError as error:
                problems[row] = error.problem
