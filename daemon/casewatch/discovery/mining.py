"""Mines the process graph with the miner that the settings name."""

from collections import Counter
from itertools import pairwise

from casewatch.cases.traces import Traces
from casewatch.errors import CasewatchError
from casewatch.model.net import PetriNet, ProcessGraph, Transition
from casewatch.settings import Settings


def mine(traces: Traces, settings: Settings, previous: ProcessGraph | None = None) -> ProcessGraph:
    """The frequent directly-follows paths."""
    if not len(traces):
        raise CasewatchError("there are no cases to learn from")
    names = traces.vocabulary.activities
    start, end = len(names), len(names) + 1
    pairs: Counter[tuple[int, int]] = Counter()
    for first, last in pairwise(traces.offsets.tolist()):
        pairs.update(pairwise([start, *traces.activities[first:last].tolist(), end]))
    totals: Counter[int] = Counter()
    for (a, _), count in pairs.items():
        totals[a] += count
    kept = [(a, b) for (a, b), count in sorted(pairs.items()) if count >= 0.05 * totals[a]]
    net = PetriNet(
        end + 1, tuple(Transition(None if b == end else names[b], (a,), (b,)) for a, b in kept), (start,), (end,)
    )
    return ProcessGraph(net, "frequent", sum(map(pairs.__getitem__, kept)) / pairs.total(), 0.0, net.size)
