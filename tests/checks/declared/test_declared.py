from dataclasses import replace
from random import Random

import numpy as np
import pytest
from msgspec import structs

from casewatch.cases.traces import MISSING_END, MISSING_START
from casewatch.cases.vocabulary import Vocabulary
from casewatch.cases.whole_log import traces_of
from casewatch.checks.contract import WHOLE_CASE, Context
from casewatch.checks.declared.reading import declare, rules_as_read
from casewatch.checks.declared.scoring import DeclaredCheck
from casewatch.errors import InputError
from casewatch.offline.scoring import score_log
from tests.support.cases import batch_of, settings_with, steps_of, traces_from
from tests.support.engines import case, in_order, traffic
from tests.support.nets import REQUESTS, complete_traces

HOUR, DAY = 3600, 86400  # after 09:00 UTC on a Monday


def checked(traces, net=None, flags=0, **keys):
    """The check of a model that knows only the declared names, and the cases in its codes."""
    settings = settings_with(**keys)
    declared = declare(net, rules_as_read(settings))
    vocabulary = Vocabulary(list(declared.activities), list(declared.fields), list(map(list, declared.values)))
    traces = replace(traces, flags=traces.flags | np.uint8(flags)).recoded(vocabulary)
    return DeclaredCheck(declared, Context(vocabulary, None, settings)), traces


def deviations(case, flags=0):
    check, traces = checked(traces_from([case]), REQUESTS, flags)
    findings = check.judge(traces)
    found = [(d.kind, d.position, d.activity, d.expected) for d in findings.explain(0)]
    assert (findings.scores[0] > 0) == bool(found)
    return found


@pytest.mark.parametrize(
    ("case", "flags", "expected"),
    [
        ("adbefcdeh", 0, []),
        ("abeg", 0, [("skip", 2, "e", ["d"])]),
        ("abe", MISSING_END, [("skip", 2, "e", ["d"])]),
        ("bdeg", 0, [("skip", 0, "b", ["a"])]),
        ("adeg", 0, [("skip", 2, "e", ["b", "c"])]),
        ("ag", 0, [("skip", 1, "g", ["b", "d", "e"])]),
        ("bdeg", MISSING_START, []),
        ("bdg", MISSING_START, [("skip", 2, "g", ["e"])]),
        ("abde", 0, [("skip", 4, "e", ["g", "h"])]),
        ("abde", MISSING_END, []),
        ("abxdeg", 0, [("insert", 2, "x", ["d"])]),
        ("abddeg", 0, [("rework", 3, "d", ["e"])]),
        ("agbde", 0, [("early", 1, "g", ["b", "c", "d"])]),
        ("bdega", 0, [("late", 4, "a", [])]),
        (["a+start", "a", "b+schedule", "d+start", "b", "d", "e", "g"], 0, []),
        (["a", "x+start"], MISSING_END, [("insert", 1, "x+start", ["b", "c", "d"])]),
    ],
)
def test_a_case_that_leaves_the_drawn_model_is_told_how(case, flags, expected):
    assert deviations(case, flags) == expected


def test_exactly_the_cases_off_the_model_are_flagged_and_at_the_event_that_leaves_it():
    random, allowed = Random(0), sorted(complete_traces(REQUESTS, 13))
    prefixes = {trace[:length] for trace in allowed for length in range(14)}
    cases = []
    for trace in random.choices([trace for trace in allowed if len(trace) < 10], k=400):
        at = random.randrange(len(trace))
        cases.append(trace[:at] + random.choice(["", *"abcdefgh"]) + trace[at + random.randint(0, 1) :])
    check, traces = checked(traces_from(cases), REQUESTS)
    findings = check.judge(traces)
    assert (findings.scores > 0).tolist() == [case not in allowed for case in cases]
    assert [bool(findings.explain(n)) for n in range(len(cases))] == [case not in allowed for case in cases]
    so_far = [case[: at + 1] for case in cases for at in range(len(case))]
    assert (check.screen(steps_of(traces)) > 0).tolist() == [prefix not in prefixes for prefix in so_far]
    assert (check.screen(steps_of(traces)) == WHOLE_CASE).tolist() == [
        p not in prefixes and p[:-1] in prefixes for p in so_far
    ]


def test_a_long_case_that_is_all_wrong_is_still_explained():
    assert deviations("hgxfeb" * 1500)


