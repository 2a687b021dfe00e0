"""Numbers far outside all that were seen. No repair explains one that a case has from its start."""

from functools import partial

import numpy as np

from casewatch.arrays import Bools, Floats
from casewatch.cases.traces import Steps, Traces
from casewatch.checks.contract import Check, Deviation, Findings, Learned, TrainingSet
from casewatch.checks.values.learning import learn_extremes
from casewatch.checks.values.tables import Extremes

_QUIET, _BREACH = -20.0, 2.0  # log odds
_BREACH_SCORE = 0.88


class ValuesCheck(Check[Extremes]):
    name = "values"
    section_type = Extremes

    @classmethod
    def learn(cls, training: TrainingSet, previous: Extremes | None) -> Learned[Extremes]:
        return Learned(learn_extremes(training.traces))

    def screen(self, steps: Steps) -> Bools:
        return np.asarray(self._outside(steps.numbers).any(axis=1))

    def judge(self, traces: Traces) -> Findings:
        outside = self._outside(traces.numbers)
        log_odds = np.full(len(traces), _QUIET)
        log_odds[np.searchsorted(traces.offsets, np.nonzero(outside)[0], "right") - 1] = _BREACH
        return Findings(log_odds, partial(self._explain, traces, outside))

    def _outside(self, numbers: Floats) -> Bools:
        numbers, limits = numbers[:, self.section.fields], self.section.limits
        return (numbers < limits[:, 0]) | (numbers > limits[:, 1])

    def _explain(self, traces: Traces, outside: Bools, case: int) -> list[Deviation]:
        first, stop = traces.offsets[case : case + 2].tolist()
        deviations = []
        for column in np.flatnonzero(outside[first:stop].any(axis=0)).tolist():
            position, field = int(outside[first:stop, column].argmax()), self.section.fields[column]
            activity = traces.vocabulary.activities[traces.activities[first + position]]
            name, number = traces.vocabulary.fields[field], float(traces.numbers[first + position, field])
            low, high = self.section.seen[column].tolist()
            deviations.append(
                Deviation(
                    kind="attribute",
                    position=position,
                    activity=activity,
                    field=name,
                    observed=number,
                    expected=[low, high],
                    score=_BREACH_SCORE,
                    summary=f"'{activity}' has {name} {number:.10g}; other cases have from {low:.6g} to {high:.6g}",
                )
            )
        return deviations
