"""The cheapest way to make a case fit a net, by dropping events and adding steps.

It is Dijkstra's search over positions and markings. When that outgrows its room, it settles for the best way to the
furthest position that it has reached, and goes on from there. So time grows only in proportion to the case.
"""

import heapq
from typing import NamedTuple

import numpy as np

from casewatch.arrays import Codes, Flags
from casewatch.kernels import kernel
from casewatch.process.net import PetriNet
from casewatch.process.replay.firing import (
    SILENT,
    Closure,
    NetTables,
    closure_for,
    fire,
    first_marking,
    needed,
    tables_of,
)

EXTRA = -1
_MOST_NODES, _MOST_BYTES = 4096, 1 << 22  # of one search, and of their markings
_PARENT, _POSITION, _REPAIR = range(3)
_NO_REPAIR = -2


class Repair(NamedTuple):
    position: int
    missing: int  # the column of a step that is missing before that position, or EXTRA if the event there is


def align(net: PetriNet, columns: Codes, missing_start: bool, drop_costs: Codes, add_cost: int) -> list[Repair]:
    """`columns` has the end's, unless that is missing. One below 0 is in no transition."""
    tables = tables_of(net)
    found = _align(tables, closure_for(tables), first_marking(net, missing_start), columns, drop_costs, add_cost)
    return [Repair(*repair) for repair in found[1:]]


@kernel
def _align(
    net: NetTables, closure: Closure, first: Flags, columns: Codes, drop_costs: Codes, add_cost: int
) -> list[tuple[int, int]]:
    end, room = len(net.goals.starts) - 2, min(_MOST_NODES, max(_MOST_BYTES // len(first), 256))
    rows, nodes = np.empty((room, len(first)), np.uint8), np.zeros((room, 3), np.int64)
    repairs = [(0, 0)]  # it gives the list a type
    rows[0] = first
    while nodes[0, _POSITION] < len(columns):
        queue, costs, size, best = [(0, -nodes[0, _POSITION], 0)], {(0, 0): 0}, 1, 0
        while queue and size < room and nodes[best, _POSITION] < len(columns):
            cost, _, node = heapq.heappop(queue)
            position = nodes[node, _POSITION]
            if position > nodes[best, _POSITION]:
                best = node
            if position == len(columns):
                break
            goal = int(columns[position])
            for option in range(
                int(goal == end), 1 + (needed(net, closure, rows[node], goal, True) if goal >= 0 else 0)
            ):
                if size == room:
                    break
                step, read, more, repair = -1, 1, int(drop_costs[position]), EXTRA
                if option:
                    step = int(closure.enabled[option - 1])
                    read, more, repair = int(net.columns[step] == goal), 0, _NO_REPAIR
                    if not read and net.columns[step] != SILENT:
                        more, repair = add_cost, int(net.columns[step])
                key = position + read, fire(net, rows[node], step, rows[size])
                if key not in costs or cost + more < costs[key]:
                    costs[key] = cost + more
                    nodes[size, _PARENT], nodes[size, _POSITION], nodes[size, _REPAIR] = node, position + read, repair
                    heapq.heappush(queue, (cost + more, -position - read, size))  # of equals, the furthest goes first
                    size += 1
        if not best:  # not even one event was read, so give this one up
            repairs.append((nodes[0, _POSITION], EXTRA))
            nodes[0, _POSITION] += 1
            continue
        node, settled = best, len(repairs)
        while node:
            if nodes[node, _REPAIR] != _NO_REPAIR:
                repairs.insert(settled, (nodes[nodes[node, _PARENT], _POSITION], nodes[node, _REPAIR]))
            node = nodes[node, _PARENT]
        rows[0], nodes[0, _POSITION] = rows[best], nodes[best, _POSITION]
    return repairs
