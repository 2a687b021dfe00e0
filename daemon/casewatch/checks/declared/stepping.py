"""Takes cases through the clauses, an event at a time. Open cases and whole logs go through this one kernel."""

from typing import NamedTuple

from casewatch.arrays import Records
from casewatch.checks.declared import records as r
from casewatch.checks.declared.clauses import Form, Scope
from casewatch.checks.declared.comparing import holds, time_after
from casewatch.checks.declared.records import NEVER, NONE, Events, Memory, Program
from casewatch.kernels import AHEAD, lean_kernel, prefetch, small, wide

_EVENT, _PAIR, _AT_MOST, _AT_LEAST, _FIRST, _LAST, _UNIQUE = map(int, Form)
_ANYWHERE, _ALTERNATE, _CHAIN = map(int, Scope)
_NO_EVENT = -1


class _At(NamedTuple):
    turn: int
    slot: int
    seat: int
    clause: int
    position: int  # of the event in hand, or the case's length


@lean_kernel
def take_turns(program: Program, memory: Memory, events: Events, turns: Records, at: int) -> int:
    """Stops before the first turn for which `memory` may lack room."""
    counters, rules = memory.counters[0], len(memory.before)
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
            _stir(memory, slot)
        if turn["restarts"] and not by_time:
            _restart(memory, slot, events.times[turn["first"]], turn["cut"])
        stop = turn["first"] if by_time else turn["stop"]
        for event in range(turn["first"], stop + 1):
            now = events.times[event] if event < stop else time + 1 if by_time else turn["now"]
            ending = turn["then"] if event == stop and not by_time else r.WAITS
            if r.CUT_OFF <= ending <= r.ENDS or (memory.alarms[slot] != 0 and memory.alarms[slot] < now):
                _review(program, memory, at, slot, now, wide(ending))
            if event < stop:
                _take_event(program, memory, events, at, slot, event)
        for rule in range(rules if counters["stirred"] and len(memory.changes) else 0):
            standing = memory.standings[slot, rule]
            if standing != memory.before[rule] and max(standing, memory.before[rule]) >= r.NEARLY_DUE:
                change = memory.changes[counters["changes"]]
                counters["changes"] += 1
                change["turn"], change["rule"], change["standing"] = at, rule, standing
                change["time"], change["by_time"], change["closed"] = time, by_time, was_closed
        if not by_time:
            worst = 0
            for rule in range(rules):
                worst = max(worst, memory.standings[slot, rule])
            turn["broken"] = worst >= r.BROKEN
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
        at, clause = (
            _At(turn, slot, wide(case["seat"]), wide(listener["clause"]), position),
            program.clauses[listener["clause"]],
        )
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
            _drop_all(memory, at.seat, wide(future))
            if not activates:
                _note(program, memory, events, at, event, wide(future))
        else:
            memory.lists[at.seat, clause["past"]] -= activates or answers  # a count, below any note's number
            count = -memory.lists[at.seat, clause["past"]]
            fails = form == _AT_MOST and activates and count > clause["count"]
            if form == _AT_LEAST and count >= clause["count"]:
                _drop_all(memory, at.seat, wide(future))
            elif form == _AT_LEAST and position == 0:
                _note(program, memory, events, at, event, wide(future))
        if fails:
            latest = memory.lists[at.seat, clause["past"]] if form == _PAIR else NONE
            other = _NO_EVENT if latest == NONE else memory.notes[latest]["position"]
            _breach(program, memory, at, wide(r.FAILED), wide(other), wide(0))
        if form == _PAIR and clause["past"] >= 0:
            if (
                clause["scope"] == _CHAIN
                or (clause["scope"] == _ALTERNATE and activates)
                or (answers and clause["latest_only"])
            ):
                _drop_all(memory, at.seat, wide(clause["past"]))
            if answers:
                _note(program, memory, events, at, event, wide(clause["past"]))
        if activates or (not clause["forbids"] and (owed or form in (_AT_LEAST, _LAST))):
            _settle(program, memory, slot, wide(clause["rule"]))


