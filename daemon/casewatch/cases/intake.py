"""The loop that takes events one at a time, so that no result depends on where a batch ends."""

import numpy as np

from casewatch.arrays import Codes, Flags, Ints
from casewatch.cases import clock, dormancy, lifecycle, rows, state, timers
from casewatch.cases.duplicates import activity_at, bits_of, is_repeat
from casewatch.cases.rows import Arrivals
from casewatch.cases.state import GRACE, NEVER, NOWHERE, SILENCE, Arrays
from casewatch.cases.timeouts import relearn
from casewatch.cases.traces import FORGOTTEN
from casewatch.kernels import AHEAD, lean_kernel, prefetch, small, wide

# Tasks.
NOTHING, TICK, RESCHEDULE, FINISH, REISSUE = range(5)

_SAMPLE = 64


@lean_kernel
def run(
    arrays: Arrays, arrivals: Arrivals, spared: Ints, fates: Flags, start: int, task: int, elapsed: int
) -> tuple[int, int, int]:
    """Returns the next event to take, then the spare rows and cells needed to go on. No rows means that all is done."""
    counters, limits = arrays.counters[0], arrays.limits[0]
    if task == TICK:
        _tick(arrays, elapsed)
    if task == RESCHEDULE:
        timers.reschedule_all(arrays)
    if task == REISSUE:
        counters["reissuing"] = counters["oldest_dormant"]
    at = start
    while True:
        graced = counters["waiting"] > 0 and arrays.graces[0]["due"] <= arrays.timers[0]["due"]
        timer = arrays.graces[0] if graced else arrays.timers[0]
        top, is_due = wide(timer["slot"]), counters["open"] > 0 and timer["due"] <= counters["clock"]
        too_many = counters["open"] > limits["open_cases"] or (
            counters["bytes"] > limits["bytes"] and counters["dormant"] == 0
        )
        if too_many and not is_due:
            top = _quietest(arrays)
        fires = is_due or too_many or (task == FINISH and counters["open"] > 0)
        more_rows = wide(arrays.cases[top]["events"]) + 1 if fires else 1
        more_cells = wide(arrays.cases[top]["cells"]) if fires else len(arrivals.fields)
        spare_rows = min(len(arrays.times) - counters["rows"], len(arrays.transitions) - counters["transitions"] - 1)
        if spare_rows < more_rows or len(arrays.cells) - counters["cells"] < more_cells:
            return at, more_rows, more_cells
        if is_due and not graced and arrays.cases[top]["first_waiting"] != NOWHERE:
            timers.time_silence(arrays, top, wide(NEVER))  # it is no longer silent
        elif fires:
            cause = state.BY_CASE_LIMIT if too_many else state.BY_END_OF_LOG
            now = timer["due"] if is_due else counters["clock"]
            lifecycle.fire(arrays, top, now, wide(NOWHERE if is_due else cause))
        elif dormancy.is_full(counters, limits) and counters["reissuing"] == NOWHERE:
            slot = dormancy.next_to_forget(arrays, spared)
            lifecycle.emit(arrays, slot, wide(state.FORGET), counters["clock"])
            dormancy.forget(arrays, slot)
        elif counters["gaps"] >= counters["relearn_at"]:
            relearn(arrays.gaps, arrays.timeouts, counters)
            if counters["gaps"] >= counters["reschedule_at"]:
                counters["reschedule_at"] = counters["gaps"] * 3 // 2
                timers.reschedule_all(arrays)
        elif counters["reissuing"] != NOWHERE:
            slot = counters["reissuing"]
            lifecycle.emit(arrays, slot, wide(state.CLOSE), counters["clock"])
            arrays.cases[slot]["revision"] += 1
            counters["reissuing"] = arrays.cases[slot]["heap_at"][state.NEWER]
        else:
            if at > 0:
                clock.end_lull(counters)
            if at == len(fates):
                return at, 0, 0
            _look_ahead(arrays, arrivals.slots, at)
            fates[at] = _take(arrays, arrivals, at)
            at += 1


@small
def _look_ahead(arrays: Arrays, slots: Codes, at: int) -> None:
    if at + 2 * AHEAD < len(slots):
        prefetch(arrays.cases, slots[at + 2 * AHEAD])
        prefetch(arrays.cases, slots[at + 2 * AHEAD] + 1)  # a case may straddle two lines of the cache
        case = arrays.cases[slots[at + AHEAD]]
        prefetch(arrays.times, case["tail"])
        prefetch(arrays.activities, case["tail"])
        prefetch(arrays.timers, case["heap_at"][SILENCE])
        prefetch(arrays.timers, 2 * case["heap_at"][SILENCE] + 1)  # its timer will sink


