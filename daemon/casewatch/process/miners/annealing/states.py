"""The states that a causal matrix can reach, found quickly enough to do it for every candidate."""

from array import array
from functools import lru_cache

import numpy as np

from casewatch.arrays import Codes, Flags, Ints
from casewatch.kernels import inline, kernel
from casewatch.process.miners.annealing.matrix import (
    INPUT,
    MOST_SETS,
    OUTPUT,
    Condition,
    Matrix,
    bindings,
    members,
    ordered,
)
from casewatch.process.prefixes import END, START

UNSOUND = -1
STATES, WORK = range(2)  # the counts


def encoded(matrix: Matrix) -> Codes:
    """Each node's outputs, then each node's inputs, as the kernels read them."""
    parts = [*map(_encoded_outputs, matrix.sides[OUTPUT]), *map(_encoded_inputs, matrix.sides[INPUT])]
    return np.frombuffer(b"".join(parts), np.int32)


@lru_cache(1 << 14)
def _encoded_outputs(condition: Condition) -> bytes:
    """The number of sets and of successors; then each successor, with a bit for every set that holds it."""
    choices = ordered(condition)
    numbers = [len(choices), len(members(condition))]
    for node in members(condition):
        numbers += [node, sum(1 << bit for bit, choice in enumerate(choices[:MOST_SETS]) if node in choice)]
    return array("i", numbers).tobytes()


@lru_cache(1 << 14)
def _encoded_inputs(condition: Condition) -> bytes:
    """The number of sets and of bindings; then each binding's length and predecessors."""
    groups = bindings(condition)
    return array("i", [len(condition), len(groups), *(n for group in groups for n in (len(group), *group))]).tobytes()


@inline
def read_outputs(code: Codes, needs: Flags, gives: Flags) -> tuple[int, int]:
    """Fill `gives[a]` with a's tokens, as bits, and `needs[a, b]` with those of them that b takes.

    Gives where the inputs begin in `code`, or UNSOUND after too many sets; and the number of arcs.
    """
    at = arcs = 0
    for node in range(len(gives)):
        if code[at] > MOST_SETS:
            return UNSOUND, 0
        gives[node] = (1 << code[at]) - 1
        arcs += code[at + 1]
        for successor in range(code[at + 1]):
            needs[node, code[at + 2 + 2 * successor]] = code[at + 3 + 2 * successor]
        at += 2 + 2 * code[at + 1]
    return at, arcs


@kernel
def unfold(code: Codes, salts: Ints, limit: int, edges: Codes, counts: Codes) -> int:
    """Fill `edges` with (state, node, next state), and give their number.

    UNSOUND if a set can get a second token, a case can get stuck or end with tokens left, an arc is never used, or
    there are more than `limit` states. Whether every state can reach the end is left to the alignment.
    """
    nodes = len(salts)  # a random number a node
    needs, gives = np.zeros((nodes, nodes), np.uint8), np.zeros(nodes, np.uint8)
    at, arcs = read_outputs(code, needs, gives)
    counts[WORK] = nodes * (2 * nodes + limit) // 16
    if at == UNSOUND:
        return UNSOUND
    # Each binding is chained under its first predecessor, so a state looks only at those that it may enable.
    latest = np.zeros(nodes, np.int32)
    chain = np.zeros((len(code), 2), np.int32)  # at a binding's place in `code`: its node, and the binding before
    for node in range(nodes):
        at += 2
        for _ in range(code[at - 1]):
            chain[at, 0], chain[at, 1] = node, latest[code[at + 1]]
            latest[code[at + 1]] = at
            at += 1 + code[at]

    tokens = np.zeros((limit + 1, nodes), np.uint8)
    keys = np.zeros(limit + 1, np.int64)  # a hash of each state's tokens that can be updated by addition
    used = np.zeros((nodes, nodes), np.uint8)
    fired_in = np.zeros(nodes, np.int32)
    tokens[0, START], keys[0] = gives[START], salts[START] * gives[START]
    states, state, found = 1, 0, 0
    while state < states:
        found_before = found
        counts[WORK] += 2 * nodes
        for holder in range(nodes):
            binding = latest[holder] if tokens[state, holder] else 0
            while binding:
                at, node, binding = binding, chain[binding, 0], chain[binding, 1]
                enabled, key, own = True, keys[state] + salts[node] * gives[node], tokens[state, node]
                for member in range(at + 1, at + 1 + code[at]):
                    source = code[member]
                    enabled &= tokens[state, source] & needs[source, node] == needs[source, node]
                    key -= salts[source] * needs[source, node]
                    if source == node:
                        own ^= needs[node, node]
                if not enabled:
                    continue
                if own or fired_in[node] == state + 1 or (node == END and key) or found == len(edges):
                    return UNSOUND
                fired_in[node] = state + 1
                target = 0
                while target < states and keys[target] != key:
                    target += 1
                counts[WORK] += 30 + target
                for member in range(at + 1, at + 1 + code[at]):
                    arcs -= used[code[member], node] == 0
                    used[code[member], node] = 1
                if target == states:
                    if states == limit:
                        return UNSOUND
                    for other in range(nodes):
                        tokens[target, other] = tokens[state, other]
                    for member in range(at + 1, at + 1 + code[at]):
                        tokens[target, code[member]] ^= needs[code[member], node]
                    tokens[target, node], keys[target] = gives[node], key
                    states += 1
                edges[found, 0], edges[found, 1], edges[found, 2] = state, node, target
                found += 1
        if found == found_before and keys[state]:
            return UNSOUND
        state += 1
    counts[STATES] = states
    return UNSOUND if arcs else found