@small
def _pair(
    program: Program, memory: Memory, events: Events, at: _At, event: int, activates: bool, answers: bool
) -> bool:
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
            _breach(program, memory, at, wide(r.FORBIDDEN if met else r.INTERRUPTED), other, wide(0))
        if last_chance or (met and not forbids):
            _drop(memory, at.seat, future, before, note)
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
        _breach(program, memory, at, wide(r.FORBIDDEN), wide(memory.notes[note]["position"]), wide(0))
    if future >= 0 and (forbids or note == NONE):
        if forbids and clause["latest_only"]:
            _drop_all(memory, at.seat, future)
        _note(program, memory, events, at, event, future)
    return note == NONE and future < 0 and not forbids


@small
def _in_time(program: Program, memory: Memory, at: _At, note: int, time: int) -> bool:
    earliest = time_after(program, at.clause, memory.notes[note]["time"], program.clauses[at.clause]["least"])
    return bool(earliest <= time <= memory.notes[note]["due"])


@small
def _review(program: Program, memory: Memory, turn: int, slot: int, now: int, ending: int) -> None:
    """Looks at all that the case still owes. A case that closes keeps only its deadlines."""
    case, alarm, closes = memory.cases[slot], NEVER, r.CUT_OFF <= ending <= r.ENDS
    for number in range(len(program.clauses) if case["seat"] != NONE else 0):
        at, clause = _At(turn, slot, wide(case["seat"]), number, wide(case["length"])), program.clauses[number]
        if closes and clause["past"] >= 0:
            _drop_all(memory, at.seat, wide(clause["past"]))
        if closes and clause["future"] >= 0 and clause["forbids"]:
            _drop_all(memory, at.seat, wide(clause["future"]))
        if clause["future"] < 0 or clause["forbids"]:
            continue
        before, note, warns = wide(NONE), wide(memory.lists[at.seat, clause["future"]]), False
        while note != NONE:
            noted, following = memory.notes[note], wide(memory.notes[note]["next"])
            overdue, timed = noted["due"] < now, noted["due"] != NEVER
            broken = overdue or ending == r.ENDS or (ending == r.FALLS_SILENT and not timed)
            if broken:
                _breach(
                    program,
                    memory,
                    at,
                    wide(r.OVERDUE if overdue else r.UNFINISHED),
                    wide(noted["position"]),
                    noted["due"],
                )
                _drop(memory, at.seat, wide(clause["future"]), before, note)
            else:
                if noted["warning"] < now:
                    noted["warning"], warns = -NEVER, True
                alarm = min(alarm, noted["due"] if noted["warning"] == -NEVER else min(noted["due"], noted["warning"]))
                before = note
            note = following
        if warns:
            _settle(program, memory, slot, wide(clause["rule"]))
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
            at = _At(turn, slot, wide(case["seat"]), number, wide(case["length"]))
            _find(memory, at, wide(r.AWAITED), wide(memory.notes[note]["position"]), memory.notes[note]["due"])
    if then != r.WAITS:
        case["closed"] = r.CUT_OFF <= then <= r.ENDS
    memory.counters[0]["lost"] += then == r.IS_FORGOTTEN and memory.alarms[slot] != 0
    if then == r.IS_FORGOTTEN or len(memory.findings) or (case["closed"] and not memory.alarms[slot]):
        _vacate(memory, slot)
    for rule in range(len(memory.before) if then == r.IS_FORGOTTEN else 0):
        memory.forgotten[rule, min(memory.standings[slot, rule], r.BROKEN)] += 1
        _stand(memory, slot, rule, wide(r.UNTOUCHED))


@small
def _restart(memory: Memory, slot: int, start: int, cut: bool) -> None:
    counters, case = memory.counters[0], memory.cases[slot]
    _vacate(memory, slot)
    if counters["free_seat"] == NONE:
        counters["seats"] += 1
        counters["free_seat"] = counters["seats"]
    seat = counters["free_seat"]
    counters["free_seat"], memory.lists[seat, 0] = memory.lists[seat, 0], NONE
    case["seat"], case["start"], case["length"], case["cut"] = seat, start, 0, cut
    for rule in range(len(memory.before)):
        if memory.standings[slot, rule] != r.UNTOUCHED:
            _stand(memory, slot, rule, wide(r.UNTOUCHED))


@small
def _vacate(memory: Memory, slot: int) -> None:
    counters, seat = memory.counters[0], wide(memory.cases[slot]["seat"])
    if seat != NONE:
        for which in range(memory.lists.shape[1]):
            _drop_all(memory, seat, which)
        memory.lists[seat, 0], counters["free_seat"] = counters["free_seat"], seat
        memory.cases[slot]["seat"] = memory.alarms[slot] = 0


