"""CSV and TSV."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice
from sys import intern

from casewatch.errors import InputError
from casewatch.events.batch import Refusal
from casewatch.events.columns import Columns
from casewatch.events.files.table import HEADER_SEARCH, Table, column_names, header_fitness
from casewatch.events.mapping import REQUIRED, choose_mapping, roles_named
from casewatch.settings import Settings

_SEPARATORS = ",;\t|"
_ROWS_AT_ONCE = 2000
_FORMULA_START = re.compile(r"'*+\s*+[=+@-]|'*+[\t\r\n]")
_NEGATIVE_NUMBER = re.compile(r"-[\d.,]+(e[+-]?\d+)?", re.IGNORECASE)


def spreadsheet_safe(text: str) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which reading takes off again."""
    return "'" + text if _FORMULA_START.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def read_delimited(lines: Iterator[str], settings: Settings) -> Table:
    longest = settings.limits.message_bytes
    csv.field_size_limit(min(longest + 2, 2**31 - 1))
    head: list[str] = []
    for line in islice(lines, HEADER_SEARCH):
        head.append(line)
        if len(line) > longest:
            break
    separator, title_lines = _find_header(head, settings)
    last_line = ""

    def remembered() -> Iterator[str]:
        nonlocal last_line
        for last_line in chain(head[title_lines:], lines):  # noqa: UP028 (the loop sets last_line)
            yield last_line

    reader = csv.reader(remembered(), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        header = next(reader)
    except csv.Error as error:
        raise InputError(f"its header, on line {title_lines + 1}, is not valid CSV ({error})") from None
    below = _cells("".join(head[title_lines + 1 :][:1]), separator)
    while header and not (header[-1] + "".join(below[len(header) - 1 :][:1])).strip():
        header.pop()
    columns: Columns = {name: [] for name in column_names(header, settings)}
    if roles_named(list(columns), settings.fields) < len(REQUIRED):  # a wrong file is refused before it is read
        choose_mapping(list(columns), settings.fields)
    width = len(header)
    rows: list[list[str]] = []
    numbers: list[int] = []
    refusals: list[Refusal] = []
    line_number = title_lines + reader.line_num  # the last one read
    while True:
        try:
            for row in reader:
                first, line_number = line_number + 1, title_lines + reader.line_num
                if len(row) != width or not row[0].strip() or len(last_line) > longest:
                    if not "".join(row).strip():
                        continue
                    if fault := _fault(row, width, last_line, longest):
                        refusals.append(Refusal(first, *fault))
                        continue
                rows.append(row)
                numbers.append(first)
                if len(rows) == _ROWS_AT_ONCE:
                    _move(rows, columns)
            break
        except csv.Error as error:
            line_number += 1
            if title_lines + reader.line_num > line_number or "end of data" in str(error):
                raise InputError(f"a quote on line {line_number} is never closed; is the file truncated?") from None
            refusals.append(Refusal(line_number, "row", f"it is not valid CSV ({error})"))
    _move(rows, columns)
    if refusals and refusals[-1].index == line_number and refusals[-1].cause == "short-row" and last_line[-1] != "\n":
        raise InputError(f"it ends in the middle of line {line_number}, so it looks truncated")
    return Table(columns, numbers, refusals)


def _find_header(head: list[str], settings: Settings) -> tuple[str, int]:
    """The separator and the line that give the best header. csv.Sniffer is misled by titles and decimal commas."""

    def fitness(candidate: tuple[str, int]) -> tuple[int, int]:
        separator, number = candidate
        return header_fitness(_cells(head[number], separator), settings)

    candidates = [
        (separator, number) for number, line in enumerate(head) for separator in _SEPARATORS if separator in line
    ]
    if not candidates:
        raise InputError(
            "it is not a log: it is no XES, JSON Lines, Parquet or xlsx, and has no row of separated names"
        )
    return max(candidates, key=fitness)


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])


def _fault(row: list[str], width: int, line: str, longest: int) -> tuple[str, str] | None:
    if len(line) > longest:
        return "message-size", f"it is longer than {longest} characters (limits.message_bytes)"
    if len(row) < width:
        return "short-row", f"it has {len(row)} cells, but the header has {width}"
    if "".join(row[width:]).strip():
        return "row", f"it has {len(row)} cells, but the header has {width}; is a separator unquoted?"
    return None


def _move(rows: list[list[str]], columns: Columns) -> None:
    # A row may be longer than the header by empty cells. Interning keeps one copy of each repeated text.
    for column, cells in zip(columns.values(), zip(*rows, strict=False), strict=False):
        if "'" in "".join(cells):
            cells = tuple(cell[1:] if cell[:1] == "'" and _FORMULA_START.match(cell) else cell for cell in cells)
        column += map(intern if 2 * len(set(cells[:200])) < len(cells[:200]) else str, cells)
    rows.clear()
