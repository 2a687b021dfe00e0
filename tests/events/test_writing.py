import csv
import json

import pytest

from casewatch.errors import InputError
from casewatch.events.files.reading import read_log
from casewatch.events.wire.decoding import Decoder
from casewatch.events.writing import event_messages, write_log, write_log_without
from casewatch.settings import Settings
from tests.support.cases import batch_of, settings_with
from tests.support.data import data_file
from tests.support.logs import NOON, event, listed

SUFFIXES = ["csv", "tsv.gz", "jsonl", "xes", "parquet"]
EVENTS = batch_of(
    [
        ("007", "pay+start", 0, {"user": "=1+1", "amount": -2.5, "case:tier": "gold", "event_id": "a"}),
        ("007", "pay", 0.000001, {"user": "'@ann", "amount": "n/a", "case:tier": "gold", "end": True}),
        (
            "NA",
            'Say "<ü>",\nok+In Progress',
            60,
            {"amount": 2**60 + 1, "due": "2026-03-14T12:00:00.250Z", "ok": "true"},
        ),
    ]
)


def through_file(events, path):
    write_log(events, path)
    return listed(read_log(path, Settings()).events)


def through_messages(events, settings):
    keys, values = event_messages(events, 0, len(events), settings.fields)
    return listed(Decoder(settings).decode(values, keys).events)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_awkward_events_read_back_from_every_format(suffix, tmp_path):
    assert through_file(EVENTS, tmp_path / f"log.{suffix}") == listed(EVENTS)


@pytest.mark.parametrize(
    "choice",
    [
        {},
        {"fields__case_id": "order.id", "fields__activity": '["name", "state"]', "fields__end": "last"},
        {"fields__case_id": "$key", "fields__timestamp": '["day", "clock"]', "fields__preset": "cloudevents"},
        {"fields__timestamp_format": "%d/%m/%Y", "timezone": "Asia/Tokyo"},
        {"fields__timestamp_format": "ms", "fields__timestamp": "at"},
    ],
)
def test_messages_suit_a_daemon_with_the_same_settings(choice):
    assert through_messages(EVENTS, settings_with(**choice)) == listed(EVENTS)


def test_an_attribute_named_like_a_role_cannot_take_it_over(tmp_path):
    events = batch_of([("1", "a", 0, {"Case ID": "other", "start_time": "noon"})])
    assert through_file(events, tmp_path / "log.csv")[0][-1] == {
        "attribute:Case ID": "other",
        "attribute:start_time": "noon",
    }


@pytest.mark.parametrize("name", ["BPIC13_closed_problems", "Receipt"])
def test_a_public_log_is_the_same_in_every_format(name, tmp_path):
    events = read_log(data_file(f"logs/{name}.xes.gz"), Settings()).events
    expected = listed(events)
    for suffix in ("csv", "parquet"):
        assert through_file(events, tmp_path / f"log.{suffix}") == expected
    assert through_messages(events, Settings()) == expected


def test_a_log_without_some_cases_keeps_its_own_columns_and_spellings(tmp_path):
    rows = [
        ["Case ID", "Activity", "Start Time", "End Time", "Cost", "Variant index"],
        ["007", "=cmd()", "14.03.2026 11:00", "14.03.2026 12:00", "-1,50", "1"],
        ["8", "b", "", "14.03.2026 12:00", "2,00", "2"],
    ]
    (tmp_path / "log.csv").write_text("".join(";".join(row) + "\n" for row in rows))
    log = read_log(tmp_path / "log.csv", Settings(), keep_source=True)
    for suffix in SUFFIXES:
        assert write_log_without(log, {"8"}, tmp_path / f"clean.{suffix}") == 1
        assert listed(read_log(tmp_path / f"clean.{suffix}", Settings()).events) == listed(log.events)[:2]
    with (tmp_path / "clean.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [rows[0], ["007", "'=cmd()", *rows[1][2:]]]


def test_json_lines_without_some_cases_keep_their_nesting(tmp_path):
    records = [event(order={"lines": [1], "total": 2}), event(case_id=2, timestamp=NOON)]
    (tmp_path / "log.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    log = read_log(tmp_path / "log.jsonl", Settings(), keep_source=True)
    for suffix in SUFFIXES:
        write_log_without(log, {"2"}, tmp_path / f"clean.{suffix}")
        assert listed(read_log(tmp_path / f"clean.{suffix}", Settings()).events) == listed(log.events)[:1]
        assert write_log_without(log, {"1", "2"}, tmp_path / f"none.{suffix}") == 0
    assert json.loads((tmp_path / "clean.jsonl").read_text()) == records[0]


def test_an_unknown_suffix_is_refused_before_the_file_is_touched(tmp_path):
    with pytest.raises(InputError, match=r"\.parquet"):
        write_log(EVENTS, tmp_path / "log.xlsx")
    assert not list(tmp_path.iterdir())
