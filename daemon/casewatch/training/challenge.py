"""One rediscovery: trains a challenger, and tries it against the model in use on cases that neither has seen."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from casewatch.arrays import Floats
from casewatch.cases.traces import Traces
from casewatch.checks.contract import Deviation
from casewatch.checks.sequence.scoring import Evidence, EvidenceFindings
from casewatch.executor import IN_PROCESS, Executor
from casewatch.incidents.drift import Drift
from casewatch.model.reference import Model
from casewatch.settings import Settings
from casewatch.training.learning import learn

_HELD_OUT_EVERY = 6
_MOST_HELD_OUT = 300
_STANDARD_ERRORS = 1.5  # a challenger is worse only by more than chance would explain
_ANNOUNCED_CASES = 40  # one deviation that stops being one in so many cases is a change of the process
_MOST_ANNOUNCED = 5


@dataclass(frozen=True, slots=True)
class Challenge:
    window: Traces  # oldest first
    unseen: int  # its newest cases, which came after the model in use was learned
    incumbent: Model | None
    settings: Settings


@dataclass(frozen=True, slots=True)
class Decision:
    model: Model | None  # None if the model in use stays
    detail: str
    now_normal: Drift | None = None  # what the old model kept alerting on, and the new one accepts


def decide(challenge: Challenge, executor: Executor = IN_PROCESS) -> Decision:
    window, incumbent, settings = challenge.window, challenge.incumbent, challenge.settings
    total = len(window)
    if incumbent is None or not incumbent.cases:
        return Decision(learn(window, settings, incumbent, None, executor)[0], f"learned from {total} cases")
    # Every few, rather than the very newest, or no model would ever learn what has just changed.
    recent = min(challenge.unseen, total - 1)
    held_out = np.arange(total - 1, total - 1 - recent, -_HELD_OUT_EVERY)[:_MOST_HELD_OUT]
    if not len(held_out):
        return Decision(None, "there are no new cases to try a model on")
    trial, rest = window.take(held_out), window.take(np.delete(np.arange(total), held_out))
    model, learned, findings = learn(rest, settings, incumbent, None, executor)
    if _is_worse(_examined(model, trial).surprise - _examined(incumbent, trial).surprise):
        return Decision(None, f"the new model did worse than {incumbent.id} on {len(trial)} recent cases")
    detail = f"learned from {model.cases} cases, and did no worse on {len(trial)} others"
    newest = np.arange(max(len(learned) - challenge.unseen, 0), len(learned))
    return Decision(model, detail, _now_normal(incumbent, learned.take(newest[findings.log_odds[newest] <= 0])))


def _is_worse(excess: Floats) -> bool:
    return bool(excess.mean() > _STANDARD_ERRORS * excess.std() / math.sqrt(len(excess)))


def _examined(model: Model, cases: Traces) -> EvidenceFindings:
    return Evidence(model.evidence).examine(model.boundaries.settle(cases.recoded(model.vocabulary)))


def _now_normal(incumbent: Model, accepted: Traces) -> Drift | None:
    findings = _examined(incumbent, accepted)
    alike: dict[object, list[tuple[int, Deviation]]] = defaultdict(list)
    for case in np.flatnonzero(findings.log_odds > 0).tolist():
        for deviation in findings.explain(case)[:1]:
            alike[deviation.likeness].append((case, deviation))
    common = sorted((found for found in alike.values() if len(found) >= _ANNOUNCED_CASES), key=len, reverse=True)
    if not common:
        return None
    new = [f"{found[-1][1].summary.partition(';')[0]} ({len(found)} cases)" for found in common[:_MOST_ANNOUNCED]]
    case = common[0][-1][0]
    summary = f"The process has changed, and this now counts as normal: {'; '.join(new)}"
    time = int(accepted.times[accepted.offsets[case + 1] - 1])
    return Drift(new=new, gone=[], summary=summary, case_id=accepted.case_ids[case], time=time, since_cases=0)
