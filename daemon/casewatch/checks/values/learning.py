"""Learns how far each numeric field reaches."""

import numpy as np

from casewatch.arrays import Floats
from casewatch.cases.traces import Traces
from casewatch.checks.fields import Role, profile_fields
from casewatch.checks.values.tables import Extremes

_REACH = 5  # times the distance from the median to the furthest ordinary value
_OUTLIER_SHARE = 0.01  # of cases; a larger group is a kind of case, however far out it lies
_FEWEST_CASES = 100


def learn_extremes(traces: Traces) -> Extremes:
    fields, limits, seen = [], [], []
    for field in profile_fields(traces).having(Role.NUMBER):
        lows, highs = (end.reduceat(traces.numbers[:, field], traces.offsets[:-1]) for end in (np.fmin, np.fmax))
        lows, highs = lows[~np.isnan(lows)], highs[~np.isnan(highs)]
        if len(lows) >= _FEWEST_CASES:
            (least, below), (greatest, above) = _furthest(-lows), _furthest(highs)
            fields.append(field)
            limits.append((max(-below, 0.0) if -least > 0 else -below, above))  # what was always positive stays so
            seen.append((-least, greatest))
    return Extremes(np.array(fields, np.int64), np.array(limits).reshape(-1, 2), np.array(seen).reshape(-1, 2))


def _furthest(numbers: Floats) -> tuple[float, float]:
    """The greatest number below the first wide gap near the top, and the limit that follows from it."""
    median = float(np.median(numbers))
    top = np.sort(numbers)[-1 - int(len(numbers) * _OUTLIER_SHARE) :] - median
    gaps = np.flatnonzero((top[1:] > _REACH * top[:-1]) & (top[:-1] > 0))
    furthest = float(top[gaps[0] if len(gaps) else -1])
    return median + furthest, median + _REACH * furthest if furthest > 0 else np.inf
