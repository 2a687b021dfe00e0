"""The named parts of an engine's stored state, other than its cases."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from casewatch.storage import packed, unpacked

Packed = dict[str, msgspec.Raw]


@dataclass(frozen=True, slots=True)
class Section:
    """A field that is added to `stored` needs a default. A change of meaning needs a new name."""

    name: str
    stored: Any  # the type of what the three exchange: anything that msgspec reads, and arrays
    state: Callable[[], Any]  # everything
    changes: Callable[[], Any]  # since the last call. None or an empty dict if there are none
    apply: Callable[[Any], None]  # takes either, in the order in which they were given


class Sections:
    """One that stored state lacks starts empty, and one that this release does not know is passed over."""

    def __init__(self, *sections: Section) -> None:
        self._sections = sections

    def state(self) -> Packed:
        self.drop_changes()
        return {section.name: packed(section.state()) for section in self._sections}

    def changes(self) -> Packed:
        changed = {section.name: section.changes() for section in self._sections}
        return {name: packed(changes) for name, changes in changed.items() if changes not in (None, {})}

    def drop_changes(self) -> None:
        for section in self._sections:
            section.changes()

    def apply(self, stored: Mapping[str, msgspec.Raw]) -> None:
        for section in self._sections:
            if section.name in stored:
                section.apply(unpacked(f"{section.name} section of the state", stored[section.name], section.stored))
