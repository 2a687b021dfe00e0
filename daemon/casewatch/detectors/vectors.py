"""The two vectors that stand for a case: its shape, which is the default, and the paper's composite."""

from dataclasses import dataclass

import numpy as np

from casewatch.arrays import Floats, Singles
from casewatch.cases.traces import Traces
from casewatch.detectors.shape import counts_of
from casewatch.detectors.tables import CompositeLayout, Encoding, Shape


@dataclass(frozen=True, slots=True)
class Measures:
    """What scoring has found out about some closed cases."""

    traces: Traces
    log_odds: Floats  # by the strongest check
    margins: Floats  # above its threshold
    bcd: Floats
    acd: Floats
    icd: Floats


def encode(measures: Measures, encoding: Encoding) -> Singles:
    """One point of the unit cube for each case."""
    return squashed(raw_vectors(measures, encoding), encoding)


def raw_vectors(measures: Measures, encoding: Encoding) -> Singles:
    if encoding.composite:
        return composite(measures, encoding.composite)
    return whole_case(measures, encoding.shape) if encoding.shape else np.zeros((len(measures.traces), 1), np.float32)


def squashed(vectors: Singles, encoding: Encoding) -> Singles:
    """It keeps the order of extreme values, and no outlier can flatten the rest as it would under min-max."""
    scaled = np.maximum(vectors - encoding.origin, 0) / encoding.unit
    return np.asarray(scaled / (np.maximum(scaled, 1) if encoding.composite else scaled + 1), np.float32)


def whole_case(measures: Measures, shape: Shape) -> Singles:
    """Its counts, then its duration and the shortfalls of BCD and ACD."""
    traces = measures.traces
    seconds = (traces.times[traces.offsets[1:] - 1] - traces.times[traces.offsets[:-1]]) / 1e6
    others = np.column_stack((np.log1p(np.maximum(seconds, 0)), 1 - measures.bcd, 1 - measures.acd))
    return np.hstack((counts_of(traces, shape), others.astype(np.float32)))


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
