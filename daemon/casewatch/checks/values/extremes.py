"""Numbers far outside all that were seen. No repair explains one that a case has from its start."""

import numpy as np

from casewatch.arrays import Bools, Floats
from casewatch.cases.traces import Traces
from casewatch.checks.confidence import THRESHOLD, deviation_score
from casewatch.checks.contract import Deviation
from casewatch.checks.fields import FieldProfile, Role, range_of
from casewatch.checks.values.tables import ValueTables

EXTREME = THRESHOLD + 2  # the score of such a number

_FEWEST_CASES = 100


def learn_extremes(traces: Traces, profile: FieldProfile) -> ValueTables:
    fields, limits, seen = [], [], []
    for field in profile.having(Role.NUMBER):
        lows, highs = (end.reduceat(traces.numbers[:, field], traces.offsets[:-1]) for end in (np.fmin, np.fmax))
        if (present := ~np.isnan(lows)).sum() >= _FEWEST_CASES:
            least, greatest = range_of(lows[present]), range_of(highs[present])
            fields.append(field)
            limits.append((least.floor, greatest.ceiling))
            seen.append((least.low, greatest.high))
    return ValueTables(np.array(fields, np.int64), np.array(limits).reshape(-1, 2), np.array(seen).reshape(-1, 2))


def outside(tables: ValueTables, numbers: Floats) -> Bools:
    """[event, one of the tables' fields]"""
    numbers = numbers[:, tables.fields]
    return (numbers < tables.limits[:, 0]) | (numbers > tables.limits[:, 1])


def explain_extremes(tables: ValueTables, traces: Traces, case: int) -> list[Deviation]:
    first, stop = traces.offsets[case : case + 2].tolist()
    extreme, deviations = outside(tables, traces.numbers[first:stop]), []
    for column in np.flatnonzero(extreme.any(axis=0)).tolist():
        position, field = int(extreme[:, column].argmax()), tables.fields[column]
        activity = traces.vocabulary.activities[traces.activities[first + position]]
        name, number = traces.vocabulary.fields[field], float(traces.numbers[first + position, field])
        low, high = tables.seen[column].tolist()
        deviations.append(
            Deviation(
                kind="attribute",
                position=position,
                activity=activity,
                field=name,
                observed=number,
                expected=[low, high],
                score=deviation_score(EXTREME),
                summary=f"'{activity}' has {name} {number:.10g}; other cases have from {low:.6g} to {high:.6g}",
            )
        )
    return deviations
