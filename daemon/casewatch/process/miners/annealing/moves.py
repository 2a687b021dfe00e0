"""Moves over activities, branches and whole blocks. Each keeps the model sound, and the log suggests where to try."""

from random import Random

import numpy as np

from casewatch.process.miners.annealing.blocks import BlockMiner
from casewatch.process.miners.annealing.nesting import Nesting
from casewatch.process.variants import Variants


class Moves:
    def __init__(self, log: Variants, activities: int, deadline: float, random: Random) -> None:
        self.miner = BlockMiner(deadline, random)
        self._log, self._random = log, random
        near = (follows := log.follows(activities)) + follows.T
        np.fill_diagonal(near, 0)
        # A pair is listed more often the more it occurs, but far from in proportion: the rare ones need trying too.
        self._pairs = np.argwhere(near).repeat((near[near > 0] ** 0.35).astype(np.int64), axis=0).tolist()
        self._moves = [self._join] * 6 + [self._run_beside] * 4 + [self._dissolve, self._merge, self._mine_again]

    def neighbour(self, nesting: Nesting) -> Nesting | None:
        """None if the move that was drawn changes nothing."""
        if not self._pairs:
            return None
        changed = nesting.copy()
        self._random.choice(self._moves)(changed, *map(nesting.path, self._random.choice(self._pairs)))
        changed = changed.tidied()
        return None if changed.parents == nesting.parents else changed

    def _item(self, path: list[int]) -> int:
        """An activity, or less often a block around it."""
        return path[2 * min(int(self._random.expovariate(1.2)), len(path) // 2 - 1)]

    def _join(self, nesting: Nesting, own: list[int], other: list[int]) -> None:
        """Move something into a neighbour's branch, or into one around that."""
        item, branch = self._item(own), nesting.parents[self._item(other)]
        if item not in nesting.path(branch):
            nesting.move([item], branch)

    def _run_beside(self, nesting: Nesting, own: list[int], other: list[int]) -> None:
        """Give something a branch of its own, beside a neighbour or in a block around that."""
        item, partner = self._item(own), self._item(other)
        if item in other or (partner in own and partner < nesting.main):
            return
        if partner < nesting.main or self._random.random() < 0.3:
            block = nesting.add(nesting.parents[partner])
            nesting.add(block, [partner])
            partner = block
        nesting.add(partner, [item])

    def _dissolve(self, nesting: Nesting, own: list[int], _: list[int]) -> None:
        if len(own) > 2:
            block = self._item(own[2:])
            for branch in nesting.children(block):
                nesting.move(nesting.children(branch), nesting.parents[block])

    def _merge(self, nesting: Nesting, own: list[int], other: list[int]) -> None:
        """Empty a branch into a neighbour's."""
        branch, target = nesting.parents[self._item(own)], nesting.parents[self._item(other)]
        if branch not in nesting.path(target):
            nesting.move(nesting.children(branch), target)

    def _mine_again(self, nesting: Nesting, own: list[int], other: list[int]) -> None:
        """Replace the blocks that hold two neighbours, or all of their branch, by newly mined ones."""
        branch = nesting.parents[item := self._item(own)]
        path, log = nesting.path(branch)[::-1], self._log
        for block, inner in zip(path[1::2], path[2::2], strict=True):
            log = log.runs(nesting.within(block))
            log = log.only(nesting.within(inner)[log.activities])
        self.miner.work += len(self._log.activities) * len(path)
        if item > nesting.main:
            partner = other[other.index(branch) - 1] if branch in other else item
            log = log.runs(nesting.within(item) | nesting.within(partner))
        self.miner.mine(nesting, branch, log.merged())
