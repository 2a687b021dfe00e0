"""Mines parallel blocks from the top down, as a start for annealing.

Activities that follow each other both ways suggest a block. It is cut in two along the pairs that do so evenly, and
activities then change sides while that shortens the description of the cases. Each branch is mined in the same way.
"""

import math
import time
from collections.abc import Iterator
from random import Random

import numpy as np

from casewatch.arrays import Bools, Floats, Ints
from casewatch.process.miners.annealing.nesting import Nesting, components
from casewatch.process.miners.annealing.parsing import CALL_WORK, Parser
from casewatch.process.variants import Variants

_EVENTS = 20_000  # that a branch is judged by
# A pair suggests a block if its rarer order is this share of its commoner one, and this share of the rarer activity.
_BALANCES, _STRENGTHS = (0.3, 0.05), (0.02, 0.05, 0.1, 0.2, 0.3)
_CUTS = 3


class BlockMiner:
    """Given `random`, it begins from pairs of a random strength, and from a random one of the best cuts."""

    def __init__(self, deadline: float, random: Random | None = None) -> None:
        self.work = 0
        self._deadline, self._random, self._parser = deadline, random, Parser()

    def mine(self, nesting: Nesting, branch: int, log: Variants) -> None:
        """Put the activities of `log` into `branch`, in blocks where that pays."""
        nesting.move(np.unique(log.activities).tolist(), branch)
        pending = [(branch, log)]
        for branch, runs in pending:
            found = self._blocks(runs.sample(_EVENTS), runs.follows(nesting.main)).tidied()
            for block in found.children(found.main):
                if block > found.main:
                    new, block_runs = nesting.add(branch), runs.runs(found.within(block))
                    for side in found.children(block):
                        within = found.within(side)
                        own = nesting.add(new, np.flatnonzero(within).tolist())
                        if within.sum() > 1:
                            pending.append((own, block_runs.only(within[block_runs.activities]).merged()))

    def _length(self, nesting: Nesting, log: Variants) -> float:
        if time.monotonic() > self._deadline:
            return math.inf
        parse = self._parser.parse(nesting, log)
        self.work += parse.work + CALL_WORK
        return parse.length

    def _blocks(self, log: Variants, follows: Floats) -> Nesting:
        """The outermost blocks of one branch."""
        best = Nesting(len(follows))
        strength = self._random.choice(_STRENGTHS) if self._random else _STRENGTHS[0]
        shortest, tried = self._length(best, log), set()
        while True:
            free = np.flatnonzero(best.array()[: len(follows)] == best.main)
            group = next((group for group in _groups(follows, free, strength) if group.tobytes() not in tried), None)
            if group is None:
                return best
            tried.add(group.tobytes())
            options = []
            for left in _cuts(follows, group):
                option = best.copy()
                block = option.add(best.main)
                option.add(block, group[left].tolist())
                option.add(block, group[~left].tolist())
                options.append(option)
            if self._random and options and self._random.random() < 0.5:
                options = [self._random.choice(options)]
            for option in sorted(options, key=lambda option: self._length(option, log))[:1]:
                if (length := self._descend(option, log, follows)) < shortest:
                    best, shortest = option, length

    def _descend(self, nesting: Nesting, log: Variants, follows: Floats) -> float:
        """Move activities into, out of and across the newest block."""
        places = (nesting.main, len(nesting.parents) - 2, len(nesting.parents) - 1)
        near, events = follows + follows.T, follows.sum(axis=0) + follows.sum(axis=1)
        order = [int(a) for a in np.argsort(-events, kind="stable") if events[a]]
        shortest, waiting = self._length(nesting, log), set(order)
        while waiting:
            for activity in order:
                if activity not in waiting:
                    continue
                waiting.remove(activity)
                parents, old = nesting.array()[: len(follows)], nesting.parents[activity]
                if old not in places:
                    continue
                best = old
                inside = near[activity, (parents == places[1]) | (parents == places[2])].sum()
                for place in places if old != places[0] or inside >= 0.2 * events[activity] else ():
                    if place != old:
                        nesting.parents[activity] = place
                        if (length := self._length(nesting, log)) < shortest - 1e-6:
                            best, shortest = place, length
                nesting.parents[activity] = best
                if best != old:
                    waiting.update(np.flatnonzero(near[activity] > 0.02 * events).tolist())
                    waiting.discard(activity)
        return shortest


def _groups(follows: Floats, free: Ints, strength: float) -> Iterator[Ints]:
    rarer, events = np.minimum(follows, follows.T), np.maximum(follows.sum(axis=0), follows.sum(axis=1))
    for balance, share in ((_BALANCES[0], strength), *((balance, _STRENGTHS[0]) for balance in _BALANCES)):
        linked = (rarer >= balance * np.maximum(follows, follows.T)) & (
            rarer > share * np.minimum.outer(events, events)
        )
        groups = [group for group in components(linked & (rarer > 1), free) if len(group) > 1]
        yield from sorted(groups, key=lambda group: -events[group].sum())


def _cuts(follows: Floats, group: Ints) -> Iterator[Bools]:
    """Steps in parallel follow each other equally often both ways, and steps of one branch seldom do."""
    pairs = follows[np.ix_(group, group)]
    affinity = np.abs(pairs - pairs.T) - 2 * np.minimum(pairs, pairs.T) * (1 - np.eye(len(group)))
    scale = np.sqrt(pairs.sum(axis=0) + pairs.sum(axis=1))
    for vector in np.linalg.eigh(affinity / np.outer(scale, scale))[1].T[::-1][:_CUTS]:
        left = (vector * np.sign(vector[np.abs(vector).round(9).argmax()])).round(9) > 0
        if left.any() and not left.all():
            yield left
