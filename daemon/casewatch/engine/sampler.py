"""Decides when discovery is shown the open cases, and which.

Where cases last months, the closed ones describe the process as it was months ago, and the quick ones come first.
"""

import numpy as np

from casewatch.arrays import Records
from casewatch.cases import state
from casewatch.cases.assembler import Assembler
from casewatch.cases.doubt import closing_stretches
from casewatch.cases.traces import FORGOTTEN, MISSING_END, MISSING_START, STILL_OPEN

_MOST_CASES = 2_000  # of those that have moved, and of those that have fallen silent
_SHORTEST_PERIOD, _LONGEST_PERIOD = 500, 200_000  # events; in between, a fifth of all so far
_SURGE = 10  # alerts beyond twice the usual. It doubles with each surge of a period, which bounds the cost


class OpenCaseSampler:
    """It changes nothing that is published, so a restore may simply start it afresh."""

    def __init__(self) -> None:
        self._events = self._alerts = 0
        self._period_began = 0  # arrivals
        self._excess, self._surge = 0.0, _SURGE
        self._clock = -state.NEVER  # at the last sample

    def due(self, assembler: Assembler, events: int, alerts: int) -> Records | None:
        """Open cases as transitions, if it is time for more, or if the model may be alerting only for want of them."""
        self._excess = max(self._excess + alerts - 2 * events * self._alerts / max(self._events, 1), 0)
        self._events, self._alerts = self._events + events, self._alerts + alerts
        arrivals = assembler.counter("arrivals")
        if arrivals - self._period_began >= min(max(arrivals // 5, _SHORTEST_PERIOD), _LONGEST_PERIOD):
            self._period_began, self._surge = arrivals, _SURGE
        elif self._excess >= self._surge:
            self._surge *= 2
        else:
            return None
        since, self._clock, self._excess = self._clock, assembler.counter("clock"), 0.0
        moved = assembler.open_cases(since - int(assembler.limits["grace"][0]), _MOST_CASES)
        moved["flags"] |= STILL_OPEN | MISSING_END
        silent = _fallen_silent(assembler, since)
        moved = moved[~np.isin(moved["slot"], silent["slot"])]
        return np.concatenate((silent[:: -(-len(silent) // _MOST_CASES) or 1], moved))


def _fallen_silent(assembler: Assembler, since: int) -> Records:
    """The open cases that would by now be blamed for their end, if the input stopped. They show how cases end."""
    arrays, clock = assembler.arrays, assembler.counter("clock")
    stretches = np.empty(len(arrays.timeouts), np.int64)
    closing_stretches(arrays.counters, arrays.limits, arrays.timeouts, stretches)
    slots = arrays.timers["slot"][: assembler.counter("open")]
    slots = slots[arrays.cases["length"][slots] > 0]
    stretch = stretches[arrays.activities[arrays.cases["tail"][slots]]]
    silent_at = np.maximum(arrays.cases["seen"][slots] + stretch, assembler.counter("origin") + 3 * stretch)
    shown = assembler.standing(slots[(since < silent_at) & (silent_at <= clock) & (stretch > 0)])
    shown["flags"] = shown["flags"] & (FORGOTTEN | MISSING_START) | STILL_OPEN
    return shown
