"""Reads stored cells back, in the codes of the model that will score them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casewatch.arrays import Bools, Codes, Floats, Ints
from casewatch.cases import state
from casewatch.cases.coding import Coder
from casewatch.cases.rows import first_cell
from casewatch.cases.state import Arrays
from casewatch.cases.values import FIRST_CELL
from casewatch.cases.vocabulary import MISSING, UNTRACKED, Translation, Vocabulary
from casewatch.kernels import AHEAD, lean_kernel, prefetch, wide

_SPARE_COLUMNS = 8  # beyond the model's. With more, it pays to ask which of them the rows use


class Cells(NamedTuple):
    ends: Codes
    fields: NDArray[np.uint16]
    cells: Codes


class _Tables(NamedTuple):
    columns: Codes  # by stored field, or MISSING
    starts: Ints  # of each field's cells in the next two
    codes: Codes
    numbers: Floats


class CellReader:
    """Reads stored cells as the values and numbers of another vocabulary, usually the model's."""

    def __init__(self, coder: Coder, known: Vocabulary) -> None:
        self._coder, self._known = coder, known
        self._start_over()

    def update(self) -> bool:
        """Take in the coder's new names. True if codes past the known ones have changed their meaning."""
        if renumbered := self._coder.vocabulary is not self.translation.source:
            self._start_over()
        elif self.translation.update():
            self._rebuild()
        return renumbered

    def count_uses(self, arrays: Arrays, rows: Codes) -> dict[str, int]:
        """How many of the rows have each field."""
        counts = np.zeros(len(self._coder.vocabulary.fields), np.int64)
        _count(Cells(arrays.cell_ends, arrays.cell_fields, arrays.cells), rows, counts)
        return dict(zip(self._coder.vocabulary.fields, counts.tolist(), strict=True))

    def read(self, arrays: Arrays, rows: Codes, dropped: set[str] | None = None) -> tuple[Codes, Floats, Vocabulary]:
        """The values and numbers of each row, after `update`. Row -1 has none.

        Known and reserved fields always have a column. Others have none if `dropped`, and may have none if unused.
        """
        vocabulary, tables = self.translation.target, self._tables
        known = len(self._known.fields)
        if dropped is None and len(vocabulary.fields) > known + _SPARE_COLUMNS:
            dropped = {name for name, count in self.count_uses(arrays, rows).items() if not count}
        if dropped:
            dropped = dropped.difference(self._known.fields, self._coder.reserved)
            shown: Bools = np.array([name not in dropped for name in vocabulary.fields], np.bool_)
            columns = np.flatnonzero(shown).tolist()
            fields, labels = [vocabulary.fields[at] for at in columns], [vocabulary.values[at] for at in columns]
            vocabulary = Vocabulary(vocabulary.activities, fields, labels)
            tables = tables._replace(columns=np.where(shown, shown.cumsum(dtype=np.int32) - 1, MISSING)[tables.columns])
        values = np.full((len(rows), len(vocabulary.fields)), MISSING, np.int32)
        numbers = np.full(values.shape, np.nan)
        cells = Cells(arrays.cell_ends, arrays.cell_fields, arrays.cells)
        exact = np.array([name in self._coder.reserved for name in self._coder.vocabulary.fields], np.bool_)
        _read(cells, rows, tables, exact, values, numbers, numbers.view(np.int64))
        return values, numbers, vocabulary

    def _start_over(self) -> None:
        self.translation = Translation(self._coder.vocabulary, self._known.copy())
        self._numbers: list[Floats] = []
        self._rebuild()

    def _rebuild(self) -> None:
        translation = self.translation
        self._numbers += [np.zeros(0) for _ in translation.values[len(self._numbers) :]]
        for field, labels in enumerate(translation.source.values):
            gained = [np.nan if isinstance(label, str) else label for label in labels[len(self._numbers[field]) :]]
            self._numbers[field] = np.append(self._numbers[field], np.array(gained, np.float64))
        no_codes, no_numbers = np.array([MISSING, UNTRACKED], np.int32), np.full(FIRST_CELL, np.nan)
        self._tables = _Tables(
            translation.fields,
            np.cumsum([0] + [len(codes) + FIRST_CELL for codes in translation.values]),
            np.concatenate([part for codes in translation.values for part in (no_codes, codes)] or [no_codes]),
            np.concatenate([part for row in self._numbers for part in (no_numbers, row)] or [no_numbers]),
        )


@lean_kernel
def _count(stored: Cells, rows: Codes, counts: Ints) -> None:
    for row in rows:
        if row >= 0:
            for at in range(first_cell(stored.ends, wide(row)), wide(stored.ends[row])):
                counts[stored.fields[at] & state.FIELD_BITS] += stored.fields[at] <= state.FIELD_BITS


@lean_kernel
def _read(
    stored: Cells, rows: Codes, tables: _Tables, exact: Bools, values: Codes, numbers: Floats, bits: Ints
) -> None:
    """`bits` is another view of `numbers`. In an `exact` field, a number known only rounded is none.

    Indexes are unsigned, which spares a test for counting from the end.
    """
    for row in range(np.uint64(len(rows))):
        prefetch(stored.ends, rows[min(wide(row) + 4 * AHEAD, len(rows) - 1)])
        soon = stored.ends[max(rows[min(wide(row) + 2 * AHEAD, len(rows) - 1)] - 1, 0)]
        prefetch(stored.fields, soon)
        prefetch(stored.cells, soon)
        if rows[row] < 0:
            continue
        for place in range(np.uint32(first_cell(stored.ends, wide(rows[row]))), np.uint32(stored.ends[rows[row]])):
            field, cell = stored.fields[place], wide(stored.cells[place])
            column = np.uint32(tables.columns[np.uint16(field & state.FIELD_BITS)])
            if column >= values.shape[1]:
                continue
            if field <= state.FIELD_BITS and cell >= 0:
                known = np.uint64(tables.starts[field] + cell)
                values[row, column], numbers[row, column] = tables.codes[known], tables.numbers[known]
            elif field <= state.FIELD_BITS:
                rounded = np.uint32(cell << 1 & 0xFFFF_FFFF).view(np.float32)
                values[row, column], numbers[row, column] = UNTRACKED, np.nan if exact[field] and rounded else rounded
            elif field & state.HIGH_HALF:
                bits[row, column] = cell << 32
            else:
                bits[row, column] |= cell & 0xFFFF_FFFF
