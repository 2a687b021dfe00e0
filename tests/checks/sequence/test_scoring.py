import random
from dataclasses import replace

import numpy as np
import pytest

from casewatch.cases.traces import ENDED, MISSING_END, MISSING_START
from casewatch.checks.sequence.learning.fitting import learn_evidence
from casewatch.checks.sequence.scoring import Evidence
from tests.support.cases import steps_of, traces_from
from tests.support.purchases import PLAIN, Judge, purchase, purchases


@pytest.fixture(scope="module")
def judge():
    training = traces_from(purchases(1000))
    return Judge(learn_evidence(training)[0], training)


def steps(text):
    return purchase(text.split())


FAULTS = [
    (steps("order check pack bill ship pay close"), "skip", 2, ["approve"]),
    (steps("approve pack bill ship pay close"), "skip", 0, ["order", "check"]),
    (steps("order pay close"), "skip", 1, ["check"]),
    (steps("order check approve pack bill bribe ship pay close"), "insert", 5, None),
    (steps("order check waive pack bill ship pay close"), "insert", 2, None),
    (steps("order check approve check approve pack bill ship pay close"), "rework", 3, None),
    (steps("order pay check approve pack bill ship close"), "early", 1, ["check"]),
    (steps("order check pack bill ship pay approve close"), "late", 6, ["pack"]),
    (steps("order pay approve pack bill ship check close"), "early", 1, ["check"]),
    (purchase(approve={"user": "ann"}), "attribute", 2, ["cy"]),
    (purchase(approve={"user": None}), "attribute", 2, ["cy"]),
    (purchase(ship={"site": "east"}), "attribute", 5, None),
    (purchase(pay={"amount": 1e6}), "attribute", 6, None),
]


@pytest.mark.parametrize(("case", "kind", "position", "expected"), FAULTS)
def test_a_fault_is_found_and_named(judge, case, kind, position, expected):
    findings = judge.examine(case)
    first = findings.explain(0)[0]
    assert findings.log_odds[0] > 0
    assert (first.kind, first.position) == (kind, position)
    assert expected is None or first.expected == expected


def test_a_skip_says_how_usual_the_step_is(judge):
    (deviation,) = judge.examine(FAULTS[0][0]).explain(0)
    assert (
        deviation.summary == "'approve' was skipped before 'pack'; all 1,000 cases with 'pack' have 'approve' before it"
    )


def test_each_of_several_faults_is_named(judge):
    case = purchase(["order", "approve", "pack", "bill", "ship", "bribe", "pay", "close"], pay={"user": "cy"})
    found = {(deviation.kind, deviation.position) for deviation in judge.examine(case).explain(0)}
    assert found == {("skip", 1), ("insert", 5), ("attribute", 6)}


def test_normal_cases_stay_below_the_threshold_and_still_have_words(judge):
    findings = judge.examine(*purchases(1000, seed=1))
    assert (findings.log_odds > 0).mean() <= 0.002
    assert findings.explain(int(findings.log_odds.argmin()))[0].summary.startswith("Nothing stands out")


def test_a_new_value_is_novel_only_where_new_values_are_rare(judge):
    new_user, new_amount = purchase(pay={"user": "mallory"}), purchase(draw=random.Random(99))
    findings = judge.examine(new_user, new_amount)
    assert (findings.log_odds >= judge.tables.novelty).tolist() == [True, False]
    assert (findings.explain(0)[0].field, findings.explain(0)[0].observed) == ("user", "mallory")


def test_what_was_not_seen_is_not_blamed_but_what_was_seen_is(judge):
    tail, head = purchase(PLAIN[3:]), purchase(PLAIN[:6])
    assert judge.examine(tail, flags=MISSING_START).log_odds[0] < 0 < judge.examine(tail).log_odds[0]
    assert judge.examine(head, flags=MISSING_END).log_odds[0] < 0 < judge.examine(head, flags=ENDED).log_odds[0]
    assert judge.examine(steps("pack bill ship close"), flags=MISSING_START).log_odds[0] > 0
    assert judge.examine(steps("order check pack"), flags=MISSING_END).log_odds[0] > 0


def test_a_missing_end_stands_past_the_last_event(judge):
    (deviation,) = judge.examine(purchase(PLAIN[:7]), flags=ENDED).explain(0)
    assert (deviation.kind, deviation.position, deviation.activity, deviation.expected) == ("skip", 7, "pay", ["close"])


def test_the_step_where_an_open_case_goes_wrong_is_suspect(judge):
    cases = [purchase(), FAULTS[0][0], purchase(pay={"user": "cy"}), purchase(bill={"amount": 7.0})]
    traces = judge.traces(cases)
    marks = np.split(judge.evidence.suspect(steps_of(traces)), traces.offsets[1:-1])
    assert [np.flatnonzero(own)[:1].tolist() for own in marks] == [[], [2], [6], [4]]


def scrambled(count):
    """Cases made of anything at all."""
    draw = random.Random(5)
    values = [None, "ann", "cy", "north", "new", 0, -3.5, 150.0, 1e300]
    return [
        [
            (draw.choice([*PLAIN, "x", "y"]), {field: draw.choice(values) for field in ("user", "amount", "site", "z")})
            for _ in range(draw.choice([1, 2, 3, 8, 30, 200]))
        ]
        for _ in range(count)
    ]


@pytest.mark.parametrize("flags", [0, MISSING_START, MISSING_END, MISSING_START | MISSING_END, ENDED])
def test_any_case_gets_finite_odds_and_deviations_inside_it(judge, flags):
    cases = scrambled(60) + [case for case, *_ in FAULTS] + [purchase(PLAIN[:length]) for length in range(1, 9)]
    findings = judge.examine(*cases, flags=flags)
    assert np.isfinite(findings.log_odds).all()
    for number, case in enumerate(cases):
        deviations = findings.explain(number)
        scores = [deviation.score for deviation in deviations]
        assert scores and scores == sorted(scores, reverse=True) and 0 <= scores[-1] <= scores[0] <= 1
        for deviation in deviations:
            assert deviation.activity == case[min(deviation.position, len(case) - 1)][0]
            assert deviation.position < len(case) + (deviation.kind == "skip")


def test_a_result_depends_neither_on_the_other_cases_nor_on_the_codes_of_new_names(judge):
    cases = scrambled(20) + [case for case, *_ in FAULTS]
    together = judge.examine(*cases)
    for number, case in enumerate(cases):
        alone = judge.examine(case)
        assert alone.log_odds[0] == together.log_odds[number]
        assert alone.explain(0) == together.explain(number)


def test_tables_from_no_cases_find_nothing():
    evidence, traces = Evidence(learn_evidence(traces_from([]))[0]), traces_from(["abc"])
    assert evidence.examine(traces).log_odds[0] < 0
    assert not evidence.suspect(steps_of(traces)).any()


def test_a_remembered_case_stands_only_for_those_that_weigh_the_same(judge):
    amounts = [purchase(pay={"amount": amount}) for amount in (300.0, 300.5, 301.0, 1e6)]
    cases = [*amounts, *(case for case, *_ in FAULTS), *purchases(50, seed=5)]
    for flags in (0, ENDED, MISSING_END, MISSING_START):
        together = judge.examine(*cases, *cases, flags=flags)
        for at, case in enumerate(cases):
            alone = Evidence(replace(judge.tables)).examine(judge.traces([case], flags))
            for copy in (at, at + len(cases)):
                assert (together.log_odds[copy], together.explain(copy)) == (alone.log_odds[0], alone.explain(0))
