"""One field's values as 32-bit cells: 0 when missing, 1 when it has no code, 2 + its code otherwise.

While the field has too many values, a number is stored in the cell itself, as a negative, to about six digits.
"""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from casewatch.arrays import Codes
from casewatch.cases.admission import Probe
from casewatch.cases.vocabulary import Label
from casewatch.events.batch import Value
from casewatch.events.hashing import by_first_use, mixed
from casewatch.events.packed import Coded, Numbers, Packed, coded_by
from casewatch.settings.cases import LimitSettings

NO_CELL, UNCODED_CELL, FIRST_CELL = 0, 1, 2
LABEL_BYTES = 250  # besides its text: its places in this coder and in a reader
_FEW_VALUES = 64  # so many are coded however short memory is
_LARGEST_SINGLE = float(np.finfo(np.float32).max)


class ValueCoder:
    def __init__(self, limits: LimitSettings) -> None:
        self.labels: list[Label] = []
        self.reserved: Sequence[Label] = ()
        self.counted = 0  # the newest labels, which count against the limit. Older ones go once no row needs them
        self.probe: Probe | None = None  # while it has too many values
        self.nbytes = 0
        self.most, self._longest = limits.values, limits.text_length
        self._cells: dict[Value, int] = {None: NO_CELL}

    def add(self, label: Label) -> None:
        if label not in self._cells:
            if isinstance(label, float) and label.is_integer() and abs(label) < 2**53:
                label = int(label)
            self._cells[label] = len(self.labels) + FIRST_CELL
            self.labels.append(label)
            self.counted += 1
            self.nbytes += LABEL_BYTES + (label.__sizeof__() if isinstance(label, str) else 0)

    def code(self, column: Sequence[Value], first: int, most_bytes: int) -> Codes:
        """`first` is the number of the first row's event."""
        parts = []
        while True:
            parts.append(self._uncoded(self.probe, column, first) if self.probe else self._coded(column, most_bytes))
            if len(parts[-1]) == len(column):
                return np.concatenate(parts) if len(parts) > 1 else parts[0]
            column, first = column[len(parts[-1]) :], first + len(parts[-1])
            self.probe, self.counted = None if self.probe else Probe(), 0

    def _coded(self, column: Sequence[Value], most_bytes: int) -> Codes:
        """The rows before the first value that is one too many."""
        cells = looked_up(self._cells, column)
        if not len(rows := np.flatnonzero(cells < 0)):
            return cells
        values: Iterable[Any] = (
            column.take(rows) if isinstance(column, Packed) else map(column.__getitem__, rows.tolist())
        )
        for row, value in zip(rows.tolist(), values, strict=True):
            if value not in self._cells:
                if isinstance(value, str) and len(value) > self._longest:
                    cells[row] = UNCODED_CELL
                    continue
                if self.counted >= self.most or (self.nbytes > most_bytes and len(self.labels) > _FEW_VALUES):
                    return cells[:row]
                self.add(value)
            cells[row] = self._cells[value]
        return cells

    def _uncoded(self, probe: Probe, column: Sequence[Value], first: int) -> Codes:
        """The rows before the field has settled."""
        cells = coded_by(column, _in_the_cell)
        if self.reserved:
            kept = looked_up({label: self._cells[label] for label in self.reserved}, column)
            cells = np.where(kept < 0, cells, kept)
        return cells[: probe.unsettled(column, first)]


def looked_up(index: dict[Any, int], names: Sequence[Value]) -> Codes:
    if isinstance(names, Numbers):
        codes, firsts = by_first_use(mixed(names.array.view(np.int64)).reshape(-1, 1))
        names = Coded(list(names.take(firsts)), codes)
    return coded_by(names, lambda some: np.array(list(map(index.get, some, repeat(-1))), np.int32))


def _in_the_cell(column: Sequence[Value]) -> Codes:
    if not isinstance(column, Numbers) and str in set(map(type, column)):
        column = [np.inf if isinstance(value, str) else value for value in column]
    numbers = column.array if isinstance(column, Numbers) else np.array(column, np.float64)  # None becomes NaN
    bits = np.clip(numbers, -_LARGEST_SINGLE, _LARGEST_SINGLE).astype(np.float32).view(np.uint32)
    cells: Codes = ((bits >> 1) | 0x8000_0000).view(np.int32)
    cells[np.isnan(numbers)] = NO_CELL
    cells[np.isinf(numbers)] = UNCODED_CELL
    return cells