def breaches(rules, events, **keys):
    """Each event is a case of its own: (activity, seconds, attributes)."""
    batch = batch_of([(f"c{number}", *event) for number, event in enumerate(events)])
    check, traces = checked(traces_of(batch, settings_with()), rules=rules, **keys)
    findings = check.judge(traces)
    found = [[(d.field, d.observed) for d in findings.explain(case)] for case in range(len(events))]
    assert (findings.scores > 0).tolist() == list(map(bool, found))
    return found


def test_rules_say_who_may_do_an_activity_and_with_what():
    rules = [
        {
            "activity": "pay",
            "allow": {"user": ["ann", "112"], "urgent": True},
            "range": {"amount": {"min": 1, "max": 500}},
        },
        {"activity": "*", "require": ["user"]},
    ]
    events = [
        ("pay", 0, {"user": "ann", "amount": 500, "urgent": "true"}),
        ("pay", 0, {"user": 112}),
        ("pay", 0, {"user": "bob", "amount": 500.5}),
        ("pay", 0, {"user": "ann", "amount": "lots"}),
        ("ship", 0, {"user": "bob", "amount": 9000}),
        ("ship", 0, {}),
    ]
    assert breaches(rules, events) == [
        [],
        [],
        [("user", "bob"), ("amount", 500.5)],
        [("amount", "lots")],
        [],
        [("user", None)],
    ]


def test_a_name_matches_however_its_accents_were_typed():
    rules = [{"activity": "pru\u0308fen ", "allow": {"a\u0308": "o\u0308"}, "range": {"u\u0308": {"max": 1}}}]
    events = [("prüfen", 0, {"ä": "ö", "ü": 1}), ("prüfen", 0, {"ä": "x", "ü": 2})]
    assert breaches(rules, events) == [[], [("ä", "x"), ("ü", 2)]]


def test_every_rule_for_an_activity_holds():
    rules = [
        {"activity": "pay", "allow": {"user": ["ann", "bob"]}},
        {"activity": "*", "allow": {"user": ["bob", "cy"]}},
    ]
    events = [("pay", 0, {"user": user}) for user in ("ann", "bob", "cy")]
    assert breaches(rules, events) == [[("user", "ann")], [], [("user", "cy")]]


def test_days_and_hours_are_those_of_the_timezone():
    rules = [{"activity": "pay", "days": "Fri-Mon", "hours": "08:00-17:00"}, {"activity": "sweep", "hours": "22-6"}]
    events = [
        ("pay", 7 * HOUR - 1),
        ("pay", 7 * HOUR),
        ("pay", DAY),
        ("pay", -2 * HOUR),
        ("sweep", 14 * HOUR),
        ("sweep", 0),
    ]
    found = breaches(rules, events, timezone="Europe/Paris")
    assert found == [[], [("hour", "17:00")], [("weekday", "Tuesday")], [], [], [("hour", "10:00")]]


def test_a_breach_is_one_sentence():
    rules = [{"activity": "pay", "allow": {"user": ["ann", "bob", "cy"]}, "days": ["Friday"]}]
    check, traces = checked(traces_from([[("pay", {"user": "eve"})]]), rules=rules)
    assert [deviation.summary for deviation in check.judge(traces).explain(0)] == [
        "'pay' had user 'eve'; a rule allows only 'ann', 'bob' or 'cy'.",
        "'pay' was done on a Monday; a rule allows only Friday.",
    ]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({}, "needs allow"),
        ({"days": "Funday"}, "Funday"),
        ({"hours": "9-25"}, "9-25"),
        ({"allow": {"user": []}}, "no value"),
        ({"range": {"n": {"min": 2, "max": 1}}}, "above its max"),
    ],
)
def test_a_rule_that_means_nothing_is_refused(rule, message):
    with pytest.raises(InputError, match=message):
        settings_with(rules=[{"activity": "pay", **rule}])


def test_an_unrelated_rule_changes_nothing_that_is_learned():
    events = in_order(traffic(300), case("x", ("order", "pay", "close"), start=900))
    rules = [{"activity": "audit", "after": "appeal", "allow": {"office": "north"}, "unique": ["file"]}]
    plain, ruled = (score_log(events, settings) for settings in (settings_with(), settings_with(rules=rules)))
    assert [structs.replace(verdict, model=plain.model.id) for verdict in ruled.verdicts] == plain.verdicts
    assert any(verdict.anomalous for verdict in plain.verdicts)
