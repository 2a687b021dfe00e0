"""The default search's moves. Most keep a sound matrix sound, and the log suggests where to try them."""

from collections import defaultdict
from collections.abc import Sequence
from random import Random
from typing import TypeVar

from casewatch.process.miners.annealing.matrix import (
    INPUT,
    OUTPUT,
    Matrix,
    apart,
    beside,
    condition_of,
    either,
    members,
    only,
)
from casewatch.process.prefixes import END, FIRST_ACTIVITY, START, Prefixes

Item = TypeVar("Item")


class Moves:
    def __init__(self, prefixes: Prefixes, random: Random) -> None:
        self._random = random.random
        self._activities = range(FIRST_ACTIVITY, prefixes.nodes)
        near: dict[tuple[int, int], float] = defaultdict(float)
        for variant in prefixes.variants:
            path = variant.path
            for distance, weight in ((1, 1.0), (2, 0.1), (3, 0.02)):
                for pair in zip(path, path[distance:], strict=False):
                    near[pair] += weight * variant.cases
        # A pair is listed more often the more it occurs, but far from in proportion: the rare ones need trying too.
        self._pairs = [pair for pair, count in sorted(near.items()) for _ in range(round(1.5 * count**0.35) or 1)]
        self._near: list[list[list[int]]] = [[[] for _ in range(prefixes.nodes)] for _ in (INPUT, OUTPUT)]
        for source, target in self._pairs:
            self._near[OUTPUT][source].append(target)
            self._near[INPUT][target].append(source)
        self._moves = (
            [self._add_arc] * 5
            + [self._drop_arc] * 4
            + [self._redirect_arc] * 2
            + [self._relocate] * 6
            + [self._copy_condition] * 2
            + [self._make_optional, self._remove, self._make_parallel, self._make_exclusive, self._exchange]
        )

    def neighbour(self, matrix: Matrix) -> Matrix | None:
        """None if the move that was drawn changes nothing."""
        changed = matrix.copy()
        self._pick(self._moves)(changed)
        return None if changed.sides == matrix.sides else changed

    def _pick(self, items: Sequence[Item]) -> Item:
        return items[int(self._random() * len(items))]

    def _side(self) -> int:
        return int(self._random() * 2)

    def _near_in(self, matrix: Matrix, side: int, node: int) -> int:
        """A node of the matrix that cases show shortly before or after `node`, or else the start or the end."""
        for _ in range(4 if self._near[side][node] else 0):
            other = self._pick(self._near[side][node])
            if other != node and matrix.has(other):
                return other
        return START if side == INPUT else END

    def _link(self, matrix: Matrix, side: int, node: int, other: int) -> None:
        """Add an arc: at each end, as an alternative to one neighbour or to the whole condition."""
        for conditions, here, there in ((matrix.sides[side], node, other), (matrix.sides[1 - side], other, node)):
            condition = conditions[here]
            if len(condition) > 1 and self._random() < 0.5:
                conditions[here] = beside(condition, there, self._pick(members(condition)))
            else:
                conditions[here] = either(condition, only(there))

    def _add_arc(self, matrix: Matrix) -> None:
        source, target = self._pick(self._pairs or [(START, END)])
        if matrix.has(source) and matrix.has(target) and target not in matrix.neighbours(OUTPUT, source):
            self._link(matrix, OUTPUT, source, target)

    def _drop_arc(self, matrix: Matrix) -> None:
        side, node = self._side(), self._pick(self._activities)
        if matrix.has(node):
            other = self._pick(matrix.neighbours(side, node))
            matrix.cut(side, node, other)
            matrix.prune((node, other))

    def _redirect_arc(self, matrix: Matrix) -> None:
        side, node = self._side(), self._pick(self._activities)
        if matrix.has(node):
            old, new = self._pick(matrix.neighbours(side, node)), self._near_in(matrix, side, node)
            if new not in matrix.neighbours(side, node):
                matrix.sides[side][node] = beside(matrix.sides[side][node], new, old)
                matrix.sides[1 - side][new] = either(matrix.sides[1 - side][new], only(node))
                matrix.cut(side, node, old)
                matrix.prune((old,))

    def _copy_condition(self, matrix: Matrix) -> None:
        """The only way for a loop or a shortcut to enter or leave a parallel block in one move."""
        side, node = self._side(), self._pick(self._activities)
        if matrix.has(node):
            model = self._pick(matrix.neighbours(1 - side, self._near_in(matrix, side, node)))
            if model != node:
                old = matrix.neighbours(side, node)
                if self._random() < 0.5:
                    matrix.clear(side, node)
                matrix.share(side, node, model)
                matrix.prune(old)

    def _make_optional(self, matrix: Matrix) -> None:
        matrix.bypass(self._pick(self._activities))

    def _remove(self, matrix: Matrix) -> None:
        self._take_out(matrix, self._pick(self._activities))

    def _take_out(self, matrix: Matrix, node: int) -> None:
        """Close the gap that the node leaves: always if a neighbour has no other arc, and otherwise by chance."""
        around = matrix.neighbours(INPUT, node) + matrix.neighbours(OUTPUT, node)
        needed = any(
            len(matrix.neighbours(1 - side, other)) - (other in matrix.neighbours(1 - side, other)) == 1
            for side in (INPUT, OUTPUT)
            for other in matrix.neighbours(side, node)
        )
        if self._random() < (0.9 if needed else 0.3):
            matrix.bypass(node)
        matrix.clear(INPUT, node)
        matrix.clear(OUTPUT, node)
        matrix.prune(around)

    def _relocate(self, matrix: Matrix) -> None:
        """Take a node out if it is in, and put it back somewhere else."""
        side, node = self._side(), self._pick(self._activities)
        repeats = node in matrix.neighbours(OUTPUT, node)
        self._take_out(matrix, node)
        behind, ahead = self._near_in(matrix, 1 - side, node), self._near_in(matrix, side, node)
        if not matrix.has(behind) or not matrix.has(ahead):
            return
        way = self._random()
        if way < 0.3:  # straight after or before another node, always or as an option
            matrix.share(side, node, behind)
            if way < 0.15:
                matrix.clear(side, behind)
            self._link(matrix, side, behind, node)
        elif way < 0.45:  # on a path of its own
            self._link(matrix, side, behind, node)
            self._link(matrix, side, node, ahead)
        elif way < 0.6:  # on a path of its own that leads where another node does
            self._link(matrix, side, behind, node)
            matrix.share(side, node, self._pick(matrix.neighbours(1 - side, ahead)))
        elif way < 0.75:  # instead of another node
            self._twin(matrix, node, self._pick(matrix.neighbours(side, behind)))
        elif way < 0.85:  # in parallel with another node
            if self._twin(matrix, node, ahead):
                _separate(matrix, node, ahead)
        elif way < 0.92:  # in parallel with all that another node is an alternative to
            if self._twin(matrix, node, ahead):
                for rival in matrix.neighbours(OUTPUT, self._pick(matrix.neighbours(INPUT, node))):
                    if rival != node:
                        _separate(matrix, node, rival)
        else:  # in parallel with everything between two nodes
            for at, other in ((1 - side, behind), (side, ahead)):
                matrix.sides[at][node] = only(other)
                matrix.sides[1 - at][other] |= only(node)
        if repeats and matrix.has(node):
            self._link(matrix, OUTPUT, node, node)

    def _twin(self, matrix: Matrix, node: int, model: int) -> bool:
        if model >= FIRST_ACTIVITY:
            repeats = model in matrix.neighbours(OUTPUT, model)
            matrix.cut(OUTPUT, model, model)
            matrix.share(INPUT, node, model)
            matrix.share(OUTPUT, node, model)
            if repeats:
                self._link(matrix, OUTPUT, model, model)
        return matrix.has(node) and bool(matrix.neighbours(INPUT, node))

    def _siblings(self, matrix: Matrix) -> tuple[int, int] | None:
        side, node = self._side(), self._pick(self._activities)
        if not matrix.has(node):
            return None
        other = self._pick(matrix.neighbours(1 - side, self._pick(matrix.neighbours(side, node))))
        return (node, other) if other != node and other >= FIRST_ACTIVITY else None

    def _make_parallel(self, matrix: Matrix) -> None:
        if pair := self._siblings(matrix):
            first, second = pair
            matrix.cut(OUTPUT, first, second)
            matrix.cut(OUTPUT, second, first)
            if self._random() < 0.5:
                matrix.clear(INPUT, first)
                matrix.clear(OUTPUT, first)
                self._twin(matrix, first, second)
            _separate(matrix, first, second)
            matrix.prune(self._activities)

    def _make_exclusive(self, matrix: Matrix) -> None:
        if pair := self._siblings(matrix):
            first, second = pair
            for side in (INPUT, OUTPUT):
                for other in matrix.neighbours(side, first):
                    condition = matrix.sides[1 - side][other]
                    touched = [choice for choice in condition if first in choice or second in choice]
                    matrix.sides[1 - side][other] = condition_of([*condition, frozenset().union(*touched)])
            for source, target in (pair, (second, first)):
                if self._random() < 0.7:
                    self._link(matrix, OUTPUT, source, target)

    def _exchange(self, matrix: Matrix) -> None:
        first = self._pick(self._activities)
        second = self._near_in(matrix, self._side(), first)
        if second >= FIRST_ACTIVITY:
            swapped = {first: second, second: first}
            for side in matrix.sides:
                for node, condition in enumerate(side):
                    if first in members(condition) or second in members(condition):
                        side[node] = frozenset(frozenset(swapped.get(n, n) for n in choice) for choice in condition)
                side[first], side[second] = side[second], side[first]


def _separate(matrix: Matrix, first: int, second: int) -> None:
    for side in (INPUT, OUTPUT):
        for other in matrix.neighbours(side, first):
            matrix.sides[1 - side][other] = apart(matrix.sides[1 - side][other], first, second)
