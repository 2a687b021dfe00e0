"""Learns from a whole log, and gives a verdict for each of its cases."""

from dataclasses import dataclass

import numpy as np

from casewatch.cases.traces import ENDED, Traces
from casewatch.cases.whole_log import traces_of
from casewatch.detectors.forests import Forests
from casewatch.errors import InputError
from casewatch.events.batch import EventBatch
from casewatch.executor import IN_PROCESS, Executor
from casewatch.model.reference import Model
from casewatch.settings import Settings
from casewatch.training.learning import learn, starting_model
from casewatch.verdicts.judge import Judge
from casewatch.verdicts.records import Verdict
from casewatch.verdicts.suppression import unaccepted
from casewatch.verdicts.verdicts import Verdicts


@dataclass(frozen=True, slots=True)
class ScoredLog:
    model: Model
    traces: Traces
    verdicts: list[Verdict]  # one for each of the traces


def score_log(
    events: EventBatch, settings: Settings, model: Model | None = None, helper: Executor = IN_PROCESS
) -> ScoredLog:
    """A learned model is used as it is. Without one, each case is judged as if it had been left out of the learning."""
    model, held_out = model or starting_model(settings), None
    traces = traces_of(events, settings, model.declared_values if model else None)
    if not len(traces):
        raise InputError("there are no events to score")
    if model and (model.cases or (model.knows_the_process and not settings.model.refresh)):
        traces = model.boundaries.settle(traces.recoded(model.vocabulary))
    else:
        model, traces, held_out = learn(traces, settings, model, helper=helper)
    judgement = Judge(model, Forests(settings, online=False), settings).closed(traces, held_out)
    verdicts = list(Verdicts(traces, 0, "end-of-log", judgement))
    for case in np.flatnonzero(traces.flags & ENDED).tolist():
        verdicts[case].closed_by = (
            "end-activity" if verdicts[case].trace[-1] in settings.cases.end_activities else "end"
        )
    for case in np.flatnonzero(judgement.anomalous).tolist():
        verdict = verdicts[case]
        verdict.deviations = judgement.explain(case)
        verdict.suppressed = not unaccepted(verdict.deviations, traces, case, verdict.ended * 1000, settings)
    return ScoredLog(model, traces, verdicts)
