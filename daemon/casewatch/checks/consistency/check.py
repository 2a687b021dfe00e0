"""The consistency check behind the contract."""

import math
from dataclasses import dataclass, replace

import numpy as np

from casewatch.arrays import Flags, Floats, Ints
from casewatch.cases.traces import Steps, Traces
from casewatch.checks.confidence import FEWEST_CASES
from casewatch.checks.consistency.departures import Departures, Support, support_of
from casewatch.checks.consistency.neighbourhood_learning import learn_neighbourhoods
from casewatch.checks.consistency.neighbourhoods import Neighbourhoods
from casewatch.checks.consistency.profile import Profile
from casewatch.checks.consistency.profile_learning import learn_profile
from casewatch.checks.consistency.scoring import Consistency
from casewatch.checks.consistency.strays import StrayCounts, Strays, count_strays
from casewatch.checks.contract import WHOLE_CASE, Check, Context, Deviation, Findings, Learned, TrainingSet
from casewatch.checks.declared.overrides import profile_under_rules
from casewatch.checks.structure import is_structured
from casewatch.checks.timing.calendar import always_open
from casewatch.process.concurrency import concurrent_places
from casewatch.process.replay.replayer import Replayer

# Beside parallel branches nearly every activity is a neighbour, so a wrong step would cost BCD next to nothing.
_OFF_THE_GRAPH = 0.5


@dataclass(frozen=True, slots=True)
class ConsistencyTables:
    neighbourhoods: Neighbourhoods
    profile: Profile
    support: Support | None = None  # None for a drawn graph, which the declared check enforces
    strays: StrayCounts | None = None


class ConsistencyCheck(Check[ConsistencyTables]):
    name = "consistency"
    section_type = ConsistencyTables
    threshold = 5.5  # a part of the model that fewer than one case in 250 leaves

    def __init__(self, section: ConsistencyTables, context: Context) -> None:
        super().__init__(section, context)
        profile = section.profile
        if profile.calendar.zone not in (None, context.settings.timezone):
            profile = replace(profile, calendar=always_open(len(profile.free)))
        profile = profile_under_rules(profile, context.vocabulary, context.settings)
        self._consistency = Consistency(section.neighbourhoods, profile, context.settings)
        self.depth = self._consistency.depth
        self._departures = section.support and Departures(
            Replayer(context.graph.net, context.vocabulary), section.support
        )
        firing = bool(self._departures) and context.settings.scoring.neighbourhood == "firing"
        self._side_by_side = firing and len(concurrent_places(context.graph.net)) > 0
        self._off = np.zeros(0, np.bool_)
        self._strays = section.strays and Strays(section.profile, section.strays)

    @classmethod
    def learn(cls, training: TrainingSet, previous: ConsistencyTables | None) -> Learned[ConsistencyTables]:
        traces, settings = training.traces, training.settings
        profile, graph = learn_profile(traces, settings, training.fields), training.graph
        mined = len(traces) and graph.miner != "declared"
        neighbourhoods = learn_neighbourhoods(graph.net, traces, settings)
        if mined and len(traces) > FEWEST_CASES and not is_structured(traces):
            return Learned(ConsistencyTables(neighbourhoods, profile))
        support = support_of(Replayer(graph.net, traces.vocabulary), traces) if mined else None
        return Learned(ConsistencyTables(neighbourhoods, profile, support, count_strays(profile, traces)))

    def screen(self, steps: Steps) -> Flags:
        levels = np.zeros(len(steps), np.uint8)
        if self._strays:
            levels[self._strays.screen(steps, self.threshold)] = 1
        if self._departures:
            surprise, self._off = self._departures.follow(steps)
            levels[surprise > self.threshold] = WHOLE_CASE
        return levels

    def judge(self, traces: Traces) -> Findings:
        nothing = np.zeros(len(traces)), np.zeros(len(traces), np.int64)
        by_graph, exits = self._departures.judge(traces) if self._departures else nothing
        by_profile, cells = self._strays.judge(traces) if self._strays else nothing

        def explain(case: int) -> list[Deviation]:
            graph, profile = by_graph.item(case), by_profile.item(case)
            score = round(1 - math.exp(-max(graph, profile)), 6)
            if self._strays and profile > graph:
                return [self._strays.explain(traces, case, cells.item(case), score)]
            if self._departures and graph > 0:
                return [self._departures.explain(traces, case, exits.item(case), score)]
            return []

        return Findings(np.maximum(by_graph, by_profile), explain, of_steps=by_profile <= by_graph)

    def follow(self, steps: Steps, wanted: Ints) -> dict[str, Floats]:
        """They must have just been screened."""
        bcd, acd = self._consistency.follow(steps, wanted)
        if self._side_by_side:
            bcd[self._off[wanted]] *= _OFF_THE_GRAPH
        return {"bcd": bcd, "acd": acd}

    def measure(self, traces: Traces) -> dict[str, Floats]:
        bcd, acd = self._consistency.measure(traces)
        if self._side_by_side and self._departures:
            exits = self._departures.judge(traces)[1]
            bcd[(exits >= 0) & (exits < traces.lengths)] *= _OFF_THE_GRAPH
        return {"bcd": bcd, "acd": acd}
