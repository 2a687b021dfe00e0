"""The parts of the kernel that keep its memory: seats, notes, and how each case stands with each rule."""

from typing import NamedTuple

from casewatch.checks.declared import records as r
from casewatch.checks.declared.comparing import time_after
from casewatch.checks.declared.records import NEVER, NONE, Events, Memory, Program
from casewatch.kernels import small, wide


class At(NamedTuple):
    turn: int
    slot: int
    seat: int
    clause: int
    position: int  # of the event in hand, or the case's length


@small
def restart(memory: Memory, slot: int, start: int, cut: bool) -> None:
    counters, case = memory.counters[0], memory.cases[slot]
    vacate(memory, slot)
    if counters["free_seat"] == NONE:
        counters["seats"] += 1
        counters["free_seat"] = counters["seats"]
    seat = counters["free_seat"]
    counters["free_seat"], memory.lists[seat, 0] = memory.lists[seat, 0], NONE
    case["seat"], case["start"], case["length"], case["cut"] = seat, start, 0, cut
    for rule in range(len(memory.before)):
        if memory.standings[slot, rule] != r.UNTOUCHED:
            stand(memory, slot, rule, wide(r.UNTOUCHED))


@small
def vacate(memory: Memory, slot: int) -> None:
    counters, seat = memory.counters[0], wide(memory.cases[slot]["seat"])
    if seat != NONE:
        for which in range(memory.lists.shape[1]):
            drop_all(memory, seat, which)
        memory.lists[seat, 0], counters["free_seat"] = counters["free_seat"], seat
        memory.cases[slot]["seat"] = memory.alarms[slot] = 0


@small
def settle(program: Program, memory: Memory, slot: int, rule: int) -> None:
    """For a rule that applies to the case."""
    standing, seat = wide(r.KEPT), memory.cases[slot]["seat"]
    if memory.standings[slot, rule] >= r.BROKEN:
        return
    for clause in program.clauses[program.rule_starts[rule] : program.rule_starts[rule + 1]]:
        note = wide(memory.lists[seat, clause["future"]] if clause["future"] >= 0 and not clause["forbids"] else NONE)
        while note != NONE:
            standing = max(standing, r.NEARLY_DUE if memory.notes[note]["warning"] == -NEVER else r.PENDING)
            note = wide(NONE if clause["warning"] == NEVER else memory.notes[note]["next"])
    stand(memory, slot, rule, standing)


@small
def breach(program: Program, memory: Memory, at: At, why: int, other: int, due: int) -> None:
    rule = wide(program.clauses[at.clause]["rule"])
    standing = max(wide(memory.standings[at.slot, rule]) + 1, r.BROKEN)
    if standing < r.BROKEN + program.most_breaches:
        stand(memory, at.slot, rule, standing)
        if len(memory.findings):
            find(memory, at, why, other, due)


@small
def find(memory: Memory, at: At, why: int, other: int, due: int) -> None:
    finding = memory.findings[memory.counters[0]["findings"]]
    memory.counters[0]["findings"] += 1
    finding["turn"], finding["clause"], finding["position"] = at.turn, at.clause, at.position
    finding["why"], finding["other"], finding["due"] = why, other, due


@small
def stand(memory: Memory, slot: int, rule: int, standing: int) -> None:
    old = wide(memory.standings[slot, rule])
    if max(old, standing) >= r.NEARLY_DUE:
        stir(memory, slot)
    memory.totals[rule, min(old, r.BROKEN)] -= 1
    memory.totals[rule, min(standing, r.BROKEN)] += 1
    memory.standings[slot, rule] = standing


@small
def stir(memory: Memory, slot: int) -> None:
    """Few turns change anything that alerts, so only those keep the standings to compare with."""
    for rule in range(0 if memory.counters[0]["stirred"] else len(memory.before)):
        memory.before[rule] = memory.standings[slot, rule]
    memory.counters[0]["stirred"] = 1


@small
def tell_changes(memory: Memory, turn: int, slot: int, time: int, by_time: bool, was_closed: bool) -> None:
    for rule in range(len(memory.before)):
        standing = memory.standings[slot, rule]
        if standing != memory.before[rule] and max(standing, memory.before[rule]) >= r.NEARLY_DUE:
            change = memory.changes[memory.counters[0]["changes"]]
            memory.counters[0]["changes"] += 1
            change["turn"], change["rule"], change["standing"] = turn, rule, standing
            change["time"], change["by_time"], change["closed"] = time, by_time, was_closed


@small
def worst(memory: Memory, slot: int) -> int:
    standing = 0
    for rule in range(len(memory.before)):
        standing = max(standing, memory.standings[slot, rule])
    return standing


@small
def remember(program: Program, memory: Memory, events: Events, at: At, event: int, which: int) -> None:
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
def drop(memory: Memory, seat: int, which: int, before: int, note: int) -> None:
    counters = memory.counters[0]
    if before == NONE:
        memory.lists[seat, which] = memory.notes[note]["next"]
    else:
        memory.notes[before]["next"] = memory.notes[note]["next"]
    memory.notes[note]["next"], counters["free_note"] = counters["free_note"], note
    counters["used_notes"] -= 1


@small
def drop_all(memory: Memory, seat: int, which: int) -> None:
    while memory.lists[seat, which] > NONE:
        drop(memory, seat, which, wide(NONE), wide(memory.lists[seat, which]))
    memory.lists[seat, which] = NONE
