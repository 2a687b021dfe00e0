"""Binary heaps of timers. Each case knows its timer's place, so it can move or leave.

Every open case has a timer for its silence. One with waiting events has another, for the end of their grace. In one
heap, each event would carry its case past all the silent ones and back.

Ties fall by the order of operations alone, never by slot number, which depends on how batches were cut.
"""

import numpy as np

from casewatch.arrays import Record, Records
from casewatch.cases.state import Arrays
from casewatch.kernels import small, wide


@small
def _at(heap: Records, place: int) -> Record:
    timer: Record = heap[np.uint64(place)]  # unsigned, which spares a test for counting from the end
    return timer


@small
def _put(heap: Records, which: int, arrays: Arrays, at: int, slot: int, due: int) -> None:
    timer = _at(heap, at)
    timer["slot"], timer["due"] = slot, due
    arrays.cases[np.uint64(slot)]["heap_at"][which] = at
    arrays.unsaved[np.uint64(at)] |= 1 << which


@small
def settle(heap: Records, which: int, size: int, arrays: Arrays, slot: int, due: int, at: int) -> None:
    """Put the timer of `slot` where it belongs, starting from the hole `at`."""
    while at > 0 and _at(heap, (at - 1) >> 1)["due"] > due:
        parent = _at(heap, (at - 1) >> 1)
        _put(heap, which, arrays, at, wide(parent["slot"]), parent["due"])
        at = (at - 1) >> 1
    while 2 * at + 1 < size:
        below = 2 * at + 1 + wide(_at(heap, min(2 * at + 2, size - 1))["due"] < _at(heap, 2 * at + 1)["due"])
        child = _at(heap, below)
        if child["due"] >= due:
            break
        _put(heap, which, arrays, at, wide(child["slot"]), child["due"])
        at = below
    _put(heap, which, arrays, at, slot, due)


@small
def move(heap: Records, which: int, size: int, arrays: Arrays, slot: int, due: int) -> None:
    settle(heap, which, size, arrays, slot, due, wide(arrays.cases[slot]["heap_at"][which]))


@small
def remove(heap: Records, which: int, size: int, arrays: Arrays, slot: int) -> int:
    """Returns the new size."""
    size -= 1
    if heap[size]["slot"] != slot:
        hole = wide(arrays.cases[slot]["heap_at"][which])
        settle(heap, which, size, arrays, wide(heap[size]["slot"]), heap[size]["due"], hole)
    return size
