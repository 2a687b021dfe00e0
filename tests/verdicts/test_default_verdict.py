"""The mined graph and the forests each have a say in the default verdict."""

from dataclasses import replace

import numpy as np
import pytest

from casewatch.checks.consistency.neighbourhood_learning import learn_neighbourhoods
from casewatch.detectors.forests import Forests
from casewatch.detectors.thresholds import MOST_TERM
from casewatch.process.net import PetriNet, Transition
from casewatch.settings import Settings
from casewatch.training.learning import train
from casewatch.verdicts.judge import Judge
from tests.support.cases import settings_with
from tests.support.orders import closing_order, order_events


def hurried(steps, draw):
    """Slips of every frequency, so that some cases are on the line."""
    steps = [step for place, step in enumerate(steps) if not place or draw.random() > 0.005 * place**2]
    return [[name, {**values, "user": f"clerk {int(draw.expovariate(0.6))}"}] for name, values in steps]


def orders(cases, seed, noise):
    return closing_order(order_events(cases, hurried, range(cases), seed=seed, noise=noise))


@pytest.fixture(scope="module")
def model():
    return train(orders(600, seed=0, noise=0.3), settings_with(discovery__effort=0.05))


@pytest.fixture(scope="module")
def cases(model):
    return orders(4000, seed=1, noise=0.8).recoded(model.vocabulary)


def judged(model, cases, detector="auto"):
    settings = settings_with(detection__detector=detector)
    return Judge(model, Forests(settings, online=True), settings).closed(cases)


def assert_only_borderline_verdicts_differ(one, other):
    assert one.log_odds.tolist() == other.log_odds.tolist()
    assert (one.scores != other.scores).mean() > 0.1
    differing = one.anomalous != other.anomalous
    assert differing.any()
    assert np.abs(one.log_odds[differing]).max() <= MOST_TERM


def test_verdicts_respond_to_swapping_only_the_detector(model, cases):
    trees, forest = (judged(model, cases, detector) for detector in ("half-space-trees", "isolation-forest"))
    assert_only_borderline_verdicts_differ(trees, forest)


@pytest.mark.parametrize("detector", ["half-space-trees", "isolation-forest"])
def test_verdicts_respond_to_swapping_only_the_process_graph(model, cases, detector):
    steps = ["pay", "invoice", "ship", "approve", "check credit", "check stock", "receive"]
    transitions = tuple(Transition(step, (place,), (place + 1,)) for place, step in enumerate(steps))
    backwards = PetriNet(len(steps) + 1, transitions, (0,), (len(steps),))
    section = replace(model.sections["consistency"], neighbourhoods=learn_neighbourhoods(backwards, cases, Settings()))
    swapped = replace(model, sections={**model.sections, "consistency": section})
    mined, wrong = judged(model, cases, detector), judged(swapped, cases, detector)
    assert wrong.measures.bcd.mean() < mined.measures.bcd.mean()
    assert_only_borderline_verdicts_differ(mined, wrong)
