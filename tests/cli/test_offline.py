import json

import pytest

from casewatch.cli.main import main
from casewatch.events.writing import write_log
from tests.support.data import data_file
from tests.support.engines import case, in_order, traffic


@pytest.fixture
def log(tmp_path):
    skipping = case("x", ("order", "check", "pay", "ship", "close"), start=3000)
    write_log(in_order(traffic(400), skipping), path := tmp_path / "orders.csv")
    return path


def printed(capsys, *arguments):
    assert main(list(map(str, arguments))) == 0
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def last_verdicts(path):
    return {verdict["case_id"]: verdict for verdict in map(json.loads, path.read_text().splitlines())}


def test_score_finds_the_one_bad_case_and_writes_the_log_without_it(log, capsys):
    verdicts = printed(capsys, "score", log, "--clean", clean := log.with_name("clean.csv"))
    assert len(verdicts) == 401
    assert [(v["case_id"], v["deviations"][0]["kind"]) for v in verdicts if v["anomalous"]] == [("x", "skip")]
    assert {verdict["detector"] for verdict in verdicts} == {"isolation-forest"}
    assert clean.read_text().splitlines() == [row for row in log.read_text().splitlines() if not row.startswith("x,")]


def test_replay_warms_up_and_then_alerts_early(log, capsys):
    alerts = printed(capsys, "replay", log, "--cases", cases := log.with_name("cases.jsonl"))
    assert [(alert["subject"], alert["data"]["trace"][-1]) for alert in alerts] == [("x", "pay"), ("x", "close")]
    verdicts = last_verdicts(cases).values()
    assert len(verdicts) == 401
    assert all(0 <= verdict["score"] <= 1 for verdict in verdicts)
    assert len({verdict["model"] for verdict in verdicts}) >= 3


def test_a_given_model_is_kept_without_refresh(log, capsys):
    model = log.with_name("model.json")
    assert main(["discover", str(log), "-o", str(model)]) == 0
    capsys.readouterr()
    cases = log.with_name("cases.jsonl")
    printed(capsys, "replay", log, "--model", model, "--set", "model.refresh=false", "--cases", cases)
    used = [*last_verdicts(cases).values(), *printed(capsys, "score", log, "--model", model)]
    assert {verdict["model"] for verdict in used} == {json.loads(model.read_text())["model"]["id"]}


def test_a_log_too_short_to_warm_up_is_scored_at_its_end(tmp_path, capsys):
    write_log(in_order(traffic(3)), log := tmp_path / "short.jsonl")
    printed(capsys, "replay", log, "--cases", cases := tmp_path / "cases.jsonl")
    assert [verdict["score"] is None for verdict in last_verdicts(cases).values()] == [False] * 3


def test_every_case_of_a_real_log_ends_with_its_whole_trace(tmp_path, capsys):
    sepsis = data_file("logs/Sepsis.xes.gz")
    printed(capsys, "replay", sepsis, "--cases", cases := tmp_path / "cases.jsonl")
    whole = {verdict["case_id"]: verdict["trace"] for verdict in printed(capsys, "score", sepsis)}
    assert {case_id: verdict["trace"] for case_id, verdict in last_verdicts(cases).items()} == whole
    assert (len(whole), sum(map(len, whole.values()))) == (1050, 15_214)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["score", "{log}", "-o", "{log}"], "is the log being read"),
        (["replay", "{log}", "--cases", "{log}"], "is the log being read"),
        (["score", "{log}", "-o", "{log}.docx"], "its name must end in"),
        (["score", "{log}", "--model", "{log}"], "not a casewatch model"),
        (["score", "{log}", "--set", "cases.timeout=1"], "did you mean cases.idle_timeout"),
        (["score", "{log}.missing"], "No such file"),
    ],
)
def test_a_slip_gets_one_line_and_costs_nothing(log, capsys, arguments, message):
    before = log.read_bytes()
    assert main([argument.format(log=log) for argument in arguments]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert log.read_bytes() == before
