"""Chooses the arcs that let in the most cases, net of the corrupted copies that come in with them."""

from typing import NamedTuple

import numpy as np

from casewatch.arrays import Bools, Codes, Floats, Ints
from casewatch.kernels import lean_kernel
from casewatch.process.corruption import corrupted
from casewatch.process.miners.annealing.nesting import Nesting
from casewatch.process.miners.annealing.parsing import Parse, Parser
from casewatch.process.variants import Variants

_ONE_OFF = 1.1  # cases that an arc costs at least, so that no single case makes one
_FEW_CASES = 50  # below this, a single case is too large a share to call a slip


class Chosen(NamedTuple):
    kept: Bools  # by arc
    fitting: float  # the share of the cases that fit
    value: float  # that, less the share of the copies that fit, and less the cost of the arcs


class ArcChooser:
    def __init__(self, log: Variants, events: int, arc_cost: float) -> None:
        """It looks at about so many `events` of the log, and as many of corrupted copies."""
        self.log, self.work, self._parser = log.sample(events), 0, Parser()
        self.cases = float(self.log.cases.sum())
        self._copies = corrupted(self.log, events)
        total = float(log.cases.sum())
        self._cost = self.cases * max(arc_cost, _ONE_OFF * min(total / _FEW_CASES, 1) ** 2 / total)

    def parse(self, nesting: Nesting) -> Parse:
        parse = self._parser.parse(nesting, self.log)
        self.work += parse.work
        return parse

    def choose(self, nesting: Nesting, parse: Parse, strictness: float = 1.0) -> Chosen:
        """A corrupted copy that fits counts against `strictness` cases."""
        copies = self._parser.parse(nesting, self._copies, parse.arcs)
        worth = np.append(self.log.cases, -strictness * self._copies.cases * (np.diff(copies.offsets) > 0))
        needs, offsets = (
            np.append(parse.needs, copies.needs),
            np.append(parse.offsets, copies.offsets[1:] + len(parse.needs)),
        )
        fit = _fitting(needs, offsets, worth, np.argsort(parse.counts, kind="stable"), self._cost)
        self.work += copies.work + 2 * len(needs)
        real, kept = fit[: len(self.log.cases)], np.zeros(len(parse.arcs), np.bool_)
        kept[parse.needs[real.repeat(np.diff(parse.offsets))]] = True
        value = worth[fit].sum() - self._cost * kept.sum()
        return Chosen(kept, float(self.log.cases[real].sum()) / self.cases, float(value) / self.cases)


def _fitting(needs: Codes, offsets: Ints, worth: Floats, order: Ints, cost: float) -> Bools:
    """Which variants fit under the best arcs. A variant that fits earns its `worth`, which may be negative.

    It begins with every arc, and goes through them in `order`, the rarest first, until no change pays.
    """
    starts = np.bincount(needs + 2, minlength=len(order) + 2).cumsum()
    users, kept, lacking = np.empty_like(needs), np.ones(len(order), np.bool_), np.zeros(len(worth), np.int32)
    _choose(needs, offsets, worth, order, cost, starts, users, kept, lacking)
    fit: Bools = lacking == 0
    return fit


@lean_kernel
def _choose(
    needs: Codes,
    offsets: Ints,
    worth: Floats,
    order: Ints,
    cost: float,
    starts: Ints,
    users: Codes,
    kept: Bools,
    lacking: Codes,
) -> None:
    for variant in range(len(worth)):
        for at in range(offsets[variant], offsets[variant + 1]):
            users[starts[needs[at] + 1]] = variant
            starts[needs[at] + 1] += 1
    changed = True
    while changed:
        changed = False
        for arc in order:
            gain = -cost
            for at in range(starts[arc], starts[arc + 1]):
                gain += worth[users[at]] * (lacking[users[at]] == (not kept[arc]))
            if gain < 0 if kept[arc] else gain > 0:
                changed, kept[arc] = True, not kept[arc]
                for at in range(starts[arc], starts[arc + 1]):
                    lacking[users[at]] += -1 if kept[arc] else 1
