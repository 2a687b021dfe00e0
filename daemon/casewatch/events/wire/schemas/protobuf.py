"""Protobuf."""

import binascii
import importlib
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor import FieldDescriptor as Field

from casewatch.events.nesting import LONGEST_PATH, plain_value
from casewatch.events.reader import Block
from casewatch.events.records import most_columns, most_levels
from casewatch.events.times import Instants
from casewatch.events.wire.formats import WireError
from casewatch.events.wire.payloads import Messages
from casewatch.events.wire.schemas import cells
from casewatch.events.wire.schemas import protobuf_walk as walking
from casewatch.events.wire.schemas.blocks import MOST_ENTRY_SLOTS, Map, Slots
from casewatch.events.wire.schemas.cells import Found
from casewatch.events.wire.schemas.protobuf_values import SINGLE_VALUES, TIMESTAMP, WRAPPERS, is_map, record_of, symbol
from casewatch.events.wire.schemas.protobuf_walk import NONE
from casewatch.settings import Settings

# It puts Google's and Confluent's own files, which a registry does not list, in the default pool.
importlib.import_module("confluent_kafka.schema_registry.common.protobuf")

_WIRE_TYPES = {
    **dict.fromkeys((Field.TYPE_DOUBLE, Field.TYPE_FIXED64, Field.TYPE_SFIXED64), walking.EIGHT_BYTES),
    **dict.fromkeys((Field.TYPE_FLOAT, Field.TYPE_FIXED32, Field.TYPE_SFIXED32), walking.FOUR_BYTES),
    **dict.fromkeys((Field.TYPE_STRING, Field.TYPE_BYTES, Field.TYPE_MESSAGE), walking.SIZED),
}
_WIDTHS = {
    Field.CPPTYPE_INT32: np.int32,
    Field.CPPTYPE_UINT32: np.uint32,
    Field.CPPTYPE_INT64: np.int64,
    Field.CPPTYPE_UINT64: np.uint64,
}


class ProtobufFormat:
    def __init__(self, name: str, files: Mapping[str, str], indexes: Sequence[int], settings: Settings) -> None:
        """`files` are descriptors in base64, the schema's last. Raises ValueError if they lack the message."""
        self._name = name
        try:
            pool, last = descriptor_pool.DescriptorPool(), list(files)[-1]
            proto = _add(pool, last, files, set())
            scope, path = proto.message_type, [proto.package] if proto.package else []
            for index in indexes:
                path, scope = [*path, scope[index].name], scope[index].nested_type
            descriptor = pool.FindMessageTypeByName(".".join(path))
            self._parse = message_factory.GetMessageClass(descriptor).FromString
        except Exception as error:
            raise ValueError(error) from None
        levels = most_levels(settings)
        self._plan = _Plan(descriptor, most_columns(settings), levels)
        tags, *others = np.array(self._plan.rows, np.int64).T.copy()
        self._fields = walking.Fields(tags, *(column.astype(np.int32) for column in others))
        self._stack = walking.Stack(np.zeros(levels + 1, np.int32), np.zeros(levels + 1, np.int64))

    def record(self, payload: bytes) -> object:
        try:
            return record_of(self._parse(payload))
        except Exception:  # its text may quote the message
            raise WireError("protobuf", f"it does not follow its schema, {self._name}") from None

    def columns(self, messages: Messages) -> Block | None:
        if not self._plan.slots.fields:
            return None
        found = self._plan.slots.cells(messages.spans)
        walking.walk(*messages.spans, self._fields, self._stack, *found)
        return self._plan.slots.block(messages.spans.content, *found)


def _add(pool: Any, name: str, files: Mapping[str, str], added: set[str]) -> Any:
    added.add(name)
    if name in files:
        serialized = binascii.a2b_base64(files[name], strict_mode=True)
    else:
        serialized = descriptor_pool.Default().FindFileByName(name).serialized_pb
    proto = descriptor_pb2.FileDescriptorProto.FromString(serialized)
    proto.name = name
    for other in proto.dependency:
        if other not in added:
            _add(pool, other, files, added)
    pool.Add(proto)
    return proto


