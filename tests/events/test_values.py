import pytest

from casewatch.errors import InputError
from tests.support.logs import NOON, decode, event, listed, microseconds, read


def column_in_file(directory, *written, **settings):
    rows = "".join(f'1;a;{NOON};"{value}"\n' for value in written)
    return read(directory, "case_id;activity;timestamp;value\n" + rows, **settings).events.attributes["value"]


CANONICAL = [
    *(("120", 120), (120, 120), ("-1.5", -1.5), ("1.2e+03", 1200), (" 7 ", 7), ("1,50", 1.5), ("1 234,5", 1234.5)),
    *(("1,234.5", 1234.5), ("1.234,5", 1234.5), ("$12.50", 12.5), ("12,50 €", 12.5), ("7%", 0.07), ("１２", 12)),
    *(("007", "007"), ("+4930123", "+4930123"), ("1e3", "1e3"), ("10.0.0.1", "10.0.0.1"), ("9" * 30, "9" * 30)),
    *(("NA", "NA"), ("n/a", "n/a"), ("", None), ("NaN", None), ("NULL", None), (None, None), ("1,234", "1,234")),
    *((True, "true"), ("TRUE", "true"), (False, "false"), (1, 1), (0, 0), ("Jo\u0308rg ", "Jörg"), ("%", "%")),
    *(("2026-03-14 13:00:00+01:00", NOON), (NOON, NOON), ("2026-03-14T12:00:00.000Z", NOON)),
    *(("2026-03-14T12:00:00.250000Z", "2026-03-14T12:00:00.250Z"), ("2026-03-14T00:00:00Z", "2026-03-14")),
]


def test_values_have_one_form_alone_and_together():
    together = decode([event(value=written) for written, _ in CANONICAL]).events.attributes["value"]
    alone = [decode([event(value=written)]).events.attributes.get("value", [None])[0] for written, _ in CANONICAL]
    assert together == alone == [value for _, value in CANONICAL]
    assert not any(isinstance(value, bool) for value in together + alone)


def test_numbers_survive_nulls_and_the_odd_word(tmp_path):
    assert column_in_file(tmp_path, "1,5", "", "unknown", "NaN", "20") == [1.5, None, "unknown", None, 20]


def test_a_column_settles_its_decimal_mark(tmp_path):
    assert column_in_file(tmp_path, "1.234", "2,5", "1,234") == [1234, 2.5, 1.234]
    assert column_in_file(tmp_path, "1.234", "2.5", "1,234") == [1.234, 2.5, 1234]
    assert column_in_file(tmp_path, "1.234", "17") == [1.234, 17]
    with pytest.raises(InputError, match=r"'value'.*1,234.*fields\.decimal_mark"):
        column_in_file(tmp_path, "1,234", "17")
    assert column_in_file(tmp_path, "1,234", "17", fields__decimal_mark=".") == [1234, 17]


def test_ids_and_activities_stay_text(tmp_path):
    words = ["NA", "007", "7", "null", "1e3", "None", "true", "NaN"]
    log = read(tmp_path, "case_id,activity,timestamp\n" + "".join(f"{word},{word},{NOON}\n" for word in words))
    assert log.events.case_ids == log.events.activities == words
    assert decode([event(case_id=case) for case in (12, "12", 12.0, " 12 ")]).events.case_ids == ["12"] * 4


def test_lifecycles_extend_the_activity():
    lifecycles = ["START", "Complete", None, "SCHEDULE", "In Progress"]
    labels = decode([event(lifecycle=lifecycle) for lifecycle in lifecycles]).events.activities
    assert labels == ["order+start", "order", "order", "order+schedule", "order+In Progress"]


def test_a_row_with_two_times_reads_as_a_start_and_a_completion(tmp_path):
    nine, ten = "2026-03-14T09:00:00Z", "2026-03-14T10:00:00Z"
    spans = [("a", nine, ten), ("instant", ten, ten), ("no start", "", ten), ("running", ten, ""), ("wrong", ten, nine)]
    log = read(tmp_path, "case,activity,start_time,end_time,user\n" + "".join(f"1,{','.join(s)},ann\n" for s in spans))
    steps = [("a", "start", nine), ("a", "complete", ten), ("instant", "start", ten), ("instant", "complete", ten)]
    steps += [("no start", "complete", ten), ("running", "start", ten)]
    pairs = decode([event(activity=name, lifecycle=step, timestamp=time, user="ann") for name, step, time in steps])
    assert listed(log.events) == listed(pairs.events)
    assert [(refusal.index, "fields.start_timestamp" in refusal.reason) for refusal in log.refusals] == [(6, True)]


def test_a_start_has_its_own_id_and_does_not_close_the_case():
    decoded = decode([event(start_timestamp="2026-03-14T11:00:00Z", event_id=5, end=True)])
    assert decoded.indexes.tolist() == [0, 0]
    assert listed(decoded.events) == [
        ("1", "order+start", microseconds("2026-03-14T11:00:00Z"), False, "5+start", {}),
        ("1", "order", microseconds(NOON), True, "5", {}),
    ]


def test_end_flags():
    decoded = decode([event(end=flag) for flag in (True, "TRUE", 1, False, "false", None, "", "later")])
    assert decoded.events.ends.tolist() == [True] * 3 + [False] * 4
    assert [(refusal.index, refusal.cause) for refusal in decoded.refusals] == [(7, "end-flag")]


@pytest.mark.parametrize(
    ("extra", "rows", "note"),
    [
        ("x", ["12.0,a,1", "12,a,1"], "'12.0' is another case than '12'"),
        ("x", ["1.23457E+11,a,1"], "has rounded case ids"),
        ("x", ["1,Pay,1", "1,pay,1"], "'Pay' and 'pay' are read as two activities"),
        ("Event ID", ["1,a,4", "1,b,4"], 'fields.event_id=""'),
        ("weight", ["1,a,4 kg", "1,b,5.5 kg"], "'weight' is read as categories"),
    ],
)
def test_a_likely_misreading_is_noted(extra, rows, note, tmp_path):
    log = read(tmp_path, f"case,activity,{extra},timestamp\n" + "".join(f"{row},{NOON}\n" for row in rows))
    assert len(log.notes) == 1 and note in log.notes[0]
