"""The invariants behind the contract of a check."""

from dataclasses import replace
from functools import partial

import numpy as np

from casewatch.arrays import Flags, Floats, grown
from casewatch.cases.traces import Steps, Traces
from casewatch.checks.confidence import FEWEST_CASES, THRESHOLD, Breaches
from casewatch.checks.contract import WHOLE_CASE, Check, Context, Findings, Learned, TrainingSet
from casewatch.checks.invariants.learning import learn_invariants
from casewatch.checks.invariants.sentences import Glossary, explain
from casewatch.checks.invariants.tables import (
    ABSENCE,
    AT_MOST,
    FIRST_AFTER,
    NOT_TOGETHER,
    RESPONSE,
    InvariantTables,
)
from casewatch.checks.invariants.templates import evaluate, index_of, screen


class InvariantsCheck(Check[InvariantTables]):
    name = "invariants"
    section_type = InvariantTables
    threshold = THRESHOLD

    def __init__(self, section: InvariantTables, context: Context) -> None:
        super().__init__(section, context)
        self._index, self._glossary = index_of(section), Glossary(section)
        watched = _watched(section)
        self._watched, rules = index_of(watched), watched.rules
        counted = np.append(rules["subject"][rules["kind"] > ABSENCE], rules["other"][rules["kind"] > AT_MOST])
        self._counts = np.zeros((0, counted.max(initial=0) + 2), np.uint8)

    @classmethod
    def learn(cls, training: TrainingSet, previous: InvariantTables | None) -> Learned[InvariantTables]:
        if len(training.traces) < FEWEST_CASES:
            return Learned(None)
        tables, held_out, breaches = learn_invariants(training.traces)
        return Learned(tables, _findings(Glossary(tables), held_out, training.traces, breaches))

    def screen(self, steps: Steps) -> Flags:
        self._counts = grown(self._counts, int(steps.slots.max(initial=0)) + 1)
        suspect = np.zeros(len(steps), np.bool_)
        screen(
            self._watched, self._counts, steps.slots, steps.positions, steps.missing_start, steps.activities, suspect
        )
        return suspect * np.uint8(WHOLE_CASE)

    def judge(self, traces: Traces) -> Findings:
        return _findings(self._glossary, self.section.rules["score"], traces, evaluate(self._index, traces).breaches)


def _findings(glossary: Glossary, scores: Floats, traces: Traces, breaches: Breaches) -> Findings:
    return Findings(
        breaches.strongest(scores, len(traces)), partial(explain, glossary, scores, traces, breaches), of_steps=True
    )


def _watched(tables: InvariantTables) -> InvariantTables:
    """The rules that can alert on an open case, each under the term whose step can break it."""
    rules = tables.rules[(tables.rules["kind"] < RESPONSE) & (tables.rules["score"] > THRESHOLD)]
    mirrored = rules[np.isin(rules["kind"], (NOT_TOGETHER, FIRST_AFTER))]
    mirrored["subject"], mirrored["other"] = mirrored["other"].copy(), mirrored["subject"].copy()
    rules = np.append(rules[rules["kind"] != FIRST_AFTER], mirrored)
    return replace(tables, rules=rules[np.argsort(rules["subject"], kind="stable")])
