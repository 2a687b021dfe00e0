"""Holds steps against the relations. A case is remembered as a row of cells, each with one latest value."""

from typing import NamedTuple

import numpy as np

from casewatch.arrays import Bools, Codes, Floats, Ints, Record, Records, grown
from casewatch.cases.traces import MISSING_END, MISSING_START, Steps, Traces
from casewatch.checks.confidence import Breaches, Outcome
from casewatch.checks.values.tables import (
    END,
    FIXED,
    KNOWN,
    NO_TABLE,
    SAME,
    TAKES,
    WITHIN,
    Relations,
)
from casewatch.events.hashing import KeyTable, find, table_of
from casewatch.kernels import AHEAD, kernel, prefetch, small, wide

# Once a field has too many values, the stream keeps its numbers in single precision, and this far from exact.
ROUNDING = 2.0**-21
_IDLE, _HELD, _BROKEN = range(3)


class Index(NamedTuple):
    """The first cells are the columns at any activity. The last lists the columns whose fault has been reported."""

    rules: Records
    starts: Ints  # [activity + 1]: its first rule. END comes first
    reads: Ints  # [rule]: the cell of its earlier value
    cell_starts: Ints  # [activity]: the first of the cells that it writes
    cell_columns: Ints
    keys: KeyTable
    values: Floats  # by key


class _Inputs(NamedTuple):
    """One entry a step."""

    cases: Ints  # a rule counts once for each run of these
    slots: Codes
    positions: Codes
    missing_start: Bools
    ends: Bools
    activities: Codes
    readings: Floats


def readings_of(columns: Records, times: Ints, values: Codes, numbers: Floats) -> Floats:
    """[event, column]: the time, a number or a code. NaN if there is none."""
    readings = np.empty((len(times), len(columns) + 1))
    readings[:, 0] = times
    for column, (field, numeric) in enumerate(columns.tolist(), 1):
        codes = values[:, field]
        readings[:, column] = numbers[:, field] if numeric else np.where(codes >= 0, codes, np.nan)
    return readings


