"""Mines parallel blocks from the top down, as a start for annealing.

Activities that follow each other both ways suggest a block. It is cut in two, and activities then change sides while
that shortens the description of the cases. Each branch is mined in the same way.
"""

import math
import time
from random import Random

import numpy as np

from casewatch.arrays import Ints, distinct
from casewatch.process.miners.annealing.cuts import LEVELS, block_cuts, branch_cuts, chains, groups
from casewatch.process.miners.annealing.nesting import Nesting
from casewatch.process.miners.annealing.parsing import CALL_WORK, Parser
from casewatch.process.variants import Variants

_EVENTS = 20_000  # that a branch is judged by
_NEIGHBOUR, _ATTACHED = 0.02, 0.2  # shares of an activity's pairs: with another activity, and with a block
_TRIES = 10  # of each activity, about, in all


class BlockMiner:
    """Given `random`, it begins from a random level of evidence, and at times from a random cut."""

    def __init__(self, deadline: float, most_work: float = math.inf, random: Random | None = None) -> None:
        self.work, self.random = 0, random
        self._deadline, self._most_work, self._parser = deadline, most_work, Parser()

    @property
    def exhausted(self) -> bool:
        return self.work > self._most_work or time.monotonic() > self._deadline

    @staticmethod
    def likely_work(log: Variants) -> int:
        return _TRIES * len(distinct(log.activities)) * (2 * min(len(log.activities), _EVENTS) + CALL_WORK)

    def mine(self, nesting: Nesting, branch: int, log: Variants) -> None:
        """Put the activities of `log` into `branch`, in blocks where that pays."""
        nesting.move(distinct(log.activities).tolist(), branch)
        pending = [(branch, log)]
        for branch, runs in pending:
            found = _Branch(self, runs, nesting.main).blocks().tidied()
            for block in found.children(found.main):
                if block > found.main:
                    new, block_runs = nesting.add(branch), runs.runs(found.within(block))
                    for side in found.children(block):
                        within = found.within(side)
                        own = nesting.add(new, np.flatnonzero(within).tolist())
                        if within.sum() > 1:
                            pending.append((own, block_runs.only(within[block_runs.activities]).merged()))

    def length(self, nesting: Nesting, log: Variants) -> float:
        if self.exhausted:
            return math.inf
        parse = self._parser.parse(nesting, log)
        self.work += parse.work + CALL_WORK
        return parse.length


class _Branch:
    """Finds the outermost blocks of one branch. Each is followed in number by its two branches."""

    def __init__(self, miner: BlockMiner, log: Variants, activities: int) -> None:
        self._miner, self._log, self._follows = miner, log.sample(_EVENTS), log.follows(activities)
        self._near = self._follows + self._follows.T
        self._pairs = self._near.sum(axis=1)
        commonest = np.argsort(-self._pairs, kind="stable")[: np.count_nonzero(self._pairs)]
        self._movable = [*commonest[:, None], *chains(self._follows)]
        self._best = Nesting(activities)
        self._shortest = self._length(self._best)

    def blocks(self) -> Nesting:
        random, tried = self._miner.random, set[bytes]()
        level = random.randrange(len(LEVELS) - 1) if random else 0
        while not self._miner.exhausted:
            free = np.flatnonzero(self._best.array()[: self._best.main] == self._best.main)
            self._miner.work += 4 * self._follows.size + 4 * CALL_WORK
            group = next((group for group in groups(self._follows, free, level) if group.tobytes() not in tried), None)
            if group is None:
                break
            tried.add(group.tobytes())
            options = [self._with_block(group[left], group[~left]) for left in branch_cuts(self._follows, group)]
            option = random.choice(options) if random and random.random() < 0.5 else min(options, key=self._length)
            if self._adopt(option, block := len(self._best.parents)):
                self._divide(block)
        self._enclose()
        return self._best

    def _divide(self, block: int) -> None:
        """Try the block as several, one after another."""
        blocks = [block]
        for block in blocks:
            left, right, new = self._best.within(block + 1), self._best.within(block + 2), len(self._best.parents)
            options = [
                self._with_block(own[left[own]], own[right[own]]) for own in block_cuts(self._follows, left, right)
            ]
            if options and self._adopt(min(options, key=self._length), new, block):
                blocks += [block, new]

    def _enclose(self) -> None:
        """Try all else inside one branch. Beside a branch that is over early, the rest looks as if it came later."""
        main, options = self._best.main, []
        items = [item for item in self._best.children(main) if self._pairs @ self._best.within(item)]
        for block in (item for item in items if item > main and len(items) > 1):
            for side in (block + 1, block + 2):
                (option := self._best.copy()).move(set(items) - {block}, side)
                options.append((self._length(option), block, option))
        length, block, option = min(options, key=lambda found: found[0], default=(math.inf, main, self._best))
        if length < self._shortest:
            self._adopt(option, block)

    def _adopt(self, option: Nesting, *blocks: int) -> bool:
        length = [self._descend(option, block) for block in blocks][-1]
        if better := length < self._shortest - 1:
            self._best, self._shortest = option, length
        return better

    def _descend(self, nesting: Nesting, block: int) -> float:
        """Move activities, alone and in chains, into, out of and across the block."""
        shortest, inside = self._length(nesting), nesting.within(block)
        unsettled = np.ones(len(self._movable), np.bool_)
        membership = np.zeros((len(self._movable), nesting.main), np.bool_)
        for row, group in zip(membership, self._movable, strict=True):
            row[group] = True
        near, pairs = membership @ self._near, membership @ self._pairs
        number = 0
        while unsettled.any():
            number = int(unsettled[number:].argmax()) + number if unsettled[number:].any() else int(unsettled.argmax())
            group = self._movable[number]
            before = nesting.parents
            if inside[group].any() or near[number] @ inside >= _ATTACHED * pairs[number]:
                for place in (nesting.main, block + 1, block + 2):
                    (option := nesting.copy()).move(group.tolist(), place)
                    if option.parents != before and (length := self._length(option)) < shortest - 1e-6:
                        nesting.parents, shortest = option.parents, length
            if nesting.parents is not before:
                inside = nesting.within(block)
                unsettled |= near[:, group].sum(axis=1) > _NEIGHBOUR * pairs
            unsettled[number] = False
        return shortest

    def _with_block(self, left: Ints, right: Ints) -> Nesting:
        nesting = self._best.copy()
        block = nesting.add(nesting.main)
        nesting.add(block, left.tolist())
        nesting.add(block, right.tolist())
        return nesting

    def _length(self, nesting: Nesting) -> float:
        return self._miner.length(nesting, self._log)
