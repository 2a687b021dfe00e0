"""The evidence perspective."""

from dataclasses import dataclass

import numpy as np

from casewatch.arrays import Bools, Codes, Floats, Singles
from casewatch.cases.traces import HEADLESS, Steps, Traces
from casewatch.model.evidence import FEATURES, EvidenceTables
from casewatch.scoring.findings import Deviation, Findings

_USUAL = 5.0


@dataclass(frozen=True, slots=True)
class EvidenceFindings(Findings):
    features: Singles  # [case, FEATURES]: 0 is usual, larger is worse
    novel: Bools  # a step or value never seen before, in a field where new values are rare


class Evidence:
    def __init__(self, tables: EvidenceTables) -> None:
        self._tables = tables

    def suspect(self, steps: Steps) -> Bools:
        return self._surprise(steps.activities[:, 1], steps.activities[:, 0]) > _USUAL - 1

    def examine(self, traces: Traces) -> EvidenceFindings:
        starts = traces.offsets[:-1]
        before = np.roll(traces.activities, 1)
        before[starts] = -1
        surprise = self._surprise(before, traces.activities)
        surprise[starts[traces.flags & HEADLESS > 0]] = 0
        worst = np.maximum.reduceat(surprise, starts)
        features = np.zeros((len(traces), FEATURES), np.float32)
        features[:, 0], features[:, 1] = worst, np.add.reduceat(surprise, starts) / traces.lengths

        def explain(case: int) -> list[Deviation]:
            at = int(surprise[starts[case] : traces.offsets[case + 1]].argmax())
            name = traces.names(case)[at]
            summary = f"'{name}' is unusual here"
            return [
                Deviation(
                    kind="insert", position=at, activity=name, observed=name, expected=[], score=0.9, summary=summary
                )
            ]

        return EvidenceFindings(worst - _USUAL, explain, features, np.zeros(len(traces), np.bool_))

    def _surprise(self, before: Codes, after: Codes) -> Floats:
        tables = self._tables
        if not len(tables.pairs):
            return np.zeros(len(after))
        keys = (before.astype(np.int64) << 32) + after
        at = np.minimum(np.searchsorted(tables.pairs, keys), len(tables.pairs) - 1)
        counts = np.where(tables.pairs[at] == keys, tables.counts[at], 0)
        totals = np.where(before < tables.activities, tables.totals[np.minimum(before, tables.activities)], 0)
        return np.log((totals + 1) / (counts + 0.5))
