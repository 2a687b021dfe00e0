"""Avro."""

import io
from collections.abc import Sequence
from functools import partial
from typing import Any
from uuid import UUID

import fastavro
import numpy as np
import orjson

from casewatch.events.nesting import LONGEST_PATH, plain_value, too_deep
from casewatch.events.reader import Block
from casewatch.events.records import most_columns, most_levels
from casewatch.events.wire.formats import WireError
from casewatch.events.wire.logical_types import DECIMALS, LOGICAL_TYPES, VARIABLE_DECIMAL, Timestamp
from casewatch.events.wire.payloads import Messages, Spans
from casewatch.events.wire.schemas import avro_walk as walking
from casewatch.events.wire.schemas import cells
from casewatch.events.wire.schemas.avro_walk import NONE
from casewatch.events.wire.schemas.blocks import MOST_ENTRY_SLOTS, Builder, Map, Slots
from casewatch.events.wire.schemas.cells import Cells, Found
from casewatch.settings import Settings

_OURS = "casewatch"  # the logical type that fastavro is shown in place of each that we convert
_KINDS = {"null": walking.NULL, "enum": walking.ENUM, "fixed": walking.FIXED}
_KINDS |= dict.fromkeys(("int", "long"), walking.LONG) | dict.fromkeys(("string", "bytes"), walking.BYTES)
_SIZES = {"boolean": 1, "float": 4, "double": 8}
_MOST_NODES = 20_000  # a schema that uses each named type twice doubles with each
_ASKS = 0  # any slot will do to mark a container for the library


def _converted(value: Any, schema: Any, _reader_schema: Any = None) -> Any:
    return LOGICAL_TYPES[schema[_OURS]](value, schema.get("scale", 0))


for _type in ("int", "long", "float", "bytes", "fixed", "record"):
    fastavro.read.LOGICAL_READERS[f"{_type}-{_OURS}"] = _converted


class AvroFormat:
    def __init__(self, name: str, texts: Sequence[str], settings: Settings) -> None:
        """`texts` end with the schema, after those that it names. Raises ValueError if they are not valid."""
        self._name, self._nesting, self._levels = name, settings.limits.nesting, most_levels(settings)
        named: dict[str, Any] = {}
        try:
            self._schema = [fastavro.parse_schema(_annotated(orjson.loads(text)), named) for text in texts][-1]
            plan = _Plan(self._schema, named, most_columns(settings))
        except Exception as error:
            raise ValueError(error) from None
        self._slots = plan.slots
        self._nodes = walking.Nodes(*np.array(plan.nodes, np.int32).T.copy())
        self._stack = walking.Stack(*np.zeros((3, self._levels), np.int64))

    def record(self, payload: bytes) -> object:
        outcome = self._walk(Spans(payload, np.array([0]), np.array([len(payload)])))[0].outcomes[0]
        if outcome == cells.TOO_DEEP:
            raise WireError(*too_deep(self._nesting))
        try:
            if outcome != cells.DAMAGED:
                return plain_value(fastavro.schemaless_reader(io.BytesIO(payload), self._schema, None), self._levels)
        except Exception:  # fastavro raises whatever damaged bytes lead to, and may quote them
            pass
        raise WireError("avro", f"it does not follow its schema, {self._name}")

    def columns(self, messages: Messages) -> Block | None:
        if not self._slots.fields or "" in self._slots.fields:  # not a record
            return None
        return self._slots.block(messages.spans.content, *self._walk(messages.spans))

    def _walk(self, spans: Spans) -> tuple[Cells, Cells]:
        found = self._slots.cells(spans)
        walking.walk(*spans, self._nodes, self._stack, *found)
        return found


def _annotated(schema: Any) -> Any:
    """With Kafka Connect's and Debezium's types known, and ours in place of fastavro's own conversions."""
    if isinstance(schema, list):
        return list(map(_annotated, schema))
    if not isinstance(schema, dict):
        return _annotated({"type": schema}) if schema == "float" else schema
    schema = schema | {key: _annotated(schema[key]) for key in ("items", "values") if key in schema}
    if "fields" in schema:
        schema["fields"] = [field | {"type": _annotated(field["type"])} for field in schema["fields"]]
    names = (schema.pop("logicalType", None), schema.get("connect.name"), "single" * (schema["type"] == "float"))
    if name := next((name for name in names if schema["type"] in _bases(name)), None):
        scale = int(schema.get("scale", schema.get("connect.parameters", {}).get("scale", 0)))
        return schema | {"logicalType": _OURS, _OURS: name, "scale": scale}
    return schema | ({"logicalType": "uuid"} if names[0] == "uuid" and schema["type"] == "fixed" else {})


def _bases(logical: Any) -> tuple[str, ...]:
    """The types that a logical type fits. On any other, the specification says to ignore it."""
    if logical not in LOGICAL_TYPES:
        return ()
    special = {"single": ("float",), VARIABLE_DECIMAL: ("record",)} | dict.fromkeys(DECIMALS, ("bytes", "fixed"))
    return special.get(logical, ("int", "long"))


