"""Reading logs and writing results, through the commands."""

import csv
import gzip
import json
import subprocess
import sys

import polars as pl
import pytest

from casewatch.checks.contract import Deviation
from casewatch.cli.main import main
from casewatch.cli.output import open_alerts, open_verdicts
from casewatch.events.files.reading import read_log
from casewatch.events.writing import write_log
from casewatch.settings import Settings
from casewatch.verdicts.records import Alert, CaseAlertData, ProcessAlertData, Verdict
from tests.support.data import data_file
from tests.support.logs import NOON

FORMULA, ESCAPE = "=HYPERLINK(1)", "\x1b[2J[bold]"
DEVIATION = Deviation(kind="insert", position=0, activity="@a", observed=-2, expected=["b", 1], score=1, summary=ESCAPE)
FACTS = (FORMULA, 0, ["+a", "b"], "end", False, 0, 1500, "m", "isolation-forest", 0.5, True, 1.0, 1.0, 1.0, [DEVIATION])
ALERTS = [
    Alert(
        id="1",
        source="s",
        type="casewatch.case.anomalous",
        subject=FORMULA,
        time=NOON,
        data=CaseAlertData(*FACTS, summary=ESCAPE, times=[0, 1500]),
    ),
    Alert(id="2", source="s", type="casewatch.process.drift", time=NOON, data=ProcessAlertData(summary="new")),
]


def run(capfd, *arguments):
    status = main([*map(str, arguments), "--set", "discovery.effort=0.02"])
    output, errors = capfd.readouterr()
    return status, [json.loads(line) for line in output.splitlines()], errors


@pytest.mark.parametrize(
    ("name", "traces"),
    [
        ("offsets.csv", {"1": "order pay ship"}),
        ("ids.csv", {"NA": "order None", "007": "order pay", "7": "order", "null": "order", "1e3": "order"}),
        ("ties.csv", {"1": "order check pay check ship"}),
        ("spreadsheet.csv", {"1": "bestellen prüfen zahlen"}),
        ("mixed.jsonl", {"12": "order pay ship"}),
    ],
)
def test_inputs_that_break_other_tools(name, traces, capfd):
    status, verdicts, _ = run(capfd, "score", data_file(f"../inputs/{name}"))
    assert status == 0 and {verdict["case_id"]: " ".join(verdict["trace"]) for verdict in verdicts} == traces


def test_ambiguous_dates_exit_with_2(tmp_path, capfd):
    (tmp_path / "log.csv").write_text("case,activity,Time\n1,a,05/06/2026\n")
    status, verdicts, errors = run(capfd, "score", tmp_path / "log.csv")
    assert (status, verdicts) == (2, []) and "'Time'" in errors and "fields.day_first" in errors


def test_the_mapping_and_bad_rows_are_printed(tmp_path, capfd):
    (tmp_path / "log.csv").write_text(f"Case,Task,Time\n1,a,{NOON}\n" + "1,b,never\n" * 25)
    status, _, errors = run(capfd, "score", tmp_path / "log.csv")
    assert status == 0 and "case id = Case, activity = Task, timestamp = Time" in errors
    assert "line 3: the timestamp (Time)" in errors and "5 more" in errors and "skipped 25 bad rows" in errors


def test_a_gzipped_log_on_standard_input():
    script = "from casewatch.events.files.reading import *; print(read_log(Path('-'), Settings()).events.case_ids)"
    piped = gzip.compress(f"case;activity;time\n007;a;{NOON}\n".encode())
    assert subprocess.run([sys.executable, "-c", script], input=piped, capture_output=True).stdout.strip() == b"['007']"


def test_the_same_log_in_each_format_gives_the_same_verdicts(tmp_path, capfd):
    original = data_file("logs/BPIC13_closed_problems.xes.gz")
    expected = run(capfd, "score", original)[1]
    assert len(expected) == 1487
    for suffix in ("csv", "parquet"):
        write_log(read_log(original, Settings()).events, tmp_path / f"log.{suffix}")
        assert run(capfd, "score", tmp_path / f"log.{suffix}")[1] == expected


def test_no_cell_of_a_csv_is_a_formula(tmp_path):
    with open_verdicts(tmp_path / "v.csv") as verdicts, open_alerts(tmp_path / "a.csv") as alerts:
        verdicts.write([Verdict(*FACTS)])
        for alert in ALERTS:
            alerts.write([alert])
    (verdict,), (alert, drift) = (
        list(csv.DictReader((tmp_path / name).read_text().splitlines())) for name in ("v.csv", "a.csv")
    )
    expected = {"case_id": "'" + FORMULA, "trace": "'+a > b", "activity": "'@a", "observed": "-2", "expected": "b, 1"}
    assert verdict.items() >= expected.items() and alert.items() >= expected.items()
    assert (verdict["anomalous"], verdict["ended"]) == ("true", "1970-01-01T00:00:01.500Z")
    assert (drift["time"], drift["case_id"], drift["summary"]) == (NOON, "", "new")


def test_parquet_has_the_same_columns_when_empty(tmp_path):
    for name, records in (("none", []), ("one", [Verdict(*FACTS)])):
        with open_verdicts(tmp_path / f"{name}.parquet") as verdicts:
            verdicts.write(records)
    with open_alerts(tmp_path / "alerts.parquet") as alerts:
        alerts.write(ALERTS)
    one = pl.read_parquet(tmp_path / "one.parquet")
    assert one.schema == pl.read_parquet(tmp_path / "none.parquet").schema
    assert one.select("case_id", "trace", "score").row(0) == (FORMULA, ["+a", "b"], 0.5)
    assert pl.read_parquet(tmp_path / "alerts.parquet")["case_id"].to_list() == [FORMULA, None]


def test_a_terminal_gets_tables_without_escapes(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    with open_verdicts(None) as verdicts, open_alerts(None) as alerts:
        verdicts.write([Verdict(*FACTS)])
        alerts.write(ALERTS)
    output = capsys.readouterr().out
    assert "VERDICT" in output and "\x1b" not in output and output.count(r"\x1b[2J[bold]") == 2
