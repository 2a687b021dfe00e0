"""Keeps what an operator has confirmed as wrong out of every model."""

from collections import Counter

import numpy as np

from casewatch.arrays import Bools
from casewatch.cases.traces import Traces
from casewatch.model.reference import Model
from casewatch.settings import Settings
from casewatch.verdicts.judge import assess
from casewatch.verdicts.triage import Triage

_DOUBTFUL = -2.0  # log-odds. A model that has met a fault a few times no longer quite alerts on it
_FEW = 3  # cases with one slip in the order of steps, which learning tells from the process by itself


def teachable(window: Traces, model: Model | None, triage: Triage, settings: Settings) -> Bools:
    """Which of the window's cases the next model may learn from.

    A rare slip that the model in use alerts on stays. Learning estimates how common slips are, and if they were taken
    away it would expect fewer, and miss others.
    """
    confirmed = {answer.case_id for answer in triage.answers.values() if answer.decision == "confirmed"}
    kept = np.fromiter((case_id not in confirmed for case_id in window.case_ids), np.bool_, len(window))
    if not (confirmed and model and len(window)):
        return kept
    found = assess(model, window, settings)
    log_odds = found.log_odds
    explained = {case: found.explain(case, _DOUBTFUL) for case in np.flatnonzero(log_odds > _DOUBTFUL).tolist()}
    alike = Counter(each.likeness for deviations in explained.values() for each in deviations)
    for case, deviations in explained.items():
        if not kept[case] or triage.confirms(deviations):
            kept[case] = log_odds[case] > 0 and all(
                not each.field and alike[each.likeness] <= _FEW for each in deviations
            )
    return kept
