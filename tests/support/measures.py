"""Made-up measures, for testing the detectors apart from scoring."""

import numpy as np

from casewatch.cases.traces import Traces, offsets_of
from casewatch.cases.vocabulary import Vocabulary
from casewatch.detectors.vectors import Measures


def made_up_measures(cases, seed=0, anomaly_rate=0.05):
    """Anomalies have positive log-odds and a low BCD."""
    random = np.random.default_rng(seed)
    anomalous = random.random(cases) < anomaly_rate
    log_odds = np.where(anomalous, 3.0, -6.0) + random.random(cases)
    bcd, acd = random.uniform(0.7, 0.9, cases) - anomalous / 2, random.uniform(0.9, 1, cases)
    offsets = offsets_of(random.integers(2, 7, cases))
    events = offsets[-1]
    traces = Traces(
        [f"c{case}" for case in range(cases)],
        np.zeros(cases, np.uint8),
        offsets,
        random.integers(4, size=events, dtype=np.int32),
        np.cumsum(random.integers(1, 10**6, events)),
        random.integers(3, size=(events, 1), dtype=np.int32),
        np.full((events, 1), np.nan),
        Vocabulary(list("abcd"), ["user"], [["ann", "bob", "eve"]]),
    )
    return Measures(traces, log_odds, log_odds, bcd, acd, (bcd + acd) / 2)


def part_of(measures, start, stop):
    rows = np.arange(start, min(stop, len(measures.traces)))
    arrays = measures.log_odds, measures.margins, measures.bcd, measures.acd, measures.icd
    return Measures(measures.traces.take(rows), *(array[rows] for array in arrays))
