"""What time does to a case: its events leave the reorder grace, it stalls, it closes.

Each of these is written down as a transition, which is all that the rest of the engine sees of assembly.
"""

import numpy as np

from casewatch.arrays import Record
from casewatch.cases import dormancy, heap, rows, state, timers
from casewatch.cases.clock import input_is_silent
from casewatch.cases.doubt import closing_stretch, opening_stretch
from casewatch.cases.state import GRACE, NOWHERE, SILENCE, Arrays
from casewatch.cases.timeouts import record_gap
from casewatch.cases.traces import ENDED, MISSING_END, MISSING_START
from casewatch.kernels import small, wide


@small
def emit(arrays: Arrays, slot: int, kind: int, now: int) -> Record:
    counters, case = arrays.counters[0], arrays.cases[slot]
    made: Record = arrays.transitions[counters["transitions"]]
    counters["transitions"] += 1
    arrays.unsaved[slot] |= state.UNSAVED_CASE
    made["kind"], made["slot"], made["time"], made["silence"] = kind, slot, now - counters["offset"], now - case["seen"]
    made["tail"] = made["before"] = case["tail"]
    made["length"] = made["length_before"] = case["length"]
    made["revision"], made["closed_by"] = case["revision"], case["closed_by"]
    early = case["begun"] < opening_stretch(arrays.counters, arrays.limits)
    made["flags"] = case["flags"] | (MISSING_START if early else 0)
    if state.REVISE <= kind <= state.CLOSE:
        case["rework"] += wide(case["length"])
    return made


@small
def fire(arrays: Arrays, slot: int, now: int, forced_by: int) -> None:
    """Act on a case's timer, or close the case now if `forced_by` gives a cause."""
    case, counters = arrays.cases[slot], arrays.counters[0]
    forced = forced_by != NOWHERE
    cut_off = False
    if case["first_waiting"] != NOWHERE:
        closed_by = _release(arrays, slot, now, forced)
        if case["first_waiting"] == NOWHERE:
            counters["waiting"] = heap.remove(arrays.graces, GRACE, counters["waiting"], arrays, slot)
    else:
        _credit_own_time(arrays, case)
        activity = wide(arrays.activities[case["tail"]])
        closing = timers.closes_at(arrays, case, activity)
        closed_by = state.BY_TIMEOUT if now >= closing else NOWHERE
        cut_off = input_is_silent(counters, now)
        if closed_by == NOWHERE and not forced and now >= timers.stalls_at(arrays, case, activity):
            if cut_off:
                timers.time_silence(arrays, slot, min(closing, now + 1 + arrays.timeouts[activity]["stall_after"] // 8))
                arrays.unsaved[slot] |= state.UNSAVED_CASE
                return
            emit(arrays, slot, wide(state.STALL), now)
            case["stalled"] = 1
            case["flags"] |= state.RESUMED
    if closed_by == NOWHERE and forced:
        closed_by, cut_off = forced_by, True
    if closed_by != NOWHERE:
        close(arrays, slot, now, closed_by, cut_off)
    if case["status"] == state.OPEN:
        timers.schedule(arrays, slot)


@small
def _credit_own_time(arrays: Arrays, case: Record) -> None:
    """A case that was ahead of the clock has waited by the clock. If that has followed since, the case was right."""
    counters = arrays.counters[0]
    claimed = arrays.times[case["tail"]] + counters["offset"]
    if claimed - counters["clock"] < counters["clock"] - case["seen"] and not arrays.limits[0]["version_1"]:
        case["seen"] = max(case["seen"], claimed)


@small
def close(arrays: Arrays, slot: int, now: int, closed_by: int, cut_off: bool | np.bool_) -> None:
    """It stays open only if more of its events are waiting."""
    case, counters = arrays.cases[slot], arrays.counters[0]
    put_off = _end_among(wide(arrays.row_flags[case["tail"]]))
    if closed_by > state.BY_END_ACTIVITY and put_off != NOWHERE:
        closed_by = put_off
    case["closed_by"] = closed_by
    if closed_by <= state.BY_END_ACTIVITY:
        case["flags"] |= ENDED
    elif closed_by >= state.BY_EVENT_LIMIT or (cut_off and _may_have_gone_on(arrays, case)):
        case["flags"] |= MISSING_END
    emit(arrays, slot, wide(state.CLOSE), now)
    case["revision"] += 1
    case["flags"] |= state.RESUMED
    counters["shed"] += closed_by == state.BY_CASE_LIMIT
    if case["first_waiting"] == NOWHERE:
        counters["open"] = heap.remove(arrays.timers, SILENCE, counters["open"], arrays, slot)
        counters["closings"] += 1
        counters["marked_ends"] += closed_by <= state.BY_END_ACTIVITY
        dormancy.enter(arrays, slot)


@small
def _may_have_gone_on(arrays: Arrays, case: Record) -> bool:
    activity = wide(arrays.activities[case["tail"]])
    stretch = closing_stretch(arrays.counters, arrays.limits, arrays.timeouts, activity)
    return bool(arrays.counters[0]["last_arrival"] - case["seen"] <= stretch or arrays.limits[0]["version_1"])


@small
def _end_among(flags: int) -> int:
    return state.BY_END if flags & state.END_FLAG else state.BY_END_ACTIVITY if flags & state.END_ACTIVITY else NOWHERE


@small
def _release(arrays: Arrays, slot: int, now: int, everything: bool) -> int:
    """Move the events whose grace is over into the trace. Returns what closes the case, if anything."""
    case = arrays.cases[slot]
    flags = 0
    while case["first_waiting"] != NOWHERE and (everything or timers.releases_at(arrays, case) <= now):
        row, tail, length = wide(case["first_waiting"]), wide(case["tail"]), case["length"]
        case["flags"] &= 0xFF ^ (MISSING_END | ENDED)
        case["stalled"] = 0
        is_late = tail != NOWHERE and arrays.times[row] < arrays.times[tail]
        if is_late:
            rows.merge_late(arrays, case)
        else:
            case["first_waiting"], case["tail"], case["length"] = arrays.links[row], row, length + 1
            rows.link(arrays, row, tail)
            _learn_gap(arrays, tail, row)
        flags |= wide(arrays.row_flags[case["tail"]])
        made = emit(arrays, slot, wide(state.REVISE if is_late else state.STEP), now)
        made["before"], made["length_before"] = tail, length
        case["flags"] &= 0xFF ^ state.RESUMED
    if _end_among(flags) != NOWHERE and not timers.doublings(arrays, case):
        return _end_among(flags)
    return state.BY_EVENT_LIMIT if flags & state.LAST_ALLOWED else NOWHERE


@small
def _learn_gap(arrays: Arrays, before: int, row: int) -> None:
    counters = arrays.counters[0]
    arrays.timeouts[arrays.activities[row]]["unfollowed"] += 1
    if before == NOWHERE:
        return
    gap, activity = arrays.times[row] - arrays.times[before], arrays.timeouts[arrays.activities[before]]
    activity["unfollowed"] -= 1
    in_trouble = (activity["held"] or 0 < activity["stall_after"] < gap) and not arrays.limits[0]["version_1"]
    # No real gap is much longer than the stream; a wild timestamp makes one.
    if 0 < gap <= 2 * (counters["clock"] - counters["origin"]) and not in_trouble:
        record_gap(arrays.gaps, counters, wide(arrays.activities[before]), gap)
