"""A check in one file, which test_adding_a_check.py adds to a copy of the package."""

from dataclasses import dataclass

import numpy as np

from casewatch.checks.contract import Check, Deviation, Findings, Learned


@dataclass(frozen=True)
class Tally:
    cases: int


class ToyCheck(Check[Tally]):
    """Flags every case whose id begins with "toy"."""

    name = "toy"
    section_type = Tally

    @classmethod
    def learn(cls, training, previous):
        return Learned(Tally(len(training.traces)))

    def screen(self, steps):
        return np.zeros(len(steps), np.bool_)

    def judge(self, traces):
        def explain(case):
            step, said = traces.names(case)[0], f"a toy, unlike the {self.section.cases} cases that were learned from"
            return [
                Deviation(kind="insert", position=0, activity=step, observed=step, expected=[], score=1, summary=said)
            ]

        return Findings(np.array([20.0 if case.startswith("toy") else -20.0 for case in traces.case_ids]), explain)
