"""Whether a net is sound, without listing the interleavings of its parallel blocks.

The net is first shrunk by rules that neither make nor break soundness. Nested blocks shrink to a single step, and only
what is left has its markings listed.
"""

from collections import defaultdict

from casewatch.process.firing import TooManyStates, Unbounded, explore
from casewatch.process.net import PetriNet, Transition

Step = tuple[tuple[int, ...], tuple[int, ...]]  # inputs and outputs, sorted


def flaw_of(net: PetriNet) -> str | None:
    """Why the net is not known to be sound, or None."""
    skeleton = _Skeleton(net)
    while skeleton.shrink():
        pass
    steps = tuple(Transition(None, *step) for step in sorted(skeleton.steps))
    try:
        return explore(PetriNet(net.places, steps, net.initial, net.final)).flaw()
    except Unbounded:
        return "tokens can pile up without end"
    except TooManyStates as error:
        return str(error)


class _Skeleton:
    def __init__(self, net: PetriNet) -> None:
        self.steps: set[Step] = set()
        self._marked = {*net.initial, *net.final}
        self._consumers: dict[int, set[Step]] = defaultdict(set)
        self._producers: dict[int, set[Step]] = defaultdict(set)
        for step in net.transitions:
            self._add(step.inputs, step.outputs)

    def shrink(self) -> bool:
        before = len(self._producers), len(self.steps)
        twins: dict[object, int] = {}
        places = sorted(set(self._producers) - self._marked)
        for place in sorted(places, key=lambda place: len(self._producers[place]) * len(self._consumers[place])):
            self._bypass(place)
        for place in places:
            if place in self._producers:
                uses = self._producers[place] | self._consumers[place]
                pattern = frozenset((step, step[0].count(place), step[1].count(place)) for step in uses)
                if twins.setdefault(pattern, place) != place:
                    self._replace(place, uses, [(_swapped(i, place, ()), _swapped(o, place, ())) for i, o in uses])
        return (len(self._producers), len(self.steps)) < before

    def _bypass(self, place: int) -> None:
        """Where a token needs nothing else to move on, what fills its place may as well make that move."""
        producers, consumers = self._producers[place], self._consumers[place]
        if (loop := ((place,), (place,))) in consumers and len(consumers) > 1:  # it can happen if the others can
            for steps in (self.steps, producers, consumers):
                steps.remove(loop)
        if (
            not producers
            or not consumers
            or any(inputs != (place,) or place in outputs for inputs, outputs in consumers)
        ):
            return
        # A fork would multiply by the choices of each of its branches. Those shrink to one way each first.
        if len(consumers) == 1 or all(len(outputs) == 1 for _, outputs in producers):
            shortcuts = [(i, _swapped(o, place, onward)) for i, o in producers for _, onward in consumers]
            self._replace(place, producers | consumers, shortcuts)

    def _replace(self, place: int, old: set[Step], new: list[Step]) -> None:
        self.steps -= old
        for step in old:
            for other in step[0]:
                self._consumers[other].discard(step)
            for other in step[1]:
                self._producers[other].discard(step)
        del self._producers[place]
        for step in new:
            self._add(*step)

    def _add(self, inputs: tuple[int, ...], outputs: tuple[int, ...]) -> None:
        step = tuple(sorted(inputs)), tuple(sorted(outputs))
        self.steps.add(step)
        for place in inputs:
            self._consumers[place].add(step)
        for place in outputs:
            self._producers[place].add(step)


def _swapped(places: tuple[int, ...], old: int, new: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(kept for place in places for kept in (new if place == old else (place,)))
