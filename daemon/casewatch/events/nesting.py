"""Nested records as flat ones, with paths such as `order.customer.id` for names."""

from collections.abc import Mapping
from datetime import date, time, timedelta
from enum import Enum
from itertools import chain
from types import NoneType
from typing import Any

import numpy as np

Record = dict[str, Any]

PLAIN_TYPES = frozenset((str, int, float, bool, NoneType))
CONTAINERS = frozenset((dict, list))
LONGEST_PATH = 512  # or one long key above many short ones would multiply a message's size


class TooDeepError(ValueError):
    pass


def too_deep(limit: int) -> tuple[str, str]:
    return "nesting", f"it is nested more than {limit} deep (limits.nesting)"


def flattened(record: Record, levels: int) -> Record:
    """Lists are left out. `levels` counts the record itself."""
    flat: Record = {}
    _flatten(record, "", flat, levels)
    return flat


def _flatten(record: Record, prefix: str, flat: Record, levels: int) -> None:
    if not levels:
        raise TooDeepError
    for name, value in record.items():
        if type(value) not in CONTAINERS:
            flat[prefix + name] = value
        elif type(value) is dict and len(prefix) + len(name) < LONGEST_PATH:
            _flatten(value, f"{prefix}{name}.", flat, levels - 1)
        else:
            _check_depth([value], levels - 1)


def _check_depth(containers: list[Any], levels: int) -> None:
    for _ in range(levels):
        inner = chain.from_iterable(item.values() if type(item) is dict else item for item in containers)
        if not (containers := [item for item in inner if type(item) in CONTAINERS]):
            return
    raise TooDeepError


def plain_value(value: Any, levels: int) -> Any:
    """Python's richer values as JSON would hold them. Past `levels`, containers are emptied."""
    if type(value) in PLAIN_TYPES:
        return value
    if isinstance(value, Mapping):
        return {str(name): plain_value(inner, levels - 1) for name, inner in value.items()} if levels > 0 else {}
    if isinstance(value, list | tuple | set | np.ndarray):
        return [plain_value(inner, levels - 1) for inner in value] if levels > 0 else []
    if isinstance(value, Enum):
        return plain_value(value.value, levels)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, np.integer | np.bool_):
        return value.item()
    text = str(value)
    return float(text) if isinstance(value, float | np.floating) else None if text in ("<NA>", "NaT") else text
