"""What is known of a case that its own events do not show: its duplicates, and the verdicts that rules have added."""

from collections.abc import Mapping

import msgspec
import numpy as np

from casewatch.arrays import Bools, Codes, Ints, Records, grown
from casewatch.cases import state
from casewatch.checks.declared.ledger import Duplicate


class Remark(msgspec.Struct):
    """Part of the stored state format."""

    verdicts: int = 0
    duplicates: list[Duplicate] = []


class Remarks:
    def __init__(self) -> None:
        self.by_slot: dict[int, Remark] = {}
        self._has_one: Bools = np.zeros(1, np.bool_)  # the last stands for all later slots
        self._changed: set[int] = set()
        self._since: dict[Duplicate, int] = {}  # the place among the transitions in hand at which each came to light
        self._forgotten: dict[int, int] = {}  # likewise, by slot

    def add(self, slot: int, duplicate: Duplicate, place: int) -> bool:
        """Says whether it is news."""
        known = self._remark(slot).duplicates
        if is_new := not any((one.key, one.time) == (duplicate.key, duplicate.time) for one in known):
            known.append(duplicate)
            self._since[duplicate] = place
        return is_new

    def duplicates(self, slots: Codes, places: Ints) -> dict[int, list[Duplicate]]:
        """By index into `slots`, those that were known at that place."""
        found = {
            at: [one for one in self.by_slot[slots.item(at)].duplicates if self._since.get(one, -1) <= places[at]]
            for at in np.flatnonzero(self._has_one.take(slots, mode="clip")).tolist()
        }
        return {at: some for at, some in found.items() if some}

    def renumber(self, transitions: Records, places: Ints, reissued: list[int]) -> None:
        """Assembly does not know of the verdicts that rules add, which are `reissued`, so its revisions lag."""
        slots, adding = transitions["slot"], set(reissued)
        for at in reissued:
            self._remark(slots.item(at))
        for at in np.flatnonzero(self._has_one.take(slots, mode="clip")).tolist() if self.by_slot else ():
            remark = self.by_slot[slots.item(at)]
            transitions["revision"][at] += remark.verdicts
            remark.verdicts += at in adding
            if transitions["kind"][at] == state.FORGET:
                remark.verdicts = 0
                self._forgotten[slots.item(at)] = places.item(at)

    def settle(self) -> None:
        """The transitions in hand are done with."""
        for slot, place in self._forgotten.items():  # its case may have come back since
            remark = self.by_slot[slot]
            remark.duplicates = [one for one in remark.duplicates if self._since.get(one, -1) > place]
            self.apply({slot: None if remark == Remark() else remark})
            self._changed.add(slot)
        self._since, self._forgotten = {}, {}

    def changes(self) -> dict[int, Remark | None]:
        changed, self._changed = self._changed, set()
        return {slot: self.by_slot.get(slot) for slot in changed}

    def apply(self, changes: Mapping[int, Remark | None]) -> None:
        for slot, remark in changes.items():
            self._has_one = grown(self._has_one, slot + 2)
            self._has_one[slot] = remark is not None
            if remark is None:
                self.by_slot.pop(slot, None)
            else:
                self.by_slot[slot] = remark

    def _remark(self, slot: int) -> Remark:
        self._changed.add(slot)
        if slot not in self.by_slot:
            self.apply({slot: Remark()})
        return self.by_slot[slot]
