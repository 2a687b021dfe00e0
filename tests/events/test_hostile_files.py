"""Each file is read or refused by name, in a process that may allocate one gigabyte."""

import gzip
import io
import json
import os
import random
import subprocess
import sys
import zipfile

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from tests.support.logs import NOON

HEADER, ROW = b"case_id,activity,timestamp\n", f"1,order,{NOON}\n".encode()
EVENT = f'<event><string key="concept:name" value="a"/><date key="time:timestamp" value="{NOON}"/></event>'
XES = f'<log><trace><string key="concept:name" value="1"/>{EVENT}</trace></log>'.encode()
LINE = json.dumps({"case_id": 1, "activity": "a", "timestamp": NOON}).encode() + b"\n"
ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
LONG = "x" * 32_000
WIDE = "".join(f'<int key="a{n}" value="1"/>' for n in range(1000))
READER = """
import json, pathlib, resource, sys
from casewatch.errors import InputError
from casewatch.events.files.reading import read_log
from casewatch.settings import Settings
if sys.platform == "linux":
    # Above what the libraries have reserved, which varies with the machine's cores.
    reserved = int(pathlib.Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (reserved + 2**30, reserved + 2**30))
messages = {}
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        messages[path.name] = f"read {len(read_log(path, Settings()).events)}"
    except InputError as error:
        messages[path.name] = str(error).removeprefix(str(path))
print(json.dumps(messages))
"""


