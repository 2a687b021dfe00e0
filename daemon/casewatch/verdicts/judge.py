"""Puts the checks and the forests together into one judgement of each case. It knows no check by name."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from msgspec import structs

from casewatch.arrays import Bools, Floats, Ints
from casewatch.cases.traces import Steps, Traces
from casewatch.checks.calibration import score_of
from casewatch.checks.contract import WHOLE_CASE, Check, Context, Deviation, Findings
from casewatch.checks.registry import CHECKS
from casewatch.detectors.forests import Forests
from casewatch.detectors.vectors import Measures
from casewatch.model.reference import Model
from casewatch.settings import Settings
from casewatch.verdicts.assessment import Assessment, credited

Consistency = tuple[Floats, Floats]  # BCD and ACD
Given = Mapping[str, Findings] | None  # by a check's name: what it found with more to go on than the cases

FOREST = "forest"  # stands for a check's name in what the detectors find
_CLEARING_MARGIN = 2.0  # nats below the threshold, so that a case on the line does not flap


@dataclass(frozen=True, slots=True)
class Judgement:
    model_id: str
    measures: Measures
    log_odds: Floats  # the greatest that any check gave
    scores: Floats
    anomalous: Bools
    normal: Bools  # so far from anomalous that an earlier alert should be cleared
    detectors: list[str] | list[None]
    explain: Callable[[int], list[Deviation]]
    assessment: Assessment


def checks_of(model: Model, settings: Settings) -> list[Check[Any]]:
    rules = model.declared.rules if model.declared else ()
    context = Context(model.vocabulary, model.graph, structs.replace(settings, rules=rules))
    return [check(model.sections[check.name], context) for check in CHECKS if check.name in model.sections]


def findings_of(checks: list[Check[Any]], traces: Traces, given: Given = None) -> dict[Check[Any], Findings]:
    return {check: (given or {}).get(check.name) or check.judge(traces) for check in checks}


def assess(model: Model, traces: Traces, settings: Settings) -> Assessment:
    """Cases in any codes, by the checks alone."""
    traces, checks = model.boundaries.settle(traces.recoded(model.vocabulary)), checks_of(model, settings)
    return Assessment.of(traces, findings_of(checks, traces), model.calibrations)


def measures_of(found: Assessment, consistency: Consistency, settings: Settings) -> Measures:
    (bcd, acd), beta = consistency, settings.scoring.beta
    return Measures(found.traces, found.log_odds, found.margin, bcd, acd, beta * bcd + (1 - beta) * acd)


def measure(checks: Iterable[Check[Any]], traces: Traces) -> Consistency:
    return _consistency(check.measure(traces) for check in checks)


def _consistency(by_check: Iterable[dict[str, Floats]]) -> Consistency:
    measured = {name: values for own in by_check for name, values in own.items()}
    return measured["bcd"], measured["acd"]


class Judge:
    """Serves one partition under one model, and has the forests adopt that model."""

    def __init__(self, model: Model, forests: Forests, settings: Settings) -> None:
        self.model, self.checks = model, checks_of(model, settings)
        self.depth = max(check.depth for check in self.checks)
        self._forests, self._settings = forests, settings
        forests.adopt(model.detectors)

    def screen(self, steps: Steps) -> tuple[Bools, Bools]:
        """The suspect steps, and those of them which only the whole case can explain."""
        levels = np.zeros(len(steps), np.uint8)
        for check in self.checks:
            np.maximum(levels, check.screen(steps), out=levels)
        return levels > 0, levels == WHOLE_CASE

    def follow(self, steps: Steps, wanted: Ints) -> Consistency:
        """Takes in every step, and measures the case so far at each of the ascending `wanted` ones."""
        return _consistency(check.follow(steps, wanted) for check in self.checks)

    def measure(self, traces: Traces) -> Consistency:
        return measure(self.checks, traces)

    def closed(
        self,
        traces: Traces,
        held_out: Assessment | None = None,
        consistency: Consistency | None = None,
        given: Given = None,
        learn: bool = True,
    ) -> Judgement:
        """In closing order, since the forests learn as they go. `held_out` serves cases that the model learned from."""
        found = self._assess(traces, {**(held_out.by_name if held_out else {}), **(given or {})})
        measures = measures_of(found, consistency or self.measure(traces), self._settings)
        decided = self._forests.decide(measures, learn)
        found = found.plus(FOREST, decided.findings, self.model.detectors.threshold)
        anomalous = decided.anomalous | found.breaches
        return self._judgement(found, measures, decided.score, anomalous, ~anomalous, decided.detectors)

    def open(
        self, traces: Traces, bcd: Floats, acd: Floats, suspect: Bools | bool = True, given: Given = None
    ) -> Judgement:
        """Only a case whose last step was `suspect` can be anomalous. The forests know only whole cases."""
        found = self._assess(traces, given)
        measures, threshold = measures_of(found, (bcd, acd), self._settings), self._forests.threshold
        anomalous = ((measures.margins > threshold) | found.breaches) & suspect
        normal = (measures.margins < threshold - _CLEARING_MARGIN) & np.isfinite(threshold)
        return self._judgement(found, measures, score_of(measures.log_odds), anomalous, normal, [None] * len(traces))

    def stall_limits(self) -> dict[str, int]:
        """By activity, the microseconds of silence after which to ask `stall`."""
        limits = sorted((limit for check in self.checks for limit in check.stall_limits().items()), key=lambda x: -x[1])
        return dict(limits)

    def stall(self, traces: Traces, case: int, silence_us: int) -> Deviation | None:
        for check in self.checks:
            if found := check.stall(traces, case, silence_us):
                return credited(found, check.name, traces, case)
        return None

    def _assess(self, traces: Traces, given: Given) -> Assessment:
        return Assessment.of(traces, findings_of(self.checks, traces, given), self.model.calibrations)

    def _judgement(
        self,
        found: Assessment,
        measures: Measures,
        scores: Floats,
        anomalous: Bools,
        normal: Bools,
        detectors: list[str] | list[None],
    ) -> Judgement:
        explain = partial(found.explain, above=min(self._forests.threshold, 0.0))
        return Judgement(
            self.model.id, measures, measures.log_odds, scores, anomalous, normal, detectors, explain, found
        )
