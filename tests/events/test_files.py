import gzip
import io
import json
from datetime import date, datetime, time

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from casewatch.cases.whole_log import traces_of
from casewatch.errors import InputError
from casewatch.events.files.frames import events_from_frame
from casewatch.events.files.reading import read_log
from casewatch.settings import Settings
from tests.support.data import data_file
from tests.support.logs import NOON, event, listed, microseconds, read

CLEAN = "case_id,activity,timestamp,user,cost\n1,prüfen,2026-03-14 12:00:00,Zoë,1.5\n2,pay,2026-03-02 08:30:00,Bo,20\n"
EXPECTED = [
    ("1", "prüfen", microseconds(NOON), False, None, {"user": "Zoë", "cost": 1.5}),
    ("2", "pay", microseconds("2026-03-02T08:30Z"), False, None, {"user": "Bo", "cost": 20}),
]
HEADER = ["case_id", "activity", "timestamp", "user", "cost"]
ROWS = [[1, "prüfen", datetime(2026, 3, 14, 12), "Zoë", 1.5], [2, "pay", datetime(2026, 3, 2, 8, 30), "Bo", 20]]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
LINES = "".join(json.dumps(record, default=str) + "\n" for record in RECORDS)


def workbook(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return buffer.getvalue()


def parquet(frame):
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    return buffer.getvalue()


SAVED = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "byte-order mark and Windows line ends": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old Mac line ends": CLEAN.replace("\n", "\r").rstrip(),
    "semicolons and decimal commas": "sep=;\n" + CLEAN.replace(",", ";").replace("1.5", "1,50"),
    "bars and spaces": CLEAN.replace(",", " | "),
    "title": 'Orders, March; "draft\nExported:,today,by,me\n\n' + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,,\n  \n\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "header spelling": CLEAN.replace("case_id,activity,timestamp,user", "CASE ID , Activity,Time Stamp,user "),
    "index column": "," + CLEAN.replace("\n", "\n0,", 2),
    "JSON Lines": "\ufeff" + LINES.replace("\n", "\r\n\n"),
    "JSON Lines with Python's NaN": LINES.replace("}", ', "other": NaN}'),
    "JSON array": json.dumps(RECORDS, default=str, indent=2),
    "Parquet": parquet(pl.DataFrame(RECORDS)),
    "xlsx": workbook(About=[["Notes"]], Log=[["Orders"], [], HEADER, ROWS[0], [], ROWS[1]]),
}


