"""A binary heap of slots, ordered by their cases' `due`. Each case knows its place, so it can move or leave.

Ties fall by the order of operations alone, never by slot number, which depends on how batches were cut.
"""

from casewatch.arrays import Codes, Records, small, wide


@small
def settle(heap: Codes, size: int, cases: Records, slot: int, at: int) -> None:
    """Put `slot` where it belongs, starting from the hole `at`."""
    due = cases[slot]["due"]
    while at > 0 and cases[heap[(at - 1) // 2]]["due"] > due:
        heap[at] = heap[(at - 1) // 2]
        cases[heap[at]]["heap_at"] = at
        at = (at - 1) // 2
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and cases[heap[child + 1]]["due"] < cases[heap[child]]["due"]:
            child += 1
        if cases[heap[child]]["due"] >= due:
            break
        heap[at] = heap[child]
        cases[heap[at]]["heap_at"] = at
        at = child
    heap[at] = slot
    cases[slot]["heap_at"] = at


@small
def remove(heap: Codes, size: int, cases: Records, slot: int) -> int:
    """Returns the new size."""
    size -= 1
    if heap[size] != slot:
        settle(heap, size, cases, wide(heap[size]), wide(cases[slot]["heap_at"]))
    return size
