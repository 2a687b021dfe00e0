"""The one path from named columns to events: open the envelope, filter, map the fields, and read their values."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from casewatch.arrays import Bools, Ints
from casewatch.events.batch import Refusal
from casewatch.events.columns import AnyColumns, ColumnReader, Problems
from casewatch.events.filtering import Filter
from casewatch.events.mapping import Mapping, MappingError, choose_mapping
from casewatch.events.rows import Decoded, filled, overlaid, taken
from casewatch.events.wire.envelopes import envelope_of
from casewatch.settings import Settings

_LONGEST_NAMES = 20_000  # characters in all the names of a mapping that is remembered


class Block(NamedTuple):
    """Some rows of a batch. A row that lacks one of the fields has None or empty text there."""

    columns: AnyColumns
    rows: Ints  # ascending


class EventReader:
    """With `whole_log`, a column's other values may settle an ambiguous one. A table's rows all have every field."""

    def __init__(self, settings: Settings, whole_log: bool, is_table: bool = False) -> None:
        self.envelope, self.filter = envelope_of(settings.fields), Filter(settings.fields)
        self._fields, self._is_table = settings.fields, is_table
        self._columns = ColumnReader(settings, whole_log)
        self._remembered = lru_cache(256)(self._choose)
        self.mapping: Mapping | None = None  # of the largest block since `restart`
        self.mapping_error: MappingError | None = None  # the last one
        self._largest = 0

    def restart(self) -> None:
        self._largest = 0

    def mapping_of(self, names: Iterable[str]) -> Mapping | MappingError:
        listed = tuple(names)
        return self._remembered(listed) if len("".join(listed)) < _LONGEST_NAMES else self._choose(listed)

    def read(self, block: Block, metadata: AnyColumns, alike: bool = True) -> tuple[Decoded, Ints]:
        """`metadata` has further fields, for the whole batch.

        Rows are `alike` if each would be mapped as the block is, were it alone. If that is not known, the rows in doubt
        are not read, and come back as the second result.
        """
        count = len(block.rows)
        opened = self.envelope.names(block.columns)
        columns = dict(block.columns) if opened is None else {new: block.columns[old] for new, old in opened.items()}
        for name, column in metadata.items():
            column = column if len(column) == count else taken([column], block.rows)[0]
            columns[name] = overlaid(column, columns[name]) if name in columns else column
        faults = self.envelope.complete(columns)
        doubtful = np.zeros(count, np.bool_)
        if not alike and opened is not None:
            doubtful = ~filled(columns[self.envelope.marker])
            doubtful[list(faults)] = True
        dropped = self.filter.dropped(columns, count) & ~doubtful
        problems: Problems = {row: ("envelope", reason) for row, reason in faults.items()}
        mapping = self.mapping_of(columns)
        if isinstance(mapping, MappingError):
            wanted = np.flatnonzero(~dropped)
            if not alike:
                return Decoded(filtered=count - len(wanted)), block.rows[wanted]
            return self._unmapped(wanted.tolist(), problems, mapping, count).renumbered(block.rows), wanted[:0]
        for name in () if alike else mapping.deciding:
            doubtful |= ~(filled(columns[name]) | dropped)
        decoded = self._events(columns, mapping, problems, dropped, doubtful)
        return decoded.renumbered(block.rows), block.rows[doubtful]

    def _events(
        self, columns: dict[str, Sequence[object]], mapping: Mapping, problems: Problems, dropped: Bools, left: Bools
    ) -> Decoded:
        unchanged, restates = self.envelope.changes(columns, mapping, len(dropped))
        dropped = dropped | (unchanged & ~left)
        skipped = dropped | left
        refusals = [Refusal(row, *problem) for row, problem in problems.items() if not skipped[row]]
        skipped[list(problems)] = True
        unread = np.flatnonzero(skipped)
        if (wanted := len(skipped) - len(unread)) >= max(self._largest, 1):
            self.mapping, self._largest = mapping, wanted
        decoded = self._columns.read(columns, mapping, set(unread.tolist())) if wanted else Decoded()
        refusals += decoded.refusals
        if not len(decoded.indexes):
            return Decoded(refusals=refusals, filtered=int(dropped.sum()))
        events = decoded.events if restates is None else replace(decoded.events, restates=restates[decoded.indexes])
        return Decoded(events, decoded.indexes, refusals, int(dropped.sum()))

    def _unmapped(self, rows: list[int], problems: Problems, error: MappingError, count: int) -> Decoded:
        if not problems.keys() >= set(rows):
            self.mapping_error = error
        refusals = [Refusal(row, *problems.get(row, ("mapping", error.reason))) for row in rows]
        return Decoded(refusals=refusals, filtered=count - len(rows))

    def _choose(self, names: tuple[str, ...]) -> Mapping | MappingError:
        try:
            return choose_mapping(names, self._fields, omits_empty=not self._is_table)
        except MappingError as error:
            return error.with_traceback(None)
