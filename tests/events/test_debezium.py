import json

import pytest

from casewatch.cases.whole_log import traces_of
from casewatch.settings import Settings
from tests.support.logs import NOON, decode, listed, microseconds
from tests.support.registry import StubRegistry, avro_encoder

MS = microseconds(NOON) // 1000
DEBEZIUM = {"fields__preset": "debezium", "fields__case_id": "id"}


def change(status, before=None, op="u", place=None, **row):
    source = {"ts_ms": MS, "table": "orders"} | (place or {})
    before = before and {"id": 1, "status": before}
    return {"op": op, "before": before, "after": {"id": 1, "status": status} | row, "source": source, "ts_ms": MS + 5}


@pytest.mark.parametrize("times", [1, 100])
def test_an_update_that_keeps_the_status_is_no_step(times):
    changes = [change("new", op="c"), change("new", "new", note="x"), change("paid", "new"), change("paid")]
    changes += [change("paid", op="r"), change("paid", "paid", end=True)]
    decoded = decode(changes * times, **DEBEZIUM)
    assert decoded.filtered == times and decoded.indexes[:5].tolist() == [0, 2, 3, 4, 5]
    assert decoded.events.restates[:5].tolist() == [False, False, True, True, True]


def test_without_the_row_before_assembly_drops_a_repeated_status_and_a_redelivery():
    statuses = ["new", "new", "paid", "paid", "new"]
    changes = [change(status, place={"lsn": at, "ts_ms": MS + at}) for at, status in enumerate(statuses)]
    traces = traces_of(decode([*changes, changes[2]], **DEBEZIUM).events, Settings())
    assert [traces.vocabulary.activities[code] for code in traces.activities] == ["new", "paid", "new"]


def test_an_update_is_a_step_when_the_activity_is_not_the_rows():
    decoded = decode([change("new", "new")] * 2, **DEBEZIUM, fields__activity='["$table", "$op"]')
    assert decoded.events.activities == ["orders+u"] * 2 and decoded.events.restates is None


@pytest.mark.parametrize(
    ("place", "moved"),
    [
        ({"lsn": 33_000_000, "txId": 7}, {"lsn": 33_000_100}),
        ({"file": "mysql-bin.000003", "pos": 154, "row": 0}, {"row": 1}),
        ({"commit_lsn": "27:758:5", "change_lsn": "27:758:3", "event_serial_no": 1}, {"event_serial_no": 2}),
        ({"scn": "2122185", "rs_id": "0x1", "ssn": 0}, {"scn": "2122186"}),
        ({"ord": 1}, {"ts_ms": MS + 1000}),
    ],
)
def test_a_redelivery_has_the_id_of_the_first_and_no_other_change_has(place, moved):
    first, later = change("paid", place=place), change("paid", place=place | moved)
    ids = decode([first, first | {"ts_ms": MS + 99}, later, change("sent", place=place)], **DEBEZIUM).events.event_ids
    assert ids[0] == ids[1] and len(set(ids)) == 3


COLUMNS = {  # Connect's type and name; the value in JSON and in Avro; and what it means
    "total": ("bytes", "org.apache.kafka.connect.data.Decimal", "LxI=", b"/\x12", 120.5),
    "refund": ("bytes", "org.apache.kafka.connect.data.Decimal", "/w==", b"\xff", -0.01),
    "day": ("int", "io.debezium.time.Date", 20526, 20526, "2026-03-14"),
    "seen": ("long", "io.debezium.time.MicroTimestamp", MS * 1000, MS * 1000, "2026-03-14T11:00:00Z"),
    "slot": ("long", "io.debezium.time.MicroTime", 34_200_000_000, 34_200_000_000, "09:30:00"),
}
MEANT = {name: column[4] for name, column in COLUMNS.items()} | {"rate": 1.205}
VARIABLE = "io.debezium.data.VariableScaleDecimal"


@pytest.mark.parametrize("rate", [None, {"scale": 4, "value": "LxI="}])
def test_the_json_converters_schema_gives_decimals_and_dates(rate):
    fields = [{"field": n, "type": c[0], "name": c[1], "parameters": {"scale": "2"}} for n, c in COLUMNS.items()]
    fields.append({"field": "rate", "type": "struct", "name": VARIABLE})
    row = {name: column[2] for name, column in COLUMNS.items()} | {"rate": rate}
    message = {"schema": {"fields": [{"field": "after", "fields": fields}]}, "payload": change("new", **row)}
    decoded = decode([None, *[message] * 300], **DEBEZIUM, timezone="Europe/Vienna")
    assert listed(decoded.events)[-1][-1] == {name: value for name, value in MEANT.items() if rate or name != "rate"}


@pytest.mark.parametrize("rate", [None, {"scale": 4, "value": b"/\x12"}])
def test_the_avro_converters_schema_gives_the_same(rate):
    def record(name, types):
        return {"type": "record", "name": name, "fields": [{"name": n, "type": kind} for n, kind in types.items()]}

    types = {n: {"type": c[0], "connect.name": c[1], "connect.parameters": {"scale": "2"}} for n, c in COLUMNS.items()}
    types["rate"] = ["null", record("Scaled", {"scale": "int", "value": "bytes"}) | {"connect.name": VARIABLE}]
    row = record("Value", {"id": "int", "status": "string"} | types)
    source = record("Source", {"ts_ms": "long", "table": "string"})
    schema = record("Envelope", {"before": ["null", row], "after": ["null", "Value"], "source": source, "op": "string"})
    encode, values = avro_encoder(schema), {name: column[3] for name, column in COLUMNS.items()}
    update = change("new", **values, rate=rate)
    changes = [update, update | {"before": update["after"]}, update | {"op": "d", "after": None}]
    with StubRegistry() as registry:
        frame = registry.register(schema)
        settings = DEBEZIUM | {"timezone": "Europe/Vienna", "fields__schema_registry": registry.url}
        decoded = decode([frame + encode(one) for one in changes], **settings)
    assert listed(decoded.events)[0][-1] == {name: value for name, value in MEANT.items() if rate or name != "rate"}
    assert (decoded.filtered, [refusal.cause for refusal in decoded.refusals]) == (1, ["envelope"])


def test_without_a_schema_a_date_is_days_and_a_setting_gives_a_decimals_scale():
    message = change("new", day=20526, total="LxI=", rate={"scale": 4, "value": "LxI="})
    decoded = decode([message], **DEBEZIUM, fields__timestamp="day", fields__decimals__total="2")
    assert listed(decoded.events) == [
        ("1", "new", microseconds("2026-03-14T00:00:00Z"), False, None, {"total": 120.5, "rate": 1.205})
    ]


def test_mongodb_documents_are_json_text():
    document = {"_id": {"$oid": "5f1"}, "status": "sent", "n": {"$numberLong": "3"}, "due": {"$date": MS}}
    base = {"op": "u", "after": json.dumps(document), "source": {"ts_ms": MS, "collection": "orders"}}
    updates = [{"updatedFields": json.dumps(fields)} for fields in ({"n": 3}, {"status": "paid"})]
    decoded = decode([base | {"op": "c"}, *(base | {"updateDescription": update} for update in updates)], **DEBEZIUM)
    assert [(row[0], row[1], row[-1]) for row in listed(decoded.events)] == [
        ("5f1", status, {"n": 3, "due": NOON}) for status in ("sent", "paid")
    ]
    assert decoded.filtered == 1
