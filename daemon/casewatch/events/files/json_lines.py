"""JSON Lines, and a JSON array of events."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import orjson

from casewatch.errors import InputError
from casewatch.events.columns import Problems
from casewatch.settings import Settings

_HOPELESS = 1000  # a file that starts with this many bad lines is not JSON Lines


@dataclass(frozen=True, slots=True)
class Records:
    records: list[Any]
    lines: list[int]
    problems: Problems  # by position in `records`


def read_json_lines(lines: Iterator[str], settings: Settings) -> Records:
    longest = settings.limits.message_bytes
    found = Records([], [], {})
    for number, line in enumerate(lines, 1):
        record = None
        if len(line) > longest:
            reason = f"it is longer than {longest} characters (limits.message_bytes)"
            found.problems[len(found.lines)] = ("message-size", reason)
        elif line.isspace():
            continue
        else:
            try:
                record = orjson.loads(line)
            except orjson.JSONDecodeError as error:
                record = _written_by_python(line)
                if record is None:
                    _refuse_whole_file(line, number, error, is_first=not found.lines)
                    reason = f"it is not JSON: {error.msg} at character {error.pos}"
                    found.problems[len(found.lines)] = ("not-json", reason)
        found.records.append(record)
        found.lines.append(number)
        if len(found.problems) == len(found.lines) == _HOPELESS:
            break
    return found


def _written_by_python(line: str) -> object:
    """Python's own encoder writes a missing number as NaN, which JSON lacks."""
    try:
        return orjson.loads(orjson.dumps(json.loads(line))) if "NaN" in line or "Infinity" in line else None
    except (ValueError, TypeError, RecursionError):
        return None


def _refuse_whole_file(line: str, number: int, error: orjson.JSONDecodeError, is_first: bool) -> None:
    if is_first and line.strip() == "{":
        raise InputError("its JSON objects span several lines; write one event a line, as `jq -c` does")
    if line[-1] != "\n" and line.lstrip().startswith("{") and not line.rstrip(" ,").endswith("}"):
        raise InputError(f"it ends in the middle of line {number}, so it looks truncated ({error.msg})")


def read_json_array(lines: Iterator[str]) -> list[Any]:
    try:
        return list(orjson.loads("".join(lines)))
    except orjson.JSONDecodeError as error:
        raise InputError(f"it is neither one JSON array nor one event a line: {error}") from None
