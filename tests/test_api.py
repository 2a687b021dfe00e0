import json
import re
from datetime import UTC, datetime

import pandas as pd
import pytest

import casewatch
from casewatch.cli.main import main
from tests.support.data import ROOT


def test_the_documented_examples_run_and_agree_with_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "library.md").read_text()
    assert main(re.search(r"`casewatch (simulate .*?)`", page)[1].split()) == 0
    names = {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    assert main(["score", "claims.csv", "-o", "verdicts.jsonl"]) == 0
    printed = [json.loads(line) for line in (tmp_path / "verdicts.jsonl").read_text().splitlines()]
    assert names["verdicts"].score.tolist() == [verdict["score"] for verdict in printed]
    assert len(names["worst"]) == 3
    assert {alert.subject for alert in names["alerts"]} >= set(names["worst"].case_id)


def test_a_refusal_points_at_the_event_that_was_handed_over():
    monitor = casewatch.Monitor(casewatch.configure({"limits.case_events": 1}))
    event = {"case_id": 7, "activity": "order", "timestamp": datetime(2027, 1, 1, tzinfo=UTC)}
    output = monitor.process([b"{", event, event | {"timestamp": pd.NaT}, event])
    assert [refusal.index for refusal in output.refusals] == [0, 2, 3]
    assert [(verdict.case_id, verdict.trace) for verdict in monitor.tick(5).verdicts] == [("7", ["order"])]


def test_a_bad_row_of_a_frame_is_not_dropped_in_silence():
    frame = pd.DataFrame({"case_id": ["1", None], "activity": ["a", "b"], "timestamp": ["2027-01-01T09:00:00Z"] * 2})
    with pytest.warns(UserWarning, match="row 2"):
        assert casewatch.score(frame).trace.tolist() == [["a"]]


def test_read_model_takes_a_drawing(tmp_path):
    frame = pd.DataFrame({"case_id": "1", "activity": ["a", "b"], "timestamp": ["2027-01-01", "2027-01-02"]})
    frame.to_csv(tmp_path / "log.csv", index=False)
    assert main(["discover", str(tmp_path / "log.csv"), "-o", str(tmp_path / "drawn.bpmn")]) == 0
    model = casewatch.read_model(tmp_path / "drawn.bpmn")
    assert casewatch.score(frame.assign(activity=["b", "a"]), model=model).anomalous.tolist() == [True]
