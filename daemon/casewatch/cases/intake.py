"""The loop that takes events one at a time, so that no result depends on where a batch ends."""

from typing import Any, NamedTuple

from casewatch.arrays import Codes, Flags, Ints
from casewatch.cases import clock, lifecycle, state
from casewatch.cases.duplicates import SEARCHED_EVENTS, bits_of, index_case, index_row, is_repeat
from casewatch.cases.heap import GRACE, SILENCE
from casewatch.cases.pace import relearn
from casewatch.cases.state import NEVER, NOWHERE, Arrays
from casewatch.cases.traces import FORGOTTEN
from casewatch.kernels import AHEAD, lean_kernel, prefetch, small, wide

# Tasks.
NOTHING, TICK, RESCHEDULE, FINISH, REISSUE = range(5)

_SAMPLE = 64


class Arrivals(NamedTuple):
    slots: Codes
    times: Ints
    activities: Codes
    marks: Flags
    cells: Codes
    identities: Ints


@lean_kernel
def run(arrays: Arrays, arrivals: Arrivals, fates: Flags, start: int, task: int, elapsed: int) -> tuple[int, int]:
    """Returns the next event to take, and the spare rows and moves needed to go on, which is 0 when all is done."""
    gauges, rules = arrays.gauges[0], arrays.rules[0]
    if task == TICK:
        _tick(arrays, elapsed)
    if task == RESCHEDULE:
        lifecycle.reschedule_all(arrays)
    if task == REISSUE:
        gauges["reissuing"] = gauges["oldest_dormant"]
    at = start
    while True:
        graced = gauges["waiting"] > 0 and arrays.graces[0]["due"] <= arrays.timers[0]["due"]
        timer = arrays.graces[0] if graced else arrays.timers[0]
        top, is_due = wide(timer["slot"]), gauges["open"] > 0 and timer["due"] <= gauges["clock"]
        too_many = gauges["open"] > rules["open_cases"]
        if too_many and not is_due:
            top = _quietest(arrays)
        fires = is_due or too_many or (task == FINISH and gauges["open"] > 0)
        needed = arrays.cases[top]["events"] + 1 if fires else 1
        if min(len(arrays.times) - gauges["rows"], len(arrays.moves) - gauges["moves"] - 1) < needed:
            return at, needed
        if is_due and not graced and arrays.cases[top]["first_waiting"] != NOWHERE:
            lifecycle.time_silence(arrays, top, wide(NEVER))  # it is no longer silent
        elif fires:
            cause = state.BY_CASE_LIMIT if too_many else state.BY_END_OF_LOG
            lifecycle.fire(arrays, top, timer["due"] if is_due else gauges["clock"], wide(NOWHERE if is_due else cause))
        elif lifecycle.dormant_tier_is_full(gauges, rules) and gauges["reissuing"] == NOWHERE:
            lifecycle.forget_oldest(arrays)
        elif gauges["gaps"] >= gauges["relearn_at"]:
            relearn(arrays.gaps, arrays.pace, gauges)
            if gauges["gaps"] >= gauges["reschedule_at"]:
                gauges["reschedule_at"] = gauges["gaps"] * 3 // 2
                lifecycle.reschedule_all(arrays)
        elif gauges["reissuing"] != NOWHERE:
            slot = gauges["reissuing"]
            lifecycle.emit(arrays, slot, wide(state.CLOSE), gauges["clock"])
            arrays.cases[slot]["revision"] += 1
            gauges["reissuing"] = arrays.cases[slot]["heap_at"][state.NEWER]
        else:
            if at > 0:
                clock.end_lull(gauges)
            if at == len(fates):
                return at, 0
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


@small
def _quietest(arrays: Arrays) -> int:
    """The longest silent of a sample of the open cases."""
    count = arrays.gauges[0]["open"]
    stride = 1 + count // _SAMPLE
    quietest = arrays.timers[0]["slot"]
    for at in range(arrays.gauges[0]["arrivals"] % stride, count, stride):
        if arrays.cases[arrays.timers[at]["slot"]]["seen"] < arrays.cases[quietest]["seen"]:
            quietest = arrays.timers[at]["slot"]
    return wide(quietest)


