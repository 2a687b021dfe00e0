import functools
import random
import re
from dataclasses import replace

import numpy as np
import pytest

from casewatch.cases.traces import MISSING_END, MISSING_START
from casewatch.checks.contract import TrainingSet
from casewatch.checks.invariants import tables as kinds
from casewatch.checks.invariants.check import InvariantsCheck
from casewatch.checks.invariants.learning import learn_invariants
from casewatch.settings import Settings
from tests.support.cases import steps_of, traces_from
from tests.support.checks import learned
from tests.support.insurance import FLOW_FAULTS, claims


def flagged(cases):
    """Each of the cases as if it had been left out."""
    traces = traces_from(cases) if isinstance(cases, list) else cases
    findings = InvariantsCheck.learn(TrainingSet(traces, Settings(), None), None).held_out
    return {at: findings.explain(at) for at in np.flatnonzero(findings.scores > InvariantsCheck.threshold).tolist()}


@functools.cache
def check():
    """s; then a b, beside one of x and y, beside three p with a q after each; then e."""
    draw = random.Random(0)

    def case():
        branches, steps = [list("ab"), [draw.choice("xy")], list("pq" * draw.choice([1, 2, 3]))], "s"
        while branches := [branch for branch in branches if branch]:
            steps += draw.choice(branches).pop(0)
        return steps + "e"

    return learned(InvariantsCheck, traces_from([case() for _ in range(600)]))


def new(cases, flags=0):
    traces = traces_from(cases).recoded(check().context.vocabulary)
    traces.flags[:] = flags
    return traces


def told(traces):
    findings = check().judge(traces)
    found = findings.explain(0) if findings.scores[0] > check().threshold else []
    return [(one.kind, one.position, one.summary.split(";")[0]) for one in found]


@pytest.mark.parametrize(
    ("case", "kind", "position", "words", "step"),
    [
        ("sxpqbe", "skip", 4, "'a' did not come before 'b'", 4),
        ("sabpqe", "skip", 5, "one of 'y' or 'x' did not come before 'e'", 5),
        ("sabxpq", "skip", 6, "the case ended without 'e'", None),
        ("sabxpqpe", "skip", 8, "'q' was done once and 'p' twice", None),
        ("sxabpqye", "insert", 6, "'y' does not go with 'x'", 6),
        ("sabzxpqe", "insert", 3, "'z' is unexpected", 3),
        ("sababxpqe", "rework", 3, "'a' was done twice", 3),
        ("esabxpq", "early", 0, "'e' came before 'q'", 0),
        ("abxpqse", "late", 5, "'s' came after 'a'", 0),
    ],
)
def test_a_fault_among_parallel_branches_is_told_once_and_screened_at_its_step(case, kind, position, words, step):
    (found,) = told(new([case]))
    assert found[:2] == (kind, position)
    assert sorted(found[2]) == sorted(words)  # the members of a choice come in the log's order
    assert next(iter(np.flatnonzero(check().screen(steps_of(new([case]))))), None) == step


@pytest.mark.parametrize(
    ("case", "flags", "is_fault"),
    [
        ("sax", MISSING_END, False),
        ("sxb", MISSING_END, True),
        ("xbpqe", MISSING_START, False),
        ("xbpqbe", MISSING_START, True),
        ("xbpq", MISSING_START, True),
    ],
)
def test_nothing_is_blamed_for_what_was_not_seen(case, flags, is_fault):
    assert bool(told(new([case], flags))) == is_fault


def test_events_of_the_same_time_may_come_in_either_order():
    traces = new(["sxbapqe"])
    assert told(traces)
    traces.times[3] = traces.times[2]
    assert not told(traces)


def test_the_screen_marks_the_step_at_which_an_open_case_is_first_judged_wrong():
    draw = random.Random(1)
    cases = ["".join(draw.choices("sabxypqez", k=draw.randint(1, 3))) for _ in range(150)]
    cases = ["sxapqb"[: draw.randint(0, 6)] + tail for tail in cases]
    traces, alerts = new(cases, MISSING_END), 0
    marked = check().screen(steps_of(traces))
    for at, case in enumerate(cases):
        wrong = (
            check().judge(new([case[: stop + 1] for stop in range(len(case))], MISSING_END)).scores > check().threshold
        )
        own = marked[traces.owners == at] > 0
        assert (own.any(), own.argmax()) == (wrong.any(), wrong.argmax()), case
        alerts += wrong.any()
    assert 30 < alerts < len(cases)


