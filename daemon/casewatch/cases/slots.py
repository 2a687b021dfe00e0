"""Gives each case id a slot, the small number under which its state is kept.

A Python dictionary would take 170 bytes a case. This takes 45: ids are found by a 128-bit hash, in a table with
linear probing.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from casewatch.arrays import Bools, Codes, Ints, grown, kernel, lean_kernel
from casewatch.events.hashing import place_of, seat
from casewatch.events.packed import Texts


class Slots:
    def __init__(self) -> None:
        self.keys: Ints = np.zeros((0, 2), np.int64)  # zero where the slot is free
        self._names: Any = np.zeros(0, np.dtypes.StringDType())
        self._table: Codes = np.zeros(1, np.int32)  # slot + 1
        self._free: Codes | None = None  # unknown while stored inputs choose the slots
        self.used = 0  # no slot from here on has ever been taken

    def names(self, slots: Codes) -> list[str]:
        return list(map(self._names.item, slots.tolist()))  # quicker than indexing, which copies each text twice

    def find(self, case_ids: Sequence[str]) -> tuple[Codes, list[str], Codes]:
        """The slot of each, then the ids that were new and the slots that they took."""
        if self._free is None:
            self._free = np.flatnonzero(self.keys[: self.used, 1] == 0).astype(np.int32)
        reused = min(len(case_ids), len(self._free))
        unused = np.arange(self.used, self.used + len(case_ids) - reused, dtype=np.int32)
        offered = np.concatenate((self._free[:reused], unused))
        slots, firsts = self._seat(case_ids, offered)
        self._free = self._free[len(firsts) :]
        return slots, firsts, offered[: len(firsts)]

    def lacking(self, case_ids: Texts) -> Ints:
        """The rows whose case has no slot."""
        return np.flatnonzero(_lacking(self._table, self.keys, case_ids.hashes()))

    def put(self, case_ids: Sequence[str], slots: Codes) -> None:
        """New ids, in the slots that they took before."""
        self._free = None
        self._seat(case_ids, slots)

    def release(self, slots: Codes) -> None:
        _remove(self._table, self.keys, slots)
        self._names[slots] = ""
        if self._free is not None:
            self._free = np.concatenate((self._free, slots))

    def taken(self) -> Codes:
        return np.flatnonzero(self.keys[: self.used, 1]).astype(np.int32)

    def _seat(self, case_ids: Sequence[str], offered: Codes) -> tuple[Codes, list[str]]:
        self._make_room(int(offered.max(initial=-1)) + 1)
        texts = Texts.of(case_ids)
        slots, firsts = np.empty(len(case_ids), np.int32), np.empty(len(case_ids), np.int32)
        count = seat(self._table, self.keys, texts.hashes(), offered, slots, firsts)
        new_ids = texts.at(firsts[:count])
        if count:
            self._names[offered[:count]] = new_ids
            self.used = max(self.used, int(offered[:count].max()) + 1)
        return slots, new_ids

    def _make_room(self, slots: int) -> None:
        if slots > len(self.keys):
            self.keys, self._names = grown(self.keys, slots), grown(self._names, slots)
            self._table = np.zeros(1 << (len(self.keys) * 3 // 2).bit_length(), np.int32)
            taken = self.taken()
            seat(self._table, self.keys, self.keys[taken], taken, np.empty_like(taken), np.empty_like(taken))


@kernel
def _lacking(table: Codes, keys: Ints, wanted: Ints) -> Bools:
    lacking = np.empty(len(wanted), np.bool_)
    for row in range(len(wanted)):
        lacking[row] = not table[place_of(table, keys, wanted[row, 0], wanted[row, 1])]
    return lacking


@lean_kernel
def _remove(table: Codes, keys: Ints, slots: Codes) -> None:
    mask = len(table) - 1
    for slot in slots:
        gap = place_of(table, keys, keys[slot, 0], keys[slot, 1])
        at = (gap + 1) & mask
        while table[at]:  # later entries close the gap, unless that would put them before their home
            if (at - keys[table[at] - 1, 0]) & mask >= (at - gap) & mask:
                table[gap], gap = table[at], at
            at = (at + 1) & mask
        table[gap] = keys[slot, 0] = keys[slot, 1] = 0
