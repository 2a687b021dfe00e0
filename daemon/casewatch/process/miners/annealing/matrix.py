"""A causal matrix that can be edited.

Each node has an input and an output condition, both an AND of XOR-sets of other nodes. When a node happens, it puts
a token on each of its output sets. It can happen when predecessors that cover each of its input sets exactly once
have their tokens for it, and it takes those.
"""

from collections.abc import Iterable
from functools import lru_cache

from casewatch.process.net import CausalMatrix
from casewatch.process.prefixes import END, FIRST_ACTIVITY, START

Choice = frozenset[int]  # an XOR-set
Condition = frozenset[Choice]

INPUT, OUTPUT = 0, 1
NOTHING: Condition = frozenset()
MOST_SETS = 8
_MOST_BINDINGS = 1024


class Matrix:
    """b is in a's output condition exactly when a is in b's input condition. A node with neither is left out."""

    __slots__ = ("sides",)

    def __init__(self, inputs: list[Condition], outputs: list[Condition]) -> None:
        self.sides = (inputs, outputs)

    @classmethod
    def of_arcs(cls, nodes: int, arcs: Iterable[tuple[int, int]]) -> "Matrix":
        """With nothing but choices."""
        sides: list[list[set[int]]] = [[set() for _ in range(nodes)] for _ in (INPUT, OUTPUT)]
        for source, target in arcs:
            sides[OUTPUT][source].add(target)
            sides[INPUT][target].add(source)
        return cls(*([condition_of([frozenset(choice)]) for choice in side] for side in sides))

    @classmethod
    def restored(cls, stored: CausalMatrix, activities: tuple[str, ...]) -> "Matrix":
        """Renumbered for `activities`, which must hold all of the stored ones."""
        node_of = {activity: node for node, activity in enumerate(activities, FIRST_ACTIVITY)}
        renumbered = [START, END, *(node_of[activity] for activity in stored.activities)]
        matrix = cls.of_arcs(FIRST_ACTIVITY + len(activities), ())
        for side, conditions in zip(matrix.sides, (stored.inputs, stored.outputs), strict=True):
            for node, condition in zip(renumbered, conditions, strict=True):
                side[node] = frozenset(frozenset(renumbered[other] for other in choice) for choice in condition)
        return matrix

    def stored(self, activities: tuple[str, ...]) -> CausalMatrix:
        kept = [START, END, *(node for node in range(FIRST_ACTIVITY, len(self)) if self.has(node))]
        number = {node: new for new, node in enumerate(kept)}
        inputs, outputs = (
            tuple(tuple(tuple(number[other] for other in choice) for choice in ordered(side[node])) for node in kept)
            for side in self.sides
        )
        return CausalMatrix(tuple(activities[node - FIRST_ACTIVITY] for node in kept[FIRST_ACTIVITY:]), inputs, outputs)

    def __len__(self) -> int:
        return len(self.sides[INPUT])

    def copy(self) -> "Matrix":
        return Matrix(self.sides[INPUT][:], self.sides[OUTPUT][:])

    def has(self, node: int) -> bool:
        return bool(self.sides[INPUT][node] or self.sides[OUTPUT][node])

    def neighbours(self, side: int, node: int) -> tuple[int, ...]:
        return members(self.sides[side][node])

    def arcs(self) -> list[tuple[int, int]]:
        return [(source, target) for source in range(len(self)) for target in self.neighbours(OUTPUT, source)]

    def cut(self, side: int, node: int, other: int) -> None:
        """Drop the arc between `node` and its neighbour on that side."""
        self.sides[side][node] = without(self.sides[side][node], other)
        self.sides[1 - side][other] = without(self.sides[1 - side][other], node)

    def clear(self, side: int, node: int) -> None:
        for other in self.neighbours(side, node):
            self.sides[1 - side][other] = without(self.sides[1 - side][other], node)
        self.sides[side][node] = NOTHING

    def share(self, side: int, node: int, model: int) -> None:
        """Give `node` the condition of `model` as an alternative to its own."""
        theirs = self.sides[side][model]
        self.sides[side][node] = either(self.sides[side][node], theirs)
        for other in members(theirs):
            self.sides[1 - side][other] = beside(self.sides[1 - side][other], node, model)

    def bypass(self, node: int) -> None:
        """Let the node's predecessors lead straight to its successors."""
        for side in (INPUT, OUTPUT):
            onward = without(self.sides[1 - side][node], node)
            for other in self.neighbours(side, node):
                if other != node and onward:
                    condition = self.sides[1 - side][other]
                    self.sides[1 - side][other] = condition_of(
                        choice | more if node in choice else choice for choice in condition for more in onward
                    )

    def prune(self, suspects: Iterable[int]) -> None:
        """Leave out each suspect that has no way in or no way out, and then whatever depended on it."""
        pending = list(suspects)
        while pending:
            node = pending.pop()
            before, after = self.neighbours(INPUT, node), self.neighbours(OUTPUT, node)
            if node >= FIRST_ACTIVITY and (before in ((), (node,)) or after in ((), (node,))):
                pending += before + after
                self.clear(INPUT, node)
                self.clear(OUTPUT, node)


def condition_of(choices: Iterable[Choice]) -> Condition:
    """A set inside another is dropped: it would rule out the rest of the larger one."""
    distinct = set(choices)
    return frozenset(choice for choice in distinct if choice and not any(choice < other for other in distinct))


@lru_cache(1 << 14)
def members(condition: Condition) -> tuple[int, ...]:
    return tuple(sorted({node for choice in condition for node in choice}))


@lru_cache(1 << 12)
def ordered(condition: Condition) -> tuple[tuple[int, ...], ...]:
    return tuple(sorted(tuple(sorted(choice)) for choice in condition))


@lru_cache(1 << 14)
def without(condition: Condition, node: int) -> Condition:
    return condition_of(choice - {node} for choice in condition)


@lru_cache(1 << 14)
def beside(condition: Condition, node: int, sibling: int) -> Condition:
    """With `node` as an alternative wherever `sibling` is one."""
    return condition_of(choice | {node} if sibling in choice else choice for choice in condition)


@lru_cache(1 << 14)
def either(first: Condition, second: Condition) -> Condition:
    return condition_of(one | other for one in first for other in second) if first and second else first or second


@lru_cache(1 << 12)
def only(node: int) -> Condition:
    return frozenset([frozenset([node])])


@lru_cache(1 << 14)
def apart(condition: Condition, first: int, second: int) -> Condition:
    """With the two nodes no longer alternatives: where one happens, so does the other."""
    return condition_of(
        choice - {node} if first in choice and second in choice else choice
        for choice in condition
        for node in (first, second)
    )


def bindings(condition: Condition) -> list[tuple[int, ...]]:
    """The groups of nodes that have exactly one member in each set."""
    groups: list[tuple[tuple[int, ...], frozenset[int]]] = [((), frozenset())] if condition else []
    for choice in ordered(condition):
        extended = []
        for group, excluded in groups:
            if any(node in choice for node in group):
                extended.append((group, excluded.union(choice)))
            else:
                now_excluded = excluded.union(choice)
                extended += [((*group, node), now_excluded) for node in choice if node not in excluded]
        groups = extended[:_MOST_BINDINGS]
    return [group for group, _ in groups]
