"""What the counts of directly following pairs suggest about parallel blocks. `follows[a, b]` counts b after a.

Steps in parallel follow each other about equally often both ways. Steps of one branch seldom do, short loops aside.
"""

from collections.abc import Iterator

import numpy as np

from casewatch.arrays import Bools, Floats, Ints
from casewatch.process.miners.annealing.nesting import components

# A pair suggests a block if its rarer order is these shares of its commoner order, and of its rarer activity.
LEVELS = ((0.3, 0.02), (0.3, 0.05), (0.4, 0.1), (0.5, 0.2), (0.05, 0.02))
_TIGHTNESS = 0.6 ** np.arange(1, 8)
_VECTORS = 3
_SKEW = 3  # between the two orders of a pair, that a race between branches can give
_DOUBT = 5  # pairs of one order only that are assumed to cross any cut, so that a cut with no evidence loses


def groups(follows: Floats, free: Ints, first_level: int) -> Iterator[Ints]:
    """The free activities that may make a block, the commonest first."""
    rarer, events = _both_ways(follows), np.maximum(follows.sum(axis=0), follows.sum(axis=1))
    for balance, share in (*LEVELS[first_level:-1], *LEVELS[:first_level], LEVELS[-1]):
        least = np.maximum(balance * np.maximum(follows, follows.T), share * np.minimum.outer(events, events))
        linked = rarer > np.maximum(least, 1)
        found = [group for group in components(linked, free[linked[free].any(axis=1)]) if len(group) > 1]
        yield from sorted(found, key=lambda group: -events[group].sum())


def branch_cuts(follows: Floats, group: Ints) -> list[Bools]:
    """Ways to share a group between two branches: across the most concurrency, and across the least order."""
    pairs = follows[np.ix_(group, group)]
    both, weights = _both_ways(pairs), pairs.sum(axis=0) + pairs.sum(axis=1)
    cuts = [vector > 0 for vector in _leading(np.abs(pairs - pairs.T) - 2 * both, weights)]
    ordered = np.maximum(pairs - _SKEW * pairs.T, 0)
    ordered += ordered.T
    sweeps = np.concatenate([_sweep(vector) for vector in _leading(ordered - np.diag(ordered.sum(axis=1)), weights)])
    cuts.append(sweeps[np.argmin((_across(sweeps, ordered) + _DOUBT) / (_across(sweeps, both) + 1e-9))])
    return list({(cut ^ cut[0]).tobytes(): cut for cut in cuts if cut.any() and not cut.all()}.values())


def block_cuts(follows: Floats, left: Bools, right: Bools) -> Iterator[Ints]:
    """Parts of a block, with these two branches, that may be a block of their own. A loop can tie two together."""
    both = _both_ways(follows) * (np.outer(left, right) | np.outer(right, left))
    group = np.flatnonzero(both.any(axis=1))
    if min(left[group].sum(), right[group].sum()) > 1:
        both = both[np.ix_(group, group)]
        for vector in _leading(both, weights := both.sum(axis=1)):
            sweeps = _sweep(vector)[1:-1]
            inside = sweeps @ weights
            if vector.max() > vector.min():
                yield group[sweeps[np.argmin(_across(sweeps, both) / np.minimum(inside, weights.sum() - inside))]]


def chains(follows: Floats) -> list[Ints]:
    """Groups of activities that keep an order between them, and so are better moved together. The tightest first."""
    events = np.maximum(follows.sum(axis=0), follows.sum(axis=1))
    ordered = np.abs(follows - follows.T) - 2 * np.sqrt(follows + follows.T)  # beyond chance
    found: dict[bytes, Ints] = {}
    for share in _TIGHTNESS:
        linked = ordered > share * np.minimum.outer(events, events)
        found |= {group.tobytes(): group for group in components(linked, np.flatnonzero(linked.any(axis=1)))}
    return [group for group in found.values() if 1 < len(group) < np.count_nonzero(events)]


def _both_ways(follows: Floats) -> Floats:
    return np.asarray(np.minimum(follows, follows.T) * (1 - np.eye(len(follows))))


def _leading(affinity: Floats, weights: Floats) -> list[Floats]:
    """Eigenvectors, in which activities that belong together have like values."""
    scale = np.sqrt(weights)
    vectors = (np.linalg.eigh(affinity / np.outer(scale, scale))[1].T[::-1][:_VECTORS] / scale).round(10)
    return [vector * np.sign(vector[np.abs(vector).argmax()]) for vector in vectors]


def _sweep(vector: Floats) -> Bools:
    """[cut, activity]: the lowest one, the lowest two, and so on."""
    return np.asarray(np.argsort(np.argsort(vector, kind="stable")) < np.arange(1, len(vector))[:, None])


def _across(cuts: Bools, weights: Floats) -> Floats:
    return np.asarray(((cuts @ weights) * ~cuts).sum(axis=1))
