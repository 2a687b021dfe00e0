"""Whether a process keeps to any order, so that what no case has done yet can count against one."""

import numpy as np

from casewatch.arrays import distinct
from casewatch.cases.traces import Traces
from casewatch.samples import numbered

_UNSTRUCTURED = 1 / 3  # of cases


def is_structured(traces: Traces) -> bool:
    """Not where cases keep bringing an order of two steps that no other has."""
    owners = traces.owners
    within = np.flatnonzero(np.diff(owners) == 0)
    pairs = numbered(traces.activities[within].astype(np.int64) << 32 | traces.activities[within + 1])[1]
    novel = owners[within[np.bincount(pairs)[pairs] == 1]]
    return len(distinct(novel)) <= _UNSTRUCTURED * len(traces)
