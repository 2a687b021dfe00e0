"""A sample of the latest closed cases, in blocks, with how many of each block show each behaviour."""

from collections import deque
from dataclasses import dataclass
from itertools import islice

import numpy as np

from casewatch.arrays import Bools, Codes, Ints
from casewatch.cases.traces import Traces
from casewatch.incidents.behaviours import SLOTS, STEP_VALUE, kinds_of

BLOCK = 25  # cases
BLOCKS = 32


@dataclass(frozen=True, slots=True)
class Piece:
    """Sampled cases that arrived together."""

    traces: Traces
    ordinals: Ints  # each one's place among all closed cases
    shown: Codes  # [row, 3]: case, slot and aspect


class Block:
    def __init__(self, pieces: list[Piece]) -> None:
        self.pieces = pieces
        self.ordinals: Ints = np.concatenate([piece.ordinals for piece in pieces])
        self.starts: Ints = np.concatenate([piece.traces.times[piece.traces.offsets[:-1]] for piece in pieces])
        self.ends: Ints = np.concatenate([piece.traces.times[piece.traces.offsets[1:] - 1] for piece in pieces])
        self.slots: Codes = np.concatenate([piece.shown[:, 1] for piece in pieces])
        # Quantiles, which a wild timestamp cannot move.
        self.start, self.end = int(np.sort(self.starts)[BLOCK // 2]), int(np.sort(self.ends)[BLOCK // 2])
        self.duration = int(np.sort(self.ends - self.starts)[3 * BLOCK // 4])

    def shows(self, slots: Ints, columns: Codes) -> Bools:
        """[case, slot], given each slot's column or -1."""
        shows = np.zeros((BLOCK, len(slots) + 1), np.bool_)
        first = 0
        for piece in self.pieces:
            shows[first + piece.shown[:, 0], columns[piece.shown[:, 1]]] = True
            first += len(piece.ordinals)
        return shows[:, :-1]


class History:
    def __init__(self) -> None:
        self.blocks: deque[Block] = deque()
        self._counts = np.zeros((BLOCKS, SLOTS), np.uint8)  # a ring
        self._totals = np.zeros(SLOTS, np.uint16)
        self._oldest = 0

    def append(self, block: Block) -> None:
        self.keep(BLOCKS - 1)
        row = self._counts[(self._oldest + len(self.blocks)) % BLOCKS]
        np.add.at(row, block.slots, np.uint8(1))
        self._totals[block.slots] += row[block.slots]  # a repeated index adds once
        self.blocks.append(block)

    def keep(self, blocks: int) -> None:
        """Forget all but the latest blocks."""
        while len(self.blocks) > blocks:
            row, slots = self._counts[self._oldest], self.blocks.popleft().slots
            self._totals[slots] -= row[slots]
            row[slots] = 0
            self._oldest = (self._oldest + 1) % BLOCKS

    def common(self, fewest: int) -> tuple[Ints, Ints]:
        """The slots that so many cases show, and [block, slot]: their running counts from the oldest block."""
        slots = np.flatnonzero(self._totals >= fewest)
        rows = (self._oldest + np.arange(len(self.blocks))) % BLOCKS
        return slots, self._counts.take(slots, axis=1)[rows].cumsum(axis=0, dtype=np.int64)

    def shows(self, slots: Ints) -> Bools:
        """[case, slot]"""
        columns = np.full(SLOTS, -1, np.int32)
        columns[slots] = np.arange(len(slots))
        return np.concatenate([block.shows(slots, columns) for block in self.blocks])

    @property
    def duration(self) -> int:
        """The time within which about three in four cases end."""
        return sorted(block.duration for block in self.blocks)[len(self.blocks) // 2]

    def aspect(self, slot: int) -> int:
        """What most of a slot's cases owe it to: the order of steps, or one field."""
        shown = self._shown(len(self.blocks))
        aspects, counts = np.unique(shown[shown[:, 1] == slot, 2], return_counts=True)
        return int(aspects[counts.argmax()])

    def novelty(self, aspect: int, cases: int) -> float:
        """How often, in about the oldest `cases`, this aspect brought something never seen (Good and Turing)."""
        blocks = max(cases // BLOCK, 1)
        shown = self._shown(blocks)
        slots = shown[(shown[:, 2] == aspect) & (kinds_of(shown[:, 1]) != STEP_VALUE), 1]
        return np.count_nonzero(np.bincount(slots) == 1) / (blocks * BLOCK)

    def _shown(self, blocks: int) -> Codes:
        return np.concatenate([piece.shown for block in islice(self.blocks, blocks) for piece in block.pieces])

    def ordinal(self, case: int) -> int:
        return int(self.blocks[case // BLOCK].ordinals[case % BLOCK])

    def times(self) -> tuple[Ints, Ints]:
        """Each case's first and last time."""
        starts, ends = [block.starts for block in self.blocks], [block.ends for block in self.blocks]
        return np.concatenate(starts), np.concatenate(ends)