@small
def _take(arrays: Arrays, arrivals: Arrivals, at: int) -> int:
    slot, time = wide(arrivals.slots[at]), arrivals.times[at]
    case, gauges, rules = arrays.cases[slot], arrays.gauges[0], arrays.rules[0]
    if arrivals.activities[at] < 0:
        return state.TOO_MANY_ACTIVITIES
    identity = 0
    if len(arrivals.identities) and arrivals.identities[at]:
        identity = (arrivals.identities[at] ^ case["key"]) | 1
    if case["status"] != state.FREE:
        if identity and is_repeat(arrays.identities, arrays.identity_index, arrays.links, case, identity):
            return state.DUPLICATE
        if case["events"] >= rules["case_events"]:
            return state.TOO_MANY_EVENTS
    former_witness = clock.testify(arrays.witnesses, gauges, slot, time)
    clock.advance(arrays.witnesses, gauges, rules)
    if case["status"] != state.OPEN:
        _open(arrays, slot, time)
    case["seen"] = max(gauges["clock"], time, min(case["seen"], gauges["front"] + rules["grace"]))
    row = _store(arrays, arrivals, at, identity)
    if case["first_waiting"] == NOWHERE:
        case["heap_at"][GRACE] = gauges["waiting"]
        gauges["waiting"] += 1
    _wait(arrays, case, row)
    case["ids"] |= bits_of(identity)
    lifecycle.schedule(arrays, slot)
    if former_witness != NOWHERE and arrays.cases[former_witness]["seen"] > gauges["front"] + rules["grace"]:
        _pull_back(arrays, former_witness)
    return state.ACCEPTED


@small
def _open(arrays: Arrays, slot: int, time: int) -> None:
    case, gauges = arrays.cases[slot], arrays.gauges[0]
    if case["status"] == state.DORMANT:
        lifecycle.leave_dormancy(arrays, slot)
        lifecycle.emit(arrays, slot, wide(state.WAKE), gauges["clock"])
    else:
        place, fingerprint = lifecycle.ghost_of(arrays.ghosts, case["key"])
        case["flags"] = FORGOTTEN if gauges["forgotten"] and arrays.ghosts[place] == fingerprint else 0
        case["tail"] = case["first_waiting"] = NOWHERE
        case["ids"] = case["length"] = case["events"] = case["revision"] = case["stalled"] = case["closed_by"] = 0
        case["begun"], case["seen"] = max(gauges["clock"], time) - gauges["origin"], -NEVER
    case["status"], case["heap_at"][SILENCE] = state.OPEN, gauges["open"]
    gauges["open"] += 1
    lifecycle.time_silence(arrays, slot, wide(NEVER))


@small
def _store(arrays: Arrays, arrivals: Arrivals, at: int, identity: int) -> int:
    gauges = arrays.gauges[0]
    row: int = gauges["rows"]
    gauges["rows"] += 1
    gauges["live_rows"] += 1
    arrays.times[row], arrays.activities[row] = arrivals.times[at], arrivals.activities[at]
    late = arrivals.times[at] + arrays.rules[0]["grace"] < gauges["clock"]
    arrays.marks[row] = arrivals.marks[at] | (state.LATE if late else 0)
    for field in range(arrays.cells.shape[1]):
        arrays.cells[row, field] = arrivals.cells[at, field]
        if field >= gauges["fields"] and arrivals.cells[at, field]:
            gauges["fields"] = field + 1
    if len(arrays.identities):
        arrays.identities[row] = identity
    return row


@small
def _wait(arrays: Arrays, case: Any, row: int) -> None:
    """Add a row to the case's waiting chain, in order of time and then of arrival."""
    times, links = arrays.times, arrays.links
    before, after = NOWHERE, wide(case["first_waiting"])
    if after != NOWHERE and times[case["last_waiting"]] <= times[row]:
        before, after = wide(case["last_waiting"]), NOWHERE
    while after != NOWHERE and times[after] <= times[row]:
        before, after = after, wide(links[after])
    links[row] = after
    if before == NOWHERE:
        case["first_waiting"] = row
    else:
        links[before] = row
    if after == NOWHERE:
        case["last_waiting"] = row
    case["events"] += 1
    if case["events"] == arrays.rules[0]["case_events"]:
        arrays.marks[case["last_waiting"]] |= state.LAST_ALLOWED
    if len(arrays.identities) and case["events"] == SEARCHED_EVENTS + 1:
        index_case(arrays.identities, arrays.identity_index, links, case)
    elif len(arrays.identities) and case["events"] > SEARCHED_EVENTS:
        index_row(arrays.identities, arrays.identity_index, row)


@small
def _pull_back(arrays: Arrays, slot: int) -> None:
    """Nobody has confirmed the time that this case claimed, so it waits by our clock and not by its own."""
    case, now = arrays.cases[slot], arrays.gauges[0]["clock"]
    if case["status"] == state.OPEN and case["seen"] > now:
        case["seen"] = now
        lifecycle.schedule(arrays, slot)


@small
def _tick(arrays: Arrays, elapsed: int) -> None:
    gauges = arrays.gauges[0]
    for at in range(state.WITNESSES):
        if arrays.witnesses[at]["slot"] != NOWHERE:
            _pull_back(arrays, arrays.witnesses[at]["slot"])
    clock.coast(gauges, elapsed)
