"""Each file is refused by name, in a process that may allocate one gigabyte."""

import gzip
import io
import json
import random
import subprocess
import sys
import zipfile

import polars as pl
import pytest
import xlsxwriter

from tests.support.logs import NOON

HEADER, ROW = b"case_id,activity,timestamp\n", f"1,order,{NOON}\n".encode()
EVENT = f'<event><string key="concept:name" value="a"/><date key="time:timestamp" value="{NOON}"/></event>'
XES = f'<log><trace><string key="concept:name" value="1"/>{EVENT}</trace></log>'.encode()
LINE = json.dumps({"case_id": 1, "activity": "a", "timestamp": NOON}).encode() + b"\n"
ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
READER = """
import json, pathlib, resource, sys
from casewatch.errors import InputError
from casewatch.events.files.reading import read_log
from casewatch.settings import Settings
if sys.platform == "linux":
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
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


def workbook(far_cell=False):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, HEADER.decode().split(","))
        if far_cell:
            sheet.write(1_048_575, 16_383, 1)
    return buffer.getvalue()


def archive(name, content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr(name, content)
    return buffer.getvalue()


def parquet(rows, text="a"):
    buffer = io.BytesIO()
    pl.select(case_id=pl.repeat(1, rows), activity=pl.lit(text), timestamp=1773489600).write_parquet(buffer)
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
    "entities.xes": (lambda: f'<!DOCTYPE log [<!ENTITY e0 "ha">{ENTITIES}]><log>&e12;</log>'.encode(), "entity"),
    "external.xes": (lambda: b'<!DOCTYPE log [<!ENTITY e SYSTEM "empty.csv">]><log>&e;</log>', "entity"),
    "deep.xes": (lambda: b"<log><trace><event>" + b"<list>" * 100_000, "limits.nesting"),
    "long-tag.xes": (lambda: b'<log a="' + b"x" * 3_000_000, "limits.message_bytes"),
}


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    directory = tmp_path_factory.mktemp("hostile")
    for name, (content, _) in FILES.items():
        (directory / name).write_bytes(content())
    done = subprocess.run([sys.executable, "-c", READER, directory], capture_output=True, text=True, timeout=200)
    assert done.returncode == 0 and not done.stderr, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", FILES)
def test_the_refusal_names_the_cause(messages, name):
    assert FILES[name][1] in messages[name] and "\n" not in messages[name]
