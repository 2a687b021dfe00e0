"""A Protobuf message as JSON would hold it, with Google's and Confluent's common types as single values."""

from collections.abc import Callable
from typing import Any

from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor as Field

from casewatch.events.nesting import plain_value
from casewatch.events.times import instant_text
from casewatch.events.wire.logical_types import decimal, single

TIMESTAMP = "google.protobuf.Timestamp"
_WRAPPED = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")
WRAPPERS = frozenset((*(f"google.protobuf.{kind}Value" for kind in _WRAPPED), "google.type.Decimal"))
SINGLE_VALUES: dict[str, Callable[[Any], Any]] = {
    TIMESTAMP: lambda time: instant_text(time.seconds * 10**6 + time.nanos // 1000),
    "google.protobuf.Duration": lambda duration: duration.seconds + duration.nanos / 1e9,
    "google.type.Date": lambda date: f"{date.year:04}-{date.month:02}-{date.day:02}",
    "google.type.TimeOfDay": lambda time: (
        f"{time.hours:02}:{time.minutes:02}:{time.seconds:02}.{time.nanos // 1000:06}"
    ),
    "confluent.type.Decimal": lambda number: decimal(number.value, number.scale),
    **dict.fromkeys(("google.protobuf.Struct", "google.protobuf.Value"), json_format.MessageToDict),
    **dict.fromkeys(WRAPPERS, lambda wrapper: _value(wrapper.DESCRIPTOR.fields[0], wrapper.value)),
}


def record_of(message: Any) -> Any:
    """A field that cannot say whether it was set has its default, such as 0. Lists are left out."""
    if convert := SINGLE_VALUES.get(message.DESCRIPTOR.full_name):
        return convert(message)
    record = {}
    for field in message.DESCRIPTOR.fields:
        if is_map(field):
            kind, entries = field.message_type.fields_by_name["value"], getattr(message, field.name)
            record[field.name] = {str(key): _value(kind, entries[key]) for key in sorted(entries)}
        elif not field.is_repeated and (not field.has_presence or message.HasField(field.name)):
            record[field.name] = _value(field, getattr(message, field.name))
    return record


def is_map(field: Any) -> bool:
    return bool(field.is_repeated and field.message_type and field.message_type.GetOptions().map_entry)


def symbol(field: Any, number: int) -> Any:
    """A number that the schema has no name for stays a number."""
    known = field.enum_type.values_by_number.get(number)
    return known.name if known else None if field.enum_type.is_closed else number


def _value(field: Any, value: Any) -> Any:
    if field.message_type:
        return record_of(value)
    if field.enum_type:
        return symbol(field, value)
    return single(value) if field.type == Field.TYPE_FLOAT else plain_value(value, 0)
