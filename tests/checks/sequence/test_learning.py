import random

import numpy as np
import pytest

from casewatch import storage
from casewatch.cases.traces import MISSING_END, MISSING_START
from casewatch.cases.whole_log import traces_of
from casewatch.checks.sequence.learning import fitting as evidence
from casewatch.checks.sequence.learning.copies import Copies
from casewatch.checks.sequence.learning.fitting import learn_evidence
from casewatch.checks.sequence.learning.variables import plan_fields
from casewatch.checks.sequence.tables import EvidenceTables
from casewatch.settings import Settings
from casewatch.simulation.simulator import simulate
from tests.support.cases import traces_from
from tests.support.purchases import PLAIN, Judge, purchase, purchases

SKIPPING = purchase([step for step in PLAIN if step != "approve"])


def learned(cases, flags=0):
    training = traces_from(cases)
    training.flags[:] = flags
    tables, findings = learn_evidence(training)
    return Judge(tables, training), findings


def with_fields(cases, **fields):
    """Each field is a function of the case's and the event's number."""
    return [
        [(step, own | {name: make(number, at) for name, make in fields.items()}) for at, (step, own) in enumerate(case)]
        for number, case in enumerate(cases)
    ]


@pytest.mark.parametrize(("rate", "least"), [(0.05, 0.93), (0.45, 0.85)])
def test_anomalies_in_the_training_cases_are_not_learned_as_normal(rate, least):
    events, labels = simulate(3000, rate, seed=3)
    traces, kinds = traces_of(events, Settings()), {label.case_id: label.kind for label in labels}
    anomalous = np.array([kinds[case] != "normal" for case in traces.case_ids])
    flagged = learn_evidence(traces)[1].log_odds > 0
    assert 2 * (flagged & anomalous).sum() / (flagged.sum() + anomalous.sum()) > least


def test_cases_are_copies_only_if_steps_flags_weights_and_the_chosen_fields_agree():
    ann, bob = ("a", {"user": "ann"}), ("a", {"user": "bob"})
    traces = traces_from([[ann, bob], [ann, bob], [bob, ann], [ann, bob, "b"], [ann, "b", bob], [ann, bob], [ann, bob]])
    traces.flags[5] = MISSING_START
    weights = np.ones((7, 2))
    weights[6, 1] = 0.5
    copies = Copies(traces, plan_fields(traces).variables)
    assert copies.among([0], weights).tolist() == [0, 0, 3, 1, 1, 1, 1]
    assert copies.among([0, 1], weights).tolist() == [0, 2, 1, 1, 1, 1, 1]


@pytest.mark.parametrize("cases", [100, 2000])
def test_a_clean_window_is_quiet_and_its_model_is_not_deaf(cases):
    judge, findings = learned(purchases(cases))
    assert (findings.log_odds > 0).mean() <= 0.005
    assert (judge.examine(SKIPPING, purchase(pay={"user": "mallory"})).log_odds > 0).all()


def test_a_training_case_does_not_vouch_for_itself():
    _, findings = learned([*purchases(500), SKIPPING, purchase(pay={"user": "mallory"})])
    assert (findings.log_odds[-2:] > 0).all()
    assert findings.explain(501)[0].observed == "mallory"


def test_identifiers_counters_and_noise_do_no_harm():
    def cluttered(cases, first):
        draw = random.Random(first)
        return with_fields(
            cases,
            ticket=lambda case, at: f"t{first + case}-{at}",
            customer=lambda case, at: f"k{first + case}",
            sequence=lambda case, at: 10 * (first + case) + at,
            day=lambda case, at: f"day {(first + case) // 20}",
            noise=lambda case, at: draw.choice("abcdefg"),
            version=lambda case, at: "1",
        )

    judge, _ = learned(cluttered(purchases(600), 0))
    odds = judge.examine(*cluttered([*purchases(400, seed=1), SKIPPING], 5000)).log_odds
    assert (odds[:-1] > 0).mean() <= 0.005 and odds[-1] > 0
    notes = judge.tables.attribute_notes
    assert {field for field, note in notes.items() if note.startswith("ignored")} == {"ticket", "sequence"}


def test_a_newcomer_is_no_fault_where_staff_come_and_go():
    judge, _ = learned(with_fields(purchases(600), clerk=lambda case, at: f"clerk {(case // 50 + at) % 9}"))
    findings = judge.examine(*with_fields([purchase()], clerk=lambda case, at: "newcomer"))
    assert findings.log_odds[0] < 0


def test_cases_without_a_head_or_a_tail_do_not_bend_the_model():
    cases = [(case[3:], case[:5], case)[number % 3] for number, case in enumerate(purchases(900))]
    judge, findings = learned(cases, np.tile([MISSING_START, MISSING_END, 0], 300))
    assert (findings.log_odds > 0).mean() <= 0.005
    assert (judge.examine(purchase(PLAIN[3:]), purchase(PLAIN[:5])).log_odds > 0).all()


def test_where_silence_often_closes_cases_early_a_missing_end_is_no_fault():
    draw = random.Random(2)
    _, findings = learned([case[: draw.randint(1, 7)] if draw.random() < 0.2 else case for case in purchases(1000)])
    assert (findings.log_odds > 0).mean() <= 0.01


def test_a_process_without_structure_raises_few_alerts():
    draw = random.Random(4)

    def wander():
        places = sorted(draw.sample(range(150), 30), key=lambda place: place + draw.gauss(0, 12))
        return [f"step {place}" for place in places]

    judge, _ = learned([wander() for _ in range(200)])
    assert (judge.examine(*(wander() for _ in range(200))).log_odds > 0).mean() <= 0.035


def test_a_large_log_is_sampled_and_every_case_judged(monkeypatch):
    monkeypatch.setattr(evidence, "_MOST_EVENTS", 4000)
    cases = purchases(1500)
    cases[1] = cases[2] = SKIPPING
    _, findings = learned(cases)
    assert np.flatnonzero(findings.log_odds > 0).tolist() == [1, 2]


def test_the_tables_are_bounded(monkeypatch):
    cases = with_fields(purchases(600), customer=lambda case, at: f"k{case % 200}")
    unbounded = len(learned(cases)[0].tables.entries)
    monkeypatch.setattr(evidence, "_MOST_ENTRIES", unbounded - 20)
    assert len(learned(cases)[0].tables.entries) <= unbounded - 20


def test_learning_repeats_exactly_and_survives_storage():
    (first, _), (second, _) = learned(purchases(200)), learned(purchases(200))
    sealed = storage.seal("evidence", 1, first.tables)
    assert sealed == storage.seal("evidence", 1, second.tables)
    restored = Judge(storage.unseal("evidence", 1, sealed, EvidenceTables), first.traces([purchase()]))
    assert restored.examine(SKIPPING).log_odds[0] == first.examine(SKIPPING).log_odds[0]


@pytest.mark.parametrize("cases", [["a"], ["ab", "ab"], ["a"] * 50, [[("a", {"x": 1.5})], "b"]])
@pytest.mark.parametrize("flags", [0, MISSING_START | MISSING_END])
def test_the_smallest_windows_give_a_quiet_model(cases, flags):
    assert (learned(cases, flags)[1].log_odds < 0).all()
