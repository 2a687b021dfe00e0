"""Reads stored cells back, in the codes of the model that will score them."""

from typing import Any

import numpy as np

from casewatch.arrays import Codes, Floats
from casewatch.cases.coding import FIRST_CELL
from casewatch.cases.vocabulary import MISSING, UNTRACKED, Translation, Vocabulary
from casewatch.kernels import AHEAD, lean_kernel, prefetch


class CellReader:
    """Reads stored cells as the values and numbers of another vocabulary, usually the model's."""

    def __init__(self, source: Vocabulary, target: Vocabulary) -> None:
        self.translation = Translation(source, target)
        self._numbers: list[Floats] = []
        self._rebuild()

    def _rebuild(self) -> None:
        translation = self.translation
        self._numbers += [np.zeros(0) for _ in translation.values[len(self._numbers) :]]
        for field, labels in enumerate(translation.source.values):
            gained = [np.nan if isinstance(label, str) else label for label in labels[len(self._numbers[field]) :]]
            self._numbers[field] = np.append(self._numbers[field], np.array(gained, np.float64))
        self._starts = np.cumsum([0] + [len(codes) + FIRST_CELL for codes in translation.values])
        no_codes, no_numbers = np.array([MISSING, UNTRACKED], np.int32), np.full(FIRST_CELL, np.nan)
        self._flat_codes = np.concatenate([p for codes in translation.values for p in (no_codes, codes)] or [no_codes])
        self._flat_numbers = np.concatenate([p for row in self._numbers for p in (no_numbers, row)] or [no_numbers])

    def update(self) -> None:
        if self.translation.update():
            self._rebuild()

    def read(self, activities: Codes, cells: Codes, rows: Codes) -> tuple[Codes, Codes, Floats]:
        """The activity, values and numbers of each row. Row -1 has none of them."""
        translation = self.translation
        self.update()
        named = np.empty(len(rows), np.int32)
        values = np.full((len(rows), len(translation.target.fields)), MISSING, np.int32)
        numbers = np.full(values.shape, np.nan)
        tables = (translation.activities, translation.fields, self._starts, self._flat_codes, self._flat_numbers)
        _read(activities, cells, rows, tables, named, values, numbers)
        return named, values, numbers


@lean_kernel
def _read(
    activities: Codes, cells: Codes, rows: Codes, tables: Any, named: Codes, values: Codes, numbers: Floats
) -> None:
    activity_codes, columns, starts, codes, known_numbers = tables
    for at, row in enumerate(rows):
        soon = rows[min(at + 2 * AHEAD, len(rows) - 1)]
        prefetch(cells, soon)
        prefetch(activities, soon)
        if row < 0:
            named[at] = -1
            continue
        named[at] = activity_codes[activities[row]]
        for field in range(min(cells.shape[1], len(columns))):
            cell = cells[row, field]
            if cell < 0:
                values[at, columns[field]] = UNTRACKED
                numbers[at, columns[field]] = np.uint32(np.uint32(cell) << np.uint32(1)).view(np.float32)
            else:
                values[at, columns[field]] = codes[starts[field] + cell]
                numbers[at, columns[field]] = known_numbers[starts[field] + cell]
