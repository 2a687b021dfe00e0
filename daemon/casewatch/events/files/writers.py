"""Named columns of plain values, written in the format that a file's suffix names."""

import csv
import gzip
import io
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import orjson

from casewatch.errors import InputError
from casewatch.events.columns import Columns
from casewatch.events.files.delimited import spreadsheet_safe
from casewatch.events.files.opening import STANDARD_STREAM

_FORMATS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".tsv": "tsv", ".parquet": "parquet", ".xes": "xes"}


def format_of(path: Path, allowed: tuple[str, ...] = ("jsonl", "csv", "tsv", "parquet", "xes")) -> str:
    """Standard output, and a name without a suffix such as /dev/null, take JSON Lines."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    chosen = _FORMATS.get(suffix) if suffix not in ("", ".json") else "jsonl"
    if chosen not in allowed:
        raise InputError(f"cannot write {path}: its name must end in {', '.join('.' + name for name in allowed)}")
    return chosen


@contextmanager
def created(path: Path) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        file: Any = sys.stdout.buffer if path == STANDARD_STREAM else stack.enter_context(path.open("wb"))
        if path.suffix.lower() == ".gz":  # without a time, so that the same log gives the same bytes
            file = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        yield file


def json_objects(columns: Columns) -> list[bytes]:
    """One for each row, without its missing values."""
    names, rows = list(columns), zip(*columns.values(), strict=True)
    if not any(not all(column) and None in column for column in columns.values()):
        return [orjson.dumps(dict(zip(names, row, strict=True))) for row in rows]
    return [orjson.dumps({n: v for n, v in zip(names, row, strict=True) if v is not None}) for row in rows]


def write_delimited(columns: Columns, file: IO[bytes], separator: str = ",", header: bool = True) -> None:
    text = io.TextIOWrapper(file, "utf-8", newline="")
    writer = csv.writer(text, delimiter=separator)
    if header:
        writer.writerow(map(spreadsheet_safe, columns))
    writer.writerows(zip(*map(_cells, columns.values()), strict=True))
    text.detach()


def _cells(column: list[Any]) -> list[Any]:
    if bool in set(map(type, column)):
        column = [str(value).lower() if type(value) is bool else value for value in column]
    texts = [value for value in set(column) if type(value) is str]
    changes = {text: safe for text in texts if (safe := spreadsheet_safe(text)) is not text}
    return list(map(changes.get, column, column)) if changes else column


def write_parquet(columns: Columns, file: IO[bytes], time_column: str | None = None) -> None:
    """`time_column` holds RFC 3339 text, and is stored as a time."""
    import polars as pl

    series = []
    for name, column in columns.items():
        kinds = set(map(type, column)) - {type(None)}
        if name == time_column:
            series.append(pl.Series(name, column, pl.String).str.to_datetime("%+", time_unit="us", time_zone="UTC"))
        elif kinds == {bool}:
            series.append(pl.Series(name, column, pl.Boolean))
        elif kinds and kinds <= {int, float} and all(abs(value) < 2**53 for value in set(column) if value):
            series.append(pl.Series(name, column, pl.Float64 if float in kinds else pl.Int64))
        else:
            series.append(pl.Series(name, [None if value in (None, "") else str(value) for value in column], pl.String))
    buffer = io.BytesIO()
    pl.DataFrame(series).write_parquet(buffer)
    file.write(buffer.getbuffer())


_XES_HEAD = """<?xml version="1.0" encoding="UTF-8"?>
<log xes.version="1.0" xmlns="http://www.xes-standard.org/">
<extension name="Concept" prefix="concept" uri="http://www.xes-standard.org/concept.xesext"/>
<extension name="Time" prefix="time" uri="http://www.xes-standard.org/time.xesext"/>
<extension name="Lifecycle" prefix="lifecycle" uri="http://www.xes-standard.org/lifecycle.xesext"/>
"""
_XES_TAGS = {str: "string", int: "int", float: "float", bool: "boolean"}
_TYPED_TEXT = re.compile(r"(?P<boolean>true|false)|(?P<date>\d{4}-\d\d-\d\dT\d\d:\d\d:[\d.]+Z)")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write_xes(columns: Columns, file: IO[bytes]) -> None:
    """The columns have the XES names. One that starts with `case:` and never varies in a case is the trace's."""
    cases: dict[str, list[int]] = {}
    case_ids = columns["case:concept:name"]
    for row, case_id in enumerate(case_ids):
        cases.setdefault(case_id, []).append(row)
    of_traces, of_events = [], []
    for name, column in columns.items():
        if name.startswith("case:") and len(set(zip(case_ids, column, strict=True))) == len(cases):
            of_traces.append(_elements(name.removeprefix("case:"), column))
        else:
            of_events.append(_elements(name, column))
    events = [f"<event>{''.join(row)}</event>\n" for row in zip(*of_events, strict=True)]
    file.write(_XES_HEAD.encode())
    for rows in cases.values():
        head = "".join(column[rows[0]] for column in of_traces)
        file.write(f"<trace>{head}\n{''.join(events[row] for row in rows)}</trace>\n".encode())
    file.write(b"</log>\n")


def _elements(name: str, column: list[Any]) -> list[str]:
    from xml.sax.saxutils import quoteattr

    def quoted(text: str) -> str:
        return quoteattr(_NOT_IN_XML.sub("\ufffd", text))

    def element(value: Any) -> str:
        tag = _XES_TAGS[type(value)]
        if name.startswith(("concept:", "org:", "lifecycle:")):  # their extensions say so
            tag = "string"
        elif tag == "string" and (typed := _TYPED_TEXT.fullmatch(value)):
            tag = typed.lastgroup or tag
        return f"<{tag} key={key} value={quoted(str(value).lower() if tag == 'boolean' else str(value))}/>"

    key = quoted(name)
    pairs = list(zip(map(type, column), column, strict=True))  # or true and 1 would be one key
    elements = {pair: "" if pair[1] in (None, "") else element(pair[1]) for pair in set(pairs)}
    return list(map(elements.__getitem__, pairs))