@pytest.mark.parametrize("kind", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(kind, tmp_path):
    log = read(tmp_path, SAVED[kind], "export")
    assert listed(log.events) == EXPECTED and not log.refusals and not log.notes


def test_frames_and_records_give_the_same_events():
    aware = pd.DataFrame(RECORDS).astype({"cost": "float32", "user": "category", "case_id": float}).set_index("case_id")
    aware["timestamp"] = aware["timestamp"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    for frame in (
        pd.DataFrame(RECORDS).assign(gap=pd.NA),
        aware,
        pl.DataFrame(RECORDS).lazy(),
        pl.from_pandas(aware.reset_index()),
    ):
        assert listed(events_from_frame(frame, Settings()).events) == EXPECTED


def test_nested_fields_have_the_same_paths_everywhere(tmp_path):
    records = [event(order={"total": 5, "lines": [1]})]
    logs = [events_from_frame(library.DataFrame(records), Settings()) for library in (pd, pl)]
    logs += [read(tmp_path, parquet(pl.DataFrame(records)))]
    assert [log.events.attributes for log in logs] == [{"order.total": [5]}] * 3


def test_another_encoding_is_named_and_can_be_set(tmp_path):
    with pytest.raises(InputError, match=r"fields\.encoding"):
        read(tmp_path, CLEAN.encode("cp1252"))
    assert listed(read(tmp_path, CLEAN.encode("cp1252"), fields__encoding="cp1252").events) == EXPECTED


def test_bad_rows_are_reported_by_line(tmp_path):
    rows = [
        f'1,"two\nlines",{NOON}',
        "",
        f"1,a,b,{NOON}",
        "1,a",
        f",a,{NOON}",
        "1,a,never",
        f'1,"a"b,{NOON}',
        f"1,z,{NOON}",
    ]
    log = read(tmp_path, "Title\ncase,activity,timestamp\n" + "\n".join(rows))
    assert log.events.activities == ["two\nlines", "z"]
    assert [refusal.index for refusal in log.refusals] == [6, 7, 8, 9, 10]
    log = read(tmp_path, f"{LINES}\n{{oops\n[]\n{' ' * 300}1\n{LINES}", limits__message_bytes=200)
    assert [(r.index, r.cause) for r in log.refusals] == [(4, "not-json"), (5, "not-an-object"), (6, "message-size")]
    assert len(log.events) == 4
    assert read(tmp_path, workbook(Log=[[], HEADER, ROWS[0], [], ["Total"]])).refusals[0].index == 5


def test_two_sheets_of_events_need_a_choice(tmp_path):
    book = workbook(March=[HEADER, ROWS[0]], April=[HEADER, ROWS[1]])
    with pytest.raises(InputError, match=r"'March' and 'April'.*fields\.sheet"):
        read(tmp_path, book)
    assert listed(read(tmp_path, book, fields__sheet="April").events) == EXPECTED[1:]


def test_date_and_time_cells_join(tmp_path):
    book = workbook(Log=[["case", "activity", "date", "time"], [1, "a", date(2026, 3, 14), time(12)]])
    assert read(tmp_path, book, fields__timestamp='["date", "time"]').events.times.tolist() == [microseconds(NOON)]


def test_ties_keep_the_order_of_the_file_or_of_the_sorting_column(tmp_path):
    rows = "1,ship,2026-05-02,1\n1,check,2026-05-01,20\n1,order,2026-05-01,3\n1,check,2026-05-01,30\n"
    for last, expected in (("rank", "check order check ship"), ("_SORTING", "order check check ship")):
        events = read(tmp_path, f"_CASE_KEY,ACTIVITY_EN,EVENTTIME,{last}\n{rows}").events
        assert traces_of(events, Settings()).names(0) == expected.split()


def test_xes_attributes_keep_their_event_however_late_they_first_come(tmp_path):
    step = f'<string key="concept:name" value="a"/><date key="time:timestamp" value="{NOON}"/>'
    events = [f'<event>{step}<int key="n{n // 1000}" value="{n}"/></event>' for n in range(3000)]
    xes = f'<log><trace>{"".join(events)}<string key="concept:name" value="c"/></trace></log>'
    rows = listed(read(tmp_path, xes.encode()).events)
    assert [(row[0], row[-1]) for row in rows] == [("c", {f"n{n // 1000}": n}) for n in range(3000)]


def test_xes_case_attributes_nesting_and_odd_values(tmp_path):
    xes = """<?xml version="1.0" encoding="ISO-8859-1"?>
    <log xmlns="http://www.xes-standard.org/"><global scope="event"><string key="user" value="?"/></global>
    <trace><list key="tags"><string key="tag" value="x"/></list>
      <event><id value="pr&#252;fen &amp; ä" key="concept:name"/><date key="time:timestamp" value="2026-03-14T13:00"/>
        <int key="size" value="many"><string key="size" value="meta"/></int><id key="ref" value="r1"/>
        <list key="parts" xml:lang="en"/></event>
      <event><string key="concept:name" value="b"/><date key="time:timestamp" value="never"/></event>
      <string key="concept:name" value="007"/><float key="amount" value="1.0E3"/></trace>
    <trace/></log>"""
    log = read(tmp_path, xes.encode("latin-1"), timezone="Europe/Paris")
    attributes = {"case:amount": 1000, "size": "many", "ref": "r1"}
    assert listed(log.events) == [("007", "prüfen & ä", microseconds(NOON), False, None, attributes)]
    assert [refusal.index for refusal in log.refusals] == [7] and log.notes == [
        "traces without events, which are left out: 1"
    ]


@pytest.mark.parametrize(
    ("name", "cases", "events"),
    [
        ("Sepsis", 1050, 15_214),
        ("Helpdesk", 4580, 21_348),
        ("BPIC13_closed_problems", 1487, 6660),
        ("BPIC20_PrepaidTravelCost", 2099, 18_246),
        ("Receipt", 1434, 8577),
        ("BPIC12", 13_087, 262_200),
        ("BPIC15_1", 1199, 52_217),
        ("Road_Traffic_Fine_Management_Process", 150_370, 561_470),
    ],
)
def test_a_public_log_gives_its_published_counts(name, cases, events):
    log = read_log(data_file(f"logs/{name}.xes.gz"), Settings())
    assert (len(set(log.events.case_ids)), len(log.events), log.refusals) == (cases, events, [])
    assert [note.partition(" looks like")[0] for note in log.notes] == ["'dateFinished'"] * (name == "BPIC15_1")
