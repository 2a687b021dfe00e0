"""Learns from a whole log, and gives a verdict for each of its cases."""

from dataclasses import dataclass, field

import numpy as np

from casewatch.cases.traces import Traces
from casewatch.cases.whole_log import cases_of
from casewatch.checks.declared.coverage import unmatched
from casewatch.checks.declared.scoring import audit_log
from casewatch.checks.declared.tables import Compliance
from casewatch.detectors.forests import Forests
from casewatch.errors import InputError
from casewatch.events.batch import EventBatch
from casewatch.model.reference import Model
from casewatch.settings import Settings
from casewatch.training.learning import learn, starting_model
from casewatch.verdicts.completion import complete
from casewatch.verdicts.judge import Judge
from casewatch.verdicts.records import Verdict
from casewatch.verdicts.verdicts import Verdicts


@dataclass(frozen=True, slots=True)
class ScoredLog:
    model: Model
    traces: Traces
    verdicts: list[Verdict]  # one for each of the traces
    compliance: list[Compliance] = field(default_factory=list)
    unmatched: list[str] = field(default_factory=list)  # what was declared, and matches nothing in the log


def score_log(events: EventBatch, settings: Settings, model: Model | None = None) -> ScoredLog:
    """A learned model is used as it is. Without one, each case is judged as if it had been left out of the learning."""
    model, held_out = model or starting_model(settings), None
    traces, closed_by = cases_of(events, settings, *((model.declared_values, model.vocabulary.fields) if model else ()))
    if not len(traces):
        raise InputError("there are no events to score")
    if model and (model.cases or (model.knows_the_process and not settings.model.refresh)):
        traces = model.boundaries.settle(traces.recoded(model.vocabulary))
    else:
        model, traces, held_out = learn(traces, settings, model)
    judge = Judge(model, Forests(settings, online=False), settings)
    given, compliance = audit_log(judge.checks, traces)
    judgement = judge.closed(traces, held_out, given=given)
    verdicts = list(Verdicts(traces, 0, closed_by, judgement))
    for case in np.flatnonzero(judgement.anomalous).tolist():
        complete(verdicts[case], judgement.explain(case), traces, case, verdicts[case].ended * 1000, settings)
    return ScoredLog(model, traces, verdicts, compliance, unmatched(settings, events, model.declared))
