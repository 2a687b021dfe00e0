"""Stores events as rows, and keeps each case's two chains of them in order of time and then of arrival."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casewatch.arrays import Codes, Flags, Ints, Record
from casewatch.cases import state
from casewatch.cases.duplicates import SEARCHED_EVENTS, index_case, index_row
from casewatch.cases.state import NOWHERE, Arrays
from casewatch.kernels import small, wide


class Arrivals(NamedTuple):
    slots: Codes
    times: Ints
    activities: Codes
    flags: Flags
    fields: NDArray[np.uint16]  # of each column
    cells: Codes  # [column, event], with 0 for none
    identities: Ints  # a hash of the event id, or 0. Empty when no event has one


@small
def first_cell(cell_ends: Codes, row: int) -> int:
    return wide(cell_ends[row - 1]) if row else 0


@small
def flag(arrays: Arrays, row: int, flags: int) -> None:
    """Also to be called for a row whose link has changed."""
    counters = arrays.counters[0]
    arrays.row_flags[row] |= flags
    if row < counters["saved_rows"]:
        arrays.row_flags[row] |= state.UNSAVED
        counters["first_unsaved"] = min(counters["first_unsaved"], row)


@small
def link(arrays: Arrays, row: int, to: int) -> None:
    arrays.links[row] = to
    flag(arrays, row, wide(0))


@small
def store(arrays: Arrays, case: Record, arrivals: Arrivals, at: int, identity: int) -> None:
    """As a waiting row of the case."""
    counters, limits = arrays.counters[0], arrays.limits[0]
    row, cell = counters["rows"], counters["cells"]
    arrays.times[row], arrays.activities[row] = arrivals.times[at], arrivals.activities[at]
    late = arrivals.times[at] + counters["offset"] + limits["grace"] < counters["clock"]
    arrays.row_flags[row] = arrivals.flags[at] | (state.LATE if late else 0)
    fields = counters["fields"]
    for column in range(len(arrivals.fields)):  # without a branch: a missing value is written over by the next
        given = arrivals.cells[column, np.uint64(at)]
        arrays.cell_fields[np.uint64(cell)], arrays.cells[np.uint64(cell)] = arrivals.fields[column], given
        fields, cell = max(fields, (column + 1) * (given != 0)), cell + (given != 0)
    counters["fields"] = fields
    if len(arrays.identities):
        arrays.identities[row, 0] = identity
    cells = cell - counters["cells"]
    arrays.cell_ends[row], counters["rows"], counters["cells"] = cell, row + 1, cell
    case["cells"] += cells
    counters["live_rows"] += 1
    counters["live_cells"] += cells
    counters["bytes"] += state.ROW_BYTES + state.CELL_BYTES * cells
    _wait(arrays, case, row)


@small
def _wait(arrays: Arrays, case: Record, row: int) -> None:
    times, links = arrays.times, arrays.links
    before, after = NOWHERE, wide(case["first_waiting"])
    if after != NOWHERE and times[case["last_waiting"]] <= times[row]:
        before, after = wide(case["last_waiting"]), NOWHERE
    while after != NOWHERE and times[after] <= times[row]:
        before, after = after, wide(links[after])
    links[row] = after
    if before == NOWHERE:
        case["first_waiting"] = row
    else:
        link(arrays, before, row)
    if after == NOWHERE:
        case["last_waiting"] = row
    case["events"] += 1
    if case["events"] == arrays.limits[0]["case_events"]:
        flag(arrays, wide(case["last_waiting"]), wide(state.LAST_ALLOWED))
    if len(arrays.identities) and case["events"] == SEARCHED_EVENTS + 1:
        index_case(arrays, case)
    elif len(arrays.identities) and case["events"] > SEARCHED_EVENTS:
        index_row(arrays, row)


@small
def merge_late(arrays: Arrays, case: Record) -> None:
    """Put every waiting event that is older than the tail in its place. Released rows after it are copied."""
    times, links = arrays.times, arrays.links
    late = NOWHERE  # latest first
    flags = 0
    while case["first_waiting"] != NOWHERE and times[case["first_waiting"]] < times[case["tail"]]:
        row = wide(case["first_waiting"])
        case["first_waiting"] = links[row]
        link(arrays, row, late)
        late = row
        flags |= arrays.row_flags[row]
        case["length"] += 1
        arrays.counters[0]["late"] += 1
    released, after = wide(case["tail"]), NOWHERE
    while late != NOWHERE:
        if released != NOWHERE and times[released] > times[late]:
            row = _copy(arrays, released)
            released = wide(links[released])
        else:
            row, late = late, wide(links[late])
        if after == NOWHERE:
            case["tail"] = row
        else:
            links[after] = row
        after = row
    links[after] = released
    arrays.row_flags[case["tail"]] |= flags  # an end that comes late still ends the case


@small
def _copy(arrays: Arrays, row: int) -> int:
    counters = arrays.counters[0]
    copy: int = counters["rows"]
    counters["rows"] += 1
    counters["cells"] = move(arrays, row, first_cell(arrays.cell_ends, row), copy, counters["cells"])
    return copy


@small
def move(arrays: Arrays, row: int, first: int, to: int, cell: int) -> int:
    """Copy a row whose cells begin at `first`, with the copy's from `cell` on. Returns where those end."""
    arrays.times[to], arrays.activities[to] = arrays.times[row], arrays.activities[row]
    arrays.links[to], arrays.row_flags[to] = arrays.links[row], arrays.row_flags[row]
    for at in range(np.uint32(first), np.uint32(arrays.cell_ends[row])):
        arrays.cell_fields[np.uint64(cell)], arrays.cells[np.uint64(cell)] = arrays.cell_fields[at], arrays.cells[at]
        cell += 1
    arrays.cell_ends[to] = cell
    if len(arrays.identities):
        arrays.identities[to, 0] = arrays.identities[row, 0]
    return cell
