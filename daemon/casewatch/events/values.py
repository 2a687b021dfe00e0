"""Attribute values in one form, however the source spelt or typed them."""

import math
import re
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from itertools import filterfalse
from types import NoneType
from typing import Any
from zoneinfo import ZoneInfo

import orjson

from casewatch.errors import InputError
from casewatch.events.batch import Value
from casewatch.events.packed import Numbers
from casewatch.settings import Settings
from casewatch.settings.base import clean_text

_WORDS: dict[str, Value] = {
    **dict.fromkeys(("", "NaN", "nan", "NaT", "null", "NULL", "<NA>", "#N/A", "inf", "-inf", "Infinity", "-Infinity")),
    **dict.fromkeys(("True", "TRUE"), "true"),
    **dict.fromkeys(("False", "FALSE"), "false"),
}
# A leading zero or plus marks a code or a telephone number, which stays text.
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,19}|(?=\.\d))(\.\d+)?((?(1)[eE][+-]?|[eE][+-])\d{1,3})?", re.ASCII)
_JSON_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,17})(?:\.\d+)?", re.ASCII).fullmatch  # the usual kind, read in bulk
_GROUPED = {
    mark: re.compile(
        rf"-?(?:0|[1-9]\d{{0,19}}|[1-9]\d{{0,2}}([{groups} '’\xa0\u202f])\d{{3}}(?:\1\d{{3}}){{0,4}})(?:[{mark}]\d+)?",
        re.ASCII,
    )
    for mark, groups in (".,", ",.")
}
_CURRENCY = re.compile(r"(?:^|(?<=^-))[$€£¥₹] ?|[ \xa0]?[$€£¥₹]$")
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．，－", "0123456789.,-")
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d", re.ASCII)
# Matches all the ASCII text that `_read_text` could change, apart from the words.
_MAY_CHANGE = re.compile(
    r"[-.$\d][-+.,' $%\deE]*+$|\d{4}-\d\d-\d\d(?!T(?!00:00:00Z)\d\d:\d\d:\d\d(?:\.(?!000)\d{3})?Z$)[T ]", re.ASCII
).match
NUMBER_TYPES = frozenset((int, float, NoneType))
_REMEMBERED, _LONGEST_REMEMBERED = 50_000, 100


class ValueReader:
    def __init__(self, settings: Settings, whole_log: bool) -> None:
        self._zone = ZoneInfo(settings.timezone)
        self._mark = settings.fields.decimal_mark
        self._settles_mark = whole_log and not self._mark
        self._unchanged: set[str | None] = {None}
        self._changed: dict[str, Value] = {}

    def read(self, field: str, values: Sequence[Any]) -> Sequence[Value]:
        """The column in canonical form. It may be the list that was given."""
        if isinstance(values, Numbers) or self._unchanged.issuperset(values):
            return values
        kinds = set(map(type, values))
        if kinds <= NUMBER_TYPES and (float not in kinds or math.isfinite(sum(filter(None, values)))):
            return values
        if bool in kinds:
            values = ["true" if value is True else "false" if value is False else value for value in values]
        if float in kinds:
            values = [None if type(value) is float and not math.isfinite(value) else value for value in values]
        texts = set(values) - self._unchanged
        if int in kinds or float in kinds:
            texts = {value for value in texts if type(value) is str}
        changes = self._changes(field, texts)
        return list(map(changes.get, values, values)) if changes else values

    def _changes(self, field: str, texts: set[str]) -> dict[str, Value]:
        if self._settles_mark:
            return self._read_texts(texts, _decimal_mark(field, texts))
        if len(self._unchanged) + len(self._changed) > _REMEMBERED:
            self._unchanged, self._changed = {None}, {}
            return self._changes(field, texts)
        if fresh := texts.difference(self._changed):
            changes = self._read_texts(fresh, self._mark)
            if max(map(len, fresh)) > _LONGEST_REMEMBERED:
                return changes | {text: self._changed[text] for text in texts - fresh}
            self._changed |= changes
            self._unchanged |= fresh.difference(changes)
            if not changes and len(fresh) == len(texts):
                return {}
        return self._changed

    def _read_texts(self, texts: set[str], mark: str | None) -> dict[str, Value]:
        """Those that change."""
        suspects = _suspects(texts)
        numbers = list(filter(_JSON_NUMBER, suspects)) if mark != "," else []
        changes = dict(zip(numbers, map(orjson.loads, numbers), strict=True))
        for text in filterfalse(changes.__contains__, suspects):
            if (value := self._read_text(text, mark)) != text:
                changes[text] = value
        return changes

    def _read_text(self, text: str, mark: str | None) -> Value:
        text = clean_text(text)
        if text in _WORDS:
            return _WORDS[text]
        if _ISO_TIME.match(text):
            return self._utc(text)
        number = _number(text if _PLAIN_NUMBER.fullmatch(text) else _bare(text), mark)
        return text if number is None else float(f"{number / 100:.15g}") if text[-1] == "%" else number

    def _utc(self, text: str) -> str:
        try:
            time = datetime.fromisoformat(text)
            written = (time if time.tzinfo else time.replace(tzinfo=self._zone)).astimezone(UTC).isoformat()[:-6]
        except (ValueError, OverflowError):
            return text
        return written[:10] if written.endswith("T00:00:00") else written.removesuffix("000") + "Z"


def _suspects(texts: set[str]) -> Collection[str]:
    """The texts that may not be canonical, found without a Python call for each."""
    if not "".join(texts).isascii():
        return texts
    listed = list(texts)
    if list(map(str.strip, listed)) != listed:
        return texts
    return [*filter(_MAY_CHANGE, listed), *texts.intersection(_WORDS)]


def _bare(text: str) -> str:
    """Without what a spreadsheet's currency or percent format adds to a number."""
    return _CURRENCY.sub("", text.translate(_FULL_WIDTH), count=1).removesuffix("%").strip()


def _number(text: str, mark: str | None) -> int | float | None:
    plain = _PLAIN_NUMBER.fullmatch(text)
    if not plain or mark == ",":
        marks = [candidate for candidate, pattern in _GROUPED.items() if pattern.fullmatch(text)]
        if len(marks) == 2 and "," in text and not mark:
            return None
        if marks:
            chosen = mark if mark in marks else marks[0]
            text = re.sub(rf"[^-\d{chosen}]", "", text).replace(",", ".")
            plain = _PLAIN_NUMBER.fullmatch(text)
    if not plain:
        return None
    if plain[1] or plain[2]:
        return number if math.isfinite(number := float(text)) else None
    return whole if -(2**63) <= (whole := int(text)) < 2**64 else None


def _decimal_mark(field: str, texts: set[str]) -> str | None:
    """What a whole column shows about 1,234 and 1.234."""
    if "," not in "".join(texts):
        return None
    stripped = {_bare(text.strip()) for text in texts}
    with_point, with_comma = (set(filter(_GROUPED[mark].fullmatch, stripped)) for mark in ".,")
    if bool(with_point - with_comma) != bool(with_comma - with_point):
        return "." if with_point - with_comma else ","
    unsettled = [text for text in with_point & with_comma if "," in text]
    if unsettled and 2 * len(with_point | with_comma) > len(stripped):
        raise InputError(
            f"in {field!r}, the comma of {min(unsettled)} could mark decimals or thousands; "
            "set fields.decimal_mark to ',' or '.'"
        )
    return None
