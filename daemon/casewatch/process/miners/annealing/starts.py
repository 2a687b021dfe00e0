"""Matrices for a search to start from."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import combinations, pairwise
from random import Random

from casewatch.process.firing import reached
from casewatch.process.miners.annealing.matrix import INPUT, MOST_SETS, OUTPUT, Matrix, apart, members
from casewatch.process.prefixes import END, FIRST_ACTIVITY, START, Prefixes

Arc = tuple[int, int]


def random_matrix(nodes: int, random: Random) -> Matrix:
    """Every activity in a random order, with as many random arcs again. It owes nothing to the log."""
    order = [START, *random.sample(range(FIRST_ACTIVITY, nodes), nodes - FIRST_ACTIVITY), END]
    extra = [(random.choice(order[:-1]), random.choice(order[1:])) for _ in order]
    return Matrix.of_arcs(nodes, [*pairwise(order), *extra])


def frequent_matrices(prefixes: Prefixes) -> Iterator[Matrix]:
    """The frequent paths at several levels of detail, with and without parallel steps. The first is always sound."""
    follows: Counter[Arc] = Counter()
    returns: Counter[Arc] = Counter()
    for variant in prefixes.variants:
        path = variant.path
        for arc in pairwise(path):
            follows[arc] += variant.cases
        for first, second, third in zip(path, path[1:], path[2:], strict=False):
            if first == third:
                returns[first, second] += variant.cases
    cases = sum(variant.cases for variant in prefixes.variants)
    for share in (0.2, 0.4, 0.1, 0.03):
        for least in (0.02, 0.005):
            yield _connected(prefixes.nodes, _frequent(follows, share, least * cases), follows)
    occurring: Counter[int] = Counter()
    for variant in prefixes.variants:
        occurring.update(dict.fromkeys(variant.nodes, variant.cases))
    main_line = [START, *(node for node in prefixes.usual_order() if 2 * occurring[node] >= cases), END]
    yield Matrix.of_arcs(prefixes.nodes, pairwise(main_line))
    for balance in (0.05, 0.3):
        parallel = {
            (a, b)
            for (a, b), count in follows.items()
            if a != b
            and min(count, follows[b, a]) >= max(balance * max(count, follows[b, a]), 0.005 * cases)
            and returns[a, b] + returns[b, a] < 0.2 * min(count, follows[b, a])
        }
        causal = Counter({arc: count for arc, count in follows.items() if arc not in parallel})
        for share in (0.03, 0.1, 0.3) if parallel else ():
            yield _with_parallels(
                _connected(prefixes.nodes, _frequent(causal, share, 0.005 * cases), follows), parallel
            )


def _frequent(follows: Counter[Arc], share: float, least: float) -> set[Arc]:
    """The arcs that are common beside the commonest that leaves their source, or are the main way into their target."""
    most_out: Counter[int] = Counter()
    most_in: Counter[int] = Counter()
    for (source, target), count in follows.items():
        if source != target:
            most_out[source], most_in[target] = max(most_out[source], count), max(most_in[target], count)
    return {
        (source, target)
        for (source, target), count in follows.items()
        if count >= least and (count >= share * most_out[source] or count == most_in[target])
    }


def _connected(nodes: int, arcs: set[Arc], follows: Counter[Arc]) -> Matrix:
    """Add the commonest arcs that join the rest to the start and the end, and leave out what stays apart."""
    commonest = sorted(follows, key=lambda arc: (-follows[arc], arc))
    for side, root, goal in ((OUTPUT, START, END), (INPUT, END, START)):
        matrix = Matrix.of_arcs(nodes, arcs)
        wanted = {node for arc in arcs for node in arc} | {goal}
        inside = reached([root], partial(matrix.neighbours, side))
        while not wanted <= inside:
            bridge = next((arc for arc in commonest if arc[1 - side] in inside and arc[side] not in inside), None)
            if bridge is None:
                break
            arcs.add(bridge)
            inside |= reached([bridge[side]], partial(matrix.neighbours, side))
    return choices_only(nodes, arcs)


def choices_only(nodes: int, arcs: Iterable[Arc]) -> Matrix:
    """The sound matrix of those arcs that lie on a path from the start to the end."""
    matrix = Matrix.of_arcs(nodes, arcs)
    onward = reached([START], partial(matrix.neighbours, OUTPUT))
    kept = onward & reached([END], partial(matrix.neighbours, INPUT))
    return Matrix.of_arcs(nodes, [arc for arc in matrix.arcs() if kept.issuperset(arc)] or [(START, END)])


def _with_parallels(matrix: Matrix, parallel: set[Arc]) -> Matrix:
    for side in matrix.sides:
        for node, condition in enumerate(side):
            for pair in combinations(members(condition), 2):
                if pair in parallel and len(side[node]) <= MOST_SETS:
                    side[node] = apart(side[node], *pair)
    return matrix
