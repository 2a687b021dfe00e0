"""The process map: what cases really do, cut down to the activities and moves that most of them share."""

from collections import Counter, defaultdict
from functools import lru_cache
from itertools import accumulate, pairwise

import msgspec

from casewatch.process.formats.layout import Edge, Layout, Point, lay_out

Variants = Counter[tuple[str, ...]]

_START, _END = 0, 1
# At each level of detail: the most activities, the least share of cases for an activity or a move, moves an activity.
_LEVELS = ((12, 0.03, 1.25), (30, 0.005, 1.6), (60, 0.0, 2.4))
_FEW = 18  # a process with no more common activities than this is never cut down
_BOX, _DOT, _ROW = (164.0, 34.0), (64.0, 22.0), 56.0


class Box(msgspec.Struct):
    activity: str | None  # None for the start and the end, which come first
    cases: int
    repeats: int  # times that it followed itself
    centre: Point
    size: Point


class Move(msgspec.Struct):
    source: int
    target: int
    count: int
    bends: list[Point]


class TrafficMap(msgspec.Struct):
    """From top to bottom. A move passes over the activities that are left out."""

    boxes: list[Box]
    moves: list[Move]
    width: float
    height: float
    activities_left_out: int
    moves_shown: float  # the share of all moves between the boxes


def traffic_maps(variants: Variants) -> list[TrafficMap]:
    """From the simplest to the fullest, without any that adds nothing."""
    cases: Counter[str] = Counter()
    for trace, count in variants.items():
        for activity in set(trace):
            cases[activity] += count
    busiest = sorted(cases, key=lambda activity: (-cases[activity], activity))
    maps: list[TrafficMap] = []
    for most, share, density in _LEVELS if cases else ():
        least = share * variants.total()
        common = [activity for activity in busiest if cases[activity] >= least] or busiest[:most]
        shown = sorted(common if len(common) <= _FEW else common[:most])
        drawn = _map(variants, cases, shown, least, density)
        if drawn not in maps:
            maps.append(drawn)
    return maps


def _map(variants: Variants, cases: Counter[str], shown: list[str], least: float, density: float) -> TrafficMap:
    numbers = {activity: number for number, activity in enumerate(shown, 2)}
    counts: Counter[Edge] = Counter()
    for trace, count in variants.items():
        for move in pairwise((_START, *filter(None, map(numbers.get, trace)), _END)):
            counts[move] += count
    heaviest = sorted((move for move in counts if move[0] != move[1]), key=lambda move: (-counts[move], move))
    kept = _reaching(heaviest, _START, 0) | _reaching(heaviest, _END, 1)
    room = max(round(density * (len(shown) + 2)) - len(kept), 0)
    kept.update([move for move in heaviest if move not in kept and counts[move] >= least][:room])
    downward = _downward([move for move in heaviest if move in kept])
    moves = sorted(kept)  # in an order that traffic does not change, so that a live map keeps still
    edges = tuple(move if move in downward else (move[1], move[0]) for move in moves)
    layout = _layout(len(shown), edges)
    rows = _rows(layout, edges)

    def upright(point: Point) -> Point:
        return point[1], rows[point[0]]

    centres = list(map(upright, layout.centres))
    boxes = [Box(None, variants.total(), 0, centres[number], _DOT) for number in (_START, _END)]
    boxes += [Box(name, cases[name], counts[at, at], centres[at], _BOX) for name, at in numbers.items()]
    routed = [
        Move(*move, counts[move], list(map(upright, bends if move in downward else bends[::-1])))
        for move, bends in zip(moves, layout.bends, strict=True)
    ]
    share = sum(map(counts.__getitem__, kept)) / sum(map(counts.__getitem__, heaviest))
    return TrafficMap(boxes, routed, layout.height, max(rows.values()) + _DOT[1], len(cases) - len(shown), share)


def _rows(layout: Layout, edges: tuple[Edge, ...]) -> dict[float, float]:
    """The height of each layer on the page. A gap grows with the longest sideways run in it."""
    runs: defaultdict[float, float] = defaultdict(float)
    for (source, target), bends in zip(edges, layout.bends, strict=True):
        for (_, one), (layer, other) in pairwise((layout.centres[source], *bends, layout.centres[target])):
            runs[layer] = max(runs[layer], abs(other - one))
    layers = sorted({layer for layer, _ in layout.centres})
    gaps = (_ROW + min(runs[layer] // 10, 30) for layer in layers[1:])
    return dict(zip(layers, accumulate(gaps, initial=_DOT[1]), strict=True))


def _reaching(heaviest: list[Edge], root: int, near: int) -> set[Edge]:
    """The heaviest moves that join every box to the root: from it if `near` is 0, and to it if 1."""
    reached, tree = {root}, set()
    while move := next((move for move in heaviest if move[near] in reached and move[1 - near] not in reached), None):
        reached.add(move[1 - near])
        tree.add(move)
    return tree


def _downward(heaviest: list[Edge]) -> set[Edge]:
    """All but the lightest move of each cycle."""
    below: defaultdict[int, set[int]] = defaultdict(set)
    moves = set()
    for source, target in heaviest:
        if source not in below[target]:
            moves.add((source, target))
            gained = below[target] | {target}
            for box in [source, *(box for box, lower in below.items() if source in lower)]:
                below[box] |= gained
    return moves


@lru_cache(16)
def _layout(activities: int, edges: tuple[Edge, ...]) -> Layout:
    """It runs from left to right, so the boxes go in on their sides."""
    return lay_out([(height, width) for width, height in [_DOT] * 2 + [_BOX] * activities], edges)