class _Plan:
    def __init__(self, root: Any, most_slots: int, levels: int) -> None:
        self.rows = [[0, NONE, NONE, NONE, NONE, 0]]  # as in `walking.Fields`
        self.slots, self._most_slots = Slots(), most_slots
        if root.full_name not in SINGLE_VALUES and len(root.fields) <= most_slots:
            self._message(0, root, "", NONE, levels, frozenset())

    def _add_rows(self, owner: int, fields: Sequence[Any], first_slot: int, choices: Mapping[Any, int]) -> int:
        first = len(self.rows)
        self.rows[owner][3:5] = first, first + len(fields)
        for slot, field in enumerate(fields, first_slot):
            tag = field.number << 3 | _WIRE_TYPES.get(field.type, walking.VARINT)
            self.rows.append([tag, slot, choices.get(field.containing_oneof, NONE), NONE, NONE, 0])
        return first

    def _message(self, owner: int, kind: Any, path: str, own_slot: int, levels: int, around: frozenset[str]) -> None:
        fields = [field for field in kind.fields if not field.is_repeated or is_map(field)]
        first_slot = self.slots.new(len(fields))
        choices = {oneof: self.slots.new() for oneof in kind.oneofs if len(oneof.fields) > 1}
        first = self._add_rows(owner, fields, first_slot, choices)
        if kind.full_name == TIMESTAMP:
            self.slots.fields[path] = [partial(_timestamps, own_slot, first_slot)]
            return
        around |= {kind.full_name}
        for at, field in enumerate(fields):
            name = path if kind.full_name in WRAPPERS else f"{path}.{field.name}".lstrip(".")
            slot, inner = first_slot + at, field.message_type
            if inner is None:
                self.slots.fields[name] = [partial(_column, field, slot, slot if field.has_presence else own_slot)]
            elif not self._can_enter(inner, name, levels, around):
                self.rows[first + at][1] = NONE
            elif field.is_repeated:
                self._map(first + at, inner, name)
            else:
                self._message(first + at, inner, name, slot, levels - 1, around)

    def _map(self, row: int, entry: Any, path: str) -> None:
        key, value = entry.fields
        is_plain = key.type == Field.TYPE_STRING and not value.message_type and not value.enum_type
        self.rows[row][1] = NONE
        if is_plain and self.slots.entry_count + 3 <= MOST_ENTRY_SLOTS:
            slot = self.slots.new(3, of_entries=True)
            self.rows[row][1], self.rows[row][5] = slot, 1
            self._add_rows(row, entry.fields, slot + 1, {})
            self.slots.maps.append(Map(path, slot, slot + 1, [partial(_column, value, slot + 2, slot)]))

    def _can_enter(self, kind: Any, path: str, levels: int, around: frozenset[str]) -> bool:
        is_known = kind.full_name not in SINGLE_VALUES or kind.full_name in (TIMESTAMP, *WRAPPERS)
        has_room = levels > 1 and len(path) < LONGEST_PATH and self.slots.count + len(kind.fields) <= self._most_slots
        return is_known and has_room and kind.full_name not in around


def _timestamps(slot: int, first_part: int, found: Found) -> Instants:
    seconds, nanos = found.numbers(first_part), found.numbers(first_part + 1).astype(np.int32)
    fits = found.has(slot) & (seconds > -(2**40)) & (seconds < 2**40)
    return Instants(np.where(fits, seconds * 10**6 + nanos // 1000, Instants.NONE))


def _column(field: Any, slot: int, witness: int, found: Found) -> Sequence[Any]:
    """The field has a value, if only its default, where the slot `witness` is filled."""
    if field.type == Field.TYPE_STRING:
        return found.texts(slot)
    numbers = found.numbers(slot)
    has = np.ones(len(numbers), np.bool_) if witness == NONE else found.has(witness)
    if field.type == Field.TYPE_BYTES:
        return cells.each(found.raw(slot), has, partial(plain_value, levels=0))
    if field.type == Field.TYPE_DOUBLE:
        return cells.floats(numbers.view(np.float64), has)
    if field.type == Field.TYPE_FLOAT:
        return cells.singles(numbers, has)
    if field.type == Field.TYPE_BOOL:
        return cells.by_value(numbers, has, bool)
    if field.type == Field.TYPE_ENUM:
        return cells.by_value(numbers.astype(np.int32).astype(np.int64), has, partial(symbol, field))
    if field.type in (Field.TYPE_SINT32, Field.TYPE_SINT64):
        numbers = (numbers >> 1 & (2**31 - 1 if field.type == Field.TYPE_SINT32 else 2**63 - 1)) ^ -(numbers & 1)
    return cells.integers(numbers.astype(_WIDTHS[field.cpp_type]), has)
