"""Reads the traces and steps that transitions point at, in the codes of the model that will score them."""

from typing import NamedTuple

import numpy as np

from casewatch.arrays import Codes, Flags, Ints, Records, grown
from casewatch.cases import state
from casewatch.cases.assembler import Assembler
from casewatch.cases.cells import CellReader
from casewatch.cases.state import NOWHERE
from casewatch.cases.timers import closing_and_stall
from casewatch.cases.traces import FORGOTTEN, MISSING_START, Steps, Traces, offsets_of, strays
from casewatch.cases.vocabulary import Vocabulary
from casewatch.kernels import kernel, lean_kernel

_SIDE_BY_SIDE = 16  # cases whose chains are walked together, so that the processor overlaps the waits


class HeldCase(NamedTuple):
    traces: Traces  # the one case, with the events that are still waiting out the reorder grace
    open: bool
    revision: int  # of its next verdict if it is open, else of its last
    closes_at: int | None  # the event time at which silence would close it
    stalls_at: int | None


class CaseReader:
    """Lives as long as one model does, and remembers how much of each case that model has been fed."""

    def __init__(self, assembler: Assembler, vocabulary: Vocabulary) -> None:
        self._assembler = assembler
        self._cells = CellReader(assembler.coder, vocabulary)
        self._fed: Codes = np.zeros(0, np.int32)

    def traces(self, transitions: Records, longest: int | Codes | None = None, without_strays: bool = False) -> Traces:
        """Each transition's case as it then stood, with its flags. `longest` keeps only the latest steps."""
        lengths = transitions["length"] if longest is None else np.minimum(transitions["length"], longest)
        offsets = offsets_of(lengths)
        rows = np.empty(offsets[-1], np.int32)
        _walk_back(self._assembler.arrays.links, transitions, offsets, rows)
        flags: Flags = transitions["flags"] | (lengths < transitions["length"]) * np.uint8(MISSING_START | FORGOTTEN)
        dropped = strays(self._cells.count_uses(self._assembler.arrays, rows), len(rows)) if without_strays else None
        return self._read(transitions["slot"], flags, offsets, rows, dropped)

    def held(self, slot: int) -> HeldCase:
        arrays, slots = self._assembler.arrays, np.array([slot], np.int32)
        case = arrays.cases[slot]
        rows: list[int] = []
        for row in (case["tail"], case["first_waiting"]):
            rows.reverse()  # the released chain runs backwards
            while row != NOWHERE:
                rows.append(row)
                row = arrays.links[row]
        in_order = np.array(rows, np.int32)[np.argsort(arrays.times[rows], kind="stable")]
        flags = self._assembler.standing(slots)["flags"].copy()
        traces = self._read(slots, flags, np.array([0, len(rows)]), in_order, None)
        if case["status"] != state.OPEN:
            return HeldCase(traces, False, int(case["revision"]) - 1, None, None)
        closes, stalls = closing_and_stall(arrays, slot, int(arrays.activities[in_order[-1]]))
        offset = self._assembler.counter("offset")
        return HeldCase(
            traces, True, int(case["revision"]), closes - offset, stalls - offset if stalls < closes else None
        )

    def _read(self, slots: Codes, flags: Flags, offsets: Ints, rows: Codes, dropped: set[str] | None) -> Traces:
        arrays = self._assembler.arrays
        self._follow_names()
        values, numbers, vocabulary = self._cells.read(arrays, rows, dropped)
        activities = self._cells.translation.activities.take(arrays.activities.take(rows))
        case_ids = list(self._assembler.slots.names(slots))
        return Traces(case_ids, flags, offsets, activities, arrays.times.take(rows), values, numbers, vocabulary)

    def _follow_names(self) -> None:
        if self._cells.update():
            self._fed[:] = 0

    def steps(self, transitions: Records, depth: int) -> tuple[Steps, Ints]:
        """The steps of STEP and REVISE transitions, and where each transition's own step is among them.

        A case that was revised, or that began under another model, is first fed again from its start.
        """
        arrays = self._assembler.arrays
        self._follow_names()
        self._fed = grown(self._fed, len(arrays.cases))
        counts = np.empty(len(transitions), np.int32)
        _count_steps(self._fed, transitions, counts)
        offsets = offsets_of(counts)
        rows = np.empty(offsets[-1], np.int32)
        _walk_back(arrays.links, transitions, offsets, rows)
        count = len(rows)
        pairs, activities = np.empty((count, 2), np.int32), np.empty((count, depth), np.int32)
        times = np.empty((count, 2), np.int64)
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
        values, numbers, _ = self._cells.read(arrays, pairs.reshape(-1))
        steps = Steps(
            np.repeat(transitions["slot"], counts),
            (np.repeat(transitions["length"] - offsets[1:], counts) + np.arange(count)).astype(np.int32),
            np.repeat(transitions["flags"] & FORGOTTEN != 0, counts),
            activities,
            times,
            values.reshape(count, 2, values.shape[1]),
            np.ascontiguousarray(numbers[::2]),
            np.ascontiguousarray(numbers[1::2]),
        )
        return steps, offsets[1:] - 1


@lean_kernel
def _walk_back(links: Codes, transitions: Records, offsets: Ints, rows: Codes) -> None:
    for first in range(0, len(transitions), _SIDE_BY_SIDE):
        stop, deepest = min(first + _SIDE_BY_SIDE, len(transitions)), 0
        for case in range(first, stop):
            rows[offsets[case + 1] - 1] = transitions[case]["tail"]
            deepest = max(deepest, offsets[case + 1] - offsets[case])
        for back in range(2, deepest + 1):
            for case in range(first, stop):
                if (offsets[case + 1] - offsets[case]) >= back:
                    rows[offsets[case + 1] - back] = links[rows[offsets[case + 1] - back + 1]]


@lean_kernel
def _count_steps(fed: Codes, transitions: Records, counts: Codes) -> None:
    for at in range(len(transitions)):
        transition = transitions[at]
        follows = transition["kind"] == state.STEP and fed[transition["slot"]] == transition["length"] - 1
        counts[at] = 1 if follows else transition["length"]
        fed[transition["slot"]] = transition["length"]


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
