"""A binary heap of timers. Each case knows its timer's place, so it can move or leave.

Ties fall by the order of operations alone, never by slot number, which depends on how batches were cut.
"""

from casewatch.arrays import Records, small, wide


@small
def _put(heap: Records, cases: Records, at: int, slot: int, due: int) -> None:
    heap[at]["slot"], heap[at]["due"], cases[slot]["heap_at"] = slot, due, at


@small
def settle(heap: Records, size: int, cases: Records, slot: int, at: int) -> None:
    """Put the timer of `slot` where it belongs, starting from the hole `at`."""
    due = cases[slot]["due"]
    while at > 0 and heap[(at - 1) >> 1]["due"] > due:
        parent = (at - 1) >> 1
        _put(heap, cases, at, wide(heap[parent]["slot"]), heap[parent]["due"])
        at = parent
    while 2 * at + 1 < size:
        child = 2 * at + 1 + wide(heap[min(2 * at + 2, size - 1)]["due"] < heap[2 * at + 1]["due"])
        if heap[child]["due"] >= due:
            break
        _put(heap, cases, at, wide(heap[child]["slot"]), heap[child]["due"])
        at = child
    _put(heap, cases, at, slot, due)


@small
def remove(heap: Records, size: int, cases: Records, slot: int) -> int:
    """Returns the new size."""
    size -= 1
    if heap[size]["slot"] != slot:
        settle(heap, size, cases, wide(heap[size]["slot"]), wide(cases[slot]["heap_at"]))
    return size
