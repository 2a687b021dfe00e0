"""What an answer teaches, and what it must not."""

import msgspec
import pytest

from casewatch.errors import InputError
from casewatch.verdicts.triage import Triage, answer_to, changed
from tests.support.alerts import case_alert, cleared, deviation, drift_alert


def answered(triage, alert, decision):
    answer = changed(triage.answers.get(alert.id) or answer_to(alert), decision, "ann", 0, "")
    triage.take(answer.key, msgspec.json.encode(answer))


def user(name, activity="approve", **fields):
    return deviation("attribute", activity=activity, field="user", observed=name, **fields)


def took(seconds):
    return deviation("timing", field="duration", observed=seconds, expected=[60.0, 100.0])


def skip(step):
    return deviation("skip", expected=[step])


@pytest.mark.parametrize(
    ("rejected", "like", "unlike"),
    [
        (user("bob"), [user("bob", position=7)], [user("eve"), user("bob", "pay"), user("bob", check="declared")]),
        (skip("pay"), [skip("pay")], [skip("approve"), deviation("insert")]),
        (took(200), [took(110), took(290)], [took(310), took(5)]),
    ],
)
def test_a_rejection_covers_the_same_fault_and_no_other_until_it_is_undone(rejected, like, unlike):
    triage, alert = Triage(), case_alert("a", deviations=[rejected])
    answered(triage, alert, "rejected")
    assert [each for each in like + unlike if triage.unrejected([each])] == unlike
    answered(triage, alert, "undone")
    assert all(triage.unrejected([each]) for each in like)


def test_two_rejected_values_free_their_field_at_that_step_but_for_what_is_confirmed():
    triage = Triage()
    for name, decision in (("bob", "rejected"), ("cy", "rejected"), ("eve", "confirmed")):
        answered(triage, case_alert(name, deviations=[user(name)]), decision)
    kept = [user("eve"), user("new", "pay"), user("new", check="declared"), user(5.0)]
    assert triage.unrejected([user("new"), *kept]) == kept
    answered(triage, case_alert("cy", deviations=[user("cy")]), "undone")
    assert triage.unrejected([user("new")])


def test_a_rejected_deviation_hides_no_other_but_takes_its_context_with_it():
    triage = Triage()
    answered(triage, case_alert("a", deviations=[user("bob")]), "rejected")
    assert triage.unrejected([user("bob"), skip("pay")]) == [skip("pay")]
    assert triage.unrejected([user("bob"), user("eve", score=0.2)]) == []


def test_the_latest_answer_about_a_fault_holds_and_all_are_counted():
    triage = Triage()
    for case, decision in zip("abcd", ("rejected", "confirmed", "acknowledged", "confirmed"), strict=True):
        answered(triage, case_alert(case, deviations=[user("bob")]), decision)
    triage.take(b"alert:x", b"not an answer")
    assert triage.unrejected([user("bob")]) and triage.confirms([user("bob")])
    assert triage.gauges()["confirmed_alerts_ratio",] == 2 / 3
    assert triage.gauges()["answered_alerts", "acknowledged"] == 1


@pytest.mark.parametrize(
    ("alert", "decisions", "words"),
    [
        (case_alert("a", deviations=[deviation(check="declared")]), ["rejected"], "cannot be rejected"),
        (drift_alert(), ["rejected"], "only a case's alert"),
        (cleared(case_alert("a")), ["confirmed"], "only withdraws"),
        (case_alert("a"), ["undone"], "no answer to undo"),
        (case_alert("a"), ["rejected", "acknowledged"], "already rejected, by ann"),
    ],
)
def test_an_answer_that_cannot_hold_is_refused(alert, decisions, words):
    triage = Triage()
    with pytest.raises(InputError, match=words):
        for decision in decisions:
            answered(triage, alert, decision)