@small
def _settle(program: Program, memory: Memory, slot: int, rule: int) -> None:
    """For a rule that applies to the case."""
    standing, seat = wide(r.KEPT), memory.cases[slot]["seat"]
    if memory.standings[slot, rule] >= r.BROKEN:
        return
    for clause in program.clauses[program.rule_starts[rule] : program.rule_starts[rule + 1]]:
        note = wide(memory.lists[seat, clause["future"]] if clause["future"] >= 0 and not clause["forbids"] else NONE)
        while note != NONE:
            standing = max(standing, r.NEARLY_DUE if memory.notes[note]["warning"] == -NEVER else r.PENDING)
            note = wide(NONE if clause["warning"] == NEVER else memory.notes[note]["next"])
    _stand(memory, slot, rule, standing)


@small
def _breach(program: Program, memory: Memory, at: _At, why: int, other: int, due: int) -> None:
    rule = wide(program.clauses[at.clause]["rule"])
    standing = max(wide(memory.standings[at.slot, rule]) + 1, r.BROKEN)
    if standing < r.BROKEN + program.most_breaches:
        _stand(memory, at.slot, rule, standing)
        if len(memory.findings):
            _find(memory, at, why, other, due)


@small
def _find(memory: Memory, at: _At, why: int, other: int, due: int) -> None:
    finding = memory.findings[memory.counters[0]["findings"]]
    memory.counters[0]["findings"] += 1
    finding["turn"], finding["clause"], finding["position"] = at.turn, at.clause, at.position
    finding["why"], finding["other"], finding["due"] = why, other, due


@small
def _stand(memory: Memory, slot: int, rule: int, standing: int) -> None:
    old = wide(memory.standings[slot, rule])
    if max(old, standing) >= r.NEARLY_DUE:
        _stir(memory, slot)
    memory.totals[rule, min(old, r.BROKEN)] -= 1
    memory.totals[rule, min(standing, r.BROKEN)] += 1
    memory.standings[slot, rule] = standing


@small
def _stir(memory: Memory, slot: int) -> None:
    """Few turns change anything that alerts, so only those keep the standings to compare with."""
    for rule in range(0 if memory.counters[0]["stirred"] else len(memory.before)):
        memory.before[rule] = memory.standings[slot, rule]
    memory.counters[0]["stirred"] = 1


@small
def _note(program: Program, memory: Memory, events: Events, at: _At, event: int, which: int) -> None:
    counters, clause, time = memory.counters[0], program.clauses[at.clause], events.times[event]
    if counters["free_note"] == NONE:
        counters["notes"] += 1
        counters["free_note"] = counters["notes"]
    note = counters["free_note"]
    noted = memory.notes[note]
    counters["free_note"], noted["next"], memory.lists[at.seat, which] = (
        noted["next"],
        memory.lists[at.seat, which],
        note,
    )
    counters["used_notes"] += 1
    noted["time"], noted["position"] = time, at.position
    noted["due"] = time_after(program, at.clause, time, clause["most"])
    noted["warning"] = time_after(program, at.clause, time, clause["warning"])
    for column in range(memory.noted_values.shape[1]):
        memory.noted_values[note, column] = events.values[event, column]
    alarm = min(noted["due"], noted["warning"])
    if which == clause["future"] and not clause["forbids"] and alarm < (memory.alarms[at.slot] or NEVER):
        memory.alarms[at.slot] = alarm + (alarm == 0)


@small
def _drop(memory: Memory, seat: int, which: int, before: int, note: int) -> None:
    counters = memory.counters[0]
    if before == NONE:
        memory.lists[seat, which] = memory.notes[note]["next"]
    else:
        memory.notes[before]["next"] = memory.notes[note]["next"]
    memory.notes[note]["next"], counters["free_note"] = counters["free_note"], note
    counters["used_notes"] -= 1


@small
def _drop_all(memory: Memory, seat: int, which: int) -> None:
    while memory.lists[seat, which] > NONE:
        _drop(memory, seat, which, wide(NONE), wide(memory.lists[seat, which]))
    memory.lists[seat, which] = NONE
