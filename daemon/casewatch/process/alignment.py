"""Fitness and precision of a state graph, by aligning every case with it.

Fitness is the mean over cases of 1 - cost / (events + shortest run), where the cost is the fewest events to drop and
steps to add. Precision is the share of the steps on offer after a prefix that some case with that prefix takes.
"""

from dataclasses import dataclass
from itertools import count

import numpy as np

from casewatch.arrays import Codes, Floats
from casewatch.kernels import kernel
from casewatch.process.automaton import NO_MOVE, Automaton
from casewatch.process.prefixes import CASES, CUT_OFF, DEPTH, END, ENDING, FIRST_ACTIVITY, NODE, PARENT, Prefixes

STATE_LIMIT = 4096
SOURCE, LABEL, TARGET = range(3)  # the columns of an edge. Edges come in order of source, and state 0 is the start
# The columns of a prefix's weights: what each step on offer after it counts, and what the end counts if on offer;
# then what its own last step earns for having been taken, and what the end earns.
OFFERED, END_OFFERED, TAKEN, END_TAKEN = range(4)
# The results: then the weights of the steps on offer, of those taken, and of the prefixes.
FITNESS, COMPLETE, WORK, ON_OFFER, EARNED, DECISIONS = range(6)
_FAR = 16_000  # costs are capped here, and twice this fits in 16 bits


@dataclass(frozen=True, slots=True)
class Quality:
    fitness: float
    precision: float


def quality_of(automaton: Automaton, prefixes: Prefixes) -> Quality:
    """The usual alignment fitness and precision, as pm4py defines them. For up to STATE_LIMIT states."""
    node_of = {activity: node for node, activity in enumerate(prefixes.activities, FIRST_ACTIVITY)}
    unseen = count(prefixes.nodes)
    labels = np.array([node_of.get(activity) or next(unseen) for activity in automaton.activities], np.int32)
    sources, columns = np.nonzero(automaton.moves != NO_MOVE)
    finished = len(automaton.ends)
    steps = np.column_stack((sources, labels[columns], automaton.moves[sources, columns]))
    ends = np.array([(state, END, finished) for state in np.flatnonzero(automaton.ends)])
    edges = np.concatenate((steps, ends)).astype(np.int32)
    edges = edges[np.argsort(edges[:, SOURCE], kind="stable")]
    tree, weights, results = prefixes.tree, np.zeros((len(prefixes.tree), 4)), np.zeros(6)
    weights[:, OFFERED] = tree[:, CASES] - tree[:, ENDING] - tree[:, CUT_OFF]
    weights[:, TAKEN] = weights[tree[:, PARENT], OFFERED]
    align(edges, finished + 1, next(unseen), tree, weights, 0.0, 0.0, 0.0, results)
    return Quality(float(results[FITNESS]), float(results[EARNED] / results[ON_OFFER]) if results[ON_OFFER] else 1.0)


