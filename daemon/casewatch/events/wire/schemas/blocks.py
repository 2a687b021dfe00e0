"""A kernel's cells as a block of named columns. Each key of a map is a column, as it would be in JSON."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from casewatch.arrays import Bools, Ints
from casewatch.events.packed import Texts
from casewatch.events.reader import Block
from casewatch.events.rows import chained, overlaid, taken
from casewatch.events.wire.payloads import Spans
from casewatch.events.wire.schemas.cells import MOST_ENTRIES, READ, Cells, Found

Builder = Callable[[Found], Sequence[Any]]
MOST_ENTRY_SLOTS = 24
_MOST_KEYS = 128  # of a map in one batch; messages with rarer ones are left to the library


class Map(NamedTuple):
    path: str
    witness: int  # the slot that each of its entries fills
    key: int
    values: list[Builder]


@dataclass(slots=True)
class Slots:
    """What a schema's slots hold. A name has several builders where a union gives it several types."""

    count: int = 0
    entry_count: int = 0  # the slots of maps' entries, which have cells of their own
    fields: dict[str, list[Builder]] = field(default_factory=lambda: defaultdict(list))
    maps: list[Map] = field(default_factory=list)

    def new(self, count: int = 1, of_entries: bool = False) -> int:
        """The first of them."""
        if of_entries:
            self.entry_count += count
            return self.entry_count - count
        self.count += count
        return self.count - count

    def cells(self, spans: Spans) -> tuple[Cells, Cells]:
        """For the messages, and for their entries."""
        room = int(np.minimum(spans.stops - spans.starts + 1, MOST_ENTRIES).sum()) if self.maps else 0
        return Cells.empty(self.count, len(spans.starts)), Cells.empty(self.entry_count, room)

    def block(self, content: bytes, cells: Cells, entries: Cells) -> Block | None:
        is_read = cells.outcomes == READ
        rows = np.flatnonzero(is_read)
        if not len(rows):
            return None
        found = Found(content, cells, rows)
        parts = defaultdict(list, {name: [build(found) for build in some] for name, some in self.fields.items()})
        owners = entries.outcomes[: np.count_nonzero(entries.outcomes)] - 1
        places = np.cumsum(is_read) - 1
        for one in self.maps:
            own = np.flatnonzero(is_read[owners] & (entries.sizes[one.witness, : len(owners)] > 0))
            if len(own):
                for name, column in _by_key(one, Found(content, entries, own), places[owners[own]], found.invalid):
                    parts[name].append(column)
        columns = [reduce(overlaid, some) for some in parts.values()]
        if found.invalid.any():
            valid = np.flatnonzero(~found.invalid)
            columns, rows = taken(columns, valid), rows[valid]
        return Block(dict(zip(parts, columns, strict=True)), rows) if len(rows) else None


def _by_key(one: Map, entries: Found, owners: Ints, invalid: Bools) -> Iterator[tuple[str, Sequence[Any]]]:
    """Marks as `invalid` the rows that it cannot read."""
    keys, values = entries.texts(one.key).coded(), [build(entries) for build in one.values]
    values = [chained([column, ["" if isinstance(column, Texts) else None]]) for column in values]
    usual = np.sort(np.argsort(-np.bincount(keys.codes), kind="stable")[:_MOST_KEYS])
    invalid[owners[entries.invalid | ~np.isin(keys.codes, usual)]] = True
    for code in usual.tolist():
        own, places = np.flatnonzero(keys.codes == code), np.full(len(invalid), len(owners))
        places[owners[own]] = own  # the last entry of a key wins
        for column in taken(values, places):
            yield f"{one.path}.{keys.values[code]}", column
