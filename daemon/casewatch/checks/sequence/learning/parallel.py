"""The pairs of activities whose order is no fault."""

import numpy as np

from casewatch.arrays import Codes, distinct
from casewatch.cases.traces import Traces
from casewatch.cases.vocabulary import index_of
from casewatch.checks.fields import COMMON
from casewatch.process.concurrency import concurrent_activities
from casewatch.process.net import PetriNet

_REACH = 8  # steps, over which ties are looked for


def parallel_pairs(net: PetriNet, traces: Traces) -> Codes:
    """Those that the graph lets run side by side, and those that race: at one timestamp, they come in either order."""
    names, owners = traces.vocabulary.activities, traces.owners
    size, activities, ties = len(names), traces.activities.astype(np.int64), [np.zeros(0, np.int64)]
    for gap in range(1, _REACH):
        at = np.flatnonzero((traces.times[gap:] == traces.times[:-gap]) & (owners[gap:] == owners[:-gap]))
        ties.append(distinct((activities[at] * size + activities[at + gap]) * len(traces) + owners[at]))
    pairs, cases = np.unique(distinct(np.concatenate(ties)) // max(len(traces), 1), return_counts=True)
    first, second = np.divmod(pairs[cases > 1], size)
    racing = np.isin(second * size + first, pairs[cases >= COMMON * len(traces)])

    # In a very faulty log, a stray step that turns up anywhere may be mined as parallel to all.
    common = np.bincount(distinct(owners * size + activities) % size, minlength=size) >= COMMON * len(traces)
    in_net = np.flatnonzero(np.isin(names, net.activities()) & common)
    together = concurrent_activities(net, index_of([names[code] for code in in_net.tolist()]))
    found = np.vstack((in_net[np.argwhere(together)], np.column_stack((first, second))[racing]))
    return np.unique(np.sort(found, axis=1), axis=0).astype(np.int32)
