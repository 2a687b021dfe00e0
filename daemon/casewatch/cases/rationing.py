"""Rations how often a long open case is examined whole. At every suspect step, that would take quadratic time."""

import numpy as np

from casewatch.arrays import Bools, Records
from casewatch.cases.assembler import Assembler

_SHORT = 128  # events; such a case is always examined
_EXAMINATIONS = 8  # of its present length, all earlier ones included
_MOST_CASES = 100_000


class Rations:
    """They are not stored, so a restore renews them. A case is judged at its closing in any event."""

    def __init__(self, assembler: Assembler) -> None:
        self._slots = assembler.slots
        self._spent: dict[int, int] = {}  # events examined, by the hash of the case id

    def grant(self, transitions: Records) -> Bools:
        """Which of these may be examined. Those are then counted."""
        granted = transitions["length"] <= _SHORT
        long = np.flatnonzero(~granted)
        keys, lengths = self._slots.keys[transitions["slot"][long], 0].tolist(), transitions["length"][long].tolist()
        if len(self._spent) > _MOST_CASES:
            self._spent.clear()
        for at, key, length in zip(long.tolist(), keys, lengths, strict=True):
            if (spent := self._spent.get(key, 0) + length) <= _EXAMINATIONS * length:
                granted[at], self._spent[key] = True, spent
        return granted
