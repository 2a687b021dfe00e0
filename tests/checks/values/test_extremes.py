import numpy as np
import pytest

from casewatch.offline.scoring import score_log
from casewatch.settings import Settings
from casewatch.training.learning import train
from tests.support.cases import batch_of, traces_from

AMOUNTS = np.round(np.random.default_rng(0).lognormal(5, 0.7, 400), 2).tolist()


def model_of(amounts):
    return train(traces_from([[(step, {"amount": amount}) for step in "abc"] for amount in amounts]), Settings())


@pytest.mark.parametrize(
    ("outliers", "amount", "anomalous"),
    [
        ([], 1e6, True),
        ([], -20.5, True),
        ([], 1.5 * max(AMOUNTS), False),
        ([2e6] * 3, 1e6, True),
        ([2e6] * 40, 1e6, False),
    ],
)
def test_a_number_far_outside_all_others_alerts_though_the_case_keeps_it(outliers, amount, anomalous):
    events = batch_of([("x", step, 60 * at, {"amount": amount}) for at, step in enumerate("abc")])
    (verdict,) = score_log(events, Settings(), model_of([*AMOUNTS, *outliers])).verdicts
    assert [(found.position, found.field, found.observed) for found in verdict.deviations] == [
        (0, "amount", amount)
    ] * anomalous
