"""The rules that turn named columns of plain values into events. Every source ends up here."""

import re
from collections import abc
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from operator import add
from typing import Any

import numpy as np

from casewatch.arrays import Bools, Ints
from casewatch.events.batch import EventBatch, Refusal, Value
from casewatch.events.labels import START, end_flags, joined, lifecycle_suffixes, texts_of
from casewatch.events.mapping import ROLES, Mapping
from casewatch.events.packed import Sparse, all_filled, all_missing, converted, longest
from casewatch.events.rows import Decoded, filled, overlaid, take
from casewatch.events.times import MISSING, NO_TIME, TimeReader
from casewatch.events.values import ValueReader
from casewatch.settings import Settings

Columns = dict[str, list[Any]]  # of equal length, holding str, int, float, bool and None
AnyColumns = abc.Mapping[str, Sequence[Any]]  # the same, though some may be packed
Problems = dict[int, tuple[str, str]]  # row -> the cause and the reason of its first fault

_MIDNIGHT = re.compile(r"T00:00:00.*| 0?0:00(?::00(?:\.0+)?)?$")  # which a date cell carries


class ColumnReader:
    """With `whole_log`, a column's other values may settle an ambiguous date or number. Otherwise rows stand alone."""

    def __init__(self, settings: Settings, whole_log: bool) -> None:
        self._limits = settings.limits
        self._times = TimeReader(settings, whole_log)
        self._values = ValueReader(settings, whole_log)

    def read(self, columns: AnyColumns, mapping: Mapping, skipped: Collection[int] = ()) -> Decoded:
        """`skipped` rows give neither an event nor a refusal."""
        roles = mapping.roles
        problems: Problems = {}
        case_ids = self._labels(columns, mapping, "case_id", problems)
        activities = self._labels(columns, mapping, "activity", problems)
        suffixes = lifecycle_suffixes(columns[roles["lifecycle"][0]]) if "lifecycle" in roles else []
        if any(suffixes):
            labels = list(map(add, activities, suffixes))
            activities = list(map(dict(zip(labels, labels, strict=True)).__getitem__, labels))  # one copy of each
            self._check_lengths(activities, "activity", problems)
        times, starts = self._read_times(columns, mapping, problems)
        events = EventBatch(
            case_ids,
            activities,
            times,
            self._ends(columns, mapping, problems) if "end" in roles else np.zeros(len(times), np.bool_),
            self._attributes(columns, mapping, problems),
            self._event_ids(columns, mapping) if "event_id" in roles else None,
        )
        rows = np.arange(len(times))
        refusals = []
        if problems or skipped:
            refusals = [Refusal(row, *problems[row]) for row in sorted(problems.keys() - skipped)]
            dropped = sorted(problems.keys() | skipped)
            rows = np.delete(rows, dropped)
            events = take(events, rows)
        if starts is not None:
            start_times, has_start, has_end = starts
            if suffixes:
                has_start &= ~(np.array(suffixes, np.bool_) & has_end)  # its own lifecycle says what the row is
            events, sources = _with_starts(events, start_times[rows], has_start[rows], has_end[rows])
            rows = rows[sources]
        return Decoded(events, rows, refusals)

    def _labels(self, columns: AnyColumns, mapping: Mapping, role: str, problems: Problems) -> Sequence[str]:
        fields = mapping.roles[role]
        texts = _texts(columns, mapping, role)
        if not all_filled(texts):
            fault = ("missing-field", f"the {ROLES[role]} ({' + '.join(fields)}) is missing")
            for row in np.flatnonzero(~filled(texts)).tolist():
                problems.setdefault(row, fault)
        self._check_lengths(texts, role, problems)
        return texts

    def _check_lengths(self, texts: Sequence[str], role: str, problems: Problems) -> None:
        limit = self._limits.text_length
        if longest(texts) > limit:
            fault = ("text-length", f"the {ROLES[role]} is longer than {limit} characters (limits.text_length)")
            for row in [row for row, text in enumerate(texts) if len(text) > limit]:
                problems.setdefault(row, fault)

    def _read_times(
        self, columns: AnyColumns, mapping: Mapping, problems: Problems
    ) -> tuple[Ints, tuple[Ints, Bools, Bools] | None]:
        """Each row's time and, where rows have two, the start times and which of the two each row has."""
        name, written = _time_column(columns, mapping.roles["timestamp"])
        if "start_timestamp" not in mapping.roles:
            times, faults = self._times.read(name, written)
            _note_time_faults(problems, f"the timestamp ({name})", faults)
            return times, None
        start_name, start_written = _time_column(columns, mapping.roles["start_timestamp"])
        times, faults = self._times.read(name, written, start_written)
        starts, start_faults = self._times.read(start_name, start_written, written)
        has_end, has_start = np.ones((2, len(times)), np.bool_)
        has_end[list(faults)] = has_start[list(start_faults)] = False
        start_faults = {row: fault for row, fault in start_faults.items() if fault != MISSING}
        for row in np.flatnonzero(has_start & has_end & (starts > times)).tolist():
            start_faults[row] = f'is after {name}; if it is not the step\'s start, set fields.start_timestamp=""'
        _note_time_faults(problems, f"the start time ({start_name})", start_faults)
        faults = {row: fault for row, fault in faults.items() if fault != MISSING or not has_start[row]}
        _note_time_faults(problems, f"the timestamp ({name})", faults)
        return times, (starts, has_start, has_end)

    def _ends(self, columns: AnyColumns, mapping: Mapping, problems: Problems) -> Bools:
        name = mapping.roles["end"][0]
        flags, others = end_flags(columns[name])
        for row in others:
            reason = f'the end flag ({name}) is neither true nor false; if it is no flag, set fields.end=""'
            problems.setdefault(row, ("end-flag", reason))
        return flags

    def _event_ids(self, columns: AnyColumns, mapping: Mapping) -> Sequence[str | None] | None:
        texts = _texts(columns, mapping, "event_id")
        return texts if all_filled(texts) else [text or None for text in texts] if any(texts) else None

    def _attributes(self, columns: AnyColumns, mapping: Mapping, problems: Problems) -> dict[str, Sequence[Value]]:
        attributes: dict[str, Sequence[Value]] = {}
        for field, name in mapping.attributes.items():
            column = columns[field]
            if isinstance(column, Sparse):
                values: Sequence[Value] = Sparse(len(column), column.rows, self._values.read(field, column.values))
            else:
                values = converted(column, partial(self._values.read, field))
            if name in attributes:  # two spellings of one name
                values = overlaid(attributes[name], values)
            if not all_missing(values):
                attributes[name] = values
        limit = self._limits.attributes
        if len(attributes) > limit:
            counts = sum(map(filled, attributes.values()), np.int32(0))
            for row in np.flatnonzero(counts > limit).tolist():
                problems.setdefault(row, too_many_attributes(limit))
        return attributes


