"""Columns that hold a time of day, an order or a lifecycle are used, or a note says that they are not."""

import csv
import io
import json

import pandas as pd
import polars as pl
import pytest

from casewatch.errors import InputError
from casewatch.events.files.frames import events_from_frame
from casewatch.events.rows import in_time_order
from casewatch.settings import Settings
from tests.support.logs import microseconds, read

D = "2026-05-20"


def read_as(kind, directory, lines, **settings):
    """Lines are separated by bars, and get the case and the activity's name."""
    header, *rows = lines.split("|")
    text = "\n".join([f"case,activity,{header}", *(f"k,{row}" for row in rows)]) + "\n"
    if kind == "jsonl":
        text = "".join(json.dumps(row) + "\n" for row in csv.DictReader(io.StringIO(text)))
    return read(directory, text, f"log.{kind}", **settings)


def trace(log):
    return " ".join(in_time_order(log.events).activities)


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (f"Date,Hour|b,{D},14:00|a,{D},8:30", "a b"),
        (f"date,hour|b,{D},14|a,{D},8", "a b"),
        (f"date,hour,minute|b,{D},8,30|a,{D},8,5", "a b"),
        ("Time,Date|b,1:00 PM,20/05/2026|a,9:00 AM,20/05/2026", "a b"),
        (f"timestamp,Uhrzeit|b,{D} 00:00:00,14:00:05|a,{D} 00:00:00,14:00:01", "a b"),
        ("event date,event time|b,20260520,140000|a,20260520,083000", "a b"),
        (f"start date,start time,end date,end time|a,{D},08:00,{D},12:00|b,{D},09:00,{D},10:00", "a+start b+start b a"),
        (f"start,complete|a,{D} 08:00,{D} 12:00|b,{D} 09:00,{D} 10:00", "a+start b+start b a"),
        (f"started_at,finished|a,{D} 08:00,{D} 12:00|b,{D} 09:00,NULL", "a+start b+start a"),
        (f"start time,end time|a,{D} 08:00,NA|b,NaT,{D} 10:00", "a+start b"),
        (f"timestamp,lifecycle_id|a,{D} 08:00,start|a,{D} 09:00,complete", "a+start a"),
        (f"timestamp,Lifecycle ID|a,{D} 08:00,start|a,{D} 09:00,on hold", "a+start a+on hold"),
        (f"timestamp,|a,{D} 08:00,1|b,{D} 09:00,2", "a b"),
        (f"timestamp,registration_type|a,{D} 08:00,START|a,{D} 09:00,COMPLETE", "a+start a"),
        *((f"timestamp,{name}|b,{D},20|c,2026-05-21,1|a,{D},3", "a b c") for name in ("Sorting", ".order", "seq_no")),
        (f"timestamp,seq|b,{D},x|a,{D},w", "b a"),
        (f"timestamp|b,{D}T08:00:00.0000002Z|a,{D}T10:00:00.00000015+02:00", "a b"),
        ("timestamp|b,1779264000000000900|a,1779264000000000100", "a b"),
        ("timestamp|b,1779264000.000001100|a,1779264000.000000900", "a b"),
        (f"timestamp,hour|b,{D} 08:10,9|a,{D} 08:20,8", "b a"),
    ],
)
def test_the_column_is_used(tmp_path, kind, lines, expected):
    log = read_as(kind, tmp_path, lines)
    assert (trace(log), log.refusals, log.notes) == (expected, [], [])


def test_a_lifecycle_is_found_in_a_long_log_whose_rows_take_turns(tmp_path):
    log = read_as("csv", tmp_path, "timestamp,state" + f"|a,{D} 08:00,start|a,{D} 09:00,complete" * 1500)
    assert log.mapping.roles["lifecycle"] == ("state",)


def test_a_date_and_its_hour_give_the_time_in_the_zone(tmp_path):
    log = read_as("csv", tmp_path, f"date,hour|a,{D},8", timezone="Europe/Vienna")
    assert log.events.times.tolist() == [microseconds(f"{D}T06:00:00Z")] and not log.events.attributes


@pytest.mark.parametrize(
    ("lines", "setting", "value", "expected"),
    [
        (f"date,slot|b,{D},14:00|a,{D},08:30", "timestamp", '["date", "slot"]', "a b"),
        (f"date,logged|b,{D},{D} 14:00|a,{D},{D} 08:30", "timestamp", "logged", "a b"),
        (f"timestamp,begun_start|a,{D} 09:00,{D} 08:00", "start_timestamp", "begun_start", "a+start a"),
        (f"timestamp,position|b,{D} 08:00,2|a,{D} 08:00,1", "order", "position", "a b"),
        (f"timestamp,phase|a,{D} 08:00,begin|a,{D} 09:00,end", "lifecycle", "phase", "a+begin a+end"),
    ],
)
def test_a_doubtful_column_gets_a_note_and_the_setting_that_it_names_works(tmp_path, lines, setting, value, expected):
    [note] = read_as("csv", tmp_path, lines).notes
    assert f"fields.{setting}" in note
    log = read_as("csv", tmp_path, lines, **{f"fields__{setting}": value})
    assert (trace(log), log.notes) == (expected, [])


def test_a_frames_nanoseconds_order_its_events():
    times = pd.to_datetime([f"{D} 08:00:00.000000900", f"{D} 08:00:00.000000100"])
    frame = pd.DataFrame({"case": [1, 1], "activity": ["b", "a"], "timestamp": times})
    assert [trace(events_from_frame(one, Settings())) for one in (frame, pl.from_pandas(frame))] == ["a b"] * 2


def test_xes_without_times_keeps_its_order_and_is_not_timed(tmp_path):
    events = "".join(f'<event><string key="concept:name" value="{name}"/></event>' for name in "bab")
    log = read(tmp_path, f"<log><trace>{events}</trace></log>")
    assert trace(log) == "b a b" and "timing is not judged" in log.notes[0]
    assert not log.fitting(Settings()).timing.durations


@pytest.mark.parametrize(
    "content",
    [
        '{"ocel:events": {"e1": {"ocel:activity": "a"}}}',
        json.dumps({"objectTypes": [], "events": []}, indent=2),
        "<log><object-types/><events><event/></events></log>",
        f"ocel:eid,ocel:activity,ocel:timestamp,ocel:type:order\n1,a,{D},x\n",
    ],
)
def test_an_object_centric_log_is_named_with_what_to_do(tmp_path, content):
    with pytest.raises(InputError, match=r"OCEL.*flatten"):
        read(tmp_path, content)
