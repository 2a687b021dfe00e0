"""Assembly's state as it is stored: rows of named arrays, to be put where they belong.

Nothing here decides anything, so a change to assembly leaves stored state readable. An array or a field that stored
state lacks starts as zeros, and one that this release lacks is passed over.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from casewatch.arrays import Bools, Codes, Flags, Ints, Records, distinct
from casewatch.cases import allocation, state
from casewatch.cases.coding import Names
from casewatch.cases.collection import KeptNames, keep_names
from casewatch.cases.dormancy import tombstones_of
from casewatch.cases.state import Arrays

if TYPE_CHECKING:
    from casewatch.cases.assembler import Assembler

_COMPARED = ("counters", "witnesses", "timeouts", "gaps")  # so small that a copy shows what has changed
_EXACT_LENGTHS = ("timeouts", "gaps", "tombstones")
_NO_SLOTS = np.zeros(0, np.int32)


class Patch(msgspec.Struct, omit_defaults=True):
    name: str
    content: Records
    start: int = 0
    places: Codes | None = None  # instead of `start`. They count the elements of an array with two dimensions


class CaseIds(msgspec.Struct):
    changed: Codes  # the slots whose id has gone, if they had one
    slots: Codes  # those that have one now
    case_ids: Sequence[str]


class Changes(msgspec.Struct, omit_defaults=True, tag="changes"):
    """To be applied in the order of these fields."""

    lengths: dict[str, int] = {}
    names: Names | None = None
    stall_after: dict[str, int] | None = None
    held: list[str] | None = None
    case_ids: CaseIds | None = None
    patches: list[Patch] = []
    kept_rows: Flags | None = None  # a bit a row: the others go, and these are numbered anew
    kept_names: KeptNames | None = None


def lengths_of(assembler: "Assembler") -> dict[str, int]:
    """Of the part of each stored array that is in use."""
    arrays, used = assembler.arrays, assembler.counter
    return (
        {name: len(getattr(arrays, name)) for name in (*_COMPARED, "tombstones")}
        | {"cases": assembler.slots.used, "timers": used("open"), "graces": used("waiting")}
        | {name: min(used("rows"), len(getattr(arrays, name))) for name in state.ROW_ARRAYS}
        | dict.fromkeys(state.CELL_ARRAYS, used("cells"))
    )


class Journal:
    """Notes what changes in an assembler."""

    def __init__(self, assembler: "Assembler") -> None:
        self._assembler = assembler
        self._noted: list[Changes] = []
        self.renamed: list[Codes] = []  # slots that were taken or released
        self.buried: list[Ints] = []  # keys of cases that were forgotten
        self._start_from_here()

    def changes(self) -> list[Changes]:
        """Since the last call. They hold views of the arrays, so store them before the next input."""
        self._note()
        noted, self._noted = self._noted, []
        return noted

    def drop_changes(self) -> None:
        self._noted = []
        self._start_from_here()

    def keep_rows(self, kept: Bools) -> None:
        self._note(copied=True).kept_rows = np.packbits(kept)
        allocation.keep_rows(self._assembler.arrays, kept)
        self._start_from_here()

    def keep_names(self, kept: KeptNames) -> None:
        self._note(copied=True).kept_names = kept
        keep_names(self._assembler.arrays, self._assembler.coder, kept)
        self._start_from_here()

    def _start_from_here(self) -> None:
        assembler, arrays = self._assembler, self._assembler.arrays
        counters = arrays.counters[0]
        arrays.row_flags[counters["first_unsaved"] : counters["rows"]] &= 0xFF ^ state.UNSAVED
        counters["saved_rows"] = counters["first_unsaved"] = counters["rows"]
        arrays.unsaved[:] = 0
        self._saved_cells = int(counters["cells"])
        self._copies = {name: getattr(arrays, name).copy() for name in _COMPARED}
        self._stall_after, self._held = assembler.stall_after, assembler.held
        self.renamed, self.buried = [], []

    def _note(self, copied: bool = False) -> Changes:
        assembler, lengths = self._assembler, lengths_of(self._assembler)
        changes = Changes(lengths, assembler.coder.changes())
        changes.stall_after = assembler.stall_after if assembler.stall_after is not self._stall_after else None
        changes.held = assembler.held if assembler.held is not self._held else None
        if len(renamed := distinct(np.concatenate([_NO_SLOTS, *self.renamed]))):
            taken = renamed[assembler.slots.keys[renamed, 1] != 0]
            changes.case_ids = CaseIds(renamed, taken, assembler.slots.names(taken))
        changes.patches = [patch for patch in self._patches(assembler.arrays, lengths) if len(patch.content)]
        for patch in changes.patches if copied else ():
            patch.content = patch.content.copy()
        self._noted.append(changes)
        self._start_from_here()
        return changes

    def _patches(self, arrays: Arrays, lengths: dict[str, int]) -> list[Patch]:
        counters = arrays.counters[0]
        first, saved = int(counters["first_unsaved"]), int(counters["saved_rows"])
        relinked = first + np.flatnonzero(arrays.row_flags[first:saved] & state.UNSAVED != 0)
        arrays.row_flags[first : counters["rows"]] &= 0xFF ^ state.UNSAVED
        places = {"links": relinked, "row_flags": relinked}
        unsaved = np.flatnonzero(arrays.unsaved != 0)
        bits = arrays.unsaved[unsaved]
        for name, bit in (
            ("cases", state.UNSAVED_CASE),
            ("timers", state.UNSAVED_TIMER),
            ("graces", state.UNSAVED_GRACE),
        ):
            places[name] = unsaved[(bits & bit != 0) & (unsaved < lengths[name])]
        if self.buried:
            places["tombstones"] = tombstones_of(len(arrays.tombstones), np.concatenate(self.buried))[0]
        for name, copy in self._copies.items():
            allocation.resize(copy, lengths[name])
            places[name] = np.flatnonzero(_elements(getattr(arrays, name)) != _elements(copy))
        starts = dict.fromkeys(state.ROW_ARRAYS, saved) | dict.fromkeys(state.CELL_ARRAYS, self._saved_cells)
        return [
            *(Patch(name, getattr(arrays, name)[at : lengths[name]], at) for name, at in starts.items()),
            *(Patch(name, getattr(arrays, name).take(at), places=at.astype(np.int32)) for name, at in places.items()),
        ]


def apply_changes(assembler: "Assembler", changes: Changes) -> None:
    for name in changes.lengths.keys() & Arrays._fields:
        array, length = getattr(assembler.arrays, name), changes.lengths[name]
        if len(array) <= 1 < length:  # fresh zeros take no memory until they are filled
            zeros = np.zeros((length, *array.shape[1:]), array.dtype)
            zeros[: len(array)] = array
            assembler.arrays = assembler.arrays._replace(**{name: zeros})
        elif name in _EXACT_LENGTHS or length > len(array):
            allocation.resize(array, length if name in _EXACT_LENGTHS else length + length // 16)
    if changes.names:
        assembler.coder.apply(changes.names)
    assembler.stall_after = assembler.stall_after if changes.stall_after is None else changes.stall_after
    assembler.held = assembler.held if changes.held is None else changes.held
    if ids := changes.case_ids:
        assembler.slots.release(ids.changed)
        assembler.slots.put(ids.case_ids, ids.slots)
    for patch in changes.patches:
        if patch.name in Arrays._fields:
            _put(getattr(assembler.arrays, patch.name), patch)
    if changes.kept_rows is not None:
        kept = np.unpackbits(changes.kept_rows, count=assembler.counter("rows"))
        allocation.keep_rows(assembler.arrays, kept.view(np.bool_))
    if changes.kept_names:
        keep_names(assembler.arrays, assembler.coder, changes.kept_names)


def _put(array: Records, patch: Patch) -> None:
    places = np.s_[patch.start : patch.start + len(patch.content)] if patch.places is None else patch.places
    if array.dtype == patch.content.dtype or not array.dtype.names:
        content = patch.content.astype(array.dtype, copy=False)
        if patch.places is None:
            array[places] = content
        else:
            _elements(array)[places] = _elements(content)
        return
    for field in set(array.dtype.names).intersection(patch.content.dtype.names or ()):
        array[field][places] = patch.content[field]


def _elements(array: Records) -> Records:
    """In one dimension. Records become plain bytes, which NumPy compares and copies much faster."""
    return array.view(f"V{array.itemsize}") if array.dtype.names else array.reshape(-1)
