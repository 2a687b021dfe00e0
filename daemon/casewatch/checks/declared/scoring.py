"""The perspective of what the user declared. Breaking it is anomalous, however often it happens."""

import numpy as np

from casewatch.arrays import Bools
from casewatch.cases.traces import Steps, Traces
from casewatch.cases.vocabulary import Vocabulary
from casewatch.checks.contract import Deviation, Findings
from casewatch.checks.declared.drawn import DrawnModel
from casewatch.checks.declared.rules import RuleCheck
from casewatch.checks.declared.tables import Declared
from casewatch.settings import Settings

CERTAIN = 30.0  # log-odds


class DeclaredCheck:
    def __init__(self, declared: Declared, vocabulary: Vocabulary, settings: Settings) -> None:
        self._drawn = DrawnModel(declared.net, vocabulary) if declared.net else None
        self._rules = RuleCheck(declared.rules, vocabulary, settings.timezone)
        # Of the steps last given to `suspect`, the one in each case that first left the drawn model. The end of a
        # long case may not show that by itself, so the whole case has to be examined there.
        self.first_breaches: Bools = np.zeros(0, np.bool_)

    def suspect(self, steps: Steps) -> Bools:
        suspect = self._rules.broken(steps.activities[:, 0], steps.times[:, 0], steps.values[:, 0], steps.numbers)
        self.first_breaches = np.zeros(len(steps), np.bool_)
        if self._drawn:
            self._drawn.follow(steps, suspect, self.first_breaches)
        return suspect

    def examine(self, traces: Traces) -> Findings:
        events = self._rules.broken(traces.activities, traces.times, traces.values, traces.numbers)
        against_rules = np.logical_or.reduceat(events, traces.offsets[:-1])
        astray = self._drawn.astray(traces) if self._drawn else np.zeros(len(traces), np.bool_)

        def explain(case: int) -> list[Deviation]:
            deviations = self._drawn.explain(traces, case) if self._drawn and astray[case] else []
            for position in np.flatnonzero(events[traces.offsets[case] : traces.offsets[case + 1]]).tolist():
                deviations += self._rules.explain(traces, case, position)
            return sorted(deviations, key=lambda deviation: deviation.position)

        return Findings(np.where(against_rules | astray, CERTAIN, -CERTAIN), explain)
