"""The mined graph and the forests each decide by themselves, and a fault is told once."""

import functools
import random
from dataclasses import replace

import numpy as np
import pytest

from casewatch.cases.traces import MISSING_END
from casewatch.detectors.forests import Forests
from casewatch.settings import Settings
from casewatch.training.learning import train
from casewatch.verdicts.judge import Judge, assess
from tests.support.cases import settings_with, steps_of, traces_from

BRANCHES = (["pick", "pack", "label"], ["bill", "pay"], ["insure"], ["notify", "confirm"])


def order(draw):
    """Some branches are much quicker than others, so that many correct orders are rare."""
    branches, steps = [branch[:] for branch in BRANCHES], ["order"]
    while branches := [branch for branch in branches if branch]:
        steps.append(draw.choices(branches, [3.0**-at for at in range(len(branches))])[0].pop(0))
    return [(step, {"desk": "east" if step == "bill" else "west"}) for step in (*steps, "ship", "close")]


def ticket(draw, hand_overs):
    teams = [f"team {draw.randrange(3)}"]
    while len(teams) <= hand_overs:
        teams.append(draw.choice([f"team {team}" for team in range(3) if f"team {team}" != teams[-1]]))
    return [("open", {"team": teams[0]}), *(("work", {"team": team}) for team in teams), ("close", {"team": teams[-1]})]


@functools.cache
def orders():
    draw = random.Random(0)
    return train(traces_from([order(draw) for _ in range(600)]), Settings())


@functools.cache
def tickets():
    draw = random.Random(0)
    return train(traces_from([ticket(draw, min(int(draw.expovariate(0.7)), 8)) for _ in range(1500)]), Settings())


def judge_of(model, only=None, **keys):
    settings = settings_with(**keys)
    model = replace(model, sections={only: model.sections[only]}) if only else model
    return Judge(model, Forests(settings, online=False), settings)


def test_an_order_that_the_graph_allows_as_parallel_is_no_fault():
    backwards = [step for branch in BRANCHES[::-1] for step in branch]
    desks = dict(order(random.Random(1)))
    case = [(step, desks[step]) for step in ("order", *backwards, "ship", "close")]
    assert assess(orders(), traces_from([case]), Settings()).log_odds[0] < 0


def test_no_step_is_foreign_for_following_a_parallel_one():
    draw, desks = random.Random(2), dict(order(random.Random(1)))
    cases = []
    for _ in range(300):  # every order is now as likely as any other
        branches, steps = [branch[:] for branch in BRANCHES], []
        while branches := [branch for branch in branches if branch]:
            steps.append(draw.choice(branches).pop(0))
        cases.append([(step, desks[step]) for step in ("order", *steps, "ship", "close")])
    found = assess(orders(), traces_from(cases), Settings())
    faults = [found.explain(case, 0)[0] for case in np.flatnonzero(found.log_odds > 0).tolist()]
    assert [each.summary for each in faults if each.kind == "insert"] == []


@pytest.mark.parametrize(
    ("spoil", "position", "words"),
    [
        (lambda case: case[:-2] + case[-1:], 9, "'close' was done after"),
        (lambda case: [("order", {"desk": "east"}), *case[1:]], 0, "none of 600 'order' steps have any but 'west'"),
    ],
)
def test_leaving_the_graph_or_the_profile_alerts_by_itself_at_that_step(spoil, position, words):
    judge = judge_of(orders(), only="consistency")
    traces = traces_from([spoil(order(random.Random(1)))]).recoded(orders().vocabulary)
    traces.flags[:] = MISSING_END
    assert np.flatnonzero(judge.screen(steps_of(traces))[0]).tolist() == [position]
    judgement = judge.open(traces, *judge.measure(traces))
    (deviation,) = judgement.explain(0)
    assert judgement.anomalous[0] and (deviation.check, deviation.position) == ("consistency", position)
    assert words in deviation.summary


def test_a_fault_that_several_checks_find_is_told_once():
    case = [step for step in order(random.Random(1)) if step[0] != "ship"]
    found = assess(orders(), traces_from([case]), Settings())
    assert sum(margin[0] > 0 for margin in found.margins.values()) > 1
    (deviation,) = found.explain(0, above=0)
    assert deviation.summary == "'ship' was skipped before 'close'; all 600 cases with 'close' have 'ship' before it"
    assert deviation.attributes == {"desk": "west"}


@pytest.mark.parametrize("detector", ["half-space-trees", "isolation-forest"])
def test_the_forests_flag_a_ticket_that_keeps_returning_and_say_so(detector):
    draw = random.Random(1)
    traces = traces_from([ticket(draw, 22), ticket(draw, 5)]).recoded(tickets().vocabulary)
    judgement = judge_of(tickets(), only="consistency", detection__detector=detector).closed(traces)
    assert judgement.anomalous.tolist() == [True, False]
    (deviation,) = judgement.explain(0)
    assert deviation.check == "forest" and "returns to an earlier team 20 times" in deviation.summary
