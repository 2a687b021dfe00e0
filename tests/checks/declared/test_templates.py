from collections import Counter
from itertools import product
from random import Random

import pytest

from casewatch.cases.whole_log import traces_of
from casewatch.checks.declared.rules import RuleBook
from tests.support.cases import batch_of, settings_with, traces_from
from tests.support.controls import broken_in, events_of, random_log, random_rules


def broken(rules, traces):
    settings = settings_with(rules=rules)
    audit = RuleBook(settings.rules, settings).audit_log(traces)
    found = {(case_id, one.rule) for case, case_id in enumerate(traces.case_ids) for one in audit.breaches(case)}
    counts = Counter(name for _, name in found)
    assert {row.rule: row.broken for row in audit.book.compliance(audit.totals) if row.broken} == counts
    return found


@pytest.mark.parametrize("seed", range(4))
def test_every_template_and_key_means_what_its_definition_says(seed):
    rules, log = random_rules(Random(seed), variations=4), random_log(Random(seed), 60)
    expected = broken_in(log, rules)
    assert 0.1 < len(expected) / len(rules) / len(log) < 0.7
    found = broken([rule for rule, _ in rules.values()], traces_of(batch_of(events_of(log)), settings_with()))
    assert not [(rules[name][0], log[case_id]) for case_id, name in sorted(found ^ expected)[:1]]


# pm4py takes its two negated successions to be broken only when the succession holds, which is not Declare's meaning.
PM4PY = {
    "existence": "Existence",
    "absence": "Absence",
    "exactly_one": "Exactly1",
    "init": "Init",
    "responded_existence": "Responded Existence",
    "coexistence": "Co-Existence",
    "noncoexistence": "Not Co-Existence",
    **{
        short + name.lower(): long + name
        for short, long in (("", ""), ("alt", "Alternate "), ("chain", "Chain "))
        for name in ("Response", "Precedence", "Succession")
    },
}


def test_pm4py_agrees_on_every_case_of_up_to_six_steps():
    from pm4py.algo.conformance.declare.variants.classic import apply_list

    cases = ["".join(case) for length in range(1, 7) for case in product("abc", repeat=length)]
    about = {name: "a" if at < 4 else ("a", "b") for at, name in enumerate(PM4PY)}
    theirs = apply_list([list(case) for case in cases], {name: {key: {}} for name, key in about.items()})
    expected = {(f"c{at}", name) for at, result in enumerate(theirs) for name, _ in result["deviations"]}
    rules = [{"name": name, "declare": f"{PM4PY[name]}[{', '.join(key)}]"} for name, key in about.items()]
    assert {name for _, name in expected} == set(PM4PY)
    assert broken(rules, traces_from(cases)) == expected
