"""Moves over activities, branches and whole blocks. Each keeps the model sound, and the log suggests where to try."""

from random import Random

import numpy as np

from casewatch.process.miners.annealing.blocks import BlockMiner
from casewatch.process.miners.annealing.nesting import Nesting
from casewatch.process.miners.annealing.parsing import CALL_WORK, SECONDS_A_UNIT
from casewatch.process.variants import Variants

_LARGEST_MOVE = 0.05  # of the effort


class Moves:
    def __init__(self, log: Variants, activities: int, deadline: float, effort: float, random: Random) -> None:
        self.miner = BlockMiner(deadline, random=random)
        self._largest = _LARGEST_MOVE * effort / SECONDS_A_UNIT
        self._log, self._random = log, random
        near = (follows := log.follows(activities)) + follows.T
        np.fill_diagonal(near, 0)
        # A pair is listed more often the more it occurs, but far from in proportion: the rare ones need trying too.
        self._pairs = np.argwhere(near).repeat((near[near > 0] ** 0.35).astype(np.int64), axis=0).tolist()
        self._moves = [self._join] * 12 + [self._run_beside] * 8 + [self._dissolve, self._merge] * 2
        self._moves += [self._mine_again, self._lift]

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
        item = self._item(own)
        branch = nesting.parents[item]
        log = self._runs(nesting, branch)
        if item > nesting.main:
            partner = other[other.index(branch) - 1] if branch in other else item
            log = log.runs(nesting.within(item) | nesting.within(partner))
        if self.miner.likely_work(log := log.merged()) < self._largest:
            self.miner.mine(nesting, branch, log)

    def _lift(self, nesting: Nesting, own: list[int], _: list[int]) -> None:
        """Let an inner branch run beside all the rest of an outer block, and mine that rest again."""
        if len(own) > 4:
            inner, outer = sorted(self._random.sample(range(1, len(own) - 1, 2), 2))
            log, block = self._runs(nesting, own[outer + 1]), own[outer + 1]
            rest = nesting.within(block) & ~nesting.within(own[inner])
            if self.miner.likely_work(log := log.only(rest[log.activities]).merged()) < self._largest:
                nesting.move([own[inner]], block)
                self.miner.mine(nesting, nesting.add(block), log)

    def _runs(self, nesting: Nesting, node: int) -> Variants:
        """Each run of a block or a branch, as a case."""
        log = self._log
        for depth, inner in enumerate(nesting.path(node)[-2::-1]):
            self.miner.work += len(log.activities) + CALL_WORK
            within = nesting.within(inner)
            log = log.only(within[log.activities]) if depth % 2 else log.runs(within)
        return log
