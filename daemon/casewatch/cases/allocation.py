"""Makes the arrays, grows them, and reclaims the rows of forgotten cases."""

import numpy as np
from numpy.typing import NDArray

from casewatch.arrays import Bools, Codes, Records
from casewatch.cases import rows, state
from casewatch.cases.duplicates import SEARCHED_EVENTS, index_all
from casewatch.cases.state import NEVER, NOWHERE, Arrays
from casewatch.cases.timeouts import BUCKETS, UNLEARNED_SILENCE
from casewatch.kernels import lean_kernel, wide
from casewatch.settings import Settings

_TRANSITIONS_AT_A_TIME = 40_000
_DORMANT_BYTES_A_TOMBSTONE = 64


def limits_of(settings: Settings, partitions: int) -> Records:
    cases, limits = settings.cases, settings.limits
    idle_timeout = -1 if cases.idle_timeout is None else cases.idle_timeout.microseconds
    counts = (limits.case_events, limits.open_cases, limits.dormant_bytes // partitions, NEVER)
    return np.array([(cases.reorder_grace.microseconds, idle_timeout, *counts, False)], state.LIMITS)


def empty_arrays(limits: Records) -> Arrays:
    counters = np.zeros(1, state.COUNTERS)
    counters["clock"] = counters["front"] = counters["peak"] = -NEVER
    counters["origin"], counters["usual_silence"] = NEVER, UNLEARNED_SILENCE
    counters["oldest_dormant"] = counters["newest_dormant"] = counters["reissuing"] = NOWHERE
    witnesses = np.zeros(state.WITNESSES, state.WITNESS)
    witnesses["slot"] = NOWHERE
    tombstones = np.clip(limits[0]["dormant_bytes"] // _DORMANT_BYTES_A_TOMBSTONE, 1 << 16, 1 << 24)
    return Arrays(
        limits=limits.copy(),
        counters=counters,
        witnesses=witnesses,
        cases=np.zeros(1, state.CASE),
        timers=np.zeros(1, state.TIMER),
        graces=np.zeros(1, state.TIMER),
        unsaved=np.zeros(1, np.uint8),
        times=np.zeros(0, np.int64),
        activities=np.zeros(0, np.int32),
        links=np.zeros(0, np.int32),
        row_flags=np.zeros(0, np.uint8),
        cell_ends=np.zeros(0, np.int32),
        cell_fields=np.zeros(0, np.uint16),
        cells=np.zeros(0, np.int32),
        identities=np.zeros((0, 1), np.int64),
        identity_index=np.zeros(0, np.int32),
        timeouts=np.zeros(0, state.ACTIVITY),
        gaps=np.zeros((1, BUCKETS), np.float32),
        tombstones=np.zeros(tombstones, np.uint16),
        transitions=np.empty(_TRANSITIONS_AT_A_TIME, state.TRANSITION),
    )


def resize(array: NDArray[np.generic], length: int) -> None:
    """In place, so that a large array is never in memory twice. No view of it may be alive."""
    array.resize((length, *array.shape[1:]), refcheck=False)


def with_slots(arrays: Arrays, slots: int) -> None:
    for array in (arrays.cases, arrays.timers, arrays.unsaved):
        if slots > len(array):
            resize(array, slots + slots // 16 + 64)


def with_graces(arrays: Arrays, more: int) -> None:
    if (needed := arrays.counters[0]["waiting"] + more) > len(arrays.graces):
        resize(arrays.graces, needed + needed // 16)


def with_transitions(arrays: Arrays, count: int) -> Arrays:
    if count <= len(arrays.transitions):
        return arrays
    return arrays._replace(transitions=np.empty(2 * count, state.TRANSITION))


def with_activities(arrays: Arrays, activities: int) -> None:
    resize(arrays.timeouts, activities)
    resize(arrays.gaps, activities + 1)


def with_identities(arrays: Arrays) -> Arrays:
    if len(arrays.identities):
        return arrays
    arrays = with_rows(arrays, 1, 0)
    return reindexed(arrays._replace(identities=np.zeros((len(arrays.times), 1), np.int64)))


def has_room(arrays: Arrays, more_rows: int, more_cells: int) -> bool:
    used = arrays.counters[0]
    return bool(used["rows"] + more_rows <= len(arrays.times) and used["cells"] + more_cells <= len(arrays.cells))


def dead_share(arrays: Arrays) -> float:
    """Of the bytes in rows and cells, those that no case needs."""
    used = arrays.counters[0]
    held = state.ROW_BYTES * used["rows"] + state.CELL_BYTES * used["cells"]
    return float(held - state.ROW_BYTES * used["live_rows"] - state.CELL_BYTES * used["live_cells"]) / max(held, 1)


def with_rows(arrays: Arrays, more_rows: int, more_cells: int, compacted: bool = False) -> Arrays:
    """Arrays that have just been `compacted` may also shrink."""
    capacity = len(arrays.times)
    for names, counter, more in ((state.ROW_ARRAYS, "rows", more_rows), (state.CELL_ARRAYS, "cells", more_cells)):
        needed, length = int(arrays.counters[0][counter]) + more, len(getattr(arrays, names[0]))
        spare = needed // (3 if compacted else 16)  # growing in place is cheap, and compacting must be rare
        if needed + spare // 2 > length or (compacted and needed + 3 * spare // 2 + 1024 < length):
            for name in names:
                if name != "identities" or len(arrays.identities):
                    resize(getattr(arrays, name), needed + spare + 1024)
    return reindexed(arrays) if compacted or len(arrays.times) != capacity else arrays


def reindexed(arrays: Arrays) -> Arrays:
    if not len(arrays.identities):
        return arrays
    # Pages that no long case touches cost nothing.
    arrays = arrays._replace(identity_index=np.zeros(1 << (len(arrays.times) * 5 // 4).bit_length(), np.int32))
    if arrays.cases["events"].max() > SEARCHED_EVENTS:
        index_all(arrays)
    return arrays


@lean_kernel
def first_waiting_row(arrays: Arrays) -> int:
    """Every row before it has been released, and will not change."""
    first: int = arrays.counters[0]["rows"]
    for at in range(arrays.counters[0]["waiting"]):
        row = arrays.cases[arrays.graces[at]["slot"]]["first_waiting"]
        while row != NOWHERE:
            first, row = min(first, row), arrays.links[row]
    return first


def live_rows(arrays: Arrays) -> Bools:
    live = np.zeros(arrays.counters[0]["rows"] + 1, np.bool_)  # the last is NOWHERE's
    _find_live(arrays, live)
    return live[:-1]


@lean_kernel
def _find_live(arrays: Arrays, live: Bools) -> None:
    live[NOWHERE] = True
    for slot in range(len(arrays.cases)):
        case = arrays.cases[slot]
        if case["status"] != state.FREE:
            live[case["tail"]] = live[case["first_waiting"]] = True
    # Nearly all links point back, so one sweep finds the rest without chasing each chain through memory.
    for start in range(len(live) - 2, -1, -1):
        row = start
        while live[row] and row >= start and not live[arrays.links[row]]:
            row = arrays.links[row]
            live[row] = True


def keep_rows(arrays: Arrays, kept: Bools) -> None:
    """They keep their order, and are numbered anew. Then `reindexed` is due."""
    _keep_rows(arrays, kept, np.empty(len(kept) + 1, np.int32))


@lean_kernel
def _keep_rows(arrays: Arrays, kept: Bools, numbers: Codes) -> None:
    count = cells = first = wide(0)
    for row in range(len(kept)):
        following = wide(arrays.cell_ends[row])
        if kept[row]:
            numbers[row] = count
            cells = rows.move(arrays, row, first, count, cells)
            count += 1
        first = following
    numbers[NOWHERE] = NOWHERE
    for row in range(count):
        arrays.links[row] = numbers[arrays.links[row]]
    for slot in range(len(arrays.cases)):
        case = arrays.cases[slot]
        if case["status"] != state.FREE:
            waiting = case["first_waiting"] != NOWHERE
            case["tail"], case["first_waiting"] = numbers[case["tail"]], numbers[case["first_waiting"]]
            case["last_waiting"] = numbers[case["last_waiting"]] if waiting else NOWHERE
    arrays.counters[0]["rows"], arrays.counters[0]["cells"] = count, cells
