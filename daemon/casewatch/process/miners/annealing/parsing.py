"""The arcs that cases need under a nesting, and how briefly that nesting describes them.

A case has one reading: a block begins with its first event, and is over at the next event of the branch around it. An
arc joins two nodes of one branch, and the branch's own number stands for its beginning and its end.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from casewatch.arrays import Codes, Floats, Ints
from casewatch.cases.traces import MISSING_END, MISSING_START
from casewatch.kernels import kernel, small
from casewatch.process.miners.annealing.nesting import Nesting
from casewatch.process.variants import Variants

SECONDS_A_UNIT = 7e-9  # of work
CALL_WORK = 8_000  # what a call takes besides its events, in the same units
_UNSEEN = -1


class Parse(NamedTuple):
    arcs: Codes  # [arc, source or target]
    counts: Floats  # by arc: how often it is taken
    needs: Codes  # each variant's distinct arcs, one variant after another
    offsets: Ints  # into `needs`. A variant has none if it needs an arc that was not allowed
    length: float  # nats: the arcs, the choices between them, and the order in which branches took turns
    work: int


class Parser:
    def __init__(self) -> None:
        self._numbers = np.zeros((0, 0), np.int32)  # [source, target]: an arc's number plus one. All 0 between calls

    def parse(self, nesting: Nesting, log: Variants, allowed: Codes | None = None) -> Parse:
        """Any `allowed` arcs keep their numbers."""
        if len(self._numbers) < len(nesting.parents):
            self._numbers = np.zeros((len(nesting.parents) + 16,) * 2, np.int32)
        given = np.zeros((0, 2), np.int32) if allowed is None else allowed
        logarithms = _logarithms(int(np.diff(log.offsets).max(initial=len(nesting.parents))).bit_length())
        return _parse(nesting.array(), nesting.main, log, logarithms, self._numbers, given, allowed is None)


@cache
def _logarithms(bits: int) -> Floats:
    """Of the numbers of so many bits, and of their factorials."""
    logs = np.array([0, *map(math.log, range(1, 2**bits + 2))])
    return np.array([logs, logs.cumsum()])


@kernel
def _parse(
    parents: Codes, main: int, log: Variants, logarithms: Floats, numbers: Codes, given: Codes, may_add: bool
) -> Parse:
    nodes, variants = len(parents), len(log.flags)
    first, sibling, sizes = np.empty(nodes, np.int32), np.empty(nodes, np.int32), np.empty(nodes, np.int32)
    for node in range(nodes):
        first[node], sibling[node], sizes[node] = -1, -1, 1
    for node in range(nodes):
        if node != main:
            sibling[node], first[parents[node]] = first[parents[node]], node
            sizes[parents[node]] += 1
    depth = 1
    for activity in range(main):
        levels, node = 1, activity
        while parents[node] != main:
            levels, node = levels + 1, parents[parents[node]]
        depth = max(depth, levels)
    room = 2 * depth * len(log.activities) + (nodes - main) * variants
    most = min(room, nodes * nodes) + len(given)
    needs, offsets = np.empty(room, np.int32), np.zeros(variants + 1, np.int64)
    arcs, counts, last_in = np.empty((most, 2), np.int32), np.empty(most), np.empty(most, np.int32)
    found = len(given)
    for arc in range(found):
        arcs[arc, 0], arcs[arc, 1], counts[arc], last_in[arc] = given[arc, 0], given[arc, 1], 0, -1
        numbers[given[arc, 0], given[arc, 1]] = arc + 1

    at = np.zeros(nodes, np.int32)  # by branch: the node that it has reached
    events, latest = np.zeros(nodes, np.int32), np.zeros(nodes, np.int32)  # in this run of a block or a branch
    turns = np.zeros((nodes, 2))  # by block, under two codes
    pairs, path, closing = np.zeros((nodes + 1, 2), np.int32), np.zeros(nodes, np.int32), np.zeros(nodes, np.int32)
    logs, factorials, used, work = logarithms[0], logarithms[1], 0, 0
    for variant in range(variants):
        flags, cases, begin, end = (
            log.flags[variant],
            log.cases[variant],
            log.offsets[variant],
            log.offsets[variant + 1],
        )
        at[main], refused = _UNSEEN if flags & MISSING_START else main, False
        for event in range(begin, end + (flags & MISSING_END == 0)):
            # `path` ends with the node that a branch moves on to, and begins with the activity inside that.
            top, path[0], branch = 0, main, main
            if event < end:
                path[0] = log.activities[event]
                while parents[path[top]] != main:
                    path[top + 1] = parents[parents[path[top]]]
                    top += 1
                work += top
                while top and at[branch] == path[top]:
                    block, branch, top = path[top], parents[path[top - 1]], top - 1
                    events[block] += 1
                    events[branch], latest[branch] = events[branch] + 1, events[block]
            unseen, taken, waiting = at[branch] == _UNSEEN, 1, 0
            pairs[0, 0], pairs[0, 1] = at[branch], path[top]
            if at[branch] > main and at[branch] != branch:
                closing[0], waiting = at[branch], 1
            while waiting:
                block, waiting = closing[waiting - 1], waiting - 1
                inner = first[block]
                turns[block, 0] += cases * factorials[events[block]]
                while inner >= 0:
                    pairs[taken, 0], pairs[taken, 1], taken = at[inner], inner, taken + 1
                    if at[inner] > main and at[inner] != inner:
                        closing[waiting], waiting = at[inner], waiting + 1
                    turns[block, 0] -= cases * factorials[events[inner]]
                    rivals = _running(first[block], sibling, latest, latest[inner]) if may_add else 1
                    turns[block, 1] += cases * latest[inner] * (logs[rivals] - logs[rivals - 1])
                    inner = sibling[inner]
            at[branch] = path[top]
            while top:
                block, branch, top = path[top], parents[path[top - 1]], top - 1
                inner = first[block]
                while inner >= 0:
                    at[inner], events[inner], latest[inner] = _UNSEEN if unseen else inner, 0, 0
                    inner = sibling[inner]
                pairs[taken, 0], pairs[taken, 1], taken = at[branch], path[top], taken + 1
                at[branch], events[block], events[branch], latest[branch] = path[top], 1, 1, 1
            work += 1 + taken
            for pair in range(taken):
                source, target = pairs[pair, 0], pairs[pair, 1]
                if source == _UNSEEN:
                    continue
                arc = numbers[source, target] - 1
                if arc < 0:
                    refused = not may_add
                    if refused:
                        break
                    arc, found = found, found + 1
                    numbers[source, target] = found
                    arcs[arc, 0], arcs[arc, 1], counts[arc], last_in[arc] = source, target, 0, -1
                counts[arc] += cases
                if last_in[arc] != variant:
                    last_in[arc], needs[used], used = variant, arc, used + 1
            if refused:
                used = offsets[variant]
                break
        offsets[variant + 1] = used

    length, leaving = 0.0, np.zeros(nodes)
    for arc in range(found):
        numbers[arcs[arc, 0], arcs[arc, 1]] = 0
        leaving[arcs[arc, 0]] += counts[arc]
    for arc in range(found if may_add else 0):
        source, target = arcs[arc, 0], arcs[arc, 1]
        branch = source if source == parents[target] or main <= source == target else parents[source]
        length += logs[sizes[branch]] + (counts[arc] + 0.5) * math.log(leaving[source] / counts[arc])
        length += 0.5 * math.log(counts[arc]) * (counts[arc] < leaving[source])
    for block in range(nodes):
        length += min(turns[block, 0], turns[block, 1])
    return Parse(arcs[:found], counts[:found], needs[:used], offsets, length, work)


@small
def _running(branch: int, sibling: Codes, latest: Codes, until: int) -> int:
    """How many of the branch and its later siblings had an event at or after that one."""
    running = 0
    while branch >= 0:
        running += latest[branch] >= until
        branch = sibling[branch]
    return running
