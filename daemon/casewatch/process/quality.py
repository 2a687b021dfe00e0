"""How well a net describes some cases."""

import math
from typing import NamedTuple

import numpy as np

from casewatch.arrays import Bools
from casewatch.cases.traces import MISSING_END, MISSING_START, Traces
from casewatch.cases.vocabulary import Vocabulary
from casewatch.process.corruption import corrupted, strictness
from casewatch.process.net import PetriNet, ProcessGraph
from casewatch.process.replay.alignment import align
from casewatch.process.replay.replayer import FITS, Replayer
from casewatch.process.replay.states import PASSED_OVER
from casewatch.process.variants import Variants, variants_of

_REPLAYED, _ALIGNED, _PROBED = 300_000, 2_000, 200_000  # events, and for the last, times the net's activities


class Quality:
    """Cases are in the codes of `activities`."""

    def __init__(self, net: PetriNet, activities: tuple[str, ...], drawn: bool = False) -> None:
        self._replayer = Replayer(net, Vocabulary(list(activities)), drawn)

    def fit(self, log: Variants) -> Bools:
        return np.asarray(
            self._replayer.exits_of(self._replayer.columns_of(log.activities), log.offsets, log.flags) == FITS
        )

    def fitness(self, log: Variants) -> float:
        """The mean of 1 - cost / (events + shortest run). The cost is the fewest events to drop and steps to add."""
        shortest = self._cost([], 0)
        costs = [self._cost(steps, flags) / (len(steps) + shortest) for steps, flags, _ in log.listed()]
        return 1 - float(np.average(costs, weights=log.cases))

    def precision(self, log: Variants) -> float:
        """Of the steps on offer after a prefix that fits, the share that some case with that prefix takes."""
        log = log.take(np.flatnonzero(log.flags & MISSING_START == 0))
        numbers: dict[tuple[int, int], int] = {}
        before = []  # by event: a number for its prefix
        for steps, _, _ in log.listed() if len(log.flags) else ():
            prefix = 0
            for step in steps:
                before.append(prefix)
                prefix = numbers.setdefault((prefix, step), len(numbers) + 1)
        _, firsts, prefixes = np.unique(np.array(before, np.int64), return_index=True, return_inverse=True)
        columns, restarts = self._replayer.columns_of(log.activities), (prefixes == 0).astype(np.uint8)
        offered = self._replayer.offered_in(columns, restarts, firsts)[:, :-1]
        taken = np.zeros_like(offered)
        taken[prefixes[columns >= 0], columns[columns >= 0]] = True
        cases = np.bincount(prefixes, log.cases[log.owners])
        return float(cases @ (offered & taken).sum(axis=1) / total) if (total := cases @ offered.sum(axis=1)) else 1.0

    def _cost(self, steps: list[int], flags: int) -> int:
        columns = self._replayer.columns_of(np.array(steps, np.int32))
        columns = columns[columns != PASSED_OVER]
        columns = columns if flags & MISSING_END else np.append(columns, np.int32(self._replayer.end))
        return len(align(self._replayer.net, columns, bool(flags & MISSING_START), np.ones_like(columns), 1))


def measured(net: PetriNet, miner: str, traces: Traces) -> ProcessGraph:
    """Alignment fitness and precision are as pm4py defines them. A large log's come from samples."""
    if not len(traces):
        return ProcessGraph(net, miner, 1.0, 1.0, net.size)
    activities, log = variants_of(traces)
    log, quality = log.sample(_REPLAYED), Quality(net, activities, drawn=miner == "declared")
    misfits = log.take(np.flatnonzero(~quality.fit(log)))
    astray = float(misfits.cases.sum() / log.cases.sum())
    fitness = 1 - astray * (1 - quality.fitness(misfits.sample(_ALIGNED))) if astray else 1.0
    precision = quality.precision(log.sample(_PROBED // (len(net.activities()) + 10)))
    return ProcessGraph(net, miner, round(fitness, 6), round(precision, 6), net.size, (), round(1 - astray, 6))


class Gain(NamedTuple):
    mean: float  # in shares of the cases
    error: float  # its standard error


def gain(old: PetriNet, new: PetriNet, activities: tuple[str, ...], log: Variants) -> Gain:
    """How much better the new net is at allowing the cases and refusing corrupted copies of them."""
    log, before, after = log.sample(_REPLAYED), Quality(old, activities), Quality(new, activities)
    copies, cases, fit = corrupted(log, _REPLAYED), log.cases.sum(), after.fit(log)
    allowed = 1.0 * fit - before.fit(log)
    refused = strictness(log.cases[fit].sum() / cases) * (1.0 * before.fit(copies) - after.fit(copies))
    means = np.array([log.cases @ allowed, copies.cases @ refused]) / cases
    variance = (log.cases @ allowed**2 + copies.cases @ refused**2) / cases - means @ means
    return Gain(float(means.sum()), math.sqrt(max(variance, 0) / cases))
