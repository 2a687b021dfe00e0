"""What time does to a case: its events leave the reorder grace, it stalls, it closes, it is forgotten.

Each of these is written down as a move, which is all that the rest of the engine sees of assembly.
"""

from typing import Any

from casewatch.cases import heap, state
from casewatch.cases.clock import input_is_silent
from casewatch.cases.duplicates import SEARCHED_EVENTS, unindex_case
from casewatch.cases.heap import GRACE, SILENCE
from casewatch.cases.pace import closing_time, opening_stretch, record_gap
from casewatch.cases.state import NEVER, NEWER, NOWHERE, OLDER, Arrays
from casewatch.cases.traces import ENDED, MISSING_END, MISSING_START
from casewatch.kernels import prefetch, small, wide

_CASE_BYTES = 150  # a slot, its id, and what scoring keeps for it
_ROW_BYTES = 25


@small
def emit(arrays: Arrays, slot: int, kind: int, time: int) -> None:
    gauges, case = arrays.gauges[0], arrays.cases[slot]
    move = arrays.moves[gauges["moves"]]
    gauges["moves"] += 1
    move["kind"], move["slot"], move["time"], move["silence"] = kind, slot, time, time - case["seen"]
    move["tail"], move["length"], move["revision"] = case["tail"], case["length"], case["revision"]
    move["closed_by"] = case["closed_by"]
    early = case["begun"] < opening_stretch(arrays.gauges, arrays.rules)
    move["flags"] = case["flags"] | (MISSING_START if early else 0)


@small
def _silence_due(arrays: Arrays, case: Any) -> int:
    if case["first_waiting"] != NOWHERE:
        return NEVER
    activity = wide(arrays.activities[case["tail"]])
    closing = closing_time(arrays.pace, arrays.gauges[0], arrays.rules[0], activity, case["seen"])
    stall_after = arrays.pace[activity]["stall_after"]
    return min(closing, case["seen"] + stall_after) if stall_after and not case["stalled"] else closing


@small
def _release_time(arrays: Arrays, case: Any) -> int:
    row = case["first_waiting"]
    since = case["seen"] if arrays.marks[row] & state.LATE else min(arrays.times[row], case["seen"])
    return wide(since + arrays.rules[0]["grace"])


@small
def schedule(arrays: Arrays, slot: int) -> None:
    """A case with waiting events keeps its old timer for silence, which is set again when they are released."""
    case = arrays.cases[slot]
    if case["first_waiting"] != NOWHERE:
        heap.move(arrays.graces, GRACE, arrays.gauges[0]["waiting"], arrays.cases, slot, _release_time(arrays, case))
    else:
        time_silence(arrays, slot, _silence_due(arrays, case))


@small
def time_silence(arrays: Arrays, slot: int, due: int) -> None:
    heap.move(arrays.timers, SILENCE, arrays.gauges[0]["open"], arrays.cases, slot, due)


@small
def reschedule_all(arrays: Arrays) -> None:
    """After timeouts have changed. A timer that is too early corrects itself, but one that is too late cannot."""
    for at in range(arrays.gauges[0]["open"]):
        slot = wide(arrays.timers[at]["slot"])
        heap.settle(arrays.timers, SILENCE, at + 1, arrays.cases, slot, _silence_due(arrays, arrays.cases[slot]), at)


