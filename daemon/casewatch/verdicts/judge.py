"""Puts the perspectives and the forests together into one judgement of each case."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from casewatch.arrays import Bools, Floats
from casewatch.cases.traces import Steps, Traces
from casewatch.checks.consistency.scoring import Consistency, icd
from casewatch.checks.contract import Deviation, Findings, Perspective
from casewatch.checks.declared.scoring import DeclaredCheck
from casewatch.checks.sequence.scoring import Evidence, EvidenceFindings
from casewatch.checks.timing.scoring import Timing
from casewatch.checks.values.scoring import ExtremeNumbers
from casewatch.detectors.forests import Forests
from casewatch.detectors.thresholds import score_of
from casewatch.detectors.vectors import Measures
from casewatch.model.reference import Model
from casewatch.settings import Settings

_MOST_DEVIATIONS = 10
_CLEARING_MARGIN = 2.0  # log-odds below the threshold, so that a case on the line does not flap


@dataclass(frozen=True, slots=True)
class Judgement:
    model_id: str
    measures: Measures
    log_odds: Floats  # the greatest that any perspective gave
    scores: Floats
    anomalous: Bools
    sound: Bools  # so far from anomalous that an earlier alert should be cleared
    detectors: list[str] | list[None]
    explain: Callable[[int], list[Deviation]]


def measures_of(traces: Traces, evidence: EvidenceFindings, bcd: Floats, acd: Floats, settings: Settings) -> Measures:
    return Measures(traces, evidence.log_odds, evidence.features, bcd, acd, icd(bcd, acd, settings))


class Judge:
    """Serves one partition under one model, and has the forests adopt that model."""

    def __init__(self, model: Model, forests: Forests, settings: Settings) -> None:
        self.model = model
        self.consistency = Consistency(model.neighbourhoods, model.profile, settings)
        self.timing = Timing(model.timing, settings)
        self._evidence = Evidence(model.evidence)
        self._others: list[Perspective] = [self.timing]
        if len(model.extremes.fields):
            self._others.append(ExtremeNumbers(model.extremes))
        self._declared = DeclaredCheck(model.declared, model.vocabulary, settings) if model.declared else None
        if self._declared:
            self._others.insert(0, self._declared)
        self._forests, self._settings = forests, settings
        forests.adopt(model.detectors)

    def suspect(self, steps: Steps) -> tuple[Bools, Bools]:
        """The suspect steps, and those of them which only the whole case can explain."""
        suspect = self._evidence.suspect(steps)
        for perspective in self._others:
            suspect = suspect | perspective.suspect(steps)
        return suspect, self._declared.first_breaches if self._declared else np.zeros_like(suspect)

    def closed(
        self, traces: Traces, held_out: EvidenceFindings | None = None, consistency: tuple[Floats, Floats] | None = None
    ) -> Judgement:
        """In closing order, since the forests learn as they go. `held_out` serves cases that the model learned from."""
        evidence = held_out or self._evidence.examine(traces)
        measures = measures_of(traces, evidence, *(consistency or self.consistency.measure(traces)), self._settings)
        log_odds, explain = self._combine(traces, evidence)
        decided = self._forests.decide(measures, log_odds)
        return Judgement(
            self.model.id,
            measures,
            log_odds,
            decided.score,
            decided.anomalous,
            ~decided.anomalous,
            decided.detectors,
            explain,
        )

    def open(self, traces: Traces, bcd: Floats, acd: Floats, suspect: Bools | bool = True) -> Judgement:
        """Only a case whose last step was `suspect` can be anomalous. The forests know only whole cases."""
        evidence = self._evidence.examine(traces)
        log_odds, explain = self._combine(traces, evidence)
        measures = measures_of(traces, evidence, bcd, acd, self._settings)
        threshold = self._forests.threshold
        anomalous = (log_odds > threshold) & suspect
        sound = (log_odds < threshold - _CLEARING_MARGIN) & np.isfinite(threshold)
        return Judgement(
            self.model.id, measures, log_odds, score_of(log_odds), anomalous, sound, [None] * len(traces), explain
        )

    def _combine(self, traces: Traces, evidence: Findings) -> tuple[Floats, Callable[[int], list[Deviation]]]:
        findings = [*(perspective.examine(traces) for perspective in self._others), evidence]
        log_odds = np.array([found.log_odds for found in findings])
        telling = min(self._forests.threshold, 0.0)

        def explain(case: int) -> list[Deviation]:
            speakers = [found for found in findings if found.log_odds.item(case) > telling] or [evidence]
            deviations = [deviation for found in speakers for deviation in found.explain(case)]
            if len(speakers) > 1:
                deviations = _without_repeats(deviations)
            return deviations[:_MOST_DEVIATIONS]

        return log_odds.max(axis=0), explain


def _without_repeats(deviations: list[Deviation]) -> list[Deviation]:
    distinct: dict[tuple[str, int, str | None], Deviation] = {}
    for deviation in sorted(deviations, key=lambda deviation: -deviation.score):
        distinct.setdefault((deviation.kind, deviation.position, deviation.field), deviation)
    return list(distinct.values())
