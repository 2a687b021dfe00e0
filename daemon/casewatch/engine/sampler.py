"""Decides when discovery is shown the open cases.

Where cases last months, the closed ones describe the process as it was months ago, and the quick ones come first.
"""

import numpy as np

from casewatch.arrays import Records
from casewatch.cases import state
from casewatch.cases.assembler import Assembler
from casewatch.cases.traces import MISSING_END, STILL_OPEN, SURGE
from casewatch.model.reference import Model

_MOST_CASES = 2_000
_SHORTEST_PERIOD, _LONGEST_PERIOD = 500, 200_000  # events; in between, a fifth of all so far
SURGE_ALERTS = 60
_SURGE_FACTOR, _SURGE_FLOOR = 2.5, 0.05  # times the model's own share of anomalous cases, plus this share


class Survey:
    """It changes nothing that is published, so a restore may simply start it afresh."""

    def __init__(self) -> None:
        self._surveyed_at = 0  # arrivals
        self._seen_since = -state.NEVER
        self._excess = 0.0  # early alerts beyond what the model leads one to expect
        self._allowed = 1.0  # of them, an event
        self._counted_at = 0

    def expect(self, model: Model) -> None:
        odds = model.detectors.sample_log_odds
        share = _SURGE_FACTOR * np.count_nonzero(odds > 0) / max(len(odds), 1) + _SURGE_FLOOR
        self._allowed = share * model.cases / model.events if model.cases else 1.0
        self._excess = 0.0

    def due(self, assembler: Assembler, early_alerts: int) -> Records | None:
        """The open cases that have moved since the last survey, as moves, if it is time for another."""
        arrivals = assembler.gauge("arrivals")
        self._excess = max(self._excess + early_alerts - self._allowed * (arrivals - self._counted_at), 0)
        self._counted_at = arrivals
        surge = self._excess >= SURGE_ALERTS
        if not surge and arrivals - self._surveyed_at < min(max(arrivals // 5, _SHORTEST_PERIOD), _LONGEST_PERIOD):
            return None
        moves = assembler.open_cases(self._seen_since, _MOST_CASES)
        moves["flags"] |= STILL_OPEN | MISSING_END | (SURGE if surge else 0)
        self._surveyed_at = arrivals
        self._seen_since = assembler.gauge("clock") - int(assembler.rules["grace"][0])
        self._excess = 0.0 if surge else self._excess
        return moves
