"""The short form of `python -m tests.chaos`: one broker, and each kind of fault once."""

import pytest

from tests.chaos.trial import Plan, fixed_model_trial
from tests.support.broker import Broker


@pytest.mark.timeout(900)
@pytest.mark.usefixtures("java")
def test_faults_change_no_verdict_and_no_alert(name, model_file):
    with Broker() as broker:
        result = fixed_model_trial(broker, name, Plan(events=60_000, faults=12, seed=1), model_file)
    assert result.faults == 12 and result.verdicts > 8_000