@kernel
def align(
    edges: Codes,
    states: int,
    nodes: int,
    tree: Codes,
    weights: Floats,
    strayed_weight: float,
    least_fitness: float,
    least_complete: float,
    results: Floats,
) -> bool:
    """Fill `results`. False if a state cannot reach the end, or once fitness and the complete share are both too low.

    A prefix that has deviated counts towards precision with `strayed_weight`, from the state that it aligns best with.
    """
    first_out = np.zeros(states + 1, np.int32)
    first_of = np.zeros(nodes + 2, np.int32)
    offered = np.zeros((states, nodes), np.uint8)
    finished = 0
    for edge in range(len(edges)):
        first_out[edges[edge, SOURCE] + 1] += 1
        first_of[edges[edge, LABEL] + 2] += 1
        offered[edges[edge, SOURCE], edges[edge, LABEL]] = 1
        if edges[edge, LABEL] == END:
            finished = edges[edge, TARGET]
    for state in range(states):
        first_out[state + 1] += first_out[state]
    for node in range(nodes + 1):
        first_of[node + 1] += first_of[node]
    by_label = np.zeros(len(edges), np.int32)
    for edge in range(len(edges)):
        by_label[first_of[edges[edge, LABEL] + 1]] = edge
        first_of[edges[edge, LABEL] + 1] += 1

    width = (states + 15) // 16 * 16  # whole vector registers
    distances = np.zeros((states, width), np.int16)
    queue = np.zeros(states, np.int32)
    work = states * (width + nodes) // 4
    for origin in range(states):
        for state in range(width):
            distances[origin, state] = _FAR
        distances[origin, origin], queue[0], head, tail = 0, origin, 0, 1
        while head < tail:
            state = queue[head]
            head += 1
            work += 4 * (first_out[state + 1] - first_out[state])
            for edge in range(first_out[state], first_out[state + 1]):
                target = edges[edge, TARGET]
                if distances[origin, target] == _FAR:
                    distances[origin, target] = distances[origin, state] + 1
                    queue[tail] = target
                    tail += 1
        if finished == 0 or distances[origin, finished] == _FAR:
            results[WORK] = work
            return False

    # costs[depth, state]: the cheapest alignment of the prefix at that depth that leaves the model in that state.
    deepest, cases = 0, 0
    for row in range(len(tree)):
        deepest = max(deepest, tree[row, DEPTH])
        cases += tree[row, ENDING] + tree[row, CUT_OFF]
    costs = np.zeros((deepest + 1, width), np.int16)
    best = np.zeros((deepest + 1, 2), np.int32)  # the cheapest state, and its cost
    shortest = distances[0, finished] - 1
    lost = on_offer = taken = decisions = deviating = 0.0
    missing_start = False
    for row in range(len(tree)):
        node, depth = tree[row, NODE], tree[row, DEPTH]
        state = cost = 0
        if depth == 0:
            missing_start = node == END
            for column in range(width):
                costs[0, column] = 0 if missing_start else distances[0, column]
        else:
            state, cost = best[depth - 1, 0], best[depth - 1, 1]
            if not missing_start and offered[state, node]:
                taken += weights[row, TAKEN] * (strayed_weight if cost else 1.0)
            cost += 1
            for column in range(width):
                costs[depth, column] = min(np.int16(costs[depth - 1, column] + 1), np.int16(_FAR))
            for at in range(first_of[node], first_of[node + 1]):
                target, reaching = edges[by_label[at], TARGET], costs[depth - 1, edges[by_label[at], SOURCE]]
                if reaching <= cost:
                    state, cost = target, reaching
                if reaching < costs[depth, target]:
                    work += 16 + width // 2
                    for column in range(width):
                        costs[depth, column] = min(costs[depth, column], np.int16(reaching + distances[target, column]))
            work += 24 + width // 4 + 3 * (first_of[node + 1] - first_of[node])
        best[depth, 0], best[depth, 1] = state, cost
        if not missing_start:
            share, can_end = strayed_weight if cost else 1.0, offered[state, END]
            on_offer += share * weights[row, OFFERED] * (first_out[state + 1] - first_out[state] - can_end)
            on_offer += share * weights[row, END_OFFERED] * can_end
            taken += share * weights[row, END_TAKEN] * can_end
            decisions += share * weights[row, OFFERED]
        if tree[row, ENDING] or tree[row, CUT_OFF]:
            whole = costs[depth, finished] - 1
            lost += (tree[row, ENDING] * whole + tree[row, CUT_OFF] * cost) / (depth + shortest)
            deviating += tree[row, ENDING] * (whole > 0) + tree[row, CUT_OFF] * (cost > 0)
            if 1 - lost / cases < least_fitness and 1 - deviating / cases < least_complete:
                results[WORK] = work
                return False
    results[FITNESS], results[COMPLETE], results[WORK] = 1 - lost / cases, 1 - deviating / cases, work
    results[ON_OFFER], results[EARNED], results[DECISIONS] = on_offer, taken, decisions
    return True
