"""One rediscovery: trains a challenger, and tries it against the model in use on cases that neither has seen."""

import math
from dataclasses import dataclass

import numpy as np

from casewatch.arrays import Floats
from casewatch.cases.traces import Traces
from casewatch.checks.sequence.check import SequenceCheck
from casewatch.checks.sequence.scoring import Evidence
from casewatch.model.reference import Model
from casewatch.process.quality import gain
from casewatch.process.variants import variants_of
from casewatch.settings import Settings
from casewatch.training.learning import learn

_HELD_OUT_EVERY = 6
_MOST_HELD_OUT = 300
_STANDARD_ERRORS = 1.5  # a challenger is worse only by more than chance would explain
# To be worse by less does not hold a new model back: it may know values and times that the old one alerts on, and the
# old one has seen the beginnings of some of the cases.
_SLIGHT, _SLIGHT_NATS = 0.02, 0.15  # of the cases, for a graph; a step, for the rest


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


def decide(challenge: Challenge) -> Decision:
    window, incumbent, settings = challenge.window, challenge.incumbent, challenge.settings
    total = len(window)
    if incumbent is None or not incumbent.cases:
        return Decision(learn(window, settings, incumbent)[0], f"learned from {total} cases")
    # Every few, rather than the very newest, or no model would ever learn what has just changed.
    recent = min(challenge.unseen, total - 1)
    held_out = np.arange(total - 1, total - 1 - recent, -_HELD_OUT_EVERY)[:_MOST_HELD_OUT]
    if not len(held_out):
        return Decision(None, "there are no new cases to try a model on")
    trial, rest = window.take(held_out), window.take(np.delete(np.arange(total), held_out))
    model = learn(rest, settings, incumbent)[0]
    if _is_worse(_surprise(model, trial) - _surprise(incumbent, trial), float(trial.lengths.mean())):
        return Decision(None, f"the new model did worse than {incumbent.id} on {len(trial)} recent cases")
    detail = f"learned from {model.cases} cases, and did no worse on {len(trial)} others"
    if _has_a_worse_graph(model, incumbent, trial):
        model = learn(rest, settings, incumbent, incumbent.graph)[0]
        detail += f"; its graph did worse, so that of {incumbent.id} stays"
    return Decision(model, detail)


def _is_worse(excess: Floats, steps: float) -> bool:
    return bool(excess.mean() > max(_STANDARD_ERRORS * excess.std() / math.sqrt(len(excess)), _SLIGHT_NATS * steps))


def _surprise(model: Model, cases: Traces) -> Floats:
    tables = model.section(SequenceCheck)
    return Evidence(tables).examine(_as_seen_by(model, cases)).surprise if tables else np.zeros(len(cases))


def _as_seen_by(model: Model, cases: Traces) -> Traces:
    return model.boundaries.settle(cases.recoded(model.vocabulary))


def _has_a_worse_graph(model: Model, incumbent: Model, cases: Traces) -> bool:
    """A graph is the user's choice if it is drawn, or comes from another miner than the one in use."""
    old, new = incumbent.graph, model.graph
    if old.net == new.net or old.miner != new.miner or new.miner == "declared":
        return False
    found = gain(old.net, new.net, *variants_of(_as_seen_by(model, cases)))
    return -found.mean > max(_STANDARD_ERRORS * found.error, _SLIGHT)
