"""Gives each case id a slot, the small number under which its state is kept.

A Python dictionary would take 170 bytes a case. This takes about 35 and the id's own: ids are found by a 128-bit
hash, in a table with linear probing, and kept end to end in one buffer.
"""

from collections.abc import Sequence

import numpy as np

from casewatch.arrays import Codes, Flags, Ints, grown
from casewatch.events.hashing import look_ahead, place_of, seat, vacate
from casewatch.events.packed import Texts
from casewatch.kernels import kernel, lean_kernel

_MOVED_AT_A_TIME = 8_192


class Slots:
    def __init__(self) -> None:
        self.keys: Ints = np.zeros((0, 2), np.int64)  # zero where the slot is free
        self._table: Codes = np.zeros(1, np.int32)  # slot + 1
        self._free: Codes | None = None  # unknown while stored state chooses the slots
        self.used = 0  # no slot from here on has ever been taken
        self._ids: Flags = np.zeros(0, np.uint8)
        self._filled = 0  # bytes of `_ids`, with those of released slots
        self._starts: Ints = np.zeros(0, np.int64)
        self.sizes: Codes = np.zeros(0, np.int32)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (self.keys, self._table, self._ids, self._starts, self.sizes))

    def names(self, slots: Codes) -> Texts:
        return Texts.gathered(self._ids, self._starts.take(slots), self.sizes.take(slots))

    def find(self, case_ids: Sequence[str]) -> tuple[Codes, Texts, Codes]:
        """The slot of each, then the ids that were new and the slots that they took."""
        if self._free is None:
            self._free = np.flatnonzero(self.keys[: self.used, 1] == 0).astype(np.int32)
        reused = min(len(case_ids), len(self._free))
        unused = np.arange(self.used, self.used + len(case_ids) - reused, dtype=np.int32)
        offered = np.concatenate((self._free[:reused], unused))
        slots, new_ids = self._seat(Texts.of(case_ids), offered)
        self._free = self._free[len(new_ids) :]
        return slots, new_ids, offered[: len(new_ids)]

    def look_up(self, case_ids: Texts) -> Codes:
        """The slot of each, or -1."""
        return _look_up(self._table, self.keys, case_ids.hashes)

    def put(self, case_ids: Sequence[str], slots: Codes) -> None:
        """New ids, in the slots that they took before."""
        self._free = None
        self._seat(Texts.of(case_ids), slots)

    def release(self, slots: Codes) -> None:
        """Those of them that are taken."""
        slots = slots[slots < self.used]
        slots = slots[self.keys[slots, 1] != 0]
        _remove(self._table, self.keys, self.keys.take(slots, axis=0))
        self.sizes[slots] = 0
        if self._free is not None:
            self._free = np.concatenate((self._free, slots))

    def taken(self) -> Codes:
        return np.flatnonzero(self.keys[: self.used, 1]).astype(np.int32)

    def _seat(self, case_ids: Texts, offered: Codes) -> tuple[Codes, Texts]:
        self._make_room(int(offered.max(initial=-1)) + 1)
        slots, firsts = np.empty(len(case_ids), np.int32), np.empty(len(case_ids), np.int32)
        count = seat(self._table, self.keys, case_ids.hashes, offered, slots, firsts)
        new_ids = case_ids.take(firsts[:count])
        if count:
            self._make_room_for_ids(len(new_ids.content))
            self._keep(new_ids, offered[:count])
            self.used = max(self.used, int(offered[:count].max()) + 1)
        return slots, new_ids

    def _keep(self, case_ids: Texts, slots: Codes) -> None:
        self._starts[slots], self.sizes[slots] = self._filled + case_ids.starts[:-1], case_ids.sizes
        size = int(case_ids.starts[-1])
        self._ids[self._filled : self._filled + size] = np.frombuffer(case_ids.content, np.uint8, size)
        self._filled += size

    def _make_room_for_ids(self, size: int) -> None:
        if self._filled + size <= len(self._ids):
            return
        if self.sizes.sum() + np.count_nonzero(self.sizes) < 0.9 * self._filled:
            held, self._filled = np.flatnonzero(self.sizes).astype(np.int32), 0
            held = held[np.argsort(self._starts[held], kind="stable")]
            for start in range(0, len(held), _MOVED_AT_A_TIME):
                self._keep(self.names(some := held[start : start + _MOVED_AT_A_TIME]), some)
        # Like the moving, in place: long ids can be most of the state.
        self._ids.resize((self._filled + size) * 3 // 2, refcheck=False)

    def _make_room(self, slots: int) -> None:
        if slots > len(self.keys):
            self.keys, self._starts, self.sizes = (grown(a, slots) for a in (self.keys, self._starts, self.sizes))
            self._table = np.zeros(1 << (len(self.keys) * 3 // 2).bit_length(), np.int32)
            taken = self.taken()
            seat(self._table, self.keys, self.keys[taken], taken, np.empty_like(taken), np.empty_like(taken))


@kernel
def _look_up(table: Codes, keys: Ints, wanted: Ints) -> Codes:
    slots = np.empty(len(wanted), np.int32)
    for row in range(len(wanted)):
        look_ahead(table, keys, wanted, row)
        slots[row] = table[place_of(table, keys, wanted[row, 0], wanted[row, 1])] - 1
    return slots


@lean_kernel
def _remove(table: Codes, keys: Ints, unwanted: Ints) -> None:
    for row in range(len(unwanted)):
        look_ahead(table, keys, unwanted, row)
        place = place_of(table, keys, unwanted[row, 0], unwanted[row, 1])
        slot = table[place] - 1
        vacate(table, keys, place)
        keys[slot, 0] = keys[slot, 1] = 0
