"""A nesting and its arcs as a causal matrix, in which a silent node opens each block and another closes it."""

from collections import defaultdict

from casewatch.arrays import Codes
from casewatch.process.firing import reached
from casewatch.process.miners.annealing.matrix import END, FIRST_ACTIVITY, INPUT, OUTPUT, START, Matrix, condition_of
from casewatch.process.miners.annealing.nesting import Nesting

Arc = tuple[int, int]


def routed(nesting: Nesting, arcs: Codes) -> Matrix | None:
    """It is sound, because it keeps only what lies on a way through its branch. None if no case can finish."""
    by_branch: dict[int, list[Arc]] = defaultdict(list)
    for source, target in arcs.tolist():
        begins = source == nesting.parents[target] or source == target >= nesting.main
        by_branch[source if begins else nesting.parents[source]].append((source, target))
    if not (kept := _ways_through(nesting, nesting.main, by_branch)):
        return None
    # A block's node forks, and its twin in the second half joins. A branch's own node skips it.
    half = len(nesting.parents)
    sets: list[dict[tuple[int, int], set[int]]] = [defaultdict(set) for _ in (INPUT, OUTPUT)]
    for branch, source, target in kept:
        block = nesting.parents[branch]
        fork, join = (START, END) if block < 0 else (FIRST_ACTIVITY + block, FIRST_ACTIVITY + half + block)
        first = fork if source == branch else FIRST_ACTIVITY + source + half * (source > nesting.main)
        last = join if target == branch else FIRST_ACTIVITY + target
        links = [(first, FIRST_ACTIVITY + branch), (FIRST_ACTIVITY + branch, last)]
        for before, after in links if source == target == branch else [(first, last)]:
            sets[OUTPUT][before, branch].add(after)
            sets[INPUT][after, branch].add(before)
    matrix = Matrix.of_arcs(FIRST_ACTIVITY + 2 * half, ())
    for conditions, choices in zip(matrix.sides, sets, strict=True):
        for (node, _), choice in choices.items():
            conditions[node] = condition_of([*conditions[node], frozenset(choice)])
    return matrix


def _ways_through(nesting: Nesting, branch: int, by_branch: dict[int, list[Arc]]) -> list[tuple[int, int, int]]:
    """The branch, source and target of each arc on one, also within its blocks."""
    inner = {
        block: [_ways_through(nesting, side, by_branch) for side in nesting.children(block)]
        for block in nesting.children(branch)
        if block > nesting.main
    }
    arcs = [arc for arc in by_branch[branch] if all(all(inner.get(node, ())) for node in arc)]
    onward: dict[int, list[int]] = defaultdict(list)
    back: dict[int, list[int]] = defaultdict(list)
    for source, target in arcs:
        onward[source].append(target)
        back[target].append(source)
    live = reached(onward[branch], onward.__getitem__) & reached(back[branch], back.__getitem__)
    ways = [(branch, source, target) for source, target in arcs if source in live and target in live]
    for block in sorted(live.intersection(inner)):
        # A branch in which nothing happens would only clutter the map.
        busy = [side for side in inner[block] if len(side) > 1] or inner[block][:1]
        ways += [way for side in busy for way in side]
    return ways
