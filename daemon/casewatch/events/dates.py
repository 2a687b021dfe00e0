"""One written date and time, in the spellings that people and spreadsheets use."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from casewatch.errors import InputError

_NUMERIC_DATE = re.compile(r"(\d{4}|\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d?)(?:\.?$|(?:T|[.,]? +)(.+))", re.ASCII)
_CLOCK = re.compile(
    r"(\d\d?):(\d\d)(?::(\d\d)([.,]\d+)?)? ?([AP]M)? ?(?:UTC|GMT|Z)? ?([+-]\d\d(?::?\d\d)?)?(?:\[[\w/+-]+\])?", re.ASCII
)
_COMPACT = re.compile(r"((?:19|20)\d\d[01]\d[0-3]\d)T?(\d{4}(?:\d\d(?:\.\d+)?)?(?:Z|[+-][\d:]+)?)?", re.ASCII)
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_MONTH_NAME = re.compile("|".join(_MONTHS))
# What Excel and Oracle write. dateutil would take ten times as long.
_DAY_MONTH_YEAR = re.compile(
    rf"(\d\d?)[ -]({_MONTH_NAME.pattern})[ -](\d{{4}}|\d\d)(?: ([\d:.]+(?: [AP]M)?))?", re.ASCII
)
_LONGEST = 80
_DAY_ORDER = "set fields.day_first to true or false, or give fields.timestamp_format"
UNREADABLE = "is not a time that can be read; if it has a form of its own, set fields.timestamp_format"


class TimeError(ValueError):
    """Its text completes a sentence that starts with the field's name."""


def read_date(text: str, day_first: bool | None) -> datetime:
    """The time, with a zone only if the text has one."""
    text = " ".join(text[: _LONGEST + 1].upper().split()) if len(text) <= _LONGEST else ""
    try:
        if match := _NUMERIC_DATE.fullmatch(text):
            return datetime.fromisoformat(_iso_date(match[1], match[3], match[4], day_first) + _iso_clock(match[5]))
        if match := _COMPACT.fullmatch(text.replace(" ", "T").replace(":", "")):
            return datetime.fromisoformat(f"{match[1]}T{match[2] or '00'}")
        if match := _DAY_MONTH_YEAR.fullmatch(text):
            date = _iso_date(match[1], str(_MONTHS.index(match[2]) + 1), match[3], day_first=True)
            return datetime.fromisoformat(date + _iso_clock(match[4]))
        if _MONTH_NAME.search(text):
            return _with_month_name(text)
    except TimeError:
        raise
    except (ValueError, ArithmeticError):
        pass
    raise TimeError(UNREADABLE)


def _iso_date(first: str, second: str, third: str, day_first: bool | None) -> str:
    if len(first) == 4:
        return f"{first}-{second:0>2}-{third:0>2}"
    if len(third) == 1:
        raise TimeError(UNREADABLE)
    if day_first is None and max(int(first), int(second)) <= 12 and int(first) != int(second):
        raise TimeError(f"could have the day or the month first; {_DAY_ORDER}")
    day, month = (first, second) if (int(first) > 12 if day_first is None else day_first) else (second, first)
    century = "" if len(third) == 4 else "20" if third < "69" else "19"  # as in strptime
    return f"{century}{third}-{month:0>2}-{day:0>2}"


def _iso_clock(text: str | None) -> str:
    if not text:
        return ""
    match = _CLOCK.fullmatch(text)
    if not match or (match[5] and int(match[1]) > 12):
        raise TimeError(UNREADABLE)
    hour = int(match[1]) % 12 + 12 * (match[5] == "PM") if match[5] else int(match[1])
    offset = match[6] or ("Z" if "Z" in text or "UTC" in text or "GMT" in text else "")
    return f"T{hour:02}:{match[2]}:{match[3] or '00'}{match[4] or ''}{offset}"


def _with_month_name(text: str) -> datetime:
    from dateutil.parser import parse

    def zone(name: str | None, offset: int | None) -> Any:
        if name and offset is None:  # CST and IST each name several zones
            raise TimeError("names its zone by an abbreviation; set fields.timestamp_format and timezone")
        return UTC if offset == 0 else offset

    text = re.sub(r"(?:GMT|UTC)(?=[+-])", "", text)  # dateutil reads GMT+1 as POSIX does, an hour behind
    # dateutil fills in what is missing, so two different defaults show whether the date is whole.
    one: datetime = parse(text, default=datetime(2000, 1, 1), tzinfos=zone)
    if one != parse(text, default=datetime(2004, 3, 2), tzinfos=zone):
        raise TimeError(UNREADABLE)
    return one


def day_comes_first(field: str, values: Iterable[object]) -> bool | None:
    """What a whole column shows about the order of day and month. None if no date depends on it."""
    texts = (value.strip() for value in values if isinstance(value, str))
    dates = {
        (int(match[1]), int(match[3]), match[4]): match[0]
        for match in map(_NUMERIC_DATE.fullmatch, texts)
        if match and len(match[1]) < 4
    }
    day_first = [text for (first, second, _), text in dates.items() if 12 < first <= 31 and 0 < second <= 12]
    month_first = [text for (first, second, _), text in dates.items() if 12 < second <= 31 and 0 < first <= 12]
    if day_first and month_first:
        raise InputError(f"{field!r} mixes day first ({day_first[0]}) and month first ({month_first[0]}); {_DAY_ORDER}")
    years = {year for _, _, year in dates if len(year) == 2}
    if day_first and len(years) > len({first for first, _, _ in dates}):
        raise InputError(f"{field!r} could have the day or the year first, as in {day_first[0]}; {_DAY_ORDER}")
    if day_first or month_first:
        return bool(day_first)
    for (first, second, _), text in dates.items():
        if first != second and 0 < min(first, second) <= max(first, second) <= 12:
            raise InputError(f"{field!r} could have the day or the month first, as in {text}; {_DAY_ORDER}")
    return None
