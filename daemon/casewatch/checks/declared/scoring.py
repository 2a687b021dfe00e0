"""What the user declared. Breaking it is anomalous, however often it happens."""

import numpy as np

from casewatch.arrays import Flags
from casewatch.cases.traces import Steps, Traces
from casewatch.checks.contract import WHOLE_CASE, Check, Context, Deviation, Findings, Learned, TrainingSet
from casewatch.checks.declared.drawn import DrawnModel
from casewatch.checks.declared.rules import RuleCheck
from casewatch.checks.declared.tables import Declared

_BREACH = 30.0  # log-odds


class DeclaredCheck(Check[Declared]):
    name = "declared"
    section_type = Declared
    binding = True

    @classmethod
    def learn(cls, training: TrainingSet, previous: Declared | None) -> Learned[Declared]:
        """Nothing: training hands it what is declared now as `previous`."""
        return Learned(previous)

    def __init__(self, section: Declared, context: Context) -> None:
        super().__init__(section, context)
        self._drawn = DrawnModel(section.net, context.vocabulary) if section.net else None
        self._rules = RuleCheck(section.rules, context.vocabulary, context.settings.timezone)

    def screen(self, steps: Steps) -> Flags:
        suspect = self._rules.broken(steps.activities[:, 0], steps.times[:, 0], steps.values[:, 0], steps.numbers)
        # The end of a long case may not show by itself where it first left the drawn model.
        first_breaches = np.zeros(len(steps), np.bool_)
        if self._drawn:
            self._drawn.follow(steps, suspect, first_breaches)
        return np.where(first_breaches, WHOLE_CASE, suspect).astype(np.uint8)

    def judge(self, traces: Traces) -> Findings:
        events = self._rules.broken(traces.activities, traces.times, traces.values, traces.numbers)
        against_rules = np.logical_or.reduceat(events, traces.offsets[:-1])
        astray = self._drawn.astray(traces) if self._drawn else np.zeros(len(traces), np.bool_)

        def explain(case: int) -> list[Deviation]:
            deviations = self._drawn.explain(traces, case) if self._drawn and astray[case] else []
            for position in np.flatnonzero(events[traces.offsets[case] : traces.offsets[case + 1]]).tolist():
                deviations += self._rules.explain(traces, case, position)
            return sorted(deviations, key=lambda deviation: deviation.position)

        return Findings(np.where(against_rules | astray, _BREACH, -_BREACH), explain)
