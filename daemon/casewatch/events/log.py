"""A whole log, from a table or from records."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from casewatch.arrays import Ints
from casewatch.errors import InputError
from casewatch.events.batch import EventBatch, Refusal
from casewatch.events.columns import ColumnReader, Columns, Problems
from casewatch.events.files.table import Table
from casewatch.events.mapping import Mapping, MappingError, choose_mapping
from casewatch.events.names import SORTING
from casewatch.events.notes import notes_on
from casewatch.events.records import RecordReader
from casewatch.events.rows import Decoded, take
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


def log_of_table(table: Table, settings: Settings, unit: str) -> Log:
    if not len(table.lines):
        raise _no_events(table.refusals, unit)
    mapping = choose_mapping(list(table.columns), settings.fields)
    decoded = ColumnReader(settings, whole_log=True).read(table.columns, mapping)
    for name in mapping.ignored:
        if name.upper() == SORTING:
            decoded = _with_ties_sorted(decoded, table.columns[name])
    log = _log(decoded, table.lines, table.refusals, mapping, settings, unit)
    return replace(log, notes=table.notes + log.notes, source=table.columns)


def log_of_records(records: list[Any], lines: Sequence[int], problems: Problems, settings: Settings, unit: str) -> Log:
    reader = RecordReader(settings, whole_log=True)
    decoded = reader.read(records, problems)
    if reader.mapping is None and isinstance(reader.mapping_error, MappingError):
        raise reader.mapping_error
    return replace(_log(decoded, lines, [], reader.mapping, settings, unit), source=records)


def _log(
    decoded: Decoded,
    lines: Sequence[int],
    earlier: list[Refusal],
    mapping: Mapping | None,
    settings: Settings,
    unit: str,
) -> Log:
    refusals = earlier + [replace(refusal, index=lines[refusal.index]) for refusal in decoded.refusals]
    refusals.sort(key=lambda refusal: refusal.index)
    if mapping is None or not len(decoded.events):
        raise _no_events(refusals, unit)
    notes = notes_on(decoded.events, mapping, settings.fields)
    return Log(decoded.events, refusals, mapping, notes, unit, rows=decoded.indexes)


def _no_events(refusals: list[Refusal], unit: str) -> InputError:
    if not refusals:
        return InputError("it holds no events")
    return InputError(f"no {unit} is a usable event; {unit} {refusals[0].index}: {refusals[0].reason}")


def _with_ties_sorted(decoded: Decoded, sorting: list[Any]) -> Decoded:
    try:
        ranks = np.array([rank or 0 for rank in sorting], np.float64)[decoded.indexes]
    except ValueError:
        raise InputError(f"{SORTING} orders events that tie on time, so it must hold numbers") from None
    times = decoded.events.times
    order = np.empty(len(times), np.int64)
    order[np.argsort(times, kind="stable")] = np.lexsort((ranks, times))  # only ties change places
    return Decoded(take(decoded.events, order), decoded.indexes[order], decoded.refusals)
