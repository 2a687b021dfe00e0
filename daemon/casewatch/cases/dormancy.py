"""The closed cases that are still held, as a list in order of closing, and the tombstones of forgotten ones."""

from typing import Any

from casewatch.arrays import Ints, Record
from casewatch.cases import state, version_1
from casewatch.cases.duplicates import SEARCHED_EVENTS, unindex_case
from casewatch.cases.state import NEWER, NOWHERE, OLDER, Arrays
from casewatch.kernels import prefetch, small, wide

_MOST_SPARED = 64  # in a row


@small
def bytes_of(case: Record) -> int:
    rows: int = state.ROW_BYTES * wide(case["events"]) + state.CELL_BYTES * wide(case["cells"])
    return state.CASE_BYTES + wide(case["id_bytes"]) + rows


@small
def _join(arrays: Arrays, older: int, newer: int) -> None:
    if older == NOWHERE:
        arrays.counters[0]["oldest_dormant"] = newer
    else:
        arrays.cases[older]["heap_at"][NEWER] = newer
        arrays.unsaved[older] |= state.UNSAVED_CASE
    if newer == NOWHERE:
        arrays.counters[0]["newest_dormant"] = older
    else:
        arrays.cases[newer]["heap_at"][OLDER] = older
        arrays.unsaved[newer] |= state.UNSAVED_CASE


@small
def _count(counters: Record, case: Record, sign: int) -> None:
    counters["dormant"] += sign
    counters["dormant_rows"] += sign * case["events"]
    counters["dormant_bytes"] += sign * bytes_of(case)


@small
def enter(arrays: Arrays, slot: int) -> None:
    arrays.cases[slot]["status"] = state.DORMANT
    _join(arrays, arrays.counters[0]["newest_dormant"], slot)
    _join(arrays, slot, wide(NOWHERE))
    _count(arrays.counters[0], arrays.cases[slot], wide(1))


@small
def leave(arrays: Arrays, slot: int) -> None:
    case = arrays.cases[slot]
    _join(arrays, wide(case["heap_at"][OLDER]), wide(case["heap_at"][NEWER]))
    _count(arrays.counters[0], case, wide(-1))


@small
def is_full(counters: Record, limits: Record) -> bool:
    used = version_1.dormant_bytes(counters) if limits["version_1"] else counters["dormant_bytes"]
    return bool(used > limits["dormant_bytes"] or (used > 0 and counters["bytes"] > limits["bytes"]))


def tombstones_of(count: int, keys: Any) -> tuple[Any, Any]:
    """Where a forgotten case leaves its fingerprint, and what that is, for one key or many. Others may overwrite it."""
    return (keys >> 16) % count, 1 + (keys & 0xFFFF) % 0xFFFF


tombstone_of = small(tombstones_of)


@small
def next_to_forget(arrays: Arrays, spared: Ints) -> int:
    """The longest closed, after sending those that are spared to the back."""
    for _ in range(min(_MOST_SPARED, arrays.counters[0]["dormant"])):
        slot = arrays.counters[0]["oldest_dormant"]
        if slot >= len(spared) or not spared[slot]:
            break
        leave(arrays, slot)
        enter(arrays, slot)
    return wide(arrays.counters[0]["oldest_dormant"])


@small
def forget(arrays: Arrays, slot: int) -> None:
    case, counters = arrays.cases[slot], arrays.counters[0]
    leave(arrays, slot)
    prefetch(arrays.cases, arrays.cases[counters["oldest_dormant"]]["heap_at"][NEWER])
    at, fingerprint = tombstone_of(len(arrays.tombstones), case["key"])
    arrays.tombstones[at] = fingerprint
    if len(arrays.identities) and case["events"] > SEARCHED_EVENTS:
        unindex_case(arrays, case)
    for at in range(state.WITNESSES):
        if arrays.witnesses[at]["slot"] == slot:
            arrays.witnesses[at]["slot"] = NOWHERE
    case["status"] = state.FREE
    counters["live_rows"] -= case["events"]
    counters["live_cells"] -= case["cells"]
    counters["bytes"] -= bytes_of(case)
    counters["forgotten"] += 1
