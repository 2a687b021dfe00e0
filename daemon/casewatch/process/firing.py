"""The firing rule of a net, and the markings that it can reach."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from casewatch.process.net import PetriNet

Marking = tuple[int, ...]  # sorted, with a place once for each of its tokens
Guard = Callable[[int, Marking], bool]  # may this transition, which has its tokens, fire in this marking?

MARKING_LIMIT = 50_000


class TooManyStates(Exception):
    """An exploration passed its limit."""


class Unbounded(TooManyStates):
    def __init__(self, place: int) -> None:
        super().__init__(f"tokens pile up without end in place {place}")
        self.place = place


class Firing:
    def __init__(self, net: PetriNet, guard: Guard | None = None) -> None:
        self.net = net
        self.initial: Marking = tuple(sorted(net.initial))
        self.final: Marking = tuple(sorted(net.final))
        self._guard = guard
        self._consumers: dict[int, list[int]] = {}  # a transition is listed under its first input only
        for number, transition in enumerate(net.transitions):
            if transition.inputs:
                self._consumers.setdefault(transition.inputs[0], []).append(number)

    def successors(self, marking: Marking) -> list[tuple[int, Marking]]:
        """Each enabled transition's number, with the marking that firing it gives."""
        found = []
        for place in dict.fromkeys(marking):
            for number in self._consumers.get(place, ()):
                transition, tokens = self.net.transitions[number], list(marking)
                for needed in transition.inputs:
                    if needed not in tokens:
                        break
                    tokens.remove(needed)
                else:
                    if self._guard is None or self._guard(number, marking):
                        found.append((number, tuple(sorted((*tokens, *transition.outputs)))))
        return found


@dataclass(frozen=True, slots=True)
class Reachability:
    """Every reachable marking. The first is the initial one."""

    net: PetriNet
    markings: list[Marking]
    edges: list[list[tuple[int, int]]]  # for each marking: (transition, next marking)
    final: int | None
    can_finish: set[int]  # the markings from which the final one can be reached

    def useful_transitions(self) -> set[int]:
        """Those that some complete run fires."""
        return {transition for edges in self.edges for transition, after in edges if after in self.can_finish}

    def flaw(self) -> str | None:
        """Why the net is not sound, or None."""
        if self.final is None:
            return "no case can finish"
        if len(self.can_finish) < len(self.markings):
            return "a case can get stuck, or finish with work left over"
        if len(self.useful_transitions()) < len(self.net.transitions):
            return "it has a step that can never happen"
        return None


def explore(net: PetriNet, limit: int = MARKING_LIMIT, guard: Guard | None = None) -> Reachability:
    firing = Firing(net, guard)
    markings, numbers, parents = [firing.initial], {firing.initial: 0}, [-1]
    edges: list[list[tuple[int, int]]] = []
    for current, marking in enumerate(markings):
        edges.append([])
        for transition, after in firing.successors(marking):
            if after not in numbers:
                if len(markings) >= limit:
                    raise TooManyStates(f"it has more than {limit:,} states")
                if len(after) - len(set(after)) >= 2:
                    _check_bounded(after, current, markings, parents)
                numbers[after] = len(markings)
                markings.append(after)
                parents.append(current)
            edges[current].append((transition, numbers[after]))
    sources: list[list[int]] = [[] for _ in markings]
    for current, leaving in enumerate(edges):
        for _, target in leaving:
            sources[target].append(current)
    final = numbers.get(firing.final)
    return Reachability(net, markings, edges, final, reached([] if final is None else [final], sources.__getitem__))


def _check_bounded(marking: Marking, ancestor: int, markings: list[Marking], parents: list[int]) -> None:
    """A run that ends with all the tokens that it began with, and more, can repeat for ever."""
    tokens = Counter(marking)
    for _ in range(200):  # longer cycles meet the limit on states instead
        if ancestor < 0:
            return
        if len(markings[ancestor]) < len(marking) and (earlier := Counter(markings[ancestor])) <= tokens:
            raise Unbounded(min(tokens - earlier))
        ancestor = parents[ancestor]


def reached(starts: Iterable[int], neighbours: Callable[[int], Iterable[int]]) -> set[int]:
    """The starts, and everything that repeated steps to a neighbour lead to."""
    seen = set(starts)
    pending = list(seen)
    while pending:
        for neighbour in neighbours(pending.pop()):
            if neighbour not in seen:
                seen.add(neighbour)
                pending.append(neighbour)
    return seen
