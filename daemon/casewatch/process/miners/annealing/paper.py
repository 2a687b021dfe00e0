"""The annealing paper's own objective, swap move and random matrix (Mirmozaffari, Zandieh and Hejazi)."""

from itertools import combinations
from random import Random

import numpy as np

from casewatch.arrays import Codes, Flags, Floats
from casewatch.kernels import inline, kernel
from casewatch.process.miners.annealing.encoding import UNSOUND, encoded, read_outputs
from casewatch.process.miners.annealing.matrix import END, FIRST_ACTIVITY, OUTPUT, START, Matrix, beside, members, only
from casewatch.process.miners.annealing.prefixes import CASES, CUT_OFF, DEPTH, ENDING, NODE, prefix_tree, usual_order
from casewatch.process.miners.annealing.search import REJECTED, Schedule
from casewatch.process.variants import Variants

_RUNS = 32  # of the model, to see how many loop
_ARCS_A_NODE = 1.5
_NEW_SET = 0.2  # the chance that an arc is parallel to the others at one of its ends, rather than an alternative


def paper_schedule(generations: int, cloud: bool) -> Schedule:
    """A typical loss of a tenth is accepted nine times in ten at first; a thousandth is almost never at the end."""
    return Schedule(1.0, 1e-4, generations, cloud)


class Paper:
    """0.5 Z1 + 0.4 Z2 + 0.1 Z3, of any matrix, sound or not."""

    def __init__(self, log: Variants, activities: int, random: Random) -> None:
        self.work = 0.0
        self._tree, self._nodes, self._random = prefix_tree(log), FIRST_ACTIVITY + activities, random
        # The upper triangle, with the activities in their usual order, as the paper's letters are.
        self._cells = list(combinations([START, *usual_order(log), END], 2))
        self._dice = np.random.default_rng(0).random((_RUNS, 4 * self._nodes))

    def random_matrix(self) -> Matrix:
        matrix = Matrix.of_arcs(self._nodes, ())
        for cell in self._random.sample(self._cells, min(round(_ARCS_A_NODE * self._nodes), len(self._cells))):
            self._flip(matrix, *cell)
        return matrix

    def neighbour(self, matrix: Matrix) -> Matrix | None:
        """Swap two cells of the upper triangle."""
        self.work += 3e-6
        cells = self._random.choice(self._cells), self._random.choice(self._cells)
        if sum(target in matrix.neighbours(OUTPUT, source) for source, target in cells) != 1:
            return None
        changed = matrix.copy()
        for cell in cells:
            self._flip(changed, *cell)
        return changed

    def _flip(self, matrix: Matrix, source: int, target: int) -> None:
        if target in matrix.neighbours(OUTPUT, source):
            matrix.cut(OUTPUT, source, target)
            return
        for conditions, here, there in zip(matrix.sides, (target, source), (source, target), strict=True):
            if conditions[here] and self._random.random() > _NEW_SET:
                conditions[here] = beside(conditions[here], there, self._random.choice(members(conditions[here])))
            else:
                conditions[here] |= only(there)

    def shares(self, matrix: Matrix) -> tuple[float, float, float]:
        """Z1, the cases that complete properly; Z2, the events that parse; Z3, the model's runs without a loop."""
        self.work += 2e-5 + 3e-8 * len(self._tree) + 5e-7 * self._nodes**2
        return _replay(encoded(matrix), self._nodes, self._tree, self._dice)

    def value(self, matrix: Matrix, floor: float = REJECTED) -> float:
        complete, parsed, loop_free = self.shares(matrix)
        return 0.5 * complete + 0.4 * parsed + 0.1 * loop_free


@kernel
def _replay(code: Codes, nodes: int, tree: Codes, dice: Floats) -> tuple[float, float, float]:
    """Token replay. An event that is not enabled happens all the same, so that what follows it can still parse."""
    needs, gives = np.zeros((nodes, nodes), np.uint8), np.zeros(nodes, np.uint8)
    at = read_outputs(code, needs, gives)[0]
    if at == UNSOUND:
        return 0.0, 0.0, 0.0
    inputs = np.zeros(nodes, np.int32)
    for node in range(nodes):
        inputs[node] = at + 1
        at += 2
        for _ in range(code[at - 1]):
            at += 1 + code[at]

    tokens = np.zeros((tree[:, DEPTH].max() + 1, nodes), np.uint8)
    proper = np.zeros(len(tokens), np.bool_)
    cases = complete = events = parsed = 0
    missing_start = False
    for row in range(len(tree)):
        node, depth = tree[row, NODE], tree[row, DEPTH]
        missing_start = node == END if depth == 0 else missing_start
        if missing_start:
            continue
        for other in range(nodes):
            tokens[depth, other] = tokens[depth - 1, other] if depth else 0
        proper[depth] = True
        if depth:
            binding = _enabled(code, inputs[node], needs, tokens[depth], node)
            _take(code, binding, needs, tokens[depth], node)
            events += tree[row, CASES]
            parsed += tree[row, CASES] * (binding > 0)
            proper[depth] = proper[depth - 1] and binding > 0 and tokens[depth, node] == 0
        tokens[depth, node] = gives[node]
        cases += tree[row, ENDING] + tree[row, CUT_OFF]
        complete += tree[row, CUT_OFF] * proper[depth]
        if tree[row, ENDING] and proper[depth]:
            last = tokens[depth].copy()
            binding = _enabled(code, inputs[END], needs, last, END)
            _take(code, binding, needs, last, END)
            complete += tree[row, ENDING] * (binding > 0 and last.max() == 0)

    looping = 0
    options = np.zeros((nodes, 2), np.int32)
    for run in range(len(dice)):
        marking, done = np.zeros(nodes, np.uint8), np.zeros(nodes, np.bool_)
        marking[START] = gives[START]
        for die in dice[run]:
            count = 0
            for node in range(nodes):
                options[count, 0], options[count, 1] = node, _enabled(code, inputs[node], needs, marking, node)
                count += options[count, 1] > 0
            node, binding = options[int(die * count), 0], options[int(die * count), 1]
            if count == 0 or node == END or done[node]:
                looping += count > 0 and done[node]
                break
            _take(code, binding, needs, marking, node)
            marking[node], done[node] = gives[node], True
    return complete / cases, parsed / events, 1 - looping / len(dice)


@inline
def _enabled(code: Codes, at: int, needs: Flags, tokens: Flags, node: int) -> int:
    """The place in `code` of the node's first binding that has its tokens, or 0."""
    at += 1
    for _ in range(code[at - 1]):
        missing = 0
        for member in range(at + 1, at + 1 + code[at]):
            missing |= needs[code[member], node] & ~tokens[code[member]]
        if not missing:
            return at
        at += 1 + code[at]
    return 0


@inline
def _take(code: Codes, binding: int, needs: Flags, tokens: Flags, node: int) -> None:
    for member in range(binding + 1, binding + 1 + (code[binding] if binding else 0)):
        tokens[code[member]] ^= needs[code[member], node]