def most_fields(settings: Settings) -> int:
    """Of a row or message, also counting those that are empty or not read."""
    return 8 * settings.limits.attributes + len(ROLES)


def too_many_attributes(limit: int) -> tuple[str, str]:
    return "attributes", f"it has more than {limit} attributes; narrow them with fields.include (limits.attributes)"


def _texts(columns: AnyColumns, mapping: Mapping, role: str) -> Sequence[str]:
    parts = [columns[name] for name in mapping.roles[role]]
    if len(parts) > 1:
        return joined(parts, "+", needs_all=role != "activity")
    return converted(parts[0], texts_of) if role == "activity" else texts_of(parts[0])


def _time_column(columns: AnyColumns, fields: tuple[str, ...]) -> tuple[str, Sequence[Any]]:
    if len(fields) == 1:
        return fields[0], columns[fields[0]]
    dates, *parts = ([text * (text not in NO_TIME) for text in texts_of(columns[name])] for name in fields)
    days = {date: _MIDNIGHT.sub("", date) for date in set(dates)}
    clocks = list(zip(*parts, strict=True))
    written = {clock: _clock(clock) for clock in set(clocks)}
    rows = zip(map(days.__getitem__, dates), map(written.__getitem__, clocks), strict=True)
    return " + ".join(fields), [f"{day} {clock}" if day and clock else day for day, clock in rows]


def _clock(parts: tuple[str, ...]) -> str:
    """From a time of day and perhaps its zone, or from its hour, minute and second."""
    if all(part.isdecimal() and len(part) < 3 for part in parts):
        return ":".join(part.zfill(2) for part in (*parts, "0")[: max(len(parts), 2)])
    clock = " ".join(filter(None, parts)).removeprefix("1899-12-31T")  # the day of a spreadsheet's time cell
    return ":".join(re.findall("..", clock)) if clock.isdecimal() and len(clock) in (4, 6) else clock


def _note_time_faults(problems: Problems, subject: str, faults: dict[int, str]) -> None:
    for row, fault in faults.items():
        problems.setdefault(row, ("missing-field" if fault == MISSING else "timestamp", f"{subject} {fault}"))


def _with_starts(events: EventBatch, starts: Ints, has_start: Bools, has_end: Bools) -> tuple[EventBatch, Ints]:
    """A start event before each row's own, and the row that each event came from."""
    halves = np.flatnonzero(np.column_stack((has_start, has_end)))
    sources, is_start = halves // 2, halves % 2 == 0
    events = take(events, sources)
    labels = {name: name if name.endswith(START) else name + START for name in set(events.activities)}
    activities, event_ids = list(events.activities), list(events.event_ids or ())
    for row in np.flatnonzero(is_start).tolist():
        activities[row] = labels[activities[row]]
        if event_ids and (event_id := event_ids[row]):
            event_ids[row] = event_id + START
    times = np.where(is_start, starts[sources], events.times)
    ends = events.ends & ~(is_start & has_end[sources])
    return replace(events, activities=activities, times=times, ends=ends, event_ids=event_ids or None), sources
