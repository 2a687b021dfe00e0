import pytest

from casewatch.errors import InputError
from casewatch.events.mapping import choose_mapping
from tests.support.cases import settings_with
from tests.support.logs import NOON, decode, event, listed, microseconds, read

XES = "case:concept:name,concept:name,time:timestamp"


def mapping_of(header, **settings):
    return choose_mapping(header.split(","), settings_with(**settings).fields)


@pytest.mark.parametrize(
    ("header", "roles", "attributes"),
    [
        (f"{XES},Activity,@@index,org:resource,case:Activity", XES, ["org:resource", "case:Activity"]),
        (
            "Case ID,Activity,Resource,Start Timestamp,Complete Timestamp,Variant,Variant index",
            "Case ID,Activity,Complete Timestamp,Start Timestamp",
            ["Resource"],
        ),
        ("_CASE_KEY,ACTIVITY_EN,EVENTTIME,_SORTING,USER_TYPE", "_CASE_KEY,ACTIVITY_EN,EVENTTIME", ["USER_TYPE"]),
        ("Case_ID,Activity,Start_Time,End_Time,Role", "Case_ID,Activity,End_Time,Start_Time", ["Role"]),
        ("caseId,activityName,timeStamp,variant", "caseId,activityName,timeStamp", ["variant"]),
        (f"{XES},org:resource,Resource,case:variant,case:variant-index,case:creator", XES, ["org:resource"]),
        ("case,task,start,end", "case,task,end,start", []),
        ("case,activity,start time", "case,activity,start time", []),
        (
            "case,activity,timestamp,end,startDate,date,task",
            "case,activity,timestamp,end",
            ["startDate", "date", "task"],
        ),
    ],
)
def test_the_names_of_usual_exports_are_recognised(header, roles, attributes):
    mapping = mapping_of(header)
    assert ",".join(name for names in mapping.roles.values() for name in names) == roles
    assert list(mapping.attributes) == attributes


@pytest.mark.parametrize(
    ("header", "advice"),
    [
        ("order,activity,timestamp", "fields.case_id"),
        ("case_id,case,activity,timestamp", "fields.case_id"),
        ("case_id,task,action,timestamp", "fields.activity"),
        ("case_id,activity,timestamp,end time", "fields.timestamp"),
        ("case_id,activity,Time,Date", "fields.timestamp=['Date', 'Time']"),
        ("specversion,type,subject,time", "fields.preset=cloudevents"),
    ],
)
def test_two_candidates_or_none_lists_the_columns_and_the_setting(header, advice):
    with pytest.raises(InputError) as refusal:
        mapping_of(header)
    assert advice in str(refusal.value)
    assert all(repr(name) in str(refusal.value) for name in header.split(","))


def test_a_setting_wins_and_a_misspelt_one_is_refused():
    mapping = mapping_of("Order No,case_id,activity,timestamp", fields__case_id="order_no")
    assert mapping.roles["case_id"] == ("Order No",) and list(mapping.attributes) == ["case_id"]
    with pytest.raises(InputError, match="no field 'ordr'"):
        mapping_of("order,case_id,activity,timestamp", fields__case_id="ordr")


def test_paths_the_key_the_record_time_and_joined_fields():
    fields = {"case_id": "$key", "activity": '["step.name", "step.result"]', "timestamp": "$record_time"}
    message = {"step": {"name": "check", "result": "passed"}, "order": {"total": 5, "lines": [1]}}
    settings = {f"fields__{role}": name for role, name in fields.items()}
    decoded = decode([message] * 5, [b"007", b'"a"', (7).to_bytes(8), None, b"b"], [1500, 0, 1, 1, -1], **settings)
    assert listed(decoded.events)[0] == ("007", "check+passed", 1_500_000, False, None, {"order.total": 5})
    assert decoded.events.case_ids == ["007", "a", "7"]
    assert [(refusal.index, refusal.cause) for refusal in decoded.refusals] == [
        (3, "missing-field"),
        (4, "missing-field"),
    ]


def test_an_activity_may_lack_a_part_but_a_case_id_may_not(tmp_path):
    fields = {"fields__case_id": '["site", "order"]', "fields__activity": '["step", "result"]'}
    row = {"site": "x", "order": 1, "step": "check", "timestamp": NOON}
    decoded = decode([row | {"result": "ok"}, row, row | {"site": ""}], **fields)
    assert (decoded.events.case_ids, decoded.events.activities) == (["x+1"] * 2, ["check+ok", "check"])
    with pytest.raises(InputError, match="no field 'result'"):
        read(tmp_path, f"site,order,step,timestamp\nx,1,check,{NOON}\n", **fields)


def test_a_case_id_inside_a_json_key():
    keys = [b'{"id": 4}', b'{"schema": {}, "payload": {"id": 5}}']
    assert decode([event()] * 2, keys, fields__case_id="$key.id").events.case_ids == ["4", "5"]


def test_a_date_and_a_time_column_join(tmp_path):
    log = read(tmp_path, "case,activity,date,time\n1,a,14.03.2026,12:00\n", fields__timestamp='["date", "time"]')
    assert log.events.times.tolist() == [microseconds(NOON)]


def test_exclusion_covers_spellings_paths_and_case_attributes():
    message = event(Email="a", patient={"name": "b", "age": 3}, contact={"email": "c"}, card_no=1, user="u")
    message["case:email"] = "d"
    assert decode([message], fields__exclude="email,patient,card*").events.attributes == {"user": ["u"]}
    assert decode([message], fields__include="patient.age").events.attributes == {"patient.age": [3]}


def test_a_misspelt_exclusion_is_noted(tmp_path):
    log = read(tmp_path, f"case,activity,timestamp,email\n1,a,{NOON},x\n", fields__exclude="emial")
    assert log.notes == ["fields.exclude names 'emial', which matches no field; did you mean 'email'?"]


def test_cloud_events_in_structured_and_binary_mode():
    envelope = {"specversion": "1.0", "id": "9", "source": "/shop", "type": "paid", "subject": "A", "time": NOON}
    messages = [
        envelope | {"data": {"amount": 3}, "traceparent": "00-1"},
        envelope | {"data_base64": "eyJjYXNlX2lkIjogIkIifQ=="},  # {"case_id": "B"}
        event(),
    ]
    time = microseconds(NOON)
    assert listed(decode(messages, fields__preset="cloudevents").events) == [
        ("A", "paid", time, False, "/shop 9", {"amount": 3}),
        ("B", "paid", time, False, "/shop 9", {}),
        ("1", "order", time, False, None, {}),
    ]
    named = decode(messages[:1], fields__preset="cloudevents", fields__case_id="data.amount", fields__activity="source")
    assert (named.events.case_ids, named.events.activities) == (["3"], ["/shop"])


def test_debezium_changes_with_and_without_a_schema():
    change = {"op": "u", "before": {"status": "new"}, "after": {"id": 4, "status": "paid", "total": 9}}
    change |= {"source": {"ts_ms": microseconds(NOON) // 1000, "table": "orders"}, "ts_ms": 1}
    messages = [change, {"schema": {"fields": []}, "payload": change}, change | {"op": "d", "after": None}, None]
    decoded = decode(messages, fields__preset="debezium", fields__case_id="id")
    assert listed(decoded.events) == [("4", "paid", microseconds(NOON), False, None, {"total": 9})] * 2
    assert [refusal.cause for refusal in decoded.refusals] == ["envelope", "empty"]