def test_a_fault_that_goes_on_is_screened_once():
    assert np.count_nonzero(check().screen(steps_of(new(["s" + "az" * 300])))) == 2


def test_the_counts_of_every_rule_are_those_of_its_definition():
    draw = random.Random(2)
    cases = [draw.choice(["sabxe", "sbaye", "sppqqxe", "spqpqye"]) for _ in range(1000)]
    for at in range(0, 1000, 40):
        cases[at] = "".join(draw.choices("sabxypqe", k=6))
    traces = traces_from(cases)
    tables, names = learn_invariants(traces)[0], traces.vocabulary.activities
    for kind, subject, other, applied, broken, _ in tables.rules.tolist():
        members = (np.flatnonzero((tables.terms[:-1] == term).any(axis=1)) for term in (subject, other))
        a, b = (f"[{''.join(names[one] for one in own)}#]" for own in members)

        def count(term, case):
            return len(re.findall(term, case))

        having = cases if kind in (kinds.ABSENCE, kinds.EXISTENCE) else [case for case in cases if count(a, case)]
        if kind in (kinds.FIRST_AFTER, kinds.NOT_AFTER, kinds.EQUAL_COUNTS):
            having = [case for case in having if count(b, case)]
        holding = [
            {
                kinds.ABSENCE: not count(a, case),
                kinds.AT_MOST: count(a, case) <= other,
                kinds.AT_LEAST: count(a, case) >= other,
                kinds.NOT_TOGETHER: not count(b, case),
                kinds.EXISTENCE: count(b, case) > 0,
                kinds.PRECEDENCE: count(b, re.split(a, case)[0]) > 0,
                kinds.FIRST_AFTER: count(b, re.split(a, case)[0]) > 0,
                kinds.RESPONSE: count(b, re.split(a, case)[-1]) > 0,
                kinds.NOT_AFTER: not count(f"{b}.*{a}", case),
                kinds.EQUAL_COUNTS: count(a, case) == count(b, case),
            }[kind]
            for case in having
        ]
        assert (applied, broken) == (len(having), holding.count(False))
    assert set(tables.rules["kind"][tables.rules["broken"] > 0]) == set(range(1, 10))


def test_failures_that_recur_stay_faults_beside_a_steady_form_and_each_other():
    traces, faults = claims(2000, FLOW_FAULTS, each=12)
    assert 40 < np.count_nonzero(traces.lengths == 2) < 80
    assert sorted(flagged(traces)) == [at for at, fault in enumerate(faults) if fault]


def test_failures_that_alert_anyway_do_not_hide_a_silent_one_that_breaks_the_same_rule():
    found = flagged(["sa"] * 16 + ["sa!"] * 16 + ["sabc"] * 1968)
    assert sorted(found) == list(range(32))
    assert found[0][0].summary.endswith("1,968 of 2,000 finished cases with 'a' go on to 'b'")


def test_a_rare_activity_is_no_fault_where_many_are_nearly_as_rare():
    assert list(flagged(["s!e"] * 8 + ["se"] * 992)) == list(range(8))
    assert not flagged(["s!e"] * 8 + [f"s{step}e" for step in "ABCDFGHIJK"] * 18 + ["se"] * 812)


def test_a_young_model_trusts_no_rule():
    young = learned(InvariantsCheck, traces_from(["abc"] * 60))
    assert young.judge(traces_from(["abc", "ac"])).scores[1] < young.threshold


def test_with_many_activities_only_the_commonest_have_rules_between_them():
    steps = [f"step {number}" for number in range(200)]
    traces = traces_from([steps] * 150)
    wide = learned(InvariantsCheck, traces)
    assert len(set(wide.section.rules["subject"][wide.section.rules["kind"] == kinds.AT_MOST])) == 128
    skipping = traces.take(np.array([0]))
    skipping = replace(skipping, activities=np.where(skipping.activities == 5, 199, skipping.activities))
    assert wide.judge(skipping).explain(0)[0].expected == ["step 5"]


def test_a_case_that_is_done_over_and_over_is_one_fault():
    assert told(new(["sabxpqe" * 1000]))[0] == ("rework", 7, "'s' was done 1,000 times")


def test_a_step_that_is_usual_within_a_small_branch_is_no_rarity():
    assert not flagged(["sa!e"] * 10 + ["sae"] * 40 + ["se"] * 1950)
    assert len(flagged(["s!e"] * 10 + ["sae"] * 50 + ["se"] * 1940)) == 10