def bomb(head, filling):
    """Two gigabytes, as gzip members one after another."""
    return gzip.compress(head) + gzip.compress(filling * (2**20 // len(filling))) * 2048


def workbook(far_cell=False, shared=0):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, HEADER.decode().split(","))
        for row in range(shared):
            sheet.write_string(row + 1, 0, LONG)
        if far_cell:
            sheet.write(1_048_575, 16_383, 1)
    return buffer.getvalue()


def archive(name, content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr(name, content)
        if name.startswith("xl/"):
            packed.writestr("xl/workbook.xml", "")
    return buffer.getvalue()


def parquet(rows, text="a"):
    buffer = io.BytesIO()
    pl.select(case_id=pl.repeat(1, rows), activity=pl.lit(text), timestamp=1773489600).write_parquet(buffer)
    return buffer.getvalue()


def repeated(value, kind, rows=60_000, **options):
    """Parquet whose column of that type has one value throughout."""
    buffer = io.BytesIO()
    column = pa.chunked_array([pa.array([value] * min(rows, 100), kind)] * max(rows // 100, 1))
    table = pa.table({"case_id": [1] * rows, "activity": ["a"] * rows, "timestamp": [NOON] * rows, "note": column})
    pq.write_table(table, buffer, compression="zstd", **options)
    return buffer.getvalue()


FILES = {
    "empty.csv": (lambda: b"", "empty"),
    "empty.xes.gz": (lambda: gzip.compress(b" \n"), "empty"),
    "header.csv": (lambda: HEADER, "no events"),
    "no-traces.xes": (lambda: b"<log/>", "no events"),
    "cut.csv": (lambda: HEADER + ROW + ROW[:5], "truncated"),
    "cut-in-quotes.csv": (lambda: HEADER + ROW + b'1,"order\n' + ROW, "truncated"),
    "cut.jsonl": (lambda: LINE + LINE[:20], "truncated"),
    "cut.xes": (lambda: XES.removesuffix(b"</log>"), "truncated"),
    "cut.csv.gz": (lambda: gzip.compress(HEADER + ROW)[:-6], "truncated"),
    "cut.parquet": (lambda: parquet(3)[:-20], "truncated"),
    "cut.xlsx": (lambda: workbook()[:-50], "truncated"),
    "random.csv": (lambda: random.Random(0).randbytes(100_000), "binary"),
    "zeros.jsonl": (lambda: bytes(100_000), "binary"),
    "prose.csv": (lambda: b"Dear reader\nthere is no log here\n", "not a log"),
    "table.csv": (lambda: b"name,age\nann,3\n", "fields.case_id"),
    "twice.csv": (lambda: b"case,activity,timestamp,timestamp\n", "2 columns are called"),
    "page.xes": (lambda: b"<!DOCTYPE html>\n<html><body/></html>", "not XES"),
    "document.csv": (lambda: b"%PDF-1.7\n", "PDF"),
    "indented.json": (lambda: json.dumps(json.loads(LINE), indent=1).encode(), "one event a line"),
    "archive.xlsx": (lambda: archive("log.csv", HEADER), "zip archive"),
    "rows.csv.gz": (lambda: bomb(HEADER, ROW), "bomb"),
    "line.jsonl.gz": (lambda: bomb(b'{"a": "', b"x"), "bomb"),
    "events.xes.gz": (lambda: bomb(b"<log><trace>", EVENT.encode()), "bomb"),
    "sheet.xlsx": (lambda: archive("xl/sharedStrings.xml", bytes(30_000_000)), "bomb"),
    "far-cell.xlsx": (lambda: workbook(far_cell=True), "far from the rest"),
    "rows.parquet": (lambda: parquet(8_000_000), "bomb"),
    "texts.parquet": (lambda: parquet(20_000, "x" * 50_000), "bomb"),
    "shared-text.xlsx": (lambda: workbook(shared=60_000), "bomb"),
    "binary.parquet": (lambda: repeated(LONG.encode(), pa.binary()), "bomb"),
    "categories.parquet": (lambda: repeated(LONG, pa.dictionary(pa.int32(), pa.string())), "bomb"),
    "inner.parquet": (lambda: repeated({"a": LONG}, pa.struct([("a", pa.string())])), "bomb"),
    "prefixes.parquet": (
        lambda: repeated(LONG, pa.string(), use_dictionary=False, column_encoding={"note": "DELTA_BYTE_ARRAY"}),
        "bomb",
    ),
    "one-cell.parquet": (lambda: repeated(LONG * 1000, pa.string(), rows=1), "bomb"),
    "lists.parquet": (lambda: repeated([LONG], pa.list_(pa.string()), rows=40_000), "read 40000"),
    "repeated-name.xes": (lambda: f'<log><trace><id key="a" value="{LONG}"/>{EVENT * 40_000}</trace></log>', "bomb"),
    "one-wide.xes": (lambda: f"<log><trace><event>{WIDE}</event>{'<event/>' * 400_000}</trace></log>", "bomb"),
    "bare-cr.csv": (lambda: (HEADER + ROW * 500).replace(b"\n", b"\r"), "read 500"),
    "blank-lines.csv": (lambda: b"\r\n" * 20 + b" " * 4000 + b"\n" + HEADER + ROW, "read 1"),
    "entities.xes": (lambda: f'<!DOCTYPE log [<!ENTITY e0 "ha">{ENTITIES}]><log>&e12;</log>'.encode(), "entity"),
    "external.xes": (lambda: b'<!DOCTYPE log [<!ENTITY e SYSTEM "empty.csv">]><log>&e;</log>', "entity"),
    "deep.xes": (lambda: b"<log><trace><event>" + b"<list>" * 100_000, "limits.nesting"),
    "long-tag.xes": (lambda: b'<log a="' + b"x" * 3_000_000, "limits.message_bytes"),
}


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    directory = tmp_path_factory.mktemp("hostile")
    for name, (content, _) in FILES.items():
        made = content()
        (directory / name).write_bytes(made.encode() if isinstance(made, str) else made)
    env = os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system"}  # its own pool reserves whatever the limit leaves
    command = [sys.executable, "-c", READER, directory]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0 and not done.stderr, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", FILES)
def test_the_refusal_names_the_cause(messages, name):
    assert FILES[name][1] in messages[name] and "\n" not in messages[name]
