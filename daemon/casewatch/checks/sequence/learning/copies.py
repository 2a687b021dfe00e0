"""Finds the cases that look the same in a few variables. Most do, so one of them can be fitted for all."""

import numpy as np

from casewatch.arrays import Floats, Ints, Records
from casewatch.cases.traces import Traces
from casewatch.events.hashing import mixed
from casewatch.samples import examples_of


class Copies:
    """It compares 64-bit hashes."""

    def __init__(self, traces: Traces, variables: Records) -> None:
        firsts = traces.offsets[:-1]
        places = np.arange(len(traces.activities)) - np.repeat(firsts, traces.lengths)
        steps = mixed(mixed(places + 1) + traces.activities)
        self._hashes: list[Ints] = [np.add.reduceat(steps, firsts) + traces.flags.astype(np.int64)]
        for field in variables["field"][1:].tolist():
            cells = mixed(mixed(steps + (field << 32) + traces.values[:, field]) + traces.numbers[:, field].view("i8"))
            self._hashes.append(np.add.reduceat(cells, firsts))

    def among(self, columns: list[int], weights: Floats) -> Ints:
        """For the last case of each kind, how many have the same variables and weights. For the others, 0."""
        weight, end_weight = weights.view(np.int64).T
        hashes = sum((self._hashes[column] for column in columns), mixed(mixed(weight) + end_weight))
        examples, kinds = examples_of(hashes)
        copies = np.zeros(len(hashes), np.int64)
        copies[examples] = np.bincount(kinds)
        return copies