class Walker:
    def __init__(self, relations: Relations) -> None:
        rules, entries, width = relations.rules, relations.entries, len(relations.columns) + 1
        cells, reads = np.unique(np.append(np.arange(-width, 0), rules["other"] * width + rules["source"]), False, True)
        activities = np.arange(max(rules["activity"].max(initial=0), rules["other"].max(initial=0)) + 3)
        self._columns = relations.columns
        self._index = Index(
            rules,
            rules["activity"].searchsorted(np.append(END, activities)),
            reads[width:],
            (cells // width).searchsorted(activities),
            cells % width,
            table_of(entries["table"].astype(np.int64) << 32 | entries["key"]),
            entries["value"].copy(),
        )
        self._cells = np.zeros((0, len(cells) + 1))

    def evaluate(self, traces: Traces) -> Outcome:
        cases = traces.owners
        positions = (np.arange(len(cases)) - traces.offsets[cases]).astype(np.int32)
        ends = np.zeros(len(cases), np.bool_)
        ends[traces.offsets[1:] - 1] = traces.flags & MISSING_END == 0
        readings = readings_of(self._columns, traces.times, traces.values, traces.numbers)
        missing_start = (traces.flags & MISSING_START != 0)[cases]
        inputs = _Inputs(cases, np.zeros_like(positions), positions, missing_start, ends, traces.activities, readings)
        applied, found = _walk(self._index, np.zeros((1, self._cells.shape[1])), inputs, False)
        breaches = Breaches(*found[1:].T)
        return Outcome(applied, np.bincount(breaches.rules, minlength=len(applied)), breaches)

    def screen(self, steps: Steps) -> Ints:
        """The steps at which a case first goes wrong in a column."""
        self._cells = grown(self._cells, int(steps.slots.max(initial=0)) + 1)
        readings = readings_of(self._columns, steps.times[:, 0], steps.values[:, 0], steps.numbers)
        slots, positions, activities = map(np.ascontiguousarray, (steps.slots, steps.positions, steps.activities[:, 0]))
        ends = np.zeros(len(steps), np.bool_)
        inputs = _Inputs(np.arange(len(steps)), slots, positions, steps.missing_start, ends, activities, readings)
        return _walk(self._index, self._cells, inputs, True)[1][1:, 0]


@kernel
def _walk(index: Index, cells: Floats, inputs: _Inputs, once_a_column: bool) -> tuple[Ints, Ints]:
    rules, starts, readings = index.rules, index.starts, inputs.readings
    applied = np.zeros(len(rules), np.int64)
    applied_to, broken_by = np.full(len(rules), -1), np.full(len(rules), -1)
    found = [(0, 0, 0)]
    for step in range(len(readings)):
        prefetch(cells, inputs.slots[min(step + AHEAD, len(readings) - 1)])
        case, slot, activity = inputs.cases[step], inputs.slots[step], min(inputs.activities[step], len(starts) - 3)
        if inputs.positions[step] == 0:
            for cell in range(cells.shape[1] - 1):
                cells[slot, cell] = np.nan
            cells[slot, -1] = 0
        for ending in range(1 + inputs.ends[step]):
            row = 0 if ending else activity + 1
            for at in range(starts[row], starts[row + 1]):
                rule = rules[at]
                state = _state(index, rule, cells[slot, index.reads[at]], cells, inputs, step)
                if state != _IDLE and applied_to[at] != case:
                    applied[at], applied_to[at] = applied[at] + 1, case
                if state == _BROKEN and broken_by[at] != case:
                    told, bit = wide(cells[slot, -1]), 1 << wide(rule["column"])
                    broken_by[at], cells[slot, -1] = case, told | bit
                    if not (once_a_column and told & bit):
                        found.append((case, at, step + ending))
            for column in range(readings.shape[1]):
                if not np.isnan(readings[step, column]):
                    cells[slot, column] = readings[step, column]
            for cell in range(index.cell_starts[activity], index.cell_starts[activity + 1]):
                if not np.isnan(readings[step, index.cell_columns[cell]]):
                    cells[slot, cell] = readings[step, index.cell_columns[cell]]
    return applied, np.array(found)


@small
def _state(index: Index, rule: Record, earlier: float, cells: Floats, inputs: _Inputs, step: int) -> int:
    kind, value = rule["kind"], inputs.readings[step, rule["column"]]
    if kind >= TAKES:
        value = cells[inputs.slots[step], rule["column"]] if np.isnan(value) else value
        if np.isnan(value) or inputs.missing_start[step]:
            return _IDLE
        applies = rule["low"] < value < rule["high"] if rule["table"] == NO_TABLE else _entry(index, rule, value) >= 0
        holds = np.isnan(earlier) != (kind == TAKES)
    elif np.isnan(value):
        return _IDLE
    elif kind == KNOWN:
        applies, holds = True, _entry(index, rule, value) >= 0
    elif kind == FIXED:
        key = inputs.readings[step, rule["source"]]
        key = earlier if np.isnan(key) else key
        entry = -1 if np.isnan(key) else _entry(index, rule, key)
        applies, holds = entry >= 0, entry >= 0 and _equal(index.values[entry], value)
    else:
        applies = not np.isnan(earlier)
        holds = value - earlier <= rule["high"] if kind == WITHIN else _equal(value, earlier) == (kind == SAME)
    return (_HELD if holds else _BROKEN) if applies else _IDLE


@small
def _entry(index: Index, rule: Record, key: float) -> int:
    return find(index.keys, wide(rule["table"]) << 32 | wide(key))


@small
def _equal(first: float, second: float) -> bool:
    if first == second:
        return True
    rounded = float(np.float32(first)) == first or float(np.float32(second)) == second
    return rounded and abs(first - second) <= ROUNDING * abs(first)
