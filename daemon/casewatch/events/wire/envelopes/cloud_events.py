"""CloudEvents. In structured mode the value is the envelope; in binary mode it is the data, beside `ce_` headers."""

import binascii
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

import numpy as np
import orjson

from casewatch.arrays import Bools, Ints, distinct
from casewatch.events.labels import joined
from casewatch.events.nesting import Record
from casewatch.events.rows import filled
from casewatch.events.wire.envelopes.plain import Envelope, OpenColumns, lifted

ATTRIBUTES = ("specversion", "id", "source", "type", "subject", "time")
_OPTIONAL = ("$subject", "$time")
_READ = ("json", "avro", "proto")  # in a content type


class CloudEvents(Envelope):
    marker = "$specversion"

    def expanded(self, record: Record) -> Record:
        if "specversion" in record and isinstance(encoded := record.get("data_base64"), str):
            with suppress(ValueError):
                return record | {"data": orjson.loads(binascii.a2b_base64(encoded)), "data_base64": None}
        return record

    def names(self, names: Collection[str]) -> dict[str, str] | None:
        return lifted(names, "data.") if "specversion" in names else None

    def complete(self, columns: OpenColumns) -> dict[int, str]:
        if "$id" in columns and "$source" in columns:  # an id is unique only within its source
            ids, both = columns["$id"], joined([columns["$source"], columns["$id"]], " ")
            columns["$id"] = both if (has := filled(ids)).all() else [b * h for b, h in zip(both, has, strict=True)]
        unread = np.flatnonzero(filled(columns.get("$data_base64", ())))
        return dict.fromkeys(unread.tolist(), "the CloudEvent's data_base64 is not JSON")


def binary_modes(
    attributes: OpenColumns, content_types: Sequence[str | None], has_value: Bools
) -> Iterator[tuple[Ints, list[str], bool]]:
    """Rows with the same optional headers; the `attributes` that they lack; and whether their values hold fields."""
    opaque = {kind: kind is not None and not any(map(kind.lower().__contains__, _READ)) for kind in set(content_types)}
    lacks_fields = np.array(list(map(opaque.get, content_types))) | ~has_value
    subject, time = (filled(attributes[name]) for name in _OPTIONAL)
    modes = filled(attributes[CloudEvents.marker]) * (1 + 2 * subject + 4 * time + 8 * lacks_fields)
    for mode in distinct(modes).tolist():
        lacking = [name for name, bit in zip(_OPTIONAL, (2, 4), strict=True) if not mode & bit]
        yield np.flatnonzero(modes == mode), lacking if mode else list(attributes), not mode & 8
