"""A whole log, from a table or from records."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from msgspec import structs

from casewatch.arrays import Ints
from casewatch.errors import InputError
from casewatch.events.batch import EventBatch, Refusal
from casewatch.events.columns import Columns, Problems
from casewatch.events.files.settling import settled
from casewatch.events.files.table import Table
from casewatch.events.files.ties import Cells, with_ties_ordered
from casewatch.events.looks import sample_rows
from casewatch.events.mapping import Mapping, unmatched_settings
from casewatch.events.notes import notes_on
from casewatch.events.reader import Block, EventReader
from casewatch.events.records import RecordReader
from casewatch.events.rows import Decoded, picked
from casewatch.settings import Settings


@dataclass(frozen=True, slots=True)
class Log:
    events: EventBatch  # in the order of the file
    refusals: list[Refusal]  # whose index is a line or row number, from 1
    mapping: Mapping
    notes: list[str] = field(default_factory=list)  # what else its user should know
    unit: str = "line"  # what a refusal's index counts
    source: Columns | list[Any] | None = None  # the columns or records as they were read, if asked for
    rows: Ints | None = None  # each event's place in `source`
    is_timed: bool = True  # otherwise all events have one time

    def fitting(self, settings: Settings) -> Settings:
        """The settings to judge this log by."""
        untimed = structs.replace(settings.timing, durations=False, calendar=False, stalls=False)
        return settings if self.is_timed else structs.replace(settings, timing=untimed)


def log_of_table(table: Table, settings: Settings, unit: str) -> Log:
    def cells(name: str, rows: Ints) -> Sequence[Any]:
        opened = reader.envelope.names(table.columns) or {}
        return picked(table.columns[opened.get(name, name)], rows.tolist())

    if not len(table.lines):
        raise _no_events(table.refusals, unit)
    some = sample_rows(len(table.lines)).tolist()
    settings = _settled(settings, {name: picked(column, some) for name, column in table.columns.items()})
    reader = EventReader(settings, whole_log=True, is_table=True)
    decoded = reader.read(Block(table.columns, np.arange(len(table.lines))), {})[0]
    source = _Source(list(table.columns), cells, table.lines, unit)
    log = _log(decoded, reader, source, table.refusals, settings)
    return replace(log, notes=table.notes + log.notes, source=table.columns, is_timed=table.is_timed)


def log_of_records(records: list[Any], lines: Sequence[int], problems: Problems, settings: Settings, unit: str) -> Log:
    def cells(name: str, rows: Ints) -> Sequence[Any]:
        flat = flattener.flat(enumerate(picked(records, rows.tolist())), {}).values()
        return [record.get((reader.envelope.names(record) or {}).get(name, name)) for record in flat]

    flattener = RecordReader(settings, EventReader(settings, whole_log=True))
    sample = flattener.flat(enumerate(picked(records, sample_rows(len(records)).tolist())), {}).values()
    names = list(dict.fromkeys(name for record in sample for name in record))[: flattener.most_columns]
    if not settings.fields.preset:
        settings = _settled(settings, {name: [record.get(name) for record in sample] for name in names})
    reader = EventReader(settings, whole_log=True)
    decoded = RecordReader(settings, reader).read(enumerate(records), problems, {})
    return replace(_log(decoded, reader, _Source(names, cells, lines, unit), [], settings), source=records)


@dataclass(frozen=True, slots=True)
class _Source:
    names: list[str]
    cells: Cells
    lines: Sequence[int]
    unit: str


def _settled(settings: Settings, sample: dict[str, Sequence[Any]]) -> Settings:
    return structs.replace(settings, fields=settled(sample, settings.fields))


def _log(decoded: Decoded, reader: EventReader, source: _Source, earlier: list[Refusal], settings: Settings) -> Log:
    refusals = earlier + [replace(refusal, index=source.lines[refusal.index]) for refusal in decoded.refusals]
    refusals.sort(key=lambda refusal: refusal.index)
    if reader.mapping is None and reader.mapping_error:
        raise reader.mapping_error
    if decoded.filtered and not refusals and not len(decoded.events):
        hints = [hint for hint in unmatched_settings(source.names, settings.fields) if "fields.keep" in hint]
        raise InputError("; ".join([f"every {source.unit} is filtered out", *hints]))
    if reader.mapping is None or not len(decoded.events):
        raise _no_events(refusals, source.unit)
    decoded, ranks = with_ties_ordered(decoded, reader.mapping, source.cells, settings.fields)
    mapping = replace(reader.mapping, order=ranks)
    notes = notes_on(decoded.events, mapping, settings.fields)
    notes += [f"{source.unit}s that were filtered out: {decoded.filtered:,}"] * bool(decoded.filtered)
    return Log(decoded.events, refusals, mapping, notes, source.unit, rows=decoded.indexes)


def _no_events(refusals: list[Refusal], unit: str) -> InputError:
    if not refusals:
        return InputError("it holds no events")
    return InputError(f"no {unit} is a usable event; {unit} {refusals[0].index}: {refusals[0].reason}")
