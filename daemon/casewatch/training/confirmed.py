"""Keeps what an operator has confirmed as wrong out of every model."""

import numpy as np

from casewatch.arrays import Bools
from casewatch.cases.traces import Traces
from casewatch.model.reference import Model
from casewatch.settings import Settings
from casewatch.verdicts.judge import assess
from casewatch.verdicts.triage import Triage

_DOUBTFUL = -2.0  # log-odds. A model that has met a fault a few times no longer quite alerts on it


def teachable(window: Traces, model: Model | None, triage: Triage, settings: Settings) -> Bools:
    """Which of the window's cases the next model may learn from."""
    confirmed = {answer.case_id for answer in triage.answers.values() if answer.decision == "confirmed"}
    kept = np.fromiter((case_id not in confirmed for case_id in window.case_ids), np.bool_, len(window))
    if confirmed and model and len(window):
        # Their like too. Since no model learns from these, each finds them again for the next.
        found = assess(model, window, settings)
        for case in np.flatnonzero(kept & (found.log_odds > _DOUBTFUL)).tolist():
            kept[case] = not triage.confirms(found.explain(case, _DOUBTFUL))
    return kept
