"""The neighbourhoods of a process graph, weighted by the training cases."""

import numpy as np

from casewatch.arrays import Bools, Ints
from casewatch.cases.traces import Traces
from casewatch.cases.vocabulary import index_of
from casewatch.checks.consistency.neighbourhoods import Neighbourhoods
from casewatch.process.net import PetriNet
from casewatch.process.successors import START, by_firing, by_shortest_path, by_structure
from casewatch.settings import Settings


def learn_neighbourhoods(net: PetriNet, traces: Traces, settings: Settings) -> Neighbourhoods:
    """An activity of the net that the vocabulary lacks has no code to match, but counts in the norms."""
    orders, names = settings.scoring.order, traces.vocabulary.activities
    in_net = dict.fromkeys(step.activity for step in net.transitions if step.activity is not None)
    numbers = index_of(list(dict.fromkeys([*names, *in_net])))
    if settings.scoring.neighbourhood == "shortest-path":
        found, exact = by_shortest_path(net, numbers, orders), True
    else:
        fired = by_firing(net, numbers, orders)
        found, exact = fired or by_structure(net, numbers, orders), fired is not None

    rows: dict[int, int] = {}
    listed = [rows.setdefault(members, len(rows)) for code in range(len(names)) for members in found[code]]
    sets = np.array(listed, np.int32).reshape(len(names), orders)
    width = (len(numbers) + 7) // 8
    packed = bytearray().join(members.to_bytes(width, "little") for members in rows)
    members = np.frombuffer(packed, np.uint8).reshape(len(rows), width)

    seen, counts = np.unique(_pairs(traces, orders), return_counts=True)
    pair, order = np.divmod(seen, orders)
    activity, neighbour = np.divmod(pair, max(len(names), 1))
    allowed: Bools = members[sets[activity, order], neighbour // 8] >> neighbour % 8 & 1 == 1
    squares = np.bitwise_count(members).sum(axis=1, dtype=np.float64)[sets]
    np.add.at(squares, (activity[allowed], order[allowed]), (1.0 + counts[allowed]) ** 2 - 1)
    return Neighbourhoods(
        sets,
        members,
        np.sqrt(squares),
        seen[allowed],
        counts[allowed].astype(np.int32),
        np.array([found[START][0] >> code & 1 for code in range(len(names))], np.bool_),
        np.array([name in in_net for name in names], np.bool_),
        exact,
    )


def _pairs(traces: Traces, orders: int) -> Ints:
    """The key of every pair of events up to K steps apart in one case."""
    activities, size = traces.activities.astype(np.int64), len(traces.vocabulary.activities)
    positions = np.arange(len(activities)) - np.repeat(traces.offsets[:-1], traces.lengths)
    later = [np.flatnonzero(positions > order) for order in range(orders)]
    return np.concatenate(
        [(activities[at - order - 1] * size + activities[at]) * orders + order for order, at in enumerate(later)]
    )