@small
def _quietest(arrays: Arrays) -> int:
    """The longest silent of a sample of the open cases."""
    count = arrays.counters[0]["open"]
    stride = 1 + count // _SAMPLE
    quietest = arrays.timers[0]["slot"]
    for at in range(arrays.counters[0]["arrivals"] % stride, count, stride):
        if arrays.cases[arrays.timers[at]["slot"]]["seen"] < arrays.cases[quietest]["seen"]:
            quietest = arrays.timers[at]["slot"]
    return wide(quietest)


@small
def _take(arrays: Arrays, arrivals: Arrivals, at: int) -> int:
    slot, time = wide(arrivals.slots[at]), arrivals.times[at]
    case, counters, limits = arrays.cases[slot], arrays.counters[0], arrays.limits[0]
    if arrivals.activities[at] < 0:
        return state.TOO_MANY_ACTIVITIES
    identity = 0
    if len(arrivals.identities) and arrivals.identities[at]:
        identity = (arrivals.identities[at] ^ case["key"]) | 1
    if case["status"] != state.FREE:
        if identity and is_repeat(arrays, case, identity):
            return state.DUPLICATE
        if arrivals.flags[at] & state.RESTATES and activity_at(arrays, case, time) == arrivals.activities[at]:
            if arrivals.flags[at] & state.END_FLAG and case["status"] == state.OPEN:
                _end(arrays, slot)
            return state.DUPLICATE
        if case["events"] >= limits["case_events"]:
            return state.TOO_MANY_EVENTS
    former_witness = clock.testify(arrays.witnesses, counters, slot, time)
    clock.advance(arrays.witnesses, counters, limits, time)
    time += counters["offset"]
    vouched = counters["front"] + counters["offset"] + limits["grace"]
    if case["status"] != state.OPEN:
        _open(arrays, slot, time)
    case["seen"] = max(counters["clock"], time, min(case["seen"], vouched))
    if case["first_waiting"] == NOWHERE:
        case["heap_at"][GRACE] = counters["waiting"]
        counters["waiting"] += 1
    rows.store(arrays, case, arrivals, at, identity)
    case["ids"] |= bits_of(identity)
    timers.schedule(arrays, slot)
    if former_witness != NOWHERE and arrays.cases[former_witness]["seen"] > vouched:
        _pull_back(arrays, former_witness)
    return state.ACCEPTED


@small
def _open(arrays: Arrays, slot: int, time: int) -> None:
    case, counters = arrays.cases[slot], arrays.counters[0]
    if case["status"] == state.DORMANT:
        dormancy.leave(arrays, slot)
        lifecycle.emit(arrays, slot, wide(state.WAKE), counters["clock"])
    else:
        place, fingerprint = dormancy.tombstone_of(len(arrays.tombstones), case["key"])
        case["flags"] = FORGOTTEN if counters["forgotten"] and arrays.tombstones[place] == fingerprint else 0
        case["tail"] = case["first_waiting"] = NOWHERE
        case["ids"] = case["length"] = case["events"] = case["cells"] = case["rework"] = 0
        case["revision"] = case["stalled"] = case["closed_by"] = 0
        case["begun"], case["seen"] = max(counters["clock"], time) - counters["origin"], -NEVER
        counters["bytes"] += dormancy.bytes_of(case)
    case["status"], case["heap_at"][SILENCE] = state.OPEN, counters["open"]
    counters["open"] += 1
    timers.time_silence(arrays, slot, wide(NEVER))


@small
def _end(arrays: Arrays, slot: int) -> None:
    """An event that is no step has ended the case, so its last step does."""
    case = arrays.cases[slot]
    if case["first_waiting"] != NOWHERE:
        rows.flag(arrays, wide(case["last_waiting"]), wide(state.END_FLAG))
    elif not timers.doublings(arrays, case):
        lifecycle.close(arrays, slot, arrays.counters[0]["clock"], wide(state.BY_END), np.bool_(False))


@small
def _pull_back(arrays: Arrays, slot: int) -> None:
    """Nobody has confirmed the time that this case claimed, so it waits by our clock and not by its own."""
    case, now = arrays.cases[slot], arrays.counters[0]["clock"]
    if case["status"] == state.OPEN and case["seen"] > now:
        case["seen"] = now
        timers.schedule(arrays, slot)


@small
def _tick(arrays: Arrays, elapsed: int) -> None:
    for at in range(state.WITNESSES):
        if arrays.witnesses[at]["slot"] != NOWHERE:
            _pull_back(arrays, arrays.witnesses[at]["slot"])
    clock.coast(arrays.counters[0], elapsed)
