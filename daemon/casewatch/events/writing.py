"""Events as log files and Kafka messages, which read back as the same events."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import orjson

from casewatch.events.batch import EventBatch
from casewatch.events.columns import Columns
from casewatch.events.files import writers
from casewatch.events.files.log import Log
from casewatch.events.labels import split_lifecycle
from casewatch.events.mapping import REQUIRED, configured
from casewatch.events.names import RESERVED_NAMES, XES_NAMES, folded
from casewatch.events.nesting import flattened
from casewatch.events.rows import picked, take
from casewatch.events.times import iso_texts
from casewatch.settings.fields import FieldSettings

_ROWS_AT_ONCE = 20_000


def write_log(events: EventBatch, path: Path) -> None:
    """The suffix picks the format: .csv, .tsv, .jsonl, .xes or .parquet, with .gz to compress. `-` is JSON Lines."""
    columns = _xes_columns(events) if writers.format_of(path) == "xes" else _columns(events)
    _write(columns, path, "timestamp")


def write_log_without(log: Log, case_ids: Collection[str], path: Path) -> int:
    """Writes the usable rows of all other cases, with the columns that they came with, and returns their number.

    The log must have been read with `keep_source`. XES prescribes its names, so there the events are written as read.
    """
    assert log.source is not None and log.rows is not None, "read the log with keep_source=True"
    unwanted = frozenset(case_ids)
    kept = np.flatnonzero([case_id not in unwanted for case_id in log.events.case_ids])
    rows = np.unique(log.rows[kept]).tolist()
    file_format = writers.format_of(path)
    if file_format == "xes":
        columns = _xes_columns(take(log.events, kept))
        if isinstance(log.source, dict):
            sources = log.rows[kept].tolist()
            columns = {name: picked(log.source[name], sources) for name in log.mapping.ignored} | columns
            roles = log.mapping.roles
            if "lifecycle" in roles and len(roles["activity"]) == 1 and "start_timestamp" not in roles:
                columns["concept:name"] = picked(log.source[roles["activity"][0]], sources)
                columns["lifecycle:transition"] = picked(log.source[roles["lifecycle"][0]], sources)
    elif isinstance(log.source, dict):
        columns = {name: picked(column, rows) for name, column in log.source.items()}
    elif file_format == "jsonl":
        with writers.created(path) as file:
            file.writelines(orjson.dumps(log.source[row]) + b"\n" for row in rows)
        return len(rows)
    else:
        records = [flattened(log.source[row], 500) for row in rows]
        names = dict.fromkeys(name for record in records for name in record)
        columns = {name: [record.get(name) for record in records] for name in names}
    _write(columns, path)
    return len(rows)


def event_messages(
    events: EventBatch, start: int, stop: int, fields: FieldSettings | None = None
) -> tuple[list[bytes], list[bytes]]:
    """Keys and JSON values. With `fields`, they have the names that a daemon with those settings expects."""
    part = events.slice(start, stop)
    columns = _columns(part)
    if fields:
        columns = _with_configured_names(columns, fields)
    return list(map(str.encode, part.case_ids)), writers.json_objects(columns)


def _write(columns: Columns, path: Path, time_column: str | None = None) -> None:
    file_format = writers.format_of(path)
    with writers.created(path) as file:
        if file_format == "xes":
            writers.write_xes(columns, file)
        elif file_format == "parquet":
            writers.write_parquet(columns, file, time_column)
        elif file_format == "jsonl":
            for start in range(0, max(map(len, columns.values())), _ROWS_AT_ONCE):
                part = {name: column[start : start + _ROWS_AT_ONCE] for name, column in columns.items()}
                file.write(b"\n".join(writers.json_objects(part)) + b"\n")
        else:
            writers.write_delimited(columns, file, "\t" if file_format == "tsv" else ",")


def _columns(events: EventBatch) -> Columns:
    columns: Columns = {
        "case_id": list(events.case_ids),
        "activity": list(events.activities),
        "timestamp": iso_texts(events.times),
    }
    for name, column in events.attributes.items():
        columns[f"attribute:{name}" if folded(name) in RESERVED_NAMES else name] = list(column)
    if events.event_ids:
        columns["event_id"] = list(events.event_ids)
    if events.ends.any():
        columns["end"] = [flag or None for flag in events.ends.tolist()]
    return columns


def _xes_columns(events: EventBatch) -> Columns:
    columns = {XES_NAMES.get(name, name): column for name, column in _columns(events).items()}
    parts = {label: split_lifecycle(label) for label in set(events.activities)}
    columns["concept:name"] = [parts[label][0] for label in events.activities]
    columns["lifecycle:transition"] = [parts[label][1] for label in events.activities]
    return columns


def _with_configured_names(columns: Columns, fields: FieldSettings) -> Columns:
    named: Columns = {}
    for role in (*REQUIRED, "event_id", "end"):
        if role in columns and (names := configured(fields, role)):
            values, separator = columns.pop(role), "T" if role == "timestamp" else "+"
            if len(names) == 1:
                named[names[0]] = values
            else:
                rows: list[list[str]] = [value.split(separator, len(names) - 1) if value else [] for value in values]
                named |= {name: [row[at] if at < len(row) else None for row in rows] for at, name in enumerate(names)}
    return named | columns
