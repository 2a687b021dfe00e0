"""A layered drawing of a directed graph, from left to right, after Sugiyama.

Every edge leaves its source on the right and enters its target on the left. One that goes back turns round, and
passes beside both of them.
"""

from bisect import bisect_right, insort
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from casewatch.process.formats.coordinates import assign_coordinates

Point = tuple[float, float]
Edge = tuple[int, int]

MARGIN = 30
_LAYER_GAP, _TRACK_GAP = 36, 10
_SWEEPS = 12


@dataclass(frozen=True, slots=True)
class Layout:
    centres: list[Point]
    bends: list[list[Point]]  # for each edge, where it passes a layer, from its source to its target
    routes: list[list[Point]]  # for each edge, a line of right angles from border to border
    width: float
    height: float


def lay_out(sizes: Sequence[Point], edges: Sequence[Edge], first: int | None = None) -> Layout:
    """Of the edges on a cycle, the last goes back; or, given a `first` node, the one that returns towards it."""
    forward = _acyclic(len(sizes), edges, range(len(edges)) if first is None else _outward(len(sizes), edges, first))
    layer = _layers(len(sizes), [edge if forward[n] else edge[::-1] for n, edge in enumerate(edges)])
    paths = []
    for number, (source, target) in enumerate(edges):
        a, b = layer[source], layer[target]
        passed = range(a + 1, b) if forward[number] else range(a, b - 1, -1)
        paths.append([source, *range(len(layer), len(layer) + len(passed)), target])
        layer += passed  # a stop on an edge takes up room in its layer, like a node without size
    links: list[list[int]] = [[] for _ in layer]
    for path in paths:
        for one, other in pairwise(path):
            links[one].append(other)
            links[other].append(one)
    boxes = [*sizes, *[(0.0, 0.0)] * (len(layer) - len(sizes))]
    columns = _ordered(layer, links, first or 0)
    ys = [y + MARGIN for y in assign_coordinates(columns, layer, links, [height for _, height in boxes])]
    return _routed(columns, layer, boxes, ys, paths, forward, len(sizes))


def _outward(nodes: int, edges: Sequence[Edge], first: int) -> list[int]:
    """The edges in the order in which a breadth-first walk meets them."""
    leaving: list[list[int]] = [[] for _ in range(nodes)]
    for number, (source, _) in enumerate(edges):
        leaving[source].append(number)
    queue, seen, met = [first], {first}, []
    for node in queue:
        met += leaving[node]
        for number in leaving[node]:
            if edges[number][1] not in seen:
                seen.add(edges[number][1])
                queue.append(edges[number][1])
    return list(dict.fromkeys((*met, *range(len(edges)))))


def _acyclic(nodes: int, edges: Sequence[Edge], order: Sequence[int]) -> list[bool]:
    onward = [1 << node for node in range(nodes)]  # as bits, the nodes that each leads to
    forward = [False] * len(edges)
    for number in order:
        source, target = edges[number]
        forward[number] = not onward[target] >> source & 1
        if forward[number] and not onward[source] >> target & 1:
            onward = [bits | onward[target] if bits >> source & 1 else bits for bits in onward]
    return forward


def _layers(nodes: int, edges: Sequence[Edge]) -> list[int]:
    after: list[list[int]] = [[] for _ in range(nodes)]
    before = [0] * nodes
    for source, target in edges:
        if source != target:
            after[source].append(target)
            before[target] += 1
    layer, waiting = [0] * nodes, before[:]
    order = [node for node in range(nodes) if not before[node]]
    for node in order:
        for target in after[node]:
            layer[target] = max(layer[target], layer[node] + 1)
            waiting[target] -= 1
            if not waiting[target]:
                order.append(target)
    for node in reversed(order):
        if len(after[node]) > before[node]:  # moving it right shortens more edges than it lengthens
            layer[node] = min(layer[target] for target in after[node]) - 1
    return layer


