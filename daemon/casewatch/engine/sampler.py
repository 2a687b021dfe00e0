"""Decides when discovery is shown the open cases.

Where cases last months, the closed ones describe the process as it was months ago, and the quick ones come first.
"""

from casewatch.arrays import Records
from casewatch.cases import state
from casewatch.cases.assembler import Assembler
from casewatch.cases.traces import MISSING_END, STILL_OPEN

_MOST_CASES = 2_000
_SHORTEST_PERIOD, _LONGEST_PERIOD = 500, 200_000  # events; in between, a fifth of all so far


class OpenCaseSampler:
    """It changes nothing that is published, so a restore may simply start it afresh."""

    def __init__(self) -> None:
        self._sampled_at = 0  # arrivals
        self._seen_since = -state.NEVER

    def due(self, assembler: Assembler) -> Records | None:
        """The open cases that have moved since the last sample, as transitions, if it is time for another."""
        arrivals = assembler.counter("arrivals")
        if arrivals - self._sampled_at < min(max(arrivals // 5, _SHORTEST_PERIOD), _LONGEST_PERIOD):
            return None
        transitions = assembler.open_cases(self._seen_since, _MOST_CASES)
        transitions["flags"] |= STILL_OPEN | MISSING_END
        self._sampled_at = arrivals
        self._seen_since = assembler.counter("clock") - int(assembler.limits["grace"][0])
        return transitions
