"""`discover`, and drawn models and rules, through the commands."""

import csv
import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from lxml import etree

from casewatch.cli.main import main
from casewatch.model.file import read_model
from casewatch.process.formats.reading import read_net
from tests.support.nets import REQUESTS, complete_traces, flows_xml, requests_log, write_bpmn


def write_log(path, cases):
    """One case after another. A step is an activity, or an activity and its user."""
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["case_id", "activity", "timestamp", "user", "end"])
        time = datetime(2026, 1, 5, tzinfo=UTC)
        for number, case in enumerate(cases):
            for position, step in enumerate(case, 1):
                time += timedelta(minutes=1)
                writer.writerow([f"c{number}", step[0], time.isoformat(), step[1:] or "ann", position == len(case)])
    return str(path)


def test_one_search_is_written_in_every_format(tmp_path, capsys):
    log = write_log(tmp_path / "log.csv", requests_log())
    outputs = [word for suffix in ("json", "pnml", "bpmn", "svg") for word in ("-o", str(tmp_path / f"m.{suffix}"))]
    assert main(["discover", log, *outputs, "--effort", "0.5", "--plot", str(tmp_path / "plot.svg")]) == 0
    assert re.search("by csa: fitness 1.000.*; 100.0% of the cases fit", capsys.readouterr().err)
    drawn = [read_net(tmp_path / name) for name in ("m.pnml", "m.bpmn")]
    for net in (read_model(str(tmp_path / "m.json")).graph.net, *drawn):
        assert complete_traces(net, 9) == complete_traces(REQUESTS, 9)
    assert set("abcdefgh") <= {text.text for text in etree.parse(tmp_path / "m.svg").iter("{*}text")}
    assert len(etree.parse(tmp_path / "plot.svg").find("{*}polyline").get("points").split()) == 400


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "m.png"], "cannot tell the format of m.png"),
        (["-o", "nowhere/m.svg"], "no folder nowhere"),
        (["-o", "m.svg", "--miner", "alpha"], "discovery.miner"),
        (["-o", "m.svg", "--miner", "split", "--plot", "p.svg"], "--plot shows an annealing search"),
        (["-o", "m.svg", "--model", "gone.bpmn"], "cannot read the model gone.bpmn"),
    ],
)
def test_a_slip_is_refused_before_the_search(options, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["discover", write_log(tmp_path / "log.csv", ["ab"]), *options]) == 2
    assert message in capsys.readouterr().err


def test_a_common_breach_alerts_from_the_first_case_and_after_every_refresh(tmp_path, capfd):
    drawn = write_bpmn(tmp_path, flows_xml("start a or1 b or2 d end; or1 c or2"))
    config = tmp_path / "casewatch.toml"
    config.write_text('[[rules]]\nactivity = "d"\nallow = { user = ["ann"] }\n')
    cases = ["ad", ["a", "b", "dbob"], "acbd", "ad", ["a", "b", "dbob"], "abd"] * 150
    log, verdicts = write_log(tmp_path / "log.csv", cases), tmp_path / "verdicts.jsonl"
    assert main(["replay", log, "--model", str(drawn), "--config", str(config), "--cases", str(verdicts)]) == 0
    alerts = [json.loads(line) for line in capfd.readouterr().out.splitlines()]
    wrong = {f"c{number}" for number in range(len(cases)) if number % 3 != 2}
    assert {alert["subject"] for alert in alerts if alert["type"].startswith("casewatch.case.")} >= wrong
    latest = {verdict["case_id"]: verdict for verdict in map(json.loads, verdicts.read_text().splitlines())}
    assert {case for case, verdict in latest.items() if verdict["anomalous"]} == wrong
    assert len({verdict["model"] for verdict in latest.values()}) > 1
    assert [latest[case]["deviations"][0]["kind"] for case in ("c0", "c1", "c897", "c898")] == ["skip", "attribute"] * 2
