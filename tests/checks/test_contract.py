"""What every check promises, as checks/contract.py states it."""

import functools

import numpy as np
import pytest

from casewatch.cases.traces import no_traces
from casewatch.cases.whole_log import traces_of
from casewatch.checks.registry import CHECKS
from casewatch.model.file import model_from_bytes, model_to_bytes
from casewatch.settings import Settings
from casewatch.training.learning import train
from casewatch.verdicts.judge import checks_of
from tests.support.cases import settings_with, steps_of, traces_from
from tests.support.engines import STEPS, case, in_order, traffic

SETTINGS = settings_with(rules="[{activity = 'approve', allow = {user = ['manager']}}]")
pytestmark = pytest.mark.parametrize("kind", CHECKS, ids=lambda check: check.name)


def priced(events):
    return [(*event[:3], {**event[3], "amount": 100.5 + int(event[0][1:]) * 37 % 101}) for event in events]


@functools.cache
def model():
    return train(traces_of(in_order(priced(traffic(600, every=1500))), SETTINGS), SETTINGS)


@functools.cache
def cases():
    """Normal ones, and a fault for every check to find."""
    skipping, swapped = case("n20", STEPS[:2] + STEPS[3:]), case("n21", STEPS[::-1])
    late = [(*event[:2], event[2] * 5000, event[3]) for event in case("n22")]
    forged = [(*event[:3], {**event[3], "user": "mallory"}) for event in case("n23")]
    dear = [(*event[:3], {**event[3], "amount": 1e9}) for event in case("n24")]
    events = priced([*traffic(8), *skipping, *swapped, *late, *forged, *case("n25", (*STEPS[:3], "new", *STEPS[3:]))])
    return model().boundaries.settle(traces_of(in_order(events, dear), SETTINGS).recoded(model().vocabulary))


def check_of(kind, a_model, settings=SETTINGS):
    return next((check for check in checks_of(a_model, settings) if type(check) is kind), None)


def flagged(check, traces):
    findings = check.judge(traces)
    return {at: findings.explain(at) for at in np.flatnonzero(findings.scores > check.threshold).tolist()}


def test_a_section_survives_saving(kind):
    before, after = check_of(kind, model()), check_of(kind, model_from_bytes(model_to_bytes(model())))
    assert after.judge(cases()).scores.tolist() == before.judge(cases()).scores.tolist()
    assert flagged(after, cases()) == flagged(before, cases())


def test_no_result_depends_on_the_rest_of_the_batch(kind):
    check = check_of(kind, model())
    together, screened = check.judge(cases()), check.screen(steps_of(cases()))
    assert np.isfinite(together.scores).all()
    for at in range(len(cases())):
        alone = cases().take(np.array([at]))
        assert check.judge(alone).scores.tolist() == [together.scores[at]]
        assert check.screen(steps_of(alone)).tolist() == screened[cases().owners == at].tolist()


def test_a_flagged_case_has_a_deviation_and_a_normal_one_is_not_flagged(kind):
    found = flagged(check_of(kind, model()), cases())
    assert found or kind.name == "consistency"
    for at, deviations in found.items():
        assert int(cases().case_ids[at][1:]) >= 20
        assert deviations
        assert all(0 <= one.position <= cases().lengths[at] and 0 <= one.score <= 1 for one in deviations)


@pytest.mark.parametrize("log", [[], ["ab"]])
def test_an_empty_or_one_case_log_is_no_error(kind, log):
    small = train(traces_from(log) if log else no_traces(), SETTINGS)
    if check := check_of(kind, model_from_bytes(model_to_bytes(small)), Settings()):
        others = traces_from(["ab", "b"]).recoded(small.vocabulary)
        assert (check.judge(others).scores <= check.threshold).all()
        assert len(check.screen(steps_of(others))) == 3
        assert len(check.judge(others.take(np.zeros(0, np.int64))).scores) == 0
