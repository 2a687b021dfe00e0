"""The firing rule over arrays, directed at a goal.

Only the transitions that the goal needs are fired (a stubborn set, after Valmari), so a branch that runs beside it is
left alone, and the orders of parallel steps are never listed.

A marking is a row of twice as many bytes as there are places. The first half counts tokens. The second is for a case
whose beginning was not seen, and says where a token may lie that no event has shown yet.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from casewatch.arrays import Bools, Codes, Flags, Ints
from casewatch.kernels import part, small
from casewatch.process.concurrency import concurrent_places
from casewatch.process.firing import reached
from casewatch.process.net import PetriNet, Transition

SILENT = -1


class Lists(NamedTuple):
    """List i is `items[starts[i] : starts[i + 1]]`."""

    starts: Codes
    items: Codes


class NetTables(NamedTuple):
    """A column is an activity's place in `PetriNet.activities`. One more column, and transition, ends a case."""

    columns: Codes  # by transition, or SILENT
    inputs: Lists  # by transition, sorted
    outputs: Lists
    producers: Lists  # by place
    detours: Lists  # by place: silent steps that can take its token round a loop that restarts other branches
    goals: Lists  # by column: its transitions
    concurrent: Bools  # [place, place]. It and the next are empty if there is only ever one token
    upstream: Bools  # [place, place]: silent steps lead to the first from the second
    salts: Ints  # a random number for each byte of a marking


class Closure(NamedTuple):
    """The workspace of `needed`. Each has an entry for every transition."""

    member: Bools
    members: Codes
    enabled: Codes


@lru_cache(4)
def tables_of(net: PetriNet) -> NetTables:
    column_of = {activity: column for column, activity in enumerate(net.activities())}
    steps = [*net.transitions, Transition(None, net.final, ())]
    columns = [SILENT if step.activity is None else column_of[step.activity] for step in net.transitions]
    columns.append(len(column_of))
    producers: list[list[int]] = [[] for _ in range(net.places)]
    goals: list[list[int]] = [[] for _ in range(len(column_of) + 1)]
    for number, step in enumerate(steps):
        for place in step.outputs:
            producers[place].append(number)
        if columns[number] != SILENT:
            goals[columns[number]].append(number)
    concurrent = concurrent_places(net)
    upstream = _upstream(net) if len(concurrent) else concurrent
    return NetTables(
        np.array(columns, np.int32),
        _lists([sorted(step.inputs) for step in steps]),
        _lists([step.outputs for step in steps]),
        _lists(producers),
        _lists(_detours(net, upstream)),
        _lists(goals),
        concurrent,
        upstream,
        np.random.default_rng(0).integers(1, 2**48, 2 * net.places),
    )


def closure_for(net: NetTables) -> Closure:
    size = len(net.columns)
    return Closure(np.zeros(size, np.bool_), np.zeros(size, np.int32), np.zeros(size, np.int32))


def first_marking(net: PetriNet, missing_start: bool) -> Flags:
    row = np.zeros(2 * net.places, np.uint8)
    np.add.at(row, np.arange(net.places, len(row)) if missing_start else np.array(net.initial, np.int64), 1)
    return row


def _lists(lists: Sequence[Sequence[int]]) -> Lists:
    return Lists(np.array([0, *accumulate(map(len, lists))], np.int32), np.array([*chain(*lists)], np.int32))


def _upstream(net: PetriNet) -> Bools:
    back: list[list[int]] = [[] for _ in range(net.places)]
    for step in net.transitions:
        for place in step.outputs if step.activity is None else ():
            back[place] += step.inputs
    upstream = np.zeros((net.places, net.places), np.bool_)
    for place, before in enumerate(back):
        upstream[place, list(reached(before, back.__getitem__))] = True
    return upstream


def _detours(net: PetriNet, upstream: Bools) -> list[list[int]]:
    silent = [(number, step) for number, step in enumerate(net.transitions) if step.activity is None]
    looping = np.zeros(net.places, np.bool_)
    for _, join in silent:
        for place in join.inputs if len(join.inputs) > 1 and len(upstream) else ():
            looping |= upstream[place] & upstream[:, place]
    detours: list[list[int]] = [[] for _ in range(net.places)]
    for number, step in silent:
        for place in step.inputs:
            if looping[place] and upstream[place, list(step.outputs)].any():
                detours[place].append(number)
    return detours


@small
def _lacking(net: NetTables, row: Flags, step: int) -> int:
    """An input place without its tokens, or -1."""
    wanted, previous = 0, -1
    for at in range(net.inputs.starts[step], net.inputs.starts[step + 1]):
        place = net.inputs.items[at]
        wanted, previous = wanted + 1 if place == previous else 1, place
        if row[place] < wanted and not row[len(row) // 2 + place]:
            return int(place)
    return -1


@small
def _include(net: NetTables, closure: Closure, size: int, lists: Lists, which: int, visible: bool) -> int:
    for at in range(lists.starts[which], lists.starts[which + 1]):
        step = lists.items[at]
        if not closure.member[step] and (visible or net.columns[step] == SILENT):
            closure.member[step], closure.members[size] = True, step
            size += 1
    return size


@part
def needed(net: NetTables, closure: Closure, row: Flags, goal: int, visible: bool) -> int:
    """How many enabled transitions, left in `closure.enabled`, are of the goal's column or lead towards it.

    The way there is silent unless `visible`.
    """
    size, done, found = _include(net, closure, 0, net.goals, goal, True), 0, 0
    while done < size:
        step = closure.members[done]
        done += 1
        place = _lacking(net, row, step)
        if place >= 0:
            size = _include(net, closure, size, net.producers, place, visible)
            continue
        closure.enabled[found] = step
        found += 1
        for at in range(net.inputs.starts[step], net.inputs.starts[step + 1]):
            place = net.inputs.items[at]
            if row[place]:
                size = _include(net, closure, size, net.detours, place, False)
                continue
            for other in range(len(net.upstream)):  # an unseen token will do, but so may one that is known
                if row[other] and net.upstream[place, other]:
                    size = _include(net, closure, size, net.producers, place, False)
    for at in range(size):
        closure.member[closure.members[at]] = False
    return found


@part
def fire(net: NetTables, row: Flags, step: int, after: Flags) -> int:
    """Fill `after` with the next marking, and give its hash. A step below 0 changes nothing."""
    places = len(row) // 2
    for at in range(len(row)):
        after[at] = row[at]
    if step >= 0:
        for at in range(net.inputs.starts[step], net.inputs.starts[step + 1]):
            place = net.inputs.items[at]
            if after[place]:
                after[place] -= 1
            else:  # it was there unseen, so any other unseen token lies beside it
                for other in range(places):
                    after[places + other] &= len(net.concurrent) > 0 and net.concurrent[place, other]
        for at in range(net.outputs.starts[step], net.outputs.starts[step + 1]):
            after[net.outputs.items[at]] += 1
    key = 0
    for at in range(len(row)):
        key += net.salts[at] * after[at]
    return key
