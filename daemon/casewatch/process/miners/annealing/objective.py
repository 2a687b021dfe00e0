"""The default objective: the F-score of fitness and precision, less a cost for size. Only sound matrices have one."""

from functools import lru_cache
from random import Random

import numpy as np

from casewatch.arrays import Codes, Floats
from casewatch.process import alignment
from casewatch.process.miners.annealing import states
from casewatch.process.miners.annealing.matrix import INPUT, OUTPUT, Condition, Matrix, members
from casewatch.process.miners.annealing.moves import Moves
from casewatch.process.miners.annealing.search import REJECTED, Schedule
from casewatch.process.prefixes import CASES, CUT_OFF, ENDING, PARENT, Prefixes

HOTTEST_FROM_RANDOM = 0.03

# Precision usually ignores whatever follows a deviation. A search would learn to make every case deviate early, and
# then allow anything.
_STRAYED_WEIGHT = 0.12
# Precision alone would drop a rare but real branch. So a model earns a bonus for explaining every case, and loses
# nearly two thirds of it for each case in a hundred that it does not explain.
_CLEAN_BONUS, _CLEAN_POWER, _CLEAN_FROM = 0.03, 100, 0.9
_RESAMPLED = 150  # cases, at most: in a large enough log every slip recurs
# Steps offered in vain are set against this many for each prefix, not against all that are offered: otherwise a rare
# step on offer after a busy prefix would raise precision, by diluting the rest.
_USUAL_CHOICE = 2
_TANGLE = 4  # arcs
_SPARE_STATES = 200  # for concurrency, beyond the one state that each activity needs


def balanced_schedule(hottest: float, generations: int, cloud: bool, rounds: int = 1) -> Schedule:
    """It ends where about half an arc's cost is still accepted now and then."""
    return Schedule(hottest, 1e-4, generations, cloud, returns=True, rounds=rounds)


class Balanced:
    def __init__(self, prefixes: Prefixes, arc_cost: float, random: Random) -> None:
        self.work = 0.0
        self._tree, self._nodes = prefixes.tree, prefixes.nodes
        self._weights = _expected_weights(prefixes.tree)
        self._arc_cost = arc_cost
        self._moves = Moves(prefixes, random)
        self._limit = self._nodes + _SPARE_STATES
        self._salts = np.random.default_rng(0).integers(1, 2**62, self._nodes)
        self._edges = np.zeros((16 * self._limit + self._nodes**2 // 16, 3), np.int32)
        self._counts = np.zeros(2, np.int32)
        self._results = np.zeros(6)

    def neighbour(self, matrix: Matrix) -> Matrix | None:
        self.work += 5e-6 + 1e-7 * self._nodes
        return self._moves.neighbour(matrix)

    def value(self, matrix: Matrix, floor: float = REJECTED) -> float:
        edges = states.unfold(states.encoded(matrix), self._salts, self._limit, self._edges, self._counts)
        count, work = self._counts.tolist()
        self.work += 5e-6 + 2e-7 * self._nodes + 5e-10 * work
        if edges == states.UNSOUND:
            return REJECTED
        cost = self._arc_cost * (sum(map(_bulk, matrix.sides[INPUT])) + sum(map(_bulk, matrix.sides[OUTPUT])))
        needed = floor + cost
        least_fitness = needed / (2 - needed) if 0 < needed < 2 else 0.0  # even with a precision of 1
        aligned = alignment.align(
            self._edges[:edges],
            count,
            self._nodes,
            self._tree,
            self._weights,
            _STRAYED_WEIGHT,
            least_fitness,
            _CLEAN_FROM,
            self._results,
        )
        fitness, complete, aligning, on_offer, earned, decisions = self._results.tolist()
        self.work += 4e-6 + 5e-10 * aligning
        if not aligned:
            return REJECTED
        precision = 1 / (1 + (on_offer - earned) / (_USUAL_CHOICE * decisions or 1))
        bonus = _CLEAN_BONUS * complete**_CLEAN_POWER if complete >= _CLEAN_FROM else 0.0
        return float(2 * fitness * precision / (fitness + precision or 1) + bonus - cost)


@lru_cache(1 << 14)
def _bulk(condition: Condition) -> float:
    """What a condition adds to the drawing, in arcs. Parallel branches need gateways, and more so if they overlap."""
    arcs = len(members(condition))
    tangles = len(condition) - 1 + sum(map(len, condition)) - arcs
    return (1 + arcs) / 2 + _TANGLE * tangles if condition else 0.0


def _expected_weights(tree: Codes) -> Floats:
    """Precision as a resample of the cases would show it, in which a step that one case took may well be absent."""
    seen = tree[:, CASES] - tree[:, CUT_OFF]
    rate = min(_RESAMPLED / tree[0, CASES], 1)

    def earned(taking: Codes, deciding: Codes) -> Floats:
        recurs = np.expm1(-rate * taking) / np.expm1(-rate * np.maximum(deciding, 1))
        return np.asarray(deciding * recurs, np.float64)

    return np.column_stack((seen, seen, earned(tree[:, CASES], seen[tree[:, PARENT]]), earned(tree[:, ENDING], seen)))
