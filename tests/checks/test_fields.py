import random

import numpy as np
import pytest

from casewatch.checks.fields import Role, profile_fields, range_of
from tests.support.cases import traces_from

AMOUNTS = np.random.default_rng(0).lognormal(5, 0.7, 400)


def test_each_field_gets_the_role_that_its_values_show():
    draw = random.Random(0)

    def event(case, step):
        return step, {
            "site": draw.choice(["north", "south"]),
            "staff number": draw.randrange(100, 130),
            "amount": round(draw.uniform(1, 500), 2),
            "customer": f"customer {case}",
            "message": f"message {case} {step}",
            "serial": 1000 + case,
        }

    traces = traces_from([[event(case, step) for step in "abc"] for case in range(300)])
    profile = profile_fields(traces)
    assert dict(zip(traces.vocabulary.fields, profile.roles, strict=True)) == {
        "site": Role.CATEGORY,
        "staff number": Role.CATEGORY,
        "amount": Role.NUMBER,
        "customer": Role.CASE_KEY,
        "message": Role.IDENTIFIER,
        "serial": Role.COUNTER,
    }
    assert profile.notes["site"] == "scored, with 2 values"


def test_a_few_cases_cannot_show_that_a_field_is_an_identifier():
    traces = traces_from([[("a", {"user": name})] for name in ("ann", "bob", "cy")])
    assert profile_fields(traces).roles == (Role.CATEGORY,)


@pytest.mark.parametrize(("outliers", "high"), [(0, AMOUNTS.max()), (3, AMOUNTS.max()), (40, 2e6)])
def test_a_range_leaves_out_far_numbers_unless_they_are_common(outliers, high):
    found = range_of(np.append(AMOUNTS, [2e6] * outliers))
    assert (found.low, found.high) == (AMOUNTS.min(), high)
    assert found.floor == 0
    assert 1.5 * high < found.ceiling < 5 * high


def test_a_constant_has_no_ceiling():
    assert range_of(np.array([7.0])) == (7, 7, 0, np.inf)
