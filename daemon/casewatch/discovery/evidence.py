"""Learns the evidence tables."""

import numpy as np

from casewatch.cases.traces import Traces
from casewatch.model.evidence import EvidenceTables
from casewatch.scoring.evidence.perspective import Evidence, EvidenceFindings


def learn_evidence(traces: Traces) -> tuple[EvidenceTables, EvidenceFindings]:
    activities = len(traces.vocabulary.activities)
    before = np.roll(traces.activities, 1).astype(np.int64)
    before[traces.offsets[:-1]] = -1
    pairs, counts = np.unique((before << 32) + traces.activities, return_counts=True)
    totals = np.bincount(before % (activities + 1), minlength=activities + 1)
    tables = EvidenceTables(activities, pairs, counts.astype(float), totals.astype(float), {})
    return tables, Evidence(tables).examine(traces)
