"""When each open case next needs attention: an event's reorder grace ends, it stalls, or silence closes it."""

from casewatch.arrays import Record
from casewatch.cases import heap, state
from casewatch.cases.state import GRACE, NEVER, NOWHERE, SILENCE, Arrays
from casewatch.cases.timeouts import closing_time
from casewatch.kernels import lean_kernel, small, wide

_FREE_REWORK, _REWORK_AN_EVENT = 2_048, 4  # events
_SECOND, _LONGEST_WAIT = 1_000_000, 2**60


@small
def doublings(arrays: Arrays, case: Record) -> int:
    """How often the waits of a case are doubled, because it has been judged whole too often.

    A reused id closes and wakes without end, and each time it is longer. This keeps its cost linear in its events.
    """
    debt = wide(case["rework"]) - _FREE_REWORK - _REWORK_AN_EVENT * wide(case["events"])
    return 0 if debt <= 0 or arrays.limits[0]["version_1"] else min(1 + debt // wide(case["events"]), 40)


@small
def _backed_off(arrays: Arrays, case: Record, due: int) -> int:
    times = doublings(arrays, case)
    return (
        wide(case["seen"] + (min(max(due - case["seen"], _SECOND), _LONGEST_WAIT >> times) << times)) if times else due
    )


@small
def closes_at(arrays: Arrays, case: Record, activity: int) -> int:
    due = closing_time(arrays.timeouts, arrays.counters[0], arrays.limits[0], activity, case["seen"])
    return _backed_off(arrays, case, due)


@small
def stalls_at(arrays: Arrays, case: Record, activity: int) -> int:
    after = arrays.timeouts[activity]["stall_after"]
    return _backed_off(arrays, case, case["seen"] + after) if after and not case["stalled"] else NEVER


@lean_kernel
def closing_and_stall(arrays: Arrays, slot: int, activity: int) -> tuple[int, int]:
    return closes_at(arrays, arrays.cases[slot], activity), stalls_at(arrays, arrays.cases[slot], activity)


@small
def releases_at(arrays: Arrays, case: Record) -> int:
    """When its first waiting event has waited long enough."""
    row, since = case["first_waiting"], case["seen"]
    if not arrays.row_flags[row] & state.LATE:
        since = min(arrays.times[row] + arrays.counters[0]["offset"], since)
    due = wide(since + arrays.limits[0]["grace"])
    revises = case["rework"] > _FREE_REWORK and arrays.times[row] < arrays.times[case["tail"]]
    return _backed_off(arrays, case, due) if revises else due


@small
def _silence_due(arrays: Arrays, case: Record) -> int:
    if case["first_waiting"] != NOWHERE:
        return NEVER
    activity = wide(arrays.activities[case["tail"]])
    return min(closes_at(arrays, case, activity), stalls_at(arrays, case, activity))


@small
def schedule(arrays: Arrays, slot: int) -> None:
    """A case with waiting events keeps its old timer for silence, which is set again when they are released."""
    case = arrays.cases[slot]
    arrays.unsaved[slot] |= state.UNSAVED_CASE
    if case["first_waiting"] != NOWHERE:
        heap.move(arrays.graces, GRACE, arrays.counters[0]["waiting"], arrays, slot, releases_at(arrays, case))
    else:
        time_silence(arrays, slot, _silence_due(arrays, case))


@small
def time_silence(arrays: Arrays, slot: int, due: int) -> None:
    heap.move(arrays.timers, SILENCE, arrays.counters[0]["open"], arrays, slot, due)


@small
def reschedule_all(arrays: Arrays) -> None:
    """After timeouts have changed. A timer that is too early corrects itself, but one that is too late cannot."""
    for at in range(arrays.counters[0]["open"]):
        slot = wide(arrays.timers[at]["slot"])
        heap.settle(arrays.timers, SILENCE, at + 1, arrays, slot, _silence_due(arrays, arrays.cases[slot]), at)
