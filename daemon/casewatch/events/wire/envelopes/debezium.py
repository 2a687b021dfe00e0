"""Debezium's change records. The row after the change is the event."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import repeat
from operator import eq, mul, ne, or_
from typing import Any

import numpy as np
import orjson

from casewatch.arrays import Bools
from casewatch.events.labels import end_flags, joined, texts_of
from casewatch.events.mapping import Mapping, spellings_of
from casewatch.events.names import folded
from casewatch.events.nesting import Record
from casewatch.events.packed import Numbers, converted
from casewatch.events.rows import filled, overlaid
from casewatch.events.times import instant_text
from casewatch.events.wire.connect_types import meant, typed, typed_fields
from casewatch.events.wire.envelopes.plain import Envelope, OpenColumns, lifted
from casewatch.events.wire.logical_types import VARIABLE_DECIMAL, date

# A change's place in the log of PostgreSQL; MySQL; SQL Server and Db2; and Oracle.
_POSITIONS = ("lsn", "file", "pos", "row", "commit_lsn", "change_lsn", "event_serial_no", "scn", "rs_id", "ssn")
_SCALED = {"scale", "value"}  # the parts of a VariableScaleDecimal
_MOST_DAYS = 3_000_000  # until the year 9999. As seconds, they would all be in January 1970


class Debezium(Envelope):
    marker = "$op"

    def expanded(self, record: Record) -> Record:
        if "schema" in record and type(record.get("payload")) is dict:
            record, schema = record["payload"], record["schema"]
            for path, field in typed_fields(schema):
                record = typed(record, path, field)
        after, update = record.get("after"), record.get("updateDescription")
        if "op" in record and (type(after) is str or type(update) is dict):
            return _from_mongodb(record)
        if type(after) is dict and dict in map(type, after.values()):
            found = {name: value for name, value in after.items() if type(value) is dict and value.keys() == _SCALED}
            if found:
                return record | {"after": after | {n: meant(v, {"name": VARIABLE_DECIMAL}) for n, v in found.items()}}
        return record

    def names(self, names: Collection[str]) -> dict[str, str] | None:
        paths = ("after.", "before.", "source.")
        if "op" not in names or not any(name in ("after", "before") or name.startswith(paths) for name in names):
            return None  # already unwrapped by Connect
        aliases = {"$table": ("source.table", "source.collection"), "$time": ("source.ts_ms", "ts_ms"), "$id": ("op",)}
        found = {alias: next((path for path in paths if path in names), None) for alias, paths in aliases.items()}
        return {alias: path for alias, path in found.items() if path} | lifted(names, "after.")

    def complete(self, columns: OpenColumns) -> dict[int, str]:
        for wanted, scale in self._fields.decimals.items():
            for name in [name for name in columns if folded(name) in map(folded, spellings_of(wanted, self._fields))]:
                columns[name] = converted(columns[name], partial(_decimals, scale))
        if self.marker not in columns:
            return {}
        for alias, other in (("$time", "$ts_ms"), ("$table", "$source.collection")):
            if other in columns:
                columns[alias] = overlaid(columns[alias], columns[other])
        has_row = np.zeros(len(columns[self.marker]), np.bool_)
        for name in (name for name in columns if name[:1] != "$" and name not in self._fields.headers):
            if (has_row := has_row | filled(columns[name])).all():
                break
        reason = "the Debezium change has no row after it, as with a delete"
        return dict.fromkeys(np.flatnonzero(~has_row).tolist(), reason)

    def changes(self, columns: OpenColumns, mapping: Mapping, count: int) -> tuple[Bools, Bools | None]:
        own = {role: [name for name in names if name[:1] != "$"] for role, names in mapping.roles.items()}
        for name in () if self._fields.timestamp_format else own["timestamp"][:1] + own.get("start_timestamp", [])[:1]:
            columns[name] = _with_dates(columns[name])
        steps, never = own["activity"] + own.get("lifecycle", []), np.zeros(count, np.bool_)
        if self.marker not in columns:
            return never, ~never if {"status", "state"} & set(map(folded, steps)) else None
        columns["$id"] = _identities(columns, steps + own["timestamp"], count)
        if not own["activity"]:
            return never, None
        may_repeat = np.frombuffer(bytes(map(ne, columns[self.marker], repeat("c"))), np.bool_)
        known, same = never, may_repeat
        for name in steps:
            before = columns.get(f"$before.{name}", Numbers(np.full(count, np.nan)))
            known = known | (had := filled(before))
            if had.any():
                same = same & np.frombuffer(bytes(map(eq, texts_of(before), texts_of(columns[name]))), np.bool_)
            else:
                same = same & ~filled(columns[name])
        ends = end_flags(columns[mapping.roles["end"][0]])[0] if "end" in mapping.roles else never
        return known & same & ~ends, may_repeat & (same | ~known)


def _identities(columns: OpenColumns, step_fields: list[str], count: int) -> Sequence[str]:
    """The place in the log, and the step: the rows of a snapshot or of a bulk insert share their place."""
    places = [columns[name] for name in map("$source.".__add__, _POSITIONS) if name in columns]
    if "$source.ord" in columns and "$source.ts_ms" in columns:  # MongoDB counts within each second
        places.append(joined([columns["$source.ts_ms"], columns["$source.ord"]], " ", needs_all=True))
    if not places:
        return [""] * count
    ids = joined([*places, *(columns[name] for name in ("$table", *step_fields) if name in columns)], " ")
    has_place = reduce(or_, map(filled, places))
    return ids if has_place.all() else list(map(mul, ids, has_place.tolist()))


def _with_dates(times: Sequence[Any]) -> Sequence[Any]:
    """A DATE with no schema is a number of days."""
    may_hold_days = (times.array < _MOST_DAYS).any() if isinstance(times, Numbers) else isinstance(times, list)
    return list(map(_as_date, times)) if may_hold_days else times


def _as_date(time: Any) -> Any:
    return date(int(time)) if type(time) in (int, float) and abs(time) < _MOST_DAYS else time


def _decimals(scale: int, values: Sequence[Any]) -> list[Any]:
    schema = {"name": "decimal", "type": "bytes", "parameters": {"scale": scale}}
    return [meant(value, schema) for value in values]


def _from_mongodb(change: Record) -> Record:
    """Its documents are JSON text. An update lists what it set, so everything else was the same before it."""
    update = change.get("updateDescription")
    before, after = _document(change.get("before")), _document(change.get("after"))
    updated = _document(update.get("updatedFields")) if type(update) is dict else None
    if updated is not None:
        touched = {path.partition(".")[0] for path in updated}
        before = before or {name: value for name, value in (after or {}).items() if name not in touched}
        after = (after or {}) | updated  # the document is looked up later, and may have changed again
    return change | {"before": before, "after": after, "updateDescription": None}


def _document(text: Any) -> Record | None:
    with suppress(orjson.JSONDecodeError):
        document = _plain_bson(orjson.loads(text)) if type(text) is str else text
        return document if type(document) is dict else None
    return None


def _plain_bson(value: Any) -> Any:
    """Extended JSON wraps what JSON lacks, as in {"$oid": "..."}."""
    if type(value) is not dict:
        return value
    if len(value) == 1:
        [(kind, inner)] = value.items()
        if kind == "$date":
            time = _plain_bson(inner)
            with suppress(ValueError, TypeError, OverflowError):
                return instant_text(int(time) * 1000)
            return time
        if kind in ("$oid", "$numberLong", "$numberInt", "$numberDouble", "$numberDecimal", "$uuid"):
            return inner
    return {name: _plain_bson(inner) for name, inner in value.items()}
