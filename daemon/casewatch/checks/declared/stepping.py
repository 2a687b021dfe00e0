"""Takes cases through the clauses, an event at a time. Open cases and whole logs go through this one kernel."""

from casewatch.arrays import Records
from casewatch.checks.declared import keeping
from casewatch.checks.declared import records as r
from casewatch.checks.declared.clauses import Form, Scope
from casewatch.checks.declared.comparing import holds, time_after
from casewatch.checks.declared.keeping import At
from casewatch.checks.declared.records import NEVER, NONE, Events, Memory, Program
from casewatch.kernels import AHEAD, lean_kernel, prefetch, small, wide

_EVENT, _PAIR, _AT_MOST, _AT_LEAST, _FIRST, _LAST, _UNIQUE = map(int, Form)
_ANYWHERE, _ALTERNATE, _CHAIN = map(int, Scope)
_NO_EVENT = -1


@lean_kernel
def take_turns(program: Program, memory: Memory, events: Events, turns: Records, at: int) -> int:
    """Stops before the first turn for which `memory` may lack room."""
    counters = memory.counters[0]
    while at < len(turns):
        turn, slot = turns[at], wide(turns[at]["slot"])
        soon = turns[min(at + AHEAD, len(turns) - 1)]["slot"]
        prefetch(memory.cases, soon)
        prefetch(memory.alarms, soon)
        prefetch(memory.standings, soon)
        prefetch(memory.lists, memory.cases[turns[min(at + AHEAD // 2, len(turns) - 1)]["slot"]]["seat"])
        if _lacks_room(program, memory, turn["stop"] - turn["first"]):
            break
        case, time = memory.cases[slot], memory.alarms[slot]
        # An alarm that rang before this turn is a turn of its own, so that a late event finds its alert raised.
        by_time = time != 0 and time < turn["now"]
        was_closed, counters["stirred"] = case["closed"], 0
        if by_time or turn["restarts"]:
            keeping.stir(memory, slot)
        if turn["restarts"] and not by_time:
            keeping.restart(memory, slot, events.times[turn["first"]], turn["cut"])
        stop = turn["first"] if by_time else turn["stop"]
        for event in range(turn["first"], stop + 1):
            now = events.times[event] if event < stop else time + 1 if by_time else turn["now"]
            ending = turn["then"] if event == stop and not by_time else r.WAITS
            if r.CUT_OFF <= ending <= r.ENDS or (memory.alarms[slot] != 0 and memory.alarms[slot] < now):
                _review(program, memory, at, slot, now, wide(ending))
            if event < stop:
                _take_event(program, memory, events, at, slot, event)
        if counters["stirred"] and len(memory.changes):
            keeping.tell_changes(memory, at, slot, time, by_time, was_closed)
        if not by_time:
            turn["broken"] = keeping.worst(memory, slot) >= r.BROKEN
            _finish_turn(program, memory, at, slot, wide(turn["then"]))
            at += 1
    return at


@small
def _lacks_room(program: Program, memory: Memory, events: int) -> bool:
    counters, rules = memory.counters[0], len(memory.before)
    lacks: bool = (
        counters["used_notes"] + events * memory.lists.shape[1] >= len(memory.notes)
        or counters["seats"] + 1 >= len(memory.lists)
        or 0 < len(memory.changes) < counters["changes"] + rules
        or 0 < len(memory.findings) < counters["findings"] + rules * program.most_breaches + len(program.clauses)
    )
    return lacks


@small
def _take_event(program: Program, memory: Memory, events: Events, turn: int, slot: int, event: int) -> None:
    case, activity, values = memory.cases[slot], events.activities[event], events.values[event]
    if program.elapsed >= 0:
        values[program.elapsed] = events.times[event] - case["start"]
    position = wide(case["length"])
    case["length"] += 1
    for listener in program.listeners[program.listener_starts[activity] : program.listener_starts[activity + 1]]:
        at = At(turn, slot, wide(case["seat"]), wide(listener["clause"]), position)
        clause = program.clauses[at.clause]
        if case["cut"] and clause["needs_start"]:
            continue
        form, future = clause["form"], clause["future"]
        activates = listener["activates"] and holds(program, clause["activation"], values, values)
        answers = listener["answers"] and holds(program, clause["target"], values, values)
        owed = future >= 0 and memory.lists[at.seat, future] != NONE
        fails = False
        if form == _PAIR:
            fails = _pair(program, memory, events, at, event, activates, answers)
        elif form == _EVENT:
            fails = activates and not holds(program, clause["match"], values, values)
        elif form == _UNIQUE:
            fails = activates and values[clause["column"]] > 0
        elif form == _FIRST:
            fails, activates = position == 0 and not activates, position == 0
        elif form == _LAST:
            keeping.drop_all(memory, at.seat, wide(future))
            if not activates:
                keeping.remember(program, memory, events, at, event, wide(future))
        else:
            memory.lists[at.seat, clause["past"]] -= activates or answers  # a count, below any note's number
            count = -memory.lists[at.seat, clause["past"]]
            fails = form == _AT_MOST and activates and count > clause["count"]
            if form == _AT_LEAST and count >= clause["count"]:
                keeping.drop_all(memory, at.seat, wide(future))
            elif form == _AT_LEAST and position == 0:
                keeping.remember(program, memory, events, at, event, wide(future))
        if fails:
            latest = memory.lists[at.seat, clause["past"]] if form == _PAIR else NONE
            other = _NO_EVENT if latest == NONE else memory.notes[latest]["position"]
            keeping.breach(program, memory, at, wide(r.FAILED), wide(other), wide(0))
        if form == _PAIR and clause["past"] >= 0:
            if (
                clause["scope"] == _CHAIN
                or (clause["scope"] == _ALTERNATE and activates)
                or (answers and clause["latest_only"])
            ):
                keeping.drop_all(memory, at.seat, wide(clause["past"]))
            if answers:
                keeping.remember(program, memory, events, at, event, wide(clause["past"]))
        if activates or (not clause["forbids"] and (owed or form in (_AT_LEAST, _LAST))):
            keeping.settle(program, memory, slot, wide(clause["rule"]))


@small
def _pair(program: Program, memory: Memory, events: Events, at: At, event: int, activates: bool, answers: bool) -> bool:
    """Says whether the event lacks an earlier one that it needs."""
    clause, time, values = program.clauses[at.clause], events.times[event], events.values[event]
    future, forbids = wide(clause["future"]), clause["forbids"]
    last_chance = clause["scope"] == _CHAIN or (clause["scope"] == _ALTERNATE and activates)
    before, note = wide(NONE), wide(memory.lists[at.seat, future] if future >= 0 and (answers or last_chance) else NONE)
    while note != NONE:
        following, other = wide(memory.notes[note]["next"]), wide(memory.notes[note]["position"])
        met = answers and _in_time(program, memory, at, note, time)
        met = met and holds(program, clause["match"], memory.noted_values[note], values)
        if (met and forbids) or (last_chance and not met and not forbids):
            keeping.breach(program, memory, at, wide(r.FORBIDDEN if met else r.INTERRUPTED), other, wide(0))
        if last_chance or (met and not forbids):
            keeping.drop(memory, at.seat, future, before, note)
        elif met:
            break
        else:
            before = note
        note = following
    if not activates:
        return False
    note = wide(memory.lists[at.seat, clause["past"]] if clause["past"] >= 0 else NONE)
    while note != NONE and not (
        _in_time(program, memory, at, note, time) and holds(program, clause["match"], values, memory.noted_values[note])
    ):
        note = wide(memory.notes[note]["next"])
    if note != NONE and forbids:
        keeping.breach(program, memory, at, wide(r.FORBIDDEN), wide(memory.notes[note]["position"]), wide(0))
    if future >= 0 and (forbids or note == NONE):
        if forbids and clause["latest_only"]:
            keeping.drop_all(memory, at.seat, future)
        keeping.remember(program, memory, events, at, event, future)
    return note == NONE and future < 0 and not forbids


@small
def _in_time(program: Program, memory: Memory, at: At, note: int, time: int) -> bool:
    earliest = time_after(program, at.clause, memory.notes[note]["time"], program.clauses[at.clause]["least"])
    return bool(earliest <= time <= memory.notes[note]["due"])


@small
def _review(program: Program, memory: Memory, turn: int, slot: int, now: int, ending: int) -> None:
    """Looks at all that the case still owes. A case that closes keeps only its deadlines."""
    case, alarm, closes = memory.cases[slot], NEVER, r.CUT_OFF <= ending <= r.ENDS
    for number in range(len(program.clauses) if case["seat"] != NONE else 0):
        at, clause = At(turn, slot, wide(case["seat"]), number, wide(case["length"])), program.clauses[number]
        if closes and clause["past"] >= 0:
            keeping.drop_all(memory, at.seat, wide(clause["past"]))
        if closes and clause["future"] >= 0 and clause["forbids"]:
            keeping.drop_all(memory, at.seat, wide(clause["future"]))
        if clause["future"] < 0 or clause["forbids"]:
            continue
        before, note, warns = wide(NONE), wide(memory.lists[at.seat, clause["future"]]), False
        while note != NONE:
            noted, following = memory.notes[note], wide(memory.notes[note]["next"])
            overdue, timed = noted["due"] < now, noted["due"] != NEVER
            broken = overdue or ending == r.ENDS or (ending == r.FALLS_SILENT and not timed)
            if broken:
                why = wide(r.OVERDUE if overdue else r.UNFINISHED)
                keeping.breach(program, memory, at, why, wide(noted["position"]), noted["due"])
                keeping.drop(memory, at.seat, wide(clause["future"]), before, note)
            else:
                if noted["warning"] < now:
                    noted["warning"], warns = -NEVER, True
                alarm = min(alarm, noted["due"] if noted["warning"] == -NEVER else min(noted["due"], noted["warning"]))
                before = note
            note = following
        if warns:
            keeping.settle(program, memory, slot, wide(clause["rule"]))
    memory.alarms[slot] = 0 if alarm == NEVER else alarm + (alarm == 0)


@small
def _finish_turn(program: Program, memory: Memory, turn: int, slot: int, then: int) -> None:
    case = memory.cases[slot]
    for number in range(len(program.clauses) if len(memory.findings) and memory.alarms[slot] else 0):
        clause = program.clauses[number]
        note = wide(
            memory.lists[case["seat"], clause["future"]] if clause["future"] >= 0 and not clause["forbids"] else NONE
        )
        while note != NONE and memory.notes[note]["next"] != NONE:
            note = wide(memory.notes[note]["next"])
        if note != NONE and memory.notes[note]["due"] != NEVER:
            at = At(turn, slot, wide(case["seat"]), number, wide(case["length"]))
            keeping.find(memory, at, wide(r.AWAITED), wide(memory.notes[note]["position"]), memory.notes[note]["due"])
    if then != r.WAITS:
        case["closed"] = r.CUT_OFF <= then <= r.ENDS
    memory.counters[0]["lost"] += then == r.IS_FORGOTTEN and memory.alarms[slot] != 0
    if then == r.IS_FORGOTTEN or len(memory.findings) or (case["closed"] and not memory.alarms[slot]):
        keeping.vacate(memory, slot)
    for rule in range(len(memory.before) if then == r.IS_FORGOTTEN else 0):
        memory.forgotten[rule, min(memory.standings[slot, rule], r.BROKEN)] += 1
        keeping.stand(memory, slot, rule, wide(r.UNTOUCHED))
