"""A causal matrix.

Each node has an input and an output condition, both an AND of XOR-sets of other nodes. When a node happens, it puts
a token on each of its output sets. It can happen when predecessors that cover each of its input sets exactly once
have their tokens for it, and it takes those.
"""

from collections.abc import Iterable
from functools import lru_cache, partial

from casewatch.process.firing import reached

START, END, FIRST_ACTIVITY = 0, 1, 2  # nodes. Any after the activities are silent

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


def choices_only(nodes: int, arcs: Iterable[tuple[int, int]]) -> Matrix:
    """The sound matrix of those arcs that lie on a path from the start to the end."""
    matrix = Matrix.of_arcs(nodes, arcs)
    onward = reached([START], partial(matrix.neighbours, OUTPUT))
    kept = onward & reached([END], partial(matrix.neighbours, INPUT))
    return Matrix.of_arcs(nodes, [arc for arc in matrix.arcs() if kept.issuperset(arc)] or [(START, END)])
