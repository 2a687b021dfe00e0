"""A case that an engine holds, as it stands. Nothing here changes the engine."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from casewatch.cases.traces import ENDED, MISSING_END
from casewatch.checks.declared.rules import deadlines
from casewatch.detectors.forests import Forests
from casewatch.engine.partition import Engine
from casewatch.settings import Settings
from casewatch.verdicts.assessment import attributes_at
from casewatch.verdicts.case_record import CaseRecord, Deadline, Event
from casewatch.verdicts.completion import complete
from casewatch.verdicts.judge import Judge
from casewatch.verdicts.verdicts import Verdicts


def look_up(engine: Engine, case_id: str, settings: Settings) -> CaseRecord | None:
    """The published verdict of a closed case takes the place of the one here."""
    if (held := engine.held(case_id)) is None:
        return None
    traces, judgement, pending = held.traces, None, []
    if model := engine.model:
        judge, traces = Judge(model, Forests(settings, online=False), settings), model.boundaries.settle(traces)
        if not traces.flags[0] & ENDED:
            traces = replace(traces, flags=traces.flags | np.uint8(MISSING_END))
            awaited = deadlines(model.declared.rules, traces, settings) if model.declared else []
            pending = [
                Deadline(due // 1000, f"'{step}' is due, by the rule '{rule}'", rule) for rule, step, due in awaited
            ]
        judgement = judge.open(traces, *judge.measure(traces))
    (verdict,) = Verdicts(traces, held.revision, None, judgement)
    if judgement and verdict.anomalous:
        complete(verdict, judgement.explain(0), traces, 0, verdict.ended * 1000, settings, engine.triage.unrejected)
    times = (traces.times // 1000).tolist()
    events = [Event(name, times[at], attributes_at(traces, 0, at)) for at, name in enumerate(verdict.trace)]
    waits = (held.stalls_at, "counts as stalled, if nothing comes"), (held.closes_at, "closes, if nothing comes")
    pending += [Deadline(time // 1000, summary) for time, summary in waits if time is not None]
    pending.sort(key=lambda deadline: deadline.time)
    return CaseRecord(**structs.asdict(verdict), open=held.open, held=True, events=events, deadlines=pending)
