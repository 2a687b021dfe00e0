"""Excel workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from datetime import timedelta
from functools import reduce
from itertools import pairwise, repeat
from typing import IO, Any
from xml.parsers.expat import ExpatError, ParserCreate

from python_calamine import CalamineError, CalamineWorkbook

from casewatch.errors import InputError
from casewatch.events.columns import Columns
from casewatch.events.files.opening import FREE_EXPANSION, refuse_bomb
from casewatch.events.files.table import HEADER_SEARCH, Table, column_names, header_fitness
from casewatch.events.files.xes import refuse_entity
from casewatch.events.mapping import REQUIRED
from casewatch.events.nesting import PLAIN_TYPES, plain_value
from casewatch.settings import Settings

_FILLED_CELL = re.compile(rb"""[\s]r\s*=\s*["']([A-Z]{1,4})(\d{1,10})["'][^>/]*>""", re.IGNORECASE)
_SHARED_CELL = re.compile(rb"""\st\s*=\s*["']s["'](?:[^<>]{0,99}>\s*<(?:\w{1,9}:)?v>(\d{1,9})</)?""")
_OTHER_WORKBOOKS = ("xl/workbook.bin", "content.xml")  # calamine reads these too, but their size is not checked here


def read_workbook(stream: IO[bytes], settings: Settings) -> Table:
    data = stream.read()
    try:
        _check_size(data)
        return _table(*_sheet_of_events(CalamineWorkbook.from_filelike(io.BytesIO(data)), settings), settings)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, ExpatError) as error:
        raise InputError(f"the xlsx file is truncated or damaged ({error})") from None


def _sheet_of_events(workbook: CalamineWorkbook, settings: Settings) -> tuple[list[list[Any]], int]:
    """Its rows, and which of them is the header."""
    if settings.fields.sheet and settings.fields.sheet not in workbook.sheet_names:
        raise InputError(f"fields.sheet names no sheet; they are {', '.join(map(repr, workbook.sheet_names))}")
    best, chosen, chosen_name = (-1, -1), None, ""
    for name in [settings.fields.sheet] if settings.fields.sheet else workbook.sheet_names:
        if rows := workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False):
            fitness, header = _find_header(rows, settings)
            if fitness[0] == best[0] == len(REQUIRED):
                raise InputError(f"the sheets {chosen_name!r} and {name!r} each hold events; choose with fields.sheet")
            if fitness > best:
                best, chosen, chosen_name = fitness, (rows, header), name
    if chosen is None:
        raise InputError("it is empty")
    return chosen


def _check_size(data: bytes) -> None:
    """Calamine copies a shared text into each of its cells, and makes room for the whole rectangle up to the last."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = {entry.filename.lower(): entry for entry in archive.infolist()}
        if "xl/workbook.xml" not in parts or not parts.keys().isdisjoint(_OTHER_WORKBOOKS):
            raise InputError("it is a zip archive, but no xlsx workbook; unpack it, or save it as xlsx")
        unpacked = sum(entry.file_size for entry in archive.infolist())
        refuse_bomb(unpacked, len(data))
        shared = parts.get("xl/sharedstrings.xml")
        sizes = _text_sizes(archive.read(shared)) if shared else {}
        longest = max(sizes.values(), default=0)
        for entry in archive.infolist():
            columns, last_row = set[bytes](), 0
            for chunk in _chunks(archive, entry):
                cells = _FILLED_CELL.findall(chunk)
                columns.update(column.upper() for column, _ in cells)
                last_row = max([last_row, *(int(row) for _, row in cells)])
                unpacked += sum(map(sizes.get, _SHARED_CELL.findall(chunk), repeat(longest)))
                refuse_bomb(unpacked, len(data))
            width = max((reduce(lambda n, letter: n * 26 + letter - 64, column, 0) for column in columns), default=0)
            if width * last_row > FREE_EXPANSION // 4 + entry.file_size:
                raise InputError(
                    f"a sheet has a cell far from the rest, by row {last_row} and column {width}; clear it"
                )


def _chunks(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Iterator[bytes]:
    """They overlap a little, so that every cell is whole in one of them."""
    tail = b""
    with archive.open(entry) as part:  # which also checks that the stated size is true
        while chunk := part.read(1 << 20):
            yield tail + chunk
            tail = chunk[-200:]


def _text_sizes(shared_strings: bytes) -> dict[bytes, int]:
    """By each text's number, as a cell writes it."""
    starts: list[int] = []
    parser = ParserCreate()
    parser.EntityDeclHandler = refuse_entity

    def start(tag: str, _: object) -> None:
        if tag.rpartition(":")[2] == "si":
            starts.append(parser.CurrentByteIndex)

    parser.StartElementHandler = start
    parser.Parse(shared_strings, True)
    return {b"%d" % at: stop - start for at, (start, stop) in enumerate(pairwise([*starts, len(shared_strings)]))}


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
