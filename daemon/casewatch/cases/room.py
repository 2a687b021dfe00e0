"""Makes the arrays, grows them, and reclaims the rows of forgotten cases."""

import numpy as np
from numpy.typing import NDArray

from casewatch.arrays import Codes
from casewatch.cases import state
from casewatch.cases.duplicates import SEARCHED_EVENTS, index_all
from casewatch.cases.pace import BUCKETS, UNLEARNED_SILENCE
from casewatch.cases.state import NEVER, NOWHERE, Arrays
from casewatch.kernels import lean_kernel
from casewatch.settings import Settings

_MOVES_AT_A_TIME = 40_000
_DORMANT_BYTES_A_GHOST = 64


def empty_arrays(settings: Settings, partitions: int) -> Arrays:
    cases, limits = settings.cases, settings.limits
    dormant_bytes = limits.dormant_bytes // partitions
    idle_timeout = -1 if cases.idle_timeout is None else cases.idle_timeout.microseconds
    rules = (cases.reorder_grace.microseconds, idle_timeout, limits.case_events, limits.open_cases, dormant_bytes)
    gauges = np.zeros(1, state.GAUGES)
    gauges["clock"] = gauges["front"] = -NEVER
    gauges["origin"], gauges["usual_silence"] = NEVER, UNLEARNED_SILENCE
    gauges["oldest_dormant"] = gauges["newest_dormant"] = gauges["reissuing"] = NOWHERE
    witnesses = np.zeros(state.WITNESSES, state.WITNESS)
    witnesses["slot"] = NOWHERE
    return Arrays(
        rules=np.array([rules], state.RULES),
        gauges=gauges,
        witnesses=witnesses,
        cases=np.zeros(1, state.CASE),
        timers=np.zeros(1, state.TIMER),
        graces=np.zeros(1, state.TIMER),
        times=np.zeros(0, np.int64),
        activities=np.zeros(0, np.int32),
        links=np.zeros(0, np.int32),
        marks=np.zeros(0, np.uint8),
        cells=np.zeros((0, 0), np.int32),
        identities=np.zeros(0, np.int64),
        identity_index=np.zeros(0, np.int32),
        pace=np.zeros(0, state.ACTIVITY),
        gaps=np.zeros((1, BUCKETS), np.float32),
        ghosts=np.zeros(min(max(dormant_bytes // _DORMANT_BYTES_A_GHOST, 1 << 16), 1 << 24), np.uint16),
        moves=np.empty(_MOVES_AT_A_TIME, state.MOVE),
    )


def resize(array: NDArray[np.generic], length: int) -> None:
    """In place, so that a large array is never in memory twice. No view of it may be alive."""
    array.resize((length, *array.shape[1:]), refcheck=False)


def with_slots(arrays: Arrays, slots: int) -> None:
    if slots > len(arrays.cases):
        for array in (arrays.cases, arrays.timers):
            resize(array, slots + slots // 16 + 64)


def with_graces(arrays: Arrays, more: int) -> None:
    if (needed := arrays.gauges[0]["waiting"] + more) > len(arrays.graces):
        resize(arrays.graces, needed + needed // 16)


def with_moves(arrays: Arrays, moves: int) -> Arrays:
    return arrays if moves <= len(arrays.moves) else arrays._replace(moves=np.empty(2 * moves, state.MOVE))


def with_activities(arrays: Arrays, activities: int) -> None:
    resize(arrays.pace, activities)
    resize(arrays.gaps, activities + 1)


def with_columns(arrays: Arrays, fields: int, identities: bool) -> Arrays:
    if fields > arrays.cells.shape[1]:
        cells = np.zeros((len(arrays.cells), fields), np.int32)
        cells[:, : arrays.cells.shape[1]] = arrays.cells
        arrays = arrays._replace(cells=cells)
    if identities and not len(arrays.identities):
        arrays = with_rows(arrays, 1, may_compact=False)
        arrays = reindexed(arrays._replace(identities=np.zeros(len(arrays.times), np.int64)))
    return arrays


def with_rows(arrays: Arrays, more: int, may_compact: bool) -> Arrays:
    """Room for `more` rows. Row numbers may change, so no move may be waiting to be read."""
    gauges = arrays.gauges[0]
    if gauges["rows"] + more <= len(arrays.times):
        return arrays
    if compacts := may_compact and gauges["live_rows"] < gauges["rows"] * 0.9:
        compact(arrays)
    needed = int(gauges["rows"]) + more
    spare = needed // (3 if compacts else 16)  # growing in place is cheap, and compacting must be rare
    if needed + spare // 2 > len(arrays.times):
        rows = needed + spare + 1024
        for array in (arrays.times, arrays.activities, arrays.links, arrays.marks, arrays.cells):
            resize(array, rows)
        if len(arrays.identities):
            resize(arrays.identities, rows)
    return reindexed(arrays)


def reindexed(arrays: Arrays) -> Arrays:
    if not len(arrays.identities):
        return arrays
    # Each row enters at most once before the next rebuild. Pages that no long case touches cost nothing.
    arrays = arrays._replace(identity_index=np.zeros(len(arrays.times) * 3 // 2 + 1, np.int32))
    if arrays.cases["events"].max() > SEARCHED_EVENTS:
        index_all(arrays)
    return arrays


@lean_kernel
def first_waiting_row(arrays: Arrays) -> int:
    """Every row before it has been released, and will not change."""
    first: int = arrays.gauges[0]["rows"]
    for at in range(arrays.gauges[0]["waiting"]):
        row = arrays.cases[arrays.graces[at]["slot"]]["first_waiting"]
        while row != NOWHERE:
            first, row = min(first, row), arrays.links[row]
    return first


def compact(arrays: Arrays) -> None:
    _compact(arrays, np.zeros(arrays.gauges[0]["rows"] + 1, np.int32))


@lean_kernel
def _compact(arrays: Arrays, moved: Codes) -> None:
    """`moved` starts as zeros and ends as each live row's new number. Its last entry maps NOWHERE to itself."""
    for slot in range(len(arrays.cases)):
        case = arrays.cases[slot]
        if case["status"] != state.FREE:
            moved[case["tail"]] = moved[case["first_waiting"]] = 1
    # Nearly all links point back, so one sweep finds the rest without chasing each chain through memory.
    for start in range(len(moved) - 2, -1, -1):
        row = start
        while moved[row] and row >= start and not moved[arrays.links[row]] and arrays.links[row] != NOWHERE:
            row = arrays.links[row]
            moved[row] = 1
    kept = 0
    for row in range(len(moved) - 1):
        if moved[row]:
            moved[row] = kept
            arrays.times[kept], arrays.activities[kept] = arrays.times[row], arrays.activities[row]
            arrays.links[kept], arrays.marks[kept] = arrays.links[row], arrays.marks[row]
            for field in range(arrays.cells.shape[1]):
                arrays.cells[kept, field] = arrays.cells[row, field]
            if len(arrays.identities):
                arrays.identities[kept] = arrays.identities[row]
            kept += 1
    moved[NOWHERE] = NOWHERE
    for row in range(kept):
        arrays.links[row] = moved[arrays.links[row]]
    for slot in range(len(arrays.cases)):
        case = arrays.cases[slot]
        if case["status"] != state.FREE:
            waiting = case["first_waiting"] != NOWHERE
            case["tail"], case["first_waiting"] = moved[case["tail"]], moved[case["first_waiting"]]
            case["last_waiting"] = moved[case["last_waiting"]] if waiting else NOWHERE
    arrays.gauges[0]["rows"] = kept
