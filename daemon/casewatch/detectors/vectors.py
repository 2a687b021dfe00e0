"""The two vectors that stand for a case: the compact default, and the paper's composite."""

from dataclasses import dataclass

import numpy as np

from casewatch.arrays import Floats, Singles
from casewatch.cases.traces import Traces
from casewatch.detectors.tables import CompositeLayout, Encoding


@dataclass(frozen=True, slots=True)
class Measures:
    """What scoring has found out about some closed cases."""

    traces: Traces
    log_odds: Floats  # by the evidence alone
    features: Singles  # [case, feature] of the evidence: 0 is usual, larger is worse
    bcd: Floats
    acd: Floats
    icd: Floats


def encode(measures: Measures, encoding: Encoding) -> Singles:
    """One point of the unit cube for each case."""
    vectors = compact(measures) if encoding.composite is None else composite(measures, encoding.composite)
    vectors -= encoding.origin
    vectors /= encoding.unit
    np.maximum(vectors, 0, out=vectors)  # the compact origin is the median: better than usual is not unusual
    # Squashing keeps the order of extreme values, and no outlier can flatten the rest as it would under min-max.
    vectors /= vectors + 1 if encoding.composite is None else np.maximum(vectors, 1)
    return vectors


def compact(measures: Measures) -> Singles:
    """The evidence's features, then the shortfalls of BCD and ACD."""
    cases, features = measures.features.shape
    vectors = np.empty((cases, features + 2), np.float32)
    vectors[:, :features] = measures.features
    vectors[:, -2] = 1 - measures.bcd
    vectors[:, -1] = 1 - measures.acd
    return vectors


def composite(measures: Measures, layout: CompositeLayout) -> Singles:
    """The paper's Definition 7. Padding and missing values are 0."""
    traces = measures.traces
    width = layout.activities + (1 + len(layout.fields)) * layout.length + 1
    vectors = np.zeros((len(traces), width), np.float32)
    if not len(traces):
        return vectors
    cases = traces.owners
    known = traces.activities < layout.activities
    np.add.at(vectors, (cases[known], traces.activities[known]), np.float32(1))
    positions = np.arange(len(cases)) - traces.offsets[cases]
    kept = positions < layout.length
    rows, columns = cases[kept], layout.activities + positions[kept]
    vectors[rows, columns] = _within_case(traces.times.astype(np.float64), traces)[kept]
    for field, numeric in zip(layout.fields, layout.numeric, strict=True):
        columns += layout.length
        sequence = _within_case(traces.numbers[:, field], traces) if numeric else traces.values[:, field] + 1
        vectors[rows, columns] = np.maximum(sequence[kept], 0)
    vectors[:, -1] = measures.icd
    return vectors


def _within_case(numbers: Floats, traces: Traces) -> Floats:
    """Each number's place between the least and the greatest of its case."""
    least, greatest = (
        np.repeat(end.reduceat(numbers, traces.offsets[:-1]), traces.lengths) for end in (np.fmin, np.fmax)
    )
    with np.errstate(invalid="ignore", over="ignore"):
        places: Floats = (numbers - least) / (greatest - least)
    return np.nan_to_num(places)
