"""Finds the cases that look the same in a few variables. Most do, so one of them can be fitted for all."""

import numpy as np

from casewatch.arrays import Floats, Ints, Records
from casewatch.cases.traces import Traces

_MULTIPLIER = 0x2545F4914F6CDD1D


class Copies:
    """It compares 64-bit hashes."""

    def __init__(self, traces: Traces, variables: Records) -> None:
        firsts = traces.offsets[:-1]
        places = np.arange(len(traces.activities)) - np.repeat(firsts, traces.lengths)
        steps = _mixed(_mixed(places + 1) + traces.activities)
        self._hashes = [np.add.reduceat(steps, firsts) + traces.flags]
        for field in variables["field"][1:].tolist():
            cells = _mixed(
                _mixed(steps + (field << 32) + traces.values[:, field]) + traces.numbers[:, field].view("i8")
            )
            self._hashes.append(np.add.reduceat(cells, firsts))

    def among(self, columns: list[int], weights: Floats) -> Ints:
        """For the first case of each kind, how many have the same variables and weights. For the others, 0."""
        weight, end_weight = weights.view(np.int64).T
        hashes = sum((self._hashes[column] for column in columns), _mixed(_mixed(weight) + end_weight))
        _, firsts, counts = np.unique(hashes, return_index=True, return_counts=True)
        copies = np.zeros(len(hashes), np.int64)
        copies[firsts] = counts
        return copies


def _mixed(keys: Ints) -> Ints:
    keys = (keys ^ keys >> 31) * _MULTIPLIER
    return (keys ^ keys >> 29) * _MULTIPLIER
