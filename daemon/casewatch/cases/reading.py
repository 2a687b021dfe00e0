"""Reads the traces and steps that moves point at, in the codes of the model that will score them."""

import numpy as np

from casewatch.arrays import Codes, Flags, Ints, Records, grown
from casewatch.cases import state
from casewatch.cases.assembler import Assembler
from casewatch.cases.cells import CellReader
from casewatch.cases.state import NOWHERE
from casewatch.cases.traces import FORGOTTEN, MISSING_START, Steps, Traces, offsets_of
from casewatch.cases.vocabulary import Vocabulary
from casewatch.kernels import kernel, lean_kernel

_SIDE_BY_SIDE = 16  # cases whose chains are walked together, so that the processor overlaps the waits


class CaseReader:
    """Lives as long as one model does, and remembers how much of each case that model has been fed."""

    def __init__(self, assembler: Assembler, vocabulary: Vocabulary) -> None:
        self._assembler = assembler
        self._cells = CellReader(assembler.coder.vocabulary, vocabulary.copy())
        self._fed: Codes = np.zeros(0, np.int32)

    def traces(self, moves: Records, longest: int | None = None) -> Traces:
        """Each move's case as it then stood, with the move's flags. `longest` keeps only the latest steps."""
        arrays = self._assembler.arrays
        lengths = moves["length"] if longest is None else np.minimum(moves["length"], longest)
        offsets = offsets_of(lengths)
        rows = np.empty(offsets[-1], np.int32)
        _walk_back(arrays.links, moves, offsets, rows)
        flags: Flags = moves["flags"] | (lengths < moves["length"]) * np.uint8(MISSING_START | FORGOTTEN)
        activities, values, numbers = self._cells.read(arrays.activities, arrays.cells, rows)
        vocabulary = self._cells.translation.target
        return Traces(
            list(self._assembler.slots.names(moves["slot"])),
            flags,
            offsets,
            activities,
            arrays.times[rows],
            values,
            numbers,
            vocabulary,
        )

    def steps(self, moves: Records, depth: int) -> tuple[Steps, Ints]:
        """The steps of STEP and REVISE moves, and where each move's own step is among them.

        A case that was revised, or that began under another model, is first fed again from its start.
        """
        arrays = self._assembler.arrays
        self._fed = grown(self._fed, len(arrays.cases))
        counts = np.empty(len(moves), np.int32)
        _count_steps(self._fed, moves, counts)
        offsets = offsets_of(counts)
        rows = np.empty(offsets[-1], np.int32)
        _walk_back(arrays.links, moves, offsets, rows)
        count = len(rows)
        pairs, activities = np.empty((count, 2), np.int32), np.empty((count, depth), np.int32)
        times = np.empty((count, 2), np.int64)
        self._cells.update()
        _look_back(
            arrays.links,
            arrays.activities,
            arrays.times,
            self._cells.translation.activities,
            rows,
            pairs,
            activities,
            times,
        )
        _, values, numbers = self._cells.read(arrays.activities, arrays.cells, pairs.reshape(-1))
        steps = Steps(
            np.repeat(moves["slot"], counts),
            (np.repeat(moves["length"] - offsets[1:], counts) + np.arange(count)).astype(np.int32),
            np.repeat(moves["flags"] & FORGOTTEN != 0, counts),
            activities,
            times,
            values.reshape(count, 2, values.shape[1]),
            np.ascontiguousarray(numbers[::2]),
            np.ascontiguousarray(numbers[1::2]),
        )
        return steps, offsets[1:] - 1


@lean_kernel
def _walk_back(links: Codes, moves: Records, offsets: Ints, rows: Codes) -> None:
    for first in range(0, len(moves), _SIDE_BY_SIDE):
        stop, deepest = min(first + _SIDE_BY_SIDE, len(moves)), 0
        for move in range(first, stop):
            rows[offsets[move + 1] - 1] = moves[move]["tail"]
            deepest = max(deepest, offsets[move + 1] - offsets[move])
        for back in range(2, deepest + 1):
            for move in range(first, stop):
                if (offsets[move + 1] - offsets[move]) >= back:
                    rows[offsets[move + 1] - back] = links[rows[offsets[move + 1] - back + 1]]


@lean_kernel
def _count_steps(fed: Codes, moves: Records, counts: Codes) -> None:
    for at in range(len(moves)):
        move = moves[at]
        follows = move["kind"] == state.STEP and fed[move["slot"]] == move["length"] - 1
        counts[at] = 1 if follows else move["length"]
        fed[move["slot"]] = move["length"]


@kernel
def _look_back(
    links: Codes,
    stored: Codes,
    stored_times: Ints,
    codes: Codes,
    rows: Codes,
    pairs: Codes,
    activities: Codes,
    times: Ints,
) -> None:
    cursors = rows.copy()
    for at in range(len(rows)):
        row = rows[at]
        before = links[row]
        pairs[at, 0], pairs[at, 1] = row, before
        times[at, 0], times[at, 1] = stored_times[row], stored_times[row if before == NOWHERE else before]
        activities[at, 0], cursors[at] = codes[stored[row]], before
    for back in range(1, activities.shape[1]):  # outermost, so that the processor overlaps the walks
        for at in range(len(rows)):
            row = max(cursors[at], 0)
            activity, before, is_there = codes[stored[row]], links[row], cursors[at] != NOWHERE
            activities[at, back], cursors[at] = activity if is_there else NOWHERE, before if is_there else NOWHERE
