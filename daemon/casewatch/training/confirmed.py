"""Keeps what an operator has confirmed as wrong out of every model."""

import numpy as np

from casewatch.arrays import Bools
from casewatch.cases.traces import Traces
from casewatch.model.reference import Model
from casewatch.settings import Settings
from casewatch.verdicts.triage import Triage


def teachable(window: Traces, model: Model | None, triage: Triage, settings: Settings) -> Bools:
    """Which of the window's cases the next model may learn from."""
    confirmed = {answer.case_id for answer in triage.answers.values() if answer.decision == "confirmed"}
    return np.fromiter((case_id not in confirmed for case_id in window.case_ids), np.bool_, len(window))