def _ordered(layer: list[int], links: list[list[int]], first: int) -> list[list[int]]:
    """Each layer from top to bottom, with few crossings: sweep to and fro, sorting by the neighbours' mean place."""
    columns: list[list[int]] = [[] for _ in range(max(layer, default=-1) + 1)]
    pending, seen = [*reversed(range(len(layer))), first] if layer else [], set()
    while pending:
        if (stop := pending.pop()) not in seen:
            seen.add(stop)
            columns[layer[stop]].append(stop)
            pending += reversed(links[stop])
    place = {stop: float(at) for column in columns for at, stop in enumerate(column)}
    best, fewest = [column[:] for column in columns], _crossings(columns, layer, links, place)
    for sweep in range(_SWEEPS):
        step = 1 if sweep % 2 else -1
        for number in range(len(columns))[::-step]:
            column, keys = columns[number], {}
            for stop in column:
                if placed := [place[other] for other in links[stop] if layer[other] == number + step]:
                    keys[stop] = sum(placed) / len(placed)
            for stop in column:
                if stop not in keys:  # an edge that turns round stays beside its node
                    mate = next((other for other in links[stop] if other in keys and layer[other] == number), None)
                    keys[stop] = place[stop] if mate is None else keys[mate] + (place[stop] - place[mate]) / 1000
            column.sort(key=keys.__getitem__)
            place.update((stop, float(at)) for at, stop in enumerate(column))
        if (crossings := _crossings(columns, layer, links, place)) < fewest:
            best, fewest = [column[:] for column in columns], crossings
    return best


def _crossings(columns: list[list[int]], layer: list[int], links: list[list[int]], place: dict[int, float]) -> float:
    count = 0.0
    for number, column in enumerate(columns):
        ends: list[float] = []
        for stop in column:
            count += sum(abs(place[stop] - place[other]) - 1 for other in links[stop] if layer[other] == number) / 2
            for end in sorted(place[other] for other in links[stop] if layer[other] == number + 1):
                count += len(ends) - bisect_right(ends, end)
                insort(ends, end)
    return count


def _routed(
    columns: list[list[int]],
    layer: list[int],
    boxes: list[Point],
    ys: list[float],
    paths: list[list[int]],
    forward: list[bool],
    nodes: int,
) -> Layout:
    """Gap n is left of layer n. Edges with one source or one target share an upright track in it; others do not."""
    leaving = [0] * len(layer)
    for path in paths:
        leaving[path[0]] += 1
    hops: list[list[tuple[int, int]]] = []  # for each path, each hop's gap and the stop whose track it takes
    tracks: list[dict[int, tuple[float, ...]]] = [{} for _ in range(len(columns) + 1)]
    for path, ahead in zip(paths, forward, strict=True):
        hops.append([])
        for at, (one, other) in enumerate(pairwise(path)):
            gap = layer[one] + 1 if ahead or at == 0 else layer[one]
            owner = one if leaving[one] > 1 or other >= nodes else ~other
            hops[-1].append((gap, owner))
            if ys[one] != ys[other]:
                turn = 0 if layer[one] != layer[other] else -1 if at == 0 else 1
                left, right = (one, other) if ahead else (other, one)
                tracks[gap][owner] = (turn, owner < 0, -ys[left] if ys[right] > ys[left] else ys[left])
    x, xs, track_xs = 0.0, [], {}
    for gap, used in enumerate(tracks):
        x += _LAYER_GAP / 2 + (_TRACK_GAP if gap == 0 else 0)
        for owner in sorted(used, key=used.__getitem__):
            track_xs[gap, owner] = x
            x += _TRACK_GAP
        width = max((boxes[stop][0] for stop in columns[gap]), default=0) if gap < len(columns) else 0
        xs.append(x + _LAYER_GAP / 2 + width / 2)
        x += _LAYER_GAP / 2 + width
    centres = [(xs[layer[stop]], ys[stop]) for stop in range(len(layer))]
    routes = []
    for path, taken in zip(paths, hops, strict=True):
        route = [(centres[path[0]][0] + boxes[path[0]][0] / 2, ys[path[0]])]
        for (one, other), hop in zip(pairwise(path), taken, strict=True):
            if ys[one] != ys[other]:
                route += [(track_xs[hop], ys[one]), (track_xs[hop], ys[other])]
        routes.append([*route, (centres[path[-1]][0] - boxes[path[-1]][0] / 2, ys[path[-1]])])
    bottom = max((y + box[1] / 2 for y, box in zip(ys, boxes, strict=True)), default=0)
    return Layout(
        centres[:nodes], [[centres[stop] for stop in path[1:-1]] for path in paths], routes, x, bottom + MARGIN
    )