@small
def fire(arrays: Arrays, slot: int, now: int, forced_by: int) -> None:
    """Act on a case's timer, or close the case now if `forced_by` gives a cause."""
    case, gauges = arrays.cases[slot], arrays.gauges[0]
    forced = forced_by != NOWHERE
    if case["first_waiting"] != NOWHERE:
        closed_by = _release(arrays, slot, now, forced)
        cut_off = False
        if case["first_waiting"] == NOWHERE:
            gauges["waiting"] = heap.remove(arrays.graces, GRACE, gauges["waiting"], arrays.cases, slot)
    else:
        activity = wide(arrays.activities[case["tail"]])
        closing = closing_time(arrays.pace, gauges, arrays.rules[0], activity, case["seen"])
        closed_by = state.BY_TIMEOUT if now >= closing else NOWHERE
        cut_off = input_is_silent(gauges, now)
        if closed_by == NOWHERE and not forced and now >= _silence_due(arrays, case):
            if cut_off:
                time_silence(arrays, slot, min(closing, now + 1 + arrays.pace[activity]["stall_after"] // 8))
                return
            emit(arrays, slot, wide(state.STALL), now)
            case["stalled"] = 1
            case["flags"] |= state.RESUMED
    if closed_by == NOWHERE and forced:
        closed_by, cut_off = forced_by, True
    if closed_by != NOWHERE:
        case["closed_by"] = closed_by
        ending = MISSING_END if cut_off or closed_by == state.BY_EVENT_LIMIT else 0
        case["flags"] |= ENDED if closed_by <= state.BY_END_ACTIVITY else ending
        emit(arrays, slot, wide(state.CLOSE), now)
        case["revision"] += 1
        case["flags"] |= state.RESUMED
        if case["first_waiting"] == NOWHERE:
            _put_to_sleep(arrays, slot)
            return
    schedule(arrays, slot)


@small
def _release(arrays: Arrays, slot: int, now: int, everything: bool) -> int:
    """Move the events whose grace is over into the trace. Returns what closes the case, if anything."""
    case, gauges = arrays.cases[slot], arrays.gauges[0]
    marks = 0
    while case["first_waiting"] != NOWHERE and (everything or _release_time(arrays, case) <= now):
        row, tail = case["first_waiting"], case["tail"]
        case["flags"] &= 0xFF ^ (MISSING_END | ENDED)
        case["stalled"] = 0
        if tail != NOWHERE and arrays.times[row] < arrays.times[tail]:
            _merge_late(arrays, case)
            marks |= arrays.marks[case["tail"]]
            emit(arrays, slot, wide(state.REVISE), now)
        else:
            case["first_waiting"], arrays.links[row], case["tail"] = arrays.links[row], tail, row
            case["length"] += 1
            marks |= arrays.marks[row]
            arrays.pace[arrays.activities[row]]["unfollowed"] += 1
            if tail != NOWHERE:
                gap = arrays.times[row] - arrays.times[tail]
                arrays.pace[arrays.activities[tail]]["unfollowed"] -= 1
                # No real gap is much longer than the stream; a wild timestamp makes one.
                if 0 < gap <= 2 * (gauges["clock"] - gauges["origin"]):
                    record_gap(arrays.gaps, gauges, wide(arrays.activities[tail]), gap)
            emit(arrays, slot, wide(state.STEP), now)
        case["flags"] &= 0xFF ^ state.RESUMED
    if marks & state.END_FLAG:
        return state.BY_END
    if marks & state.END_ACTIVITY:
        return state.BY_END_ACTIVITY
    return state.BY_EVENT_LIMIT if marks & state.LAST_ALLOWED else NOWHERE


@small
def _merge_late(arrays: Arrays, case: Any) -> None:
    """Put every waiting event that is older than the tail in its place. Released rows after it are copied."""
    times, links, gauges = arrays.times, arrays.links, arrays.gauges[0]
    late = NOWHERE  # latest first
    marks = 0
    while case["first_waiting"] != NOWHERE and times[case["first_waiting"]] < times[case["tail"]]:
        row = wide(case["first_waiting"])
        case["first_waiting"], links[row], late = links[row], late, row
        marks |= arrays.marks[row]
        case["length"] += 1
        gauges["late"] += 1
    released, after = wide(case["tail"]), NOWHERE
    while late != NOWHERE:
        if released != NOWHERE and times[released] > times[late]:
            row = _copy_row(arrays, case, released)
            released = wide(links[released])
        else:
            row, late = late, wide(links[late])
        if after == NOWHERE:
            case["tail"] = row
        else:
            links[after] = row
        after = row
    links[after] = released
    arrays.marks[case["tail"]] |= marks  # an end that comes late still ends the case


@small
def _copy_row(arrays: Arrays, case: Any, row: int) -> int:
    copy: int = arrays.gauges[0]["rows"]
    arrays.gauges[0]["rows"] += 1
    arrays.times[copy], arrays.activities[copy] = arrays.times[row], arrays.activities[row]
    arrays.marks[copy] = arrays.marks[row]
    for field in range(arrays.cells.shape[1]):
        arrays.cells[copy, field] = arrays.cells[row, field]
    if len(arrays.identities):
        arrays.identities[copy] = arrays.identities[row]
    return copy


@small
def _put_to_sleep(arrays: Arrays, slot: int) -> None:
    case, gauges = arrays.cases[slot], arrays.gauges[0]
    gauges["open"] = heap.remove(arrays.timers, SILENCE, gauges["open"], arrays.cases, slot)
    case["status"], case["heap_at"][OLDER], case["heap_at"][NEWER] = state.DORMANT, gauges["newest_dormant"], NOWHERE
    if gauges["dormant"]:
        arrays.cases[gauges["newest_dormant"]]["heap_at"][NEWER] = slot
    else:
        gauges["oldest_dormant"] = slot
    gauges["newest_dormant"] = slot
    gauges["closings"] += 1
    gauges["marked_ends"] += case["closed_by"] <= state.BY_END_ACTIVITY
    gauges["dormant"] += 1
    gauges["dormant_rows"] += case["events"]


@small
def leave_dormancy(arrays: Arrays, slot: int) -> None:
    gauges = arrays.gauges[0]
    older, newer = arrays.cases[slot]["heap_at"][OLDER], arrays.cases[slot]["heap_at"][NEWER]
    if older == NOWHERE:
        gauges["oldest_dormant"] = newer
    else:
        arrays.cases[older]["heap_at"][NEWER] = newer
    if newer == NOWHERE:
        gauges["newest_dormant"] = older
    else:
        arrays.cases[newer]["heap_at"][OLDER] = older
    gauges["dormant"] -= 1
    gauges["dormant_rows"] -= arrays.cases[slot]["events"]


@small
def dormant_tier_is_full(gauges: Any, rules: Any) -> bool:
    used: int = gauges["dormant"] * _CASE_BYTES + gauges["dormant_rows"] * (_ROW_BYTES + 4 * gauges["fields"])
    allowed: int = rules["dormant_bytes"]
    return used > allowed


@small
def ghost_of(ghosts: Any, key: int) -> tuple[int, int]:
    """Where a forgotten case leaves its fingerprint, and what that is. A later one may overwrite it."""
    return (key >> 16) % len(ghosts), 1 + (key & 0xFFFF) % 0xFFFF


@small
def forget_oldest(arrays: Arrays) -> None:
    slot = arrays.gauges[0]["oldest_dormant"]
    case, gauges = arrays.cases[slot], arrays.gauges[0]
    emit(arrays, slot, wide(state.FORGET), gauges["clock"])
    leave_dormancy(arrays, slot)
    prefetch(arrays.cases, arrays.cases[gauges["oldest_dormant"]]["heap_at"][NEWER])
    at, fingerprint = ghost_of(arrays.ghosts, case["key"])
    arrays.ghosts[at] = fingerprint
    if len(arrays.identities) and case["events"] > SEARCHED_EVENTS:
        unindex_case(arrays.identities, arrays.identity_index, arrays.links, case)
    for at in range(state.WITNESSES):
        if arrays.witnesses[at]["slot"] == slot:
            arrays.witnesses[at]["slot"] = NOWHERE
    case["status"] = state.FREE
    gauges["live_rows"] -= case["events"]
    gauges["forgotten"] += 1
