"""Decimals, dates and times that Avro, Kafka Connect and Debezium write as bytes or whole numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from casewatch.events.times import instant_text

VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal"
DECIMALS = ("decimal", "org.apache.kafka.connect.data.Decimal")
SHORTENED = 1e-9, 1e15  # the sizes of 32-bit floats at which powers of ten round exactly
_DAY = 86_400_000_000
_MILLI, _MICRO, _NANO = 10**6, 10**3, 1  # in nanoseconds


@dataclass(frozen=True, slots=True)
class Timestamp:
    nanoseconds: int  # of its unit
    is_local: bool

    def __call__(self, count: int, _scale: int) -> str:
        return instant_text(count * self.nanoseconds // 1000, self.is_local)


@dataclass(frozen=True, slots=True)
class _TimeOfDay:
    nanoseconds: int

    def __call__(self, count: int, _scale: int) -> str:
        return instant_text(count * self.nanoseconds // 1000 % _DAY, is_local=True)[11:].removesuffix(".000000")


def date(days: int, _scale: int = 0) -> str:
    return instant_text(days * _DAY)[:10]


def decimal(unscaled: bytes, scale: int) -> int | float | str | None:
    """A whole number that is too long for a float stays exact, since it may be an id."""
    if len(unscaled) > 100 or abs(scale) > 100:
        return None
    whole, fraction = divmod(
        number := int.from_bytes(unscaled, signed=True) * 10 ** max(-scale, 0), 10 ** max(scale, 0)
    )
    if fraction:
        return float(number / 10**scale)
    return int(whole) if abs(whole) < 2**63 else str(whole)


def single(number: float, _scale: int = 0) -> float:
    """A 32-bit float as its writer meant it, or 0.1 would be 0.10000000149."""
    return float(str(np.float32(number))) if SHORTENED[0] < abs(number) < SHORTENED[1] else number


# From a type's name to the conversion of its raw value, given the type's scale.
LOGICAL_TYPES: dict[str, Callable[[Any, int], Any]] = {
    "single": single,
    **dict.fromkeys(DECIMALS, decimal),
    VARIABLE_DECIMAL: lambda parts, _: decimal(parts["value"], parts["scale"]),
    **dict.fromkeys(("date", "org.apache.kafka.connect.data.Date", "io.debezium.time.Date"), date),
    **dict.fromkeys(("time-millis", "org.apache.kafka.connect.data.Time", "io.debezium.time.Time"), _TimeOfDay(_MILLI)),
    **dict.fromkeys(("time-micros", "io.debezium.time.MicroTime"), _TimeOfDay(_MICRO)),
    "io.debezium.time.NanoTime": _TimeOfDay(_NANO),
    **dict.fromkeys(("timestamp-millis", "org.apache.kafka.connect.data.Timestamp"), Timestamp(_MILLI, False)),
    "timestamp-micros": Timestamp(_MICRO, False),
    "timestamp-nanos": Timestamp(_NANO, False),
    # Debezium counts a column without a zone as if it were in UTC.
    **dict.fromkeys(("local-timestamp-millis", "io.debezium.time.Timestamp"), Timestamp(_MILLI, True)),
    **dict.fromkeys(("local-timestamp-micros", "io.debezium.time.MicroTimestamp"), Timestamp(_MICRO, True)),
    **dict.fromkeys(("local-timestamp-nanos", "io.debezium.time.NanoTimestamp"), Timestamp(_NANO, True)),
}
