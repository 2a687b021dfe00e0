import functools
import random

import numpy as np
import pytest

from casewatch.cases.traces import MISSING_END, MISSING_START
from casewatch.checks.contract import Context, TrainingSet
from casewatch.checks.invariants.check import InvariantsCheck
from casewatch.checks.listing import Condition, invariants_of
from casewatch.checks.values.scoring import ValuesCheck
from casewatch.settings import Settings
from tests.support.cases import settings_with, steps_of, traces_from
from tests.support.checks import learned
from tests.support.insurance import FLOW_FAULTS, VALUE_FAULTS, claims


@functools.cache
def log():
    return claims(2000, FLOW_FAULTS + VALUE_FAULTS, each=6)


@functools.cache
def learning():
    return ValuesCheck.learn(TrainingSet(log()[0], Settings(), None), None)


def check(settings=None):
    return ValuesCheck(learning().section, Context(log()[0].vocabulary, None, settings or Settings()))


def having(fault):
    return log()[0].take(np.array([own == fault for own in log()[1]]))


def flagged(cases):
    findings = ValuesCheck.learn(TrainingSet(traces_from(cases), Settings(), None), None).held_out
    return {at: findings.explain(at) for at in np.flatnonzero(findings.scores > ValuesCheck.threshold).tolist()}


def test_exactly_the_cases_with_a_fault_in_their_data_are_flagged():
    assert (learning().held_out.scores > ValuesCheck.threshold).tolist() == [one in VALUE_FAULTS for one in log()[1]]


@pytest.mark.parametrize(
    ("fault", "kind", "activity", "field", "words"),
    [
        ("no expert", "skip", "review", None, "with claimed above 5000 have had it"),
        ("no police", "skip", "assess", None, "'police report' did not come before 'assess', though cause is 'theft'"),
        ("changed sum", "attribute", "pay", "paid", "but 'register' had claimed"),
        ("own review", "attribute", "review", "by", "'assess' and 'review' have the same by"),
        ("other iban", "attribute", "pay", "iban", "cases with garage 'garage "),
        ("late payment", "timing", "pay", "duration", "days after 'notify'"),
        ("odd channel", "attribute", "notify", "channel", "'notify' has channel 'gateway "),
    ],
)
def test_each_fault_is_told_once_with_its_true_reason_and_screened_at_its_step(fault, kind, activity, field, words):
    traces = having(fault)
    traces.flags[:] = MISSING_END
    findings, marked = check().judge(traces), check().screen(steps_of(traces))
    for case in range(len(traces)):
        (found,) = findings.explain(case)
        assert (found.kind, found.activity, found.field) == (kind, activity, field)
        assert words in found.summary
        assert np.flatnonzero(marked[traces.owners == case]).tolist() == [found.position]


def test_the_screen_lets_normal_cases_pass_in_slots_that_faulty_ones_have_used():
    one = check()
    assert one.screen(steps_of(having("own review"))).any()
    assert not one.screen(steps_of(having(None))).any()


def test_a_reason_gives_counts_that_are_true_of_the_log():
    traces = log()[0]
    claimed = traces.numbers[traces.offsets[:-1], traces.vocabulary.fields.index("claimed")]
    large = [traces.names(case) for case in np.flatnonzero(claimed > 5000) if "review" in traces.names(case)]
    counts = f"{sum('expert' in steps for steps in large)} of {len(large)} cases"
    assert counts in check().judge(having("no expert")).explain(0)[0].summary


def test_a_step_that_may_have_come_before_the_log_began_is_not_missed():
    traces = having("no expert")
    traces.flags[:] = MISSING_START
    assert not check().judge(traces).scores.any()


@pytest.mark.parametrize(
    ("fault", "keys"),
    [
        ("late payment", {"timing__durations": False}),
        ("odd channel", {"rules": "[{activity = 'notify', allow = {channel = ['web', 'post']}}]"}),
    ],
)
def test_what_a_user_declares_replaces_what_was_learned(fault, keys):
    assert not check(settings_with(**keys)).judge(having(fault)).scores.any()


def test_a_last_step_may_depend_on_a_value_too():
    amounts = np.random.default_rng(0).uniform(1, 1000, 600).round(2).tolist()
    cases = [[("pay", {"amount": amount}), *["audit"] * (amount > 700)] for amount in amounts]
    found = flagged([[("pay", {"amount": 900.5})], [("pay", {"amount": 20.5}), "audit"], *cases])
    assert {at: [(one.kind, one.position) for one in own] for at, own in found.items()} == {
        0: [("skip", 1)],
        1: [("insert", 1)],
    }


def test_coincidences_among_unrelated_values_are_no_faults():
    draw = random.Random(0)

    def event(step):
        return step, {"user": f"user {draw.randrange(150)}", "site": f"site {draw.randrange(20)}"}

    cases = [[*map(event, "ab" + "c" * (draw.random() < 0.2) + "d")] for _ in range(2500)]
    assert 5 < sum(case[0][1]["user"] == case[1][1]["user"] for case in cases) < 30
    assert not flagged(cases)


def test_what_was_learned_is_listed_by_name_without_what_follows_from_the_rest():
    traces = log()[0]
    listed = invariants_of(learned(InvariantsCheck, traces).section, learning().section, traces.vocabulary)
    plain = {(one.activity, one.kind, one.other, one.field or one.limit or one.when) for one in listed}
    assert {
        ("pay", "after", "notify", None),
        ("pay", "followed_by", "close", None),
        ("pay", "at_most", None, 1),
        ("review", "different", "assess", "by"),
        ("review", "after", "expert", Condition("claimed", above=5000)),
        ("assess", "after", "police report", Condition("cause", ("theft",))),
    } <= plain
    assert not {("pay", "after", "register", None), ("pay", "at_most", None, 2)} & plain


def test_a_number_that_the_stream_has_rounded_is_still_the_same_but_a_cent_is_not():
    traces = having(None)
    paid = traces.numbers[:, traces.vocabulary.fields.index("paid")]
    paying, exact = np.add.reduceat(~np.isnan(paid), traces.offsets[:-1]) > 0, paid.copy()
    paid[:] = (paid.astype(np.float32).view(np.uint32) & ~np.uint32(1)).view(np.float32)
    assert (paid < exact).any()
    assert not check().judge(traces).scores.any()
    paid[:] = exact + 0.01
    assert (check().judge(traces).scores[paying] > ValuesCheck.threshold).mean() > 0.99


def test_two_steps_of_different_groups_are_told_to_have_the_same_user():
    draw = random.Random(0)
    users = [(f"clerk {draw.randrange(30)}", f"manager {draw.randrange(5)}") for _ in range(1000)]
    users[:4] = [(clerk, clerk) for clerk, _ in users[:4]]
    found = flagged([[("ask", {"user": one}), "file", ("approve", {"user": other})] for one, other in users])
    assert list(found) == [0, 1, 2, 3]
    assert all("'ask' and 'approve' have the same user" in own[0].summary for own in found.values())
