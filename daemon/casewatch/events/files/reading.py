"""Reads a log file. Its content decides the format, so a pipe and a misnamed file work too."""

import io
import re
import sys
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from casewatch.collector import without_collector
from casewatch.errors import InputError
from casewatch.events.files.delimited import read_delimited
from casewatch.events.files.json_lines import read_json_array, read_json_lines
from casewatch.events.files.log import Log as Log
from casewatch.events.files.log import log_of_records, log_of_table
from casewatch.events.files.opening import STANDARD_STREAM, Progress, encoding_of, opened, text_lines
from casewatch.events.files.xes import read_xes
from casewatch.settings import Settings

_OBJECT_CENTRIC = (
    "an object-centric log (OCEL), which has no cases; flatten it on one object type and save that as CSV or XES, "
    "as pm4py.ocel_flattening does"
)
# As JSON, XML and CSV, and the tables of its SQLite form.
_OCEL = re.compile(
    rb'"ocel:(?:global|events|objects)|"(?:object|event)Types"\s*:|"relationships"\s*:\s*\[\s*\{\s*"objectId"'
    rb"|<object-types[\s>/]|<log\b[^>]*+>\s*+<events|<global scope=\"object\"|ocel:type:|ocel_id"
)
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file; save it as xlsx or CSV",
    b"%PDF": "a PDF, not a log",
    b"SQLite format": "an SQLite database; export its events as CSV",
    b"Obj\x01": "an Avro container file; Avro is read only from Kafka",
    b"\x28\xb5\x2f\xfd": "packed with zstd; unpack it first",
    b"\xfd7zXZ": "packed with xz; unpack it first",
    b"BZh9": "packed with bzip2; unpack it first",
}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_XML = re.compile(r"\s*+<[?!\w][^,;\t\n]*(?:>|\n|=|$)")
_JSON_ARRAY = re.compile(r"\s*+\[\s*+[{\]]")
_JSON_OBJECT = re.compile(r'\s*+\{\s*+["}]')
_TITLE_LINES = 5


def read_log(path: Path, settings: Settings, progress: Progress = int, keep_source: bool = False) -> Log:
    """`-` is standard input. With `keep_source`, the log can be written again with its own columns."""
    try:
        with without_collector(), opened(path, progress) as stream:
            head = stream.peek()[:8192]
            try:
                log = _read(stream, head, path, settings)
            except InputError:
                if _OCEL.search(head) or path.name.lower().removesuffix(".gz").endswith("ocel"):
                    raise InputError(f"it is {_OBJECT_CENTRIC}") from None
                raise
    except InputError as error:
        raise InputError(f"{'standard input' if path == STANDARD_STREAM else path}: {error}") from None
    return log if keep_source else replace(log, source=None, rows=None)


def _read(stream: io.BufferedReader, head: bytes, path: Path, settings: Settings) -> Log:
    if head.startswith(b"PAR1"):
        from casewatch.events.files.typed import read_parquet

        return log_of_table(read_parquet(stream, settings), settings, "row")
    if head.startswith(b"PK\x03\x04"):
        from casewatch.events.files.workbook import read_workbook

        return log_of_table(read_workbook(stream, settings), settings, "row")
    encoding = encoding_of(head, settings)
    text = re.sub(r"\r\n?", "\n", head.decode(encoding, errors="replace").lstrip("\ufeff"))
    _refuse_other_content(head, text)
    if _XML.match(text):
        return log_of_table(read_xes(stream, settings), settings, "line")
    if _JSON_ARRAY.match(text):
        records = read_json_array(text_lines(stream, encoding, sys.maxsize - 2))
        return log_of_records(records, range(1, len(records) + 1), {}, settings, "item")
    lines = text_lines(stream, encoding, settings.limits.message_bytes)
    is_named_json = path.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))
    if _is_json_lines(text) or (is_named_json and "{" in text):
        found = read_json_lines(lines, settings)
        return log_of_records(found.records, found.lines, found.problems, settings, "line")
    return log_of_table(read_delimited(lines, settings), settings, "line")


def _is_json_lines(text: str) -> bool:
    """It starts with an object or, below a few other lines, has two in a row."""
    lines = [line for line in map(str.strip, text.split("\n")) if line][: _TITLE_LINES + 2]
    pairs = (line.startswith("{") and line.endswith("}") and after.startswith("{") for line, after in pairwise(lines))
    return bool(_JSON_OBJECT.match(text)) or any(pairs)


def _refuse_other_content(head: bytes, text: str) -> None:
    if not text.strip() and len(head) < 8192:
        raise InputError("it is empty")
    for signature, description in _OTHER_FORMATS.items():
        if head.startswith(signature):
            raise InputError(f"it is {description}")
    # Fixed-width exports pad their text with NULs, which says nothing against the first line.
    if _CONTROL.search(text.partition("\n")[0]) or 20 * len(_CONTROL.findall(text.replace("\0", ""))) > len(text):
        raise InputError("it is binary, not a log in CSV, TSV, JSON Lines, XES, Parquet or xlsx")
