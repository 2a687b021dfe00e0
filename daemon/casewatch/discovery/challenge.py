"""One rediscovery: trains a challenger, and tries it against the model in use on cases that neither has seen."""

import math
from dataclasses import dataclass

import numpy as np

from casewatch.arrays import Floats
from casewatch.cases.traces import Traces
from casewatch.discovery.training import train
from casewatch.model.reference import Model
from casewatch.scoring.evidence.perspective import Evidence
from casewatch.settings import Settings

_HELD_OUT_SHARE = 0.15
_MOST_HELD_OUT = 300
_STANDARD_ERRORS = 1.5  # a challenger is worse only by more than chance would explain


@dataclass(frozen=True, slots=True)
class Challenge:
    window: Traces  # oldest first
    unseen: int  # its newest cases that closed after the model in use was learned
    changed: int  # after drift: its newest cases that belong to the new process. Otherwise 0
    incumbent: Model | None
    settings: Settings


@dataclass(frozen=True, slots=True)
class Decision:
    model: Model | None  # None if the model in use stays
    detail: str
    only_changed: bool = False  # the model learned from the new process alone


def decide(challenge: Challenge) -> Decision:
    window, incumbent, settings = challenge.window, challenge.incumbent, challenge.settings
    total = len(window)
    if incumbent is None or not incumbent.cases:
        return Decision(train(window, settings, incumbent), f"learned from {total} cases")
    held_out = min(
        math.ceil((challenge.changed or total) * _HELD_OUT_SHARE), challenge.unseen, _MOST_HELD_OUT, total - 1
    )
    if held_out < 1:
        return Decision(None, "there are no new cases to try a model on")
    trial = window.take(np.arange(total - held_out, total))
    standard = _losses(incumbent, trial)
    starts = [total - challenge.changed, 0] if held_out < challenge.changed < total else [0]
    for start in starts:
        challenger = train(window.take(np.arange(start, total - held_out)), settings, incumbent)
        excess = _losses(challenger, trial) - standard
        if excess.mean() <= _STANDARD_ERRORS * excess.std() / math.sqrt(held_out):
            detail = f"learned from {challenger.cases} cases, and did no worse on {held_out} newer ones"
            return Decision(challenger, detail, start > 0)
    return Decision(None, f"the new model did worse than {incumbent.id} on the {held_out} newest cases")


def _losses(model: Model, trial: Traces) -> Floats:
    """How badly the model predicts each case's steps. A model that allows everything predicts badly too."""
    traces = model.boundaries.settle(trial.recoded(model.vocabulary))
    return Evidence(model.evidence).examine(traces).surprise
