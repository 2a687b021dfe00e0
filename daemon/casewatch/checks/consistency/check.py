"""The consistency check behind the contract."""

from dataclasses import dataclass, replace

import numpy as np

from casewatch.arrays import Bools, Floats, Ints
from casewatch.cases.traces import Steps, Traces
from casewatch.checks.consistency.neighbourhood_learning import learn_neighbourhoods
from casewatch.checks.consistency.neighbourhoods import Neighbourhoods
from casewatch.checks.consistency.profile import Profile
from casewatch.checks.consistency.profile_learning import learn_profile
from casewatch.checks.consistency.scoring import Consistency
from casewatch.checks.contract import Check, Context, Findings, Learned, TrainingSet
from casewatch.checks.declared.overrides import profile_under_rules
from casewatch.checks.timing.calendar import always_open


@dataclass(frozen=True, slots=True)
class ConsistencyTables:
    neighbourhoods: Neighbourhoods
    profile: Profile


class ConsistencyCheck(Check[ConsistencyTables]):
    name = "consistency"
    section_type = ConsistencyTables

    def __init__(self, section: ConsistencyTables, context: Context) -> None:
        super().__init__(section, context)
        profile = section.profile
        if profile.calendar.zone not in (None, context.settings.timezone):
            profile = replace(profile, calendar=always_open(len(profile.free)))
        profile = profile_under_rules(profile, context.vocabulary, context.settings)
        self._consistency = Consistency(section.neighbourhoods, profile, context.settings)
        self.depth = self._consistency.depth

    @classmethod
    def learn(cls, training: TrainingSet, previous: ConsistencyTables | None) -> Learned[ConsistencyTables]:
        traces, settings = training.traces, training.settings
        profile = learn_profile(traces, settings)
        return Learned(ConsistencyTables(learn_neighbourhoods(training.graph().net, traces, settings), profile))

    def screen(self, steps: Steps) -> Bools:
        return np.zeros(len(steps), np.bool_)

    def follow(self, steps: Steps, wanted: Ints) -> dict[str, Floats]:
        bcd, acd = self._consistency.follow(steps, wanted)
        return {"bcd": bcd, "acd": acd}

    def measure(self, traces: Traces) -> dict[str, Floats]:
        bcd, acd = self._consistency.measure(traces)
        return {"bcd": bcd, "acd": acd}

    def judge(self, traces: Traces) -> Findings:
        return Findings(np.full(len(traces), -20.0), lambda _: [])
