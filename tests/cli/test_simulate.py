import csv
import signal
import subprocess
import time
from datetime import datetime

import pytest

from casewatch.cli.main import main
from casewatch.events.files.reading import read_log
from casewatch.settings import Settings
from casewatch.simulation.simulator import simulate
from tests.support.daemon import CASEWATCH
from tests.support.topics import Follower, create_topic, wait_until


@pytest.mark.parametrize("name", ["claims.csv", "claims.jsonl.gz"])
def test_the_log_and_its_labels_read_back_as_simulated(tmp_path, name):
    options = ["--cases", "200", "--seed", "7", "--anomaly-rate", "0.3", "--stall-rate", "0.1", "--event-ids"]
    assert main(["simulate", "-o", str(tmp_path / name), "--labels", str(tmp_path / "labels.csv"), *options]) == 0
    events, labels = simulate(200, 0.3, 7, stall_rate=0.1, event_ids=True)
    read = read_log(tmp_path / name, Settings()).events
    assert (read.case_ids, read.activities, read.event_ids) == (events.case_ids, events.activities, events.event_ids)
    assert (read.times.tolist(), read.ends.tolist()) == (events.times.tolist(), events.ends.tolist())
    assert read.attributes == events.attributes
    with (tmp_path / "labels.csv").open() as lines:
        rows = [
            (row["case_id"], row["kind"], tuple(map(int, row["positions"].split()))) for row in csv.DictReader(lines)
        ]
    assert rows == [label[:3] for label in labels]


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ("--anomaly-rate 0.7 --stall-rate 0.4", "add up to 1"),
        ("--bootstrap 127.0.0.1:1", "--topic"),
        ("--topic claims --cases 5", "casewatch produce"),
        ("--cases 100000 --cases-per-day 1", "100 years"),
        ("-o claims.pdf", "must end in"),
        ("-o same.csv --labels same.csv", "same file"),
        ("--trouble bug:10", "--process orders"),
        ("--process orders --stall-rate 0.1", "is for claims"),
    ],
)
def test_options_that_cannot_work_get_one_line(tmp_path, monkeypatch, capsys, options, problem):
    monkeypatch.chdir(tmp_path)
    assert main(["simulate", *options.split()]) == 2
    assert problem in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("options", ["--anomaly-rate 5", "--anomaly-rate nan", "--cases 0", "--seed -1", "--rate x"])
def test_a_number_out_of_range_is_refused_with_the_range(capsys, options):
    with pytest.raises(SystemExit):
        main(["simulate", *options.split()])
    assert "number from" in capsys.readouterr().err


def test_the_feed_is_on_the_wall_clock_and_stops_cleanly(bootstrap, name):
    create_topic(bootstrap, name, 1)
    began = time.time()
    feed = subprocess.Popen([*CASEWATCH, "simulate", "--bootstrap", bootstrap, "--topic", name, "--rate", "200"])
    try:
        with Follower(bootstrap, name) as follower:
            wait_until(lambda: len(follower.records()) >= 20, "the first events")
            stamps = [datetime.fromisoformat(event["timestamp"]).timestamp() for event in follower.records()]
        assert began <= min(stamps) <= max(stamps) <= time.time()
        feed.send_signal(signal.SIGTERM)
        assert feed.wait(60) == 0
    finally:
        feed.kill()


def test_orders_have_the_troubles_that_were_asked_for(tmp_path):
    options = ["--process", "orders", "--cases", "1000", "--trouble", "bug:20:30s:0.5", "--trouble", "outage:1m:10"]
    assert main(["simulate", "-o", str(tmp_path / "o.csv"), "--labels", str(tmp_path / "labels.csv"), *options]) == 0
    events = read_log(tmp_path / "o.csv", Settings()).events
    with (tmp_path / "labels.csv").open() as lines:
        buggy = {row["case_id"] for row in csv.DictReader(lines) if row["kind"] == "bug"}
    steps = list(zip(events.case_ids, events.activities, (events.times - events.times[0]) / 1e6, strict=True))
    paid, shipped = ({case for case, step, _ in steps if step == wanted} for wanted in ("take payment", "ship"))
    assert shipped - paid == buggy and 100 < len(buggy) < 200
    assert not [seconds for _, step, seconds in steps if step == "ship" and 60 < seconds < 69]
