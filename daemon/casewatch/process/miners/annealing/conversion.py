"""Causal matrices to nets and back."""

from collections.abc import Hashable
from dataclasses import replace
from functools import reduce

from casewatch.process.automaton import automaton_of
from casewatch.process.firing import TooManyStates, explore, reached
from casewatch.process.miners.annealing.matrix import (
    END,
    FIRST_ACTIVITY,
    INPUT,
    MOST_SETS,
    NOTHING,
    OUTPUT,
    START,
    Condition,
    Matrix,
    bindings,
    condition_of,
    either,
    members,
    only,
    ordered,
)
from casewatch.process.net import PetriNet, Transition
from casewatch.process.reduction import reduced
from casewatch.process.soundness import flaw_of

_SOURCE, _SINK = 0, 1


def net_of(matrix: Matrix, activities: tuple[str, ...]) -> PetriNet:
    """Of a matrix whose branches choose independently, as those of nested blocks do."""
    return _Builder(matrix, activities).with_gateways()


def net_of_any(matrix: Matrix, activities: tuple[str, ...]) -> tuple[PetriNet | None, bool]:
    """A sound net with the traces that the matrix can complete, and whether it was sound itself.

    There is none if no trace can be completed, or if they are too many to list.
    """
    if flaw_of(net := net_of(matrix, activities)) is None:
        return net, True
    try:
        graph = explore(_Builder(matrix, activities).with_bindings())
        if graph.final is None:
            return None, False
        if len(graph.can_finish) < len(graph.markings):
            return reduced(automaton_of(graph).as_net()), False
    except TooManyStates:
        return None, False
    useful = tuple(graph.net.transitions[number] for number in sorted(graph.useful_transitions()))
    return reduced(replace(graph.net, transitions=useful)), True


class _Builder:
    def __init__(self, matrix: Matrix, activities: tuple[str, ...]) -> None:
        self._matrix = matrix
        self._labels = (None, None, *activities, *[None] * len(matrix))
        self._nodes = [node for node in range(len(matrix)) if matrix.has(node)]
        self._places: dict[Hashable, int] = {"source": _SOURCE, "sink": _SINK}
        self._roles = [{node: self._role(side, node) for node in self._nodes} for side in (INPUT, OUTPUT)]

    def with_gateways(self) -> PetriNet:
        """A place for each set and a silent step for each arc, which is how people draw a process.

        Each branch makes its choices alone here, so two that must agree on a join can get stuck.
        """
        steps = [self._step(node, self._sets(INPUT, node)) for node in self._nodes]
        steps += [Transition(None, self._sets(OUTPUT, a, b), self._sets(INPUT, b, a)) for a, b in self._matrix.arcs()]
        return self._net(steps)

    def with_bindings(self) -> PetriNet:
        """A silent step for each way to meet an input condition, which takes all its tokens at once."""
        steps = []
        for node in self._nodes:
            ready = (self._places.setdefault((INPUT, self._roles[INPUT][node]), len(self._places)),)
            steps.append(self._step(node, ready))
            for group in bindings(self._matrix.sides[INPUT][node]):
                steps.append(Transition(None, tuple(p for a in group for p in self._sets(OUTPUT, a, node)), ready))
        return self._net(steps)

    def _role(self, side: int, node: int) -> Hashable:
        """Nodes that their neighbours on one side cannot tell apart share their places on that side."""
        condition, across = self._matrix.sides[side][node], self._matrix.sides[1 - side]
        return condition, tuple(frozenset(c for c in across[other] if node in c) for other in members(condition))

    def _sets(self, side: int, node: int, holding: int | None = None) -> tuple[int, ...]:
        return tuple(
            self._places.setdefault((side, self._roles[side][node], choice), len(self._places))
            for choice in ordered(self._matrix.sides[side][node])
            if holding is None or holding in choice
        )

    def _step(self, node: int, inputs: tuple[int, ...]) -> Transition:
        outputs = (_SINK,) if node == END else self._sets(OUTPUT, node)
        return Transition(self._labels[node], (_SOURCE,) if node == START else inputs, outputs)

    def _net(self, steps: list[Transition]) -> PetriNet:
        return reduced(PetriNet(len(self._places), tuple(steps), (_SOURCE,), (_SINK,)))


def arcs_of(net: PetriNet) -> list[tuple[str | None, str | None]]:
    """The pairs of activities that only places and silent steps separate. None is the start or the end."""
    leaving: list[list[Transition]] = [[] for _ in range(net.places)]
    for transition in net.transitions:
        for place in transition.inputs:
            leaving[place].append(transition)
    arcs: dict[tuple[str | None, str | None], None] = {}
    origins = [(None, net.initial), *((t.activity, t.outputs) for t in net.transitions if t.activity is not None)]
    for source, outputs in origins:
        places = reached(outputs, lambda place: [p for t in leaving[place] if t.activity is None for p in t.outputs])
        for target in sorted({t.activity for place in places for t in leaving[place] if t.activity is not None}):
            arcs[source, target] = None
        if not places.isdisjoint(net.final):
            arcs[source, None] = None
    return list(arcs)


def matrix_of(net: PetriNet, activities: tuple[str, ...]) -> Matrix:
    """The nearest matrix, which may be unsound: a net can say more. Steps outside `activities` count as silent."""
    node_of = {activity: node for node, activity in enumerate(activities, FIRST_ACTIVITY)}
    steps = [(node_of.get(t.activity or ""), (t.inputs, t.outputs)) for t in net.transitions]
    steps += [(START, ((), net.initial)), (END, (net.final, ()))]
    matrix = Matrix.of_arcs(FIRST_ACTIVITY + len(activities), ())
    for side in (INPUT, OUTPUT):
        beyond = [NOTHING] * net.places  # what each place leads to on this side; silent loops need several rounds
        for _ in range(net.places):
            earlier = beyond[:]
            ways: list[list[Condition]] = [[] for _ in beyond]
            for node, places in steps:
                for place in places[1 - side]:
                    ways[place].append(_all_of(earlier, places[side]) if node is None else only(node))
            beyond = [reduce(_either_bounded, options, NOTHING) for options in ways]
            if beyond == earlier:
                break
        for node, places in steps:
            if node is not None:
                matrix.sides[side][node] = _either_bounded(matrix.sides[side][node], _all_of(beyond, places[side]))
    return matrix


def _all_of(conditions: list[Condition], places: tuple[int, ...]) -> Condition:
    return condition_of(choice for place in places for choice in conditions[place])


def _either_bounded(first: Condition, second: Condition) -> Condition:
    condition = either(first, second)
    return condition if len(condition) <= MOST_SETS else frozenset([frozenset(members(condition))])
