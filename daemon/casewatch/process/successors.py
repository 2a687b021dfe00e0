"""What a net can do after each of its activities. Sets of activities are integers, with a bit for each."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import count
from operator import or_

import numpy as np

from casewatch.process.concurrency import concurrent_activities
from casewatch.process.firing import TooManyStates, explore
from casewatch.process.net import PetriNet

START = -1  # stands for the beginning of a case, as if it were an activity
_MOST_STATES, _MOST_FIRINGS = 5_000, 50_000

Successors = dict[int, list[int]]  # by activity number: one set for each order


def by_firing(net: PetriNet, numbers: dict[str, int], orders: int) -> Successors | None:
    """The activities that can fire exactly i steps after each. None if the net has too many states to say."""
    fired = count()

    def within_budget(*_: object) -> bool:
        if next(fired) > _MOST_FIRINGS:
            raise TooManyStates
        return True

    try:
        edges = explore(net, _MOST_STATES, within_budget).edges
    except TooManyStates:
        return None
    firings = [(source, step, target) for source, leaving in enumerate(edges) for step, target in leaving]
    labels = [None if step.activity is None else numbers[step.activity] for step in net.transitions]
    visible = [(source, label, target) for source, step, target in firings if (label := labels[step]) is not None]
    silently_before = defaultdict(list)
    for source, step, target in firings:
        if labels[step] is None:
            silently_before[target].append(source)
    successors: Successors = {number: [0] * orders for number in (START, *numbers.values())}
    ahead: dict[int, int] = {}  # by state: what can be the i-th visible step from there
    for order in range(orders):
        previous, ahead = ahead, defaultdict(int)
        for source, label, target in visible:
            ahead[source] |= previous[target] if order else 1 << label
        _spread(ahead, silently_before)
        successors[START][order] = ahead[0]
        for _, label, target in visible:
            successors[label][order] |= ahead[target]
    return successors


def by_structure(net: PetriNet, numbers: dict[str, int], orders: int) -> Successors:
    """All that `by_firing` would find, and perhaps more: any path along arcs or between concurrent activities."""
    following = _along_arcs(net, numbers)
    for number, beside in enumerate(concurrent_activities(net, numbers)):
        following[number] |= _union(1 << other for other in np.flatnonzero(beside).tolist())
    return _walks(following, orders, shortest=False)


def by_shortest_path(net: PetriNet, numbers: dict[str, int], orders: int) -> Successors:
    """The activities whose shortest path along arcs from each has exactly i steps."""
    return _walks(_along_arcs(net, numbers), orders, shortest=True)


def _walks(following: dict[int, int], orders: int, shortest: bool) -> Successors:
    successors: Successors = {}
    onward: dict[int, int] = {}  # many activities share a set
    for number, frontier in following.items():
        successors[number], reached = [], 0
        for _ in range(orders):
            successors[number].append(frontier)
            reached |= frontier if shortest else 0
            if frontier not in onward:
                onward[frontier] = _union(following[member] for member in _members(frontier))
            frontier = onward[frontier] & ~reached
    return successors


def _along_arcs(net: PetriNet, numbers: dict[str, int]) -> dict[int, int]:
    """The activities that arcs lead to from each, through any silent steps."""
    ahead: dict[int, int] = defaultdict(int)  # by place
    silently_before: dict[int, list[int]] = defaultdict(list)
    for step in net.transitions:
        if step.activity is None:
            for place in step.outputs:
                silently_before[place] += step.inputs
        else:
            for place in step.inputs:
                ahead[place] |= 1 << numbers[step.activity]
    _spread(ahead, silently_before)
    following = dict.fromkeys(numbers.values(), 0) | {START: _union(ahead[place] for place in net.initial)}
    for step in net.transitions:
        if step.activity is not None:
            following[numbers[step.activity]] |= _union(ahead[place] for place in step.outputs)
    return following


def _spread(ahead: dict[int, int], silently_before: dict[int, list[int]]) -> None:
    """Give each node what lies ahead of the nodes that it reaches by silent steps."""
    pending = sorted(ahead)
    while pending:
        node = pending.pop()
        for earlier in silently_before.get(node, ()):
            if ahead[node] & ~ahead[earlier]:
                ahead[earlier] |= ahead[node]
                pending.append(earlier)


def _union(sets: Iterable[int]) -> int:
    return reduce(or_, sets, 0)


def _members(activities: int) -> Iterator[int]:
    while activities:
        yield (number := activities.bit_length() - 1)
        activities ^= 1 << number
