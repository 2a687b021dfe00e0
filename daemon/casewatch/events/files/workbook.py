"""Excel workbooks."""

import io
import re
import zipfile
import zlib
from datetime import timedelta
from functools import reduce
from typing import IO, Any

from python_calamine import CalamineError, CalamineWorkbook

from casewatch.errors import InputError
from casewatch.events.columns import Columns
from casewatch.events.files.opening import FREE_EXPANSION, refuse_bomb
from casewatch.events.files.table import HEADER_SEARCH, Table, column_names, header_fitness
from casewatch.events.mapping import REQUIRED
from casewatch.events.nesting import PLAIN_TYPES, plain_value
from casewatch.settings import Settings

_FILLED_CELL = re.compile(rb"""[\s]r=["']([A-Z]{1,4})(\d{1,10})["'][^>/]*>""")


def read_workbook(stream: IO[bytes], settings: Settings) -> Table:
    data = stream.read()
    try:
        _check_size(data)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [settings.fields.sheet] if settings.fields.sheet else workbook.sheet_names
        if not set(names) <= set(workbook.sheet_names):
            raise InputError(f"fields.sheet names no sheet; they are {', '.join(map(repr, workbook.sheet_names))}")
        read = {name: workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        sheets = {name: sheet.to_python(skip_empty_area=False) for name, sheet in read.items()}
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
        raise InputError(f"the xlsx file is truncated or damaged ({error})") from None
    headers = {name: _find_header(rows, settings) for name, rows in sheets.items() if rows}
    if not headers:
        raise InputError("it is empty")
    with_events = [name for name, (fitness, _) in headers.items() if fitness[0] == len(REQUIRED)]
    if len(with_events) > 1:
        raise InputError(
            f"the sheets {' and '.join(map(repr, with_events))} each hold events; choose with fields.sheet"
        )
    chosen = max(headers, key=lambda name: headers[name][0])
    return _table(sheets[chosen], headers[chosen][1], settings)


def _check_size(data: bytes) -> None:
    """The reader makes room for the whole rectangle up to the last cell, and ends the process if there is none."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if not any(name.startswith("xl/") for name in archive.namelist()):
            raise InputError("it is a zip archive, but no xlsx workbook; unpack it first")
        refuse_bomb(sum(entry.file_size for entry in archive.infolist()), len(data))
        for entry in archive.infolist():
            columns, last_row, tail = set[bytes](), 0, b""
            with archive.open(entry) as part:  # which also checks that the stated size is true
                while chunk := part.read(1 << 20):
                    cells = _FILLED_CELL.findall(tail + chunk)
                    columns.update(column for column, _ in cells)
                    last_row, tail = max([last_row, *(int(row) for _, row in cells)]), chunk[-200:]
            width = max((reduce(lambda n, letter: n * 26 + letter - 64, column, 0) for column in columns), default=0)
            if width * last_row > FREE_EXPANSION // 4 + entry.file_size:
                raise InputError(
                    f"a sheet has a cell far from the rest, by row {last_row} and column {width}; clear it"
                )


def _find_header(rows: list[list[Any]], settings: Settings) -> tuple[tuple[int, int], int]:
    fitnesses = [header_fitness(list(map(str, row)), settings) for row in rows[:HEADER_SEARCH]]
    return max(fitnesses), fitnesses.index(max(fitnesses))


def _table(rows: list[list[Any]], header: int, settings: Settings) -> Table:
    filled = [at for at in range(header + 1, len(rows)) if "".join(map(str, rows[at])).strip()]
    names = column_names(map(str, rows[header]), settings)
    columns: Columns = {}
    for name, cells in zip(names, zip(*(rows[at] for at in filled), strict=True), strict=False):
        if not name.startswith("Unnamed: ") or any(cells):
            columns[name] = list(cells if PLAIN_TYPES.issuperset(map(type, cells)) else map(_plain_cell, cells))
    return Table(columns, [at + 1 for at in filled])


def _plain_cell(cell: Any) -> Any:
    return str(cell) if isinstance(cell, timedelta) else plain_value(cell, 0)
