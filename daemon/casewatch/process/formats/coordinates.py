"""Coordinate assignment: how high each stop of a layered drawing sits, given the order in each layer."""

from collections import defaultdict
from graphlib import TopologicalSorter
from itertools import pairwise
from statistics import fmean, median_low

_NODE_GAP, _LINE_GAP = 30, 18
_SWEEPS = 24


def assign_coordinates(
    columns: list[list[int]], layer: list[int], links: list[list[int]], sizes: list[float]
) -> list[float]:
    """Centres, measured from the top. A stop of size 0 is a point on an edge."""
    rough = _spread(columns, layer, links, sizes)
    row = _rows(columns, layer, links, sizes, rough)
    members: dict[int, list[int]] = defaultdict(list)
    for stop, number in enumerate(row):
        members[number].append(stop)
    above: dict[int, dict[int, float]] = {number: {} for number in members}
    below: dict[int, dict[int, float]] = {number: {} for number in members}
    for column in columns:
        for upper, lower in pairwise(column):
            room = max(_room(sizes[upper], sizes[lower]), above[row[lower]].get(row[upper], 0))
            above[row[lower]][row[upper]] = below[row[upper]][row[lower]] = room
    order = list(TopologicalSorter(above).static_order())
    down = {number: fmean(rough[stop] for stop in stops) for number, stops in members.items()}
    up = dict(down)
    for number in order:
        down[number] = max([down[number], *(down[other] + room for other, room in above[number].items())])
    for number in reversed(order):
        up[number] = min([up[number], *(up[other] - room for other, room in below[number].items())])
    ys = {number: float(round((down[number] + up[number]) / 2)) for number in order}
    for number in (*order, *reversed(order)) * 4:
        if near := [ys[row[other]] for stop in members[number] for other in links[stop] if row[other] != number]:
            wanted = max([median_low(near), *(ys[other] + room for other, room in above[number].items())])
            ys[number] = min([wanted, *(ys[other] - room for other, room in below[number].items())])
    top = min((ys[number] - size / 2 for number, size in zip(row, sizes, strict=True)), default=0)
    return [ys[number] - top for number in row]


def _room(upper: float, lower: float) -> float:
    return (upper + lower) / 2 + (_NODE_GAP if upper and lower else _LINE_GAP)


def _spread(columns: list[list[int]], layer: list[int], links: list[list[int]], sizes: list[float]) -> list[float]:
    """Each stop as near to the mean of its neighbours as the others in its layer allow."""
    ys = [0.0] * len(layer)
    for sweep in range(_SWEEPS):
        for column in columns[:: -1 if sweep % 2 else 1]:
            offsets = [0.0]
            for upper, lower in pairwise(column):
                offsets.append(offsets[-1] + _room(sizes[upper], sizes[lower]))
            piles: list[tuple[float, int]] = []  # stops that press on each other: the sum of their wishes, and how many
            for stop, offset in zip(column, offsets, strict=False):
                total, count = sum(ys[other] for other in links[stop]) / (len(links[stop]) or 1) - offset, 1
                while piles and piles[-1][0] / piles[-1][1] > total / count:
                    total, count = total + piles[-1][0], count + piles.pop()[1]
                piles.append((total, count))
            bases = [total / count for total, count in piles for _ in range(count)]
            for stop, offset, base in zip(column, offsets, bases, strict=False):
                ys[stop] = base + offset
    return ys


def _rows(
    columns: list[list[int]], layer: list[int], links: list[list[int]], sizes: list[float], rough: list[float]
) -> list[int]:
    """Chains of stops to put on one line: first along edges, then between nodes, and never across each other."""
    row = list(range(len(layer)))
    for column in columns:
        pairs = [(left, right) for left in column for right in links[left] if layer[right] == layer[left] + 1]
        pairs.sort(key=lambda p: ((0, 2, 1)[bool(sizes[p[0]]) + bool(sizes[p[1]])], abs(rough[p[0]] - rough[p[1]])))
        chosen: list[tuple[int, int]] = []
        for left, right in pairs:
            if all((rough[left] - rough[a]) * (rough[right] - rough[b]) > 0 for a, b in chosen):
                chosen.append((left, right))
                row[right] = row[left]
    return row
