"""A column of written times, as microseconds since 1970."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from casewatch.arrays import Codes, Flags, Floats, Ints
from casewatch.errors import InputError
from casewatch.events.dates import UNREADABLE, TimeError, day_comes_first, read_date
from casewatch.events.packed import Numbers, Packed
from casewatch.events.rfc3339 import ABSOLUTE, LOCAL, UNREAD, read_rfc3339
from casewatch.settings import Settings

MISSING = "is missing"
NO_TIME = frozenset(("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaT", "NaN", "nan", "null", "NULL", "None", "\\N", "-"))
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_QUARTER_HOUR, _DAY = 900_000_000, 86_400_000_000
# Years 1 and 9999 are what databases write for "no date".
_EARLIEST, _LATEST = ((datetime(year, 1, 1, tzinfo=UTC) - _EPOCH) // _MICROSECOND for year in (1000, 9999))
_NUMBER = re.compile(r"-?\d{1,20}(\.\d{1,20})?", re.ASCII)
_UNITS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}  # in nanoseconds
_EXCEL_1970, _EXCEL_2100 = 25_569, 73_051  # in days
# Epoch times from 2001 on, which no compact date such as 20260302 can be mistaken for.
_PLAIN_EPOCHS = ((10**9, 10**10, 10**6), (10**12, 10**13, 10**3), (10**15, 9 * 10**15, 1))


class Instants(Packed[str]):
    """Times from a typed source, which read as ISO text. One outside the years 1000 to 9998 is empty text."""

    NONE = _LATEST

    def __init__(self, microseconds: Ints, is_local: bool = False) -> None:
        self.microseconds, self.is_local = microseconds, is_local
        self.filled = (microseconds >= _EARLIEST) & (microseconds < _LATEST)

    def __len__(self) -> int:
        return len(self.microseconds)

    def __iter__(self) -> Iterator[str]:
        texts = np.datetime_as_string(self.microseconds.astype("M8[us]"), "us", "naive" if self.is_local else "UTC")
        listed: list[str] = np.where(self.filled, texts, "").tolist()
        return iter(listed)

    def take(self, rows: Ints | Codes) -> "Instants":
        return Instants(self.microseconds.take(rows), self.is_local)

    def _item(self, row: int) -> str:
        return instant_text(self.microseconds.item(row), self.is_local)


def instant_text(microseconds: int, is_local: bool = False) -> str:
    if not _EARLIEST <= microseconds < _LATEST:
        return ""
    return (_EPOCH + microseconds * _MICROSECOND).isoformat(timespec="microseconds")[:-6] + "Z" * (not is_local)


class TimeReader:
    def __init__(self, settings: Settings, whole_log: bool) -> None:
        self._zone = ZoneInfo(settings.timezone)
        self._format = settings.fields.timestamp_format
        self._has_pattern = "%" in (self._format or "")
        self._day_first = settings.fields.day_first
        self._whole_log = whole_log
        self._offset_in = lru_cache(65_536)(self._offset_of_quarter_hour)

    def read(
        self, field: str, values: Sequence[Any], related: Sequence[Any] | None = None
    ) -> tuple[Ints, dict[int, str]]:
        """The times, and what is wrong with each row that has none. `related` dates help to settle the day order."""
        times, states, others = self._read_usual(values)
        if not others:
            return times, {}
        if self._zone.key != "UTC":
            local = np.flatnonzero(states == LOCAL)
            times[local] -= np.fromiter(map(self._offset_in, (times[local] // _QUARTER_HOUR).tolist()), np.int64)
        rows = np.flatnonzero(states == UNREAD).tolist()
        values = list(values) if rows else values
        written = {values[row] for row in rows}
        day_first = self._day_first
        if self._whole_log and written and not self._format:
            _refuse_spreadsheet_days(field, written)
            day_first = day_comes_first(field, written.union(related or ())) if day_first is None else day_first
        outcomes = {value: self._outcome(value, day_first) for value in written if value not in (0, 1)}
        problems = {}
        for row in rows:
            # 1 and true are the same key, so neither is looked up.
            outcome = outcomes[values[row]] if values[row] in outcomes else self._outcome(values[row], day_first)
            if isinstance(outcome, str):
                problems[row] = outcome
            else:
                times[row] = outcome
        return times, problems

    def _read_usual(self, values: Sequence[Any]) -> tuple[Ints, Flags, int]:
        if isinstance(values, Instants):
            states = np.where(values.filled, LOCAL if values.is_local else ABSOLUTE, UNREAD).astype(np.uint8)
            return values.microseconds.copy(), states, int(np.count_nonzero(states != ABSOLUTE))
        if isinstance(values, Numbers) and not self._format:
            times, states = np.zeros(len(values), np.int64), np.zeros(len(values), np.uint8)
            _read_epochs(values.array, times, states)
            return times, states, int(np.count_nonzero(states != ABSOLUTE))
        if not self._has_pattern:
            with suppress(TypeError):
                return read_rfc3339(values)
        kinds = set(map(type, values))
        if self._has_pattern or str not in kinds:
            times, states = np.zeros(len(values), np.int64), np.zeros(len(values), np.uint8)
        else:
            times, states, _ = read_rfc3339([value if type(value) is str else "" for value in values])
        if not self._format and (int in kinds or float in kinds):
            if not kinds <= {int, float}:
                values = [value if type(value) in (int, float) else 0 for value in values]
            _read_epochs(np.array(values, np.float64), times, states)
        return times, states, int(np.count_nonzero(states != ABSOLUTE))

    def _offset_of_quarter_hour(self, quarter: int) -> int:
        return (self._zone.utcoffset(datetime(1970, 1, 1) + timedelta(minutes=15 * quarter)) or timedelta()) // (
            _MICROSECOND
        )

    def _outcome(self, value: object, day_first: bool | None) -> int | str:
        try:
            time = self._read_one(value.strip() if isinstance(value, str) else value, day_first)
        except TimeError as error:
            return str(error)
        except (ValueError, OverflowError):  # NaN and infinity
            return UNREADABLE
        return time if _EARLIEST <= time < _LATEST else "is outside the years 1000 to 9998"

    def _read_one(self, value: Any, day_first: bool | None) -> int:
        if value is None or value in NO_TIME:
            raise TimeError(MISSING)
        if isinstance(value, bool):
            raise TimeError(UNREADABLE)
        text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
        if self._format and self._has_pattern:
            return self.microseconds(_by_pattern(text, self._format))
        if not (number := _NUMBER.fullmatch(text)):
            return self.microseconds(read_date(text, day_first))
        if not self._format and len(text) in (8, 12, 14):
            with suppress(TimeError):
                return self.microseconds(read_date(text, day_first))
        amount = float(text) if number[1] else int(text)
        if self._format == "excel":
            local = datetime(1970, 1, 1) + timedelta(milliseconds=round((amount - _EXCEL_1970) * _DAY / 1000))
            return self.microseconds(local)
        size = abs(amount)
        unit = _UNITS[self._format or ("s" if size < 1e11 else "ms" if size < 1e14 else "us" if size < 1e17 else "ns")]
        return round(amount * (unit // 1000)) if unit > 1 else int(amount) // 1000

    def microseconds(self, time: datetime) -> int:
        return ((time if time.tzinfo else time.replace(tzinfo=self._zone)) - _EPOCH) // _MICROSECOND


def _read_epochs(numbers: Floats, times: Ints, states: Flags) -> None:
    for least, most, scale in _PLAIN_EPOCHS:
        rows = (numbers >= least) & (numbers < most)
        if rows.any():
            times[rows], states[rows] = np.rint(numbers[rows] * scale), ABSOLUTE


def _by_pattern(text: str, pattern: str) -> datetime:
    with suppress(ValueError, re.error):
        return datetime.strptime(text, pattern)
    with suppress(ValueError):
        if text[10:11] == "T":  # what `produce` sends, and what a typed date cell becomes
            return datetime.fromisoformat(text)
    raise TimeError("does not follow fields.timestamp_format")


def _refuse_spreadsheet_days(field: str, written: set[Any]) -> None:
    texts = [str(value).strip() for value in written if value]
    if texts and all(_NUMBER.fullmatch(text) and _EXCEL_1970 < float(text) < _EXCEL_2100 for text in texts):
        raise InputError(
            f"{field!r} holds numbers such as {min(texts)}, which could be a spreadsheet's days or seconds; "
            "set fields.timestamp_format to excel or s"
        )


def iso_texts(times: Ints) -> list[str]:
    """RFC 3339 in UTC, with as many digits as the finest time needs."""
    unit: Any = "us" if (times % 1000).any() else "ms" if (times % 1_000_000).any() else "s"
    texts: list[str] = np.datetime_as_string(times.astype("datetime64[us]"), unit, "UTC").tolist()
    return texts
