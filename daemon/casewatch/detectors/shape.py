"""A case as a whole, in counts: its steps, repeats and hand-overs. They are most of the forests' default vector."""

import math
from bisect import bisect_left
from dataclasses import replace

import numpy as np

from casewatch.arrays import Codes, Floats, Ints, Singles
from casewatch.cases.traces import Traces
from casewatch.checks.contract import Deviation
from casewatch.checks.fields import Role, profile_fields
from casewatch.checks.words import quoted
from casewatch.detectors.tables import Shape
from casewatch.kernels import lean_kernel

_MOST_ACTIVITIES, _MOST_FIELDS = 64, 8
_MOST_NAMED = 3
_LENGTH, _REPEATS, _FIRST_FIELD = range(3)  # then a field's hand-overs and returns, then the activities


def learn_shape(traces: Traces) -> Shape:
    """For the commonest activities, and the categories that change most often within a case."""
    events = np.bincount(traces.activities, minlength=len(traces.vocabulary.activities))
    activities = np.sort(np.argsort(-events, kind="stable")[:_MOST_ACTIVITIES]).astype(np.int32)
    fields = np.array(profile_fields(traces).having(Role.CATEGORY) if len(traces) else [], np.int32)
    changes = _counts(traces, activities[:0], fields)[:, _FIRST_FIELD::2].sum(axis=0)
    fields = np.sort(fields[np.argsort(-changes, kind="stable")[: min(np.count_nonzero(changes), _MOST_FIELDS)]])
    counts = _counts(traces, activities, fields)
    limits = (
        np.quantile(counts, [0.9, 0.99], axis=0, method="higher") if len(traces) else np.zeros((2, counts.shape[1]))
    )
    high, highest = limits.astype(np.float32)
    return Shape(activities, fields, highest, highest - high + 1, (counts <= highest).sum(axis=0), len(traces))


def counts_of(traces: Traces, shape: Shape) -> Singles:
    return _counts(traces, shape.activities, shape.fields)


def excess(counts: Singles, shape: Shape) -> Floats:
    """[case, count]: the nats by which it is rarer than the 99th percentile, if cases go on thinning out as before."""
    return np.asarray(np.maximum(counts - shape.highest, 0) * (math.log(10) / shape.tenfold), np.float64)


def explain(traces: Traces, case: int, shape: Shape, score: float) -> list[Deviation]:
    """One deviation, which names the counts that lie furthest out."""
    alone = traces.take(np.array([case]))
    counts = counts_of(alone, shape)
    (beyond,), names = excess(counts, shape), alone.names(0)
    columns = [column for column in np.argsort(-beyond, kind="stable").tolist() if beyond[column]]
    # A case with much of anything is also long, which goes without saying.
    columns = [column for column in columns if column >= _FIRST_FIELD][:_MOST_NAMED] or columns
    if not columns:
        return []
    first = columns[0]
    count, usual = int(counts[0, first]), int(shape.highest[first])
    position = _passing(alone, shape, first)
    said = [_words(alone, shape, column, int(counts[0, column])) for column in columns]
    summary = f"The case {said[0]}; {shape.within[first]:,} of {shape.cases:,} cases have at most {usual}"
    field = _field_of(alone, shape, first)
    return [
        Deviation(
            kind="attribute" if field else "rework",
            position=position,
            activity=names[position],
            field=field,
            observed=count if field else names[position],
            expected=[0, usual] if field else [],
            score=score,
            summary=summary + (f". It also {' and '.join(said[1:])}" if said[1:] else ""),
        )
    ]


def _field_of(traces: Traces, shape: Shape, column: int) -> str | None:
    at = (column - _FIRST_FIELD) // 2
    return traces.vocabulary.fields[shape.fields[at]] if 0 <= at < len(shape.fields) else None


def _words(traces: Traces, shape: Shape, column: int, count: int) -> str:
    times = "once" if count == 1 else f"{count} times"
    if column < _FIRST_FIELD:
        return f"has {count} steps" if column == _LENGTH else f"repeats a step {times}"
    if field := _field_of(traces, shape, column):
        return (
            f"returns to an earlier {field} {times}" if (column - _FIRST_FIELD) % 2 else f"changes its {field} {times}"
        )
    activity = shape.activities[column - _FIRST_FIELD - 2 * len(shape.fields)]
    return f"has {quoted(traces.vocabulary.activities[activity])} {times}"


def _passing(alone: Traces, shape: Shape, column: int) -> int:
    """The step at which the count passed its limit."""

    def passed(position: int) -> bool:
        start = replace(alone, offsets=np.array([0, position + 1]))
        return bool(counts_of(start, shape)[0, column] > shape.highest[column])

    return bisect_left(range(len(alone.activities)), True, key=passed)


def _counts(traces: Traces, activities: Codes, fields: Codes) -> Singles:
    first = _FIRST_FIELD + 2 * len(fields)
    columns = np.zeros(len(traces.vocabulary.activities), np.int32)
    columns[activities] = np.arange(first, first + len(activities))
    counts = np.zeros((len(traces), first + len(activities)), np.float32)
    most = max([len(columns), *(len(traces.vocabulary.values[field]) for field in fields.tolist())])
    arrays = np.ascontiguousarray(traces.offsets), np.ascontiguousarray(traces.activities)
    _count(*arrays, np.ascontiguousarray(traces.values), columns, fields, np.zeros(most, np.int64), counts)
    return counts


@lean_kernel
def _count(
    offsets: Ints, activities: Codes, values: Codes, columns: Codes, fields: Codes, met: Ints, counts: Singles
) -> None:
    """`met` holds, for each code, the last pass over a case in which it came."""
    turn = 0
    for case in range(len(counts)):
        turn += 1
        counts[case, _LENGTH] = offsets[case + 1] - offsets[case]
        for event in range(offsets[case], offsets[case + 1]):
            activity = activities[event]
            counts[case, _REPEATS] += met[activity] == turn
            counts[case, columns[activity]] += columns[activity] > 0
            met[activity] = turn
        for at, field in enumerate(fields):
            turn, held = turn + 1, -1
            for event in range(offsets[case], offsets[case + 1]):
                value = values[event, field]
                if value >= 0 and value != held:
                    counts[case, _FIRST_FIELD + 2 * at] += held >= 0
                    counts[case, _FIRST_FIELD + 2 * at + 1] += met[value] == turn
                    met[value], held = turn, value
