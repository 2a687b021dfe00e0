from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from casewatch.errors import InputError
from casewatch.events.rfc3339 import ABSOLUTE, UNREAD, read_rfc3339
from tests.support.logs import NOON, decode, event, microseconds, read

SECONDS = microseconds(NOON) // 10**6
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def times_in_file(directory, *written, **settings):
    rows = "".join(f'1,a,"{time}"\n' for time in written)
    return read(directory, "case_id,activity,timestamp\n" + rows, **settings).events.times.tolist()


@pytest.mark.parametrize(
    "written",
    [
        *("2026-03-14T17:30:00+05:30", "2026-03-14 07:00:00-0500", "2026-03-14 13:00:00+01", "2026-03-14t12:00z"),
        *("2026-03-14 12:00:00", "2026/03/14 12:00:00.000", " 2026-3-14 12:00 UTC ", "2026-03-14 13:00:00 +0100"),
        *("2026-03-14T13:00+01:00[Europe/Paris]", "2026-03-14T12:00:00.000000999Z", "20260314T120000Z", 20260314120000),
        *("14.03.2026 12:00", "3/14/26 12:00 PM", "14-Mar-2026 12:00", "Sat, 14 Mar 2026 13:00:00 GMT+0100"),
        *("14-MAR-26 12:00:00 PM", "March 14, 2026 12:00"),
        *(SECONDS, float(SECONDS), str(SECONDS), SECONDS * 10**3, SECONDS * 10**6, SECONDS * 10**9),
    ],
)
def test_every_spelling_of_an_instant_reads_alike_in_messages_and_files(written, tmp_path):
    assert decode([event(timestamp=written)]).events.times.tolist() == [microseconds(NOON)]
    assert times_in_file(tmp_path, written) == [microseconds(NOON)]


@pytest.mark.parametrize(
    "written",
    [
        *("soon", "2026-02-30T00:00:00Z", "2026-03-14T25:00:00Z", "12:00", "March 2026", "2026-03", True, 1e30),
        *("0001-01-01T00:00:00", "03/04/2026", "14 Mar 2026 12:00 CST", "14.03.2026 13:00 PM", f"{NOON}\n{NOON}"),
    ],
)
def test_what_is_no_time_is_refused_without_harm_to_its_neighbours(written):
    decoded = decode([event(), event(timestamp=written), event()])
    assert [(refusal.index, refusal.cause) for refusal in decoded.refusals] == [(1, "timestamp")]
    assert decoded.events.times.tolist() == [microseconds(NOON)] * 2


def test_a_time_without_an_offset_is_in_the_configured_zone(tmp_path):
    local = ("2026-03-29 01:59:59", "2026-03-29 03:00:00", "29.03.2026 03:00", "2026-03-29T03:00:00Z")
    utc = ("00:59:59", "01:00:00", "01:00:00", "03:00:00")
    expected = [microseconds(f"2026-03-29T{clock}Z") for clock in utc]
    assert times_in_file(tmp_path, *local, timezone="Europe/Paris") == expected


def test_one_date_of_a_file_settles_the_day_order_for_all(tmp_path):
    assert times_in_file(tmp_path, "03/04/2026", "13/04/2026")[0] == microseconds("2026-04-03T00:00Z")
    assert times_in_file(tmp_path, "03/04/2026", "04/13/2026")[0] == microseconds("2026-03-04T00:00Z")


@pytest.mark.parametrize(
    "dates", [("03/04/2026", "04/03/2026"), ("13/04/2026", "04/13/2026"), ("26/03/14", "26/03/15"), ("46095.5",)]
)
def test_an_ambiguous_column_is_refused_with_its_name_and_the_setting(dates, tmp_path):
    with pytest.raises(InputError, match=r"'timestamp'.*fields\.timestamp_format"):
        times_in_file(tmp_path, *dates)


@pytest.mark.parametrize(
    ("written", "setting", "expected"),
    [
        ("03/04/2026", {"fields__day_first": True}, "2026-04-03T00:00Z"),
        ("03/04/2026", {"fields__day_first": False}, "2026-03-04T00:00Z"),
        ("2026-04-03 12:00:00", {"fields__timestamp_format": "%Y-%d-%m %H:%M:%S"}, "2026-03-04T12:00Z"),
        ("46095.5", {"fields__timestamp_format": "excel"}, NOON),
        (86_400_000, {"fields__timestamp_format": "ms"}, "1970-01-02T00:00Z"),
    ],
)
def test_a_setting_decides(written, setting, expected, tmp_path):
    assert times_in_file(tmp_path, written, **setting) == [microseconds(expected)]
    assert decode([event(timestamp=written)], **setting).events.times.tolist() == [microseconds(expected)]


@settings(derandomize=True, database=None, deadline=None, max_examples=500)
@given(
    st.datetimes(datetime(1900, 1, 1), datetime(2999, 12, 31)),
    st.integers(-1439, 1439),
    st.integers(0, 31),
    st.sampled_from("0123456789-+:.TZ é"),
)
def test_the_fast_path_agrees_with_the_standard_library(local, minutes, place, damage):
    text = local.replace(tzinfo=timezone(timedelta(minutes=minutes))).isoformat()
    texts = [text, text[:place] + damage + text[place + 1 :], text[:place]]
    times, states, _ = read_rfc3339(texts)
    assert states[0] == ABSOLUTE
    for text, time, state in zip(texts, times.tolist(), states, strict=True):
        if state != UNREAD:
            expected = datetime.fromisoformat(text)
            assert (state == ABSOLUTE) == bool(expected.tzinfo)
            assert EPOCH + timedelta(microseconds=time) == expected.replace(tzinfo=expected.tzinfo or UTC)
