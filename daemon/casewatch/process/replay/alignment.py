"""The cheapest way to make a case fit a net, by dropping events and adding steps.

It is Dijkstra's search over positions and markings. When that outgrows its room, it settles for the best way to the
furthest position that it has reached, and goes on from there. So time grows only in proportion to the case.
"""

import heapq
from typing import NamedTuple

import numpy as np

from casewatch.arrays import Codes, Flags, Ints
from casewatch.kernels import kernel, small, wide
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
_PARENT, _POSITION, _REPAIR, _COST, _MARKING = range(5)  # of a node
_NO_REPAIR = -2


class Repair(NamedTuple):
    position: int
    missing: int  # the column of a step that is missing before that position, or EXTRA if the event there is


def align(net: PetriNet, columns: Codes, missing_start: bool, drop_costs: Codes, add_cost: int) -> list[Repair]:
    """`columns` has the end's, unless that is missing. One below 0 is in no transition."""
    tables, first = tables_of(net), first_marking(net, missing_start)
    room = min(_MOST_NODES, max(_MOST_BYTES // len(first), 256))
    closure, rows, nodes = closure_for(tables), np.empty((room, len(first)), np.uint8), np.empty((room, 5), np.int64)
    rows[0], nodes[0] = first, 0
    repairs: list[Repair] = []
    while (position := int(nodes[0, _POSITION])) < len(columns):
        best = _search(tables, closure, columns, drop_costs, add_cost, rows, nodes, np.zeros(2 * room, np.int32))
        if not best:  # not even one event was read, so give this one up
            repairs.append(Repair(position, EXTRA))
            nodes[0, _POSITION] += 1
            continue
        node, settled = best, len(repairs)
        while node:
            node, repair = nodes.item(node, _PARENT), nodes.item(node, _REPAIR)
            if repair != _NO_REPAIR:
                repairs.insert(settled, Repair(nodes.item(node, _POSITION), repair))
        rows[0], nodes[0, _POSITION] = rows[best], nodes[best, _POSITION]
    return repairs


@kernel
def _search(
    net: NetTables,
    closure: Closure,
    columns: Codes,
    drop_costs: Codes,
    add_cost: int,
    rows: Flags,
    nodes: Ints,
    cheapest: Codes,
) -> int:
    """The node that gets furthest from node 0. `cheapest` is a hash table of the nodes, by position and marking."""
    end, queue, size, best = len(net.goals.starts) - 2, [(0, -nodes[0, _POSITION], 0)], 1, 0
    while queue and size < len(nodes):
        cost, _, node = heapq.heappop(queue)
        position = nodes[node, _POSITION]
        if position > nodes[best, _POSITION]:
            best = node
        if position == len(columns):
            break
        goal = wide(columns[position])
        for option in range(wide(goal == end), 1 + (needed(net, closure, rows[node], goal, True) if goal >= 0 else 0)):
            if size == len(nodes):
                break
            step, read, more, repair = -1, 1, wide(drop_costs[position]), EXTRA
            if option:
                step = wide(closure.enabled[option - 1])
                read, more, repair = wide(net.columns[step] == goal), 0, _NO_REPAIR
                if not read and net.columns[step] != SILENT:
                    more, repair = add_cost, wide(net.columns[step])
            new = nodes[size]
            new[_PARENT], new[_POSITION], new[_REPAIR], new[_COST] = node, position + read, repair, cost + more
            new[_MARKING] = fire(net, rows[node], step, rows[size])
            slot = _slot(nodes, cheapest, new[_MARKING], new[_POSITION])
            if not cheapest[slot] or new[_COST] < nodes[cheapest[slot], _COST]:
                cheapest[slot] = size
                heapq.heappush(queue, (cost + more, -position - read, size))  # of equals, the furthest goes first
                size += 1
    return best


@small
def _slot(nodes: Ints, cheapest: Codes, marking: int, position: int) -> int:
    slot = (marking + 40_503 * position) % len(cheapest)
    while cheapest[slot] and (
        nodes[cheapest[slot], _MARKING] != marking or nodes[cheapest[slot], _POSITION] != position
    ):
        slot = (slot + 1) % len(cheapest)
    return slot