class _Plan:
    """A schema as nodes. A path of None is that of something that is passed over, such as a list's item."""

    def __init__(self, schema: Any, named: dict[str, Any], most_slots: int) -> None:
        self.nodes: list[list[int]] = []
        self.slots = Slots()
        self._named, self._most_slots = named, most_slots
        self._open: set[str] = set()  # the records that a path is inside
        self._passed_over: dict[str, int] = {}  # the first field of each record
        self._fill(self._new(1), schema, "")

    def _new(self, count: int, chained: bool = False) -> int:
        first = len(self.nodes)
        self.nodes += [[walking.NULL, NONE, 0, NONE, first + n + 1 if chained else NONE] for n in range(count)]
        if count:
            self.nodes[-1][-1] = NONE
        return first

    def _fill(self, node: int, schema: Any, path: str | None) -> None:
        schema = self._resolved(schema)
        if isinstance(schema, list):
            first = self._new(len(schema))
            self.nodes[node][:4] = walking.UNION, NONE, len(schema), first
            for at, branch in enumerate(schema):
                self._fill(first + at, branch, path)
        elif schema["type"] == "map" and path and (branches := self._scalars(schema["values"])):
            self._map(node, branches, isinstance(schema["values"], list), path)
        elif schema["type"] in ("array", "map"):
            parts = [schema["items"]] if schema["type"] == "array" else ["string", schema["values"]]
            first = self._new(len(parts), chained=True)
            self.nodes[node][:4] = walking.ITEMS, _ASKS if path is not None and len(parts) == 2 else NONE, 0, first
            for at, part in enumerate(parts):
                self._fill(first + at, part, None)
        elif "fields" in schema:
            self._record(node, schema, path)
        else:
            builders = self.slots.fields[path] if path is not None and schema["type"] != "null" else None
            self._scalar(node, schema, builders, of_entries=False)

    def _resolved(self, schema: Any) -> Any:
        return self._named.get(schema, {"type": schema}) if isinstance(schema, str) else schema

    def _scalar(self, node: int, schema: Any, builders: list[Builder] | None, of_entries: bool) -> None:
        count = _SIZES.get(schema["type"]) or schema.get("size") or len(schema.get("symbols", ()))
        kind, slot = walking.BITS if schema["type"] in _SIZES else _KINDS[schema["type"]], NONE
        if builders is not None:
            builders.append(partial(_column, schema, slot := self.slots.new(1, of_entries)))
        self.nodes[node][:3] = kind, slot, count

    def _scalars(self, values: Any) -> list[Any]:
        """The types of a map's values, if the kernel can take them."""
        branches = list(map(self._resolved, values if isinstance(values, list) else [values]))
        are_scalars = all(branch["type"] in (*_KINDS, *_SIZES) for branch in branches)
        return branches if are_scalars and self.slots.entry_count + len(branches) < MOST_ENTRY_SLOTS else []

    def _map(self, node: int, branches: list[Any], is_union: bool, path: str) -> None:
        key, slot, values = self._new(2, chained=True), self.slots.new(1, of_entries=True), list[Builder]()
        self.nodes[node][:4], self.nodes[key][:2] = (walking.ENTRIES, NONE, 0, key), (walking.BYTES, slot)
        first = self._new(len(branches)) if is_union else key + 1
        if is_union:
            self.nodes[key + 1][:4] = walking.UNION, NONE, len(branches), first
        for at, branch in enumerate(branches):
            self._scalar(first + at, branch, None if branch["type"] == "null" else values, of_entries=True)
        self.slots.maps.append(Map(path, slot, slot, values))

    def _record(self, node: int, schema: Any, path: str | None) -> None:
        name, fields = schema["name"], schema["fields"]
        is_large = self.slots.count + len(fields) > self._most_slots or len(self.nodes) > _MOST_NODES
        asks = path is not None and (is_large or name in self._open or len(path) > LONGEST_PATH or _OURS in schema)
        passes = asks or path is None
        is_new = not passes or name not in self._passed_over
        first = self._new(len(fields), chained=True) if is_new and fields else self._passed_over.get(name, NONE)
        self.nodes[node][:4] = walking.RECORD, _ASKS if asks else NONE, 0, first
        if passes:
            self._passed_over[name] = first
        else:
            self._open.add(name)
        for at, field in enumerate(fields if is_new else ()):
            self._fill(first + at, field["type"], None if passes else f"{path}.{field['name']}".lstrip("."))
        if not passes:
            self._open.remove(name)


def _column(schema: Any, slot: int, found: Found) -> Sequence[Any]:
    kind, logical = schema["type"], schema.get(_OURS)
    if kind == "string":
        return found.texts(slot)
    numbers, has = found.numbers(slot), found.has(slot)
    if kind in ("bytes", "fixed"):
        if logical in DECIMALS:
            return found.decimals(slot, schema["scale"])
        is_uuid = schema.get("logicalType") == "uuid" and schema["size"] == 16
        return cells.each(found.raw(slot), has, lambda raw: plain_value(UUID(bytes=raw) if is_uuid else raw, 0))
    if kind in ("float", "double"):
        return cells.singles(numbers, has) if kind == "float" else cells.floats(numbers.view(np.float64), has)
    if kind in ("boolean", "enum"):
        return cells.by_value(numbers, has, bool if kind == "boolean" else schema["symbols"].__getitem__)
    if isinstance(timestamp := LOGICAL_TYPES.get(logical), Timestamp):
        return cells.instants(numbers, has, timestamp)
    return cells.by_value(numbers, has, partial(_converted, schema=schema)) if logical else cells.integers(numbers, has)
