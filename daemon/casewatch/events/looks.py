"""What a field looks like, by its name and a sample of its values, when it has not been given a role."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from casewatch.arrays import Ints
from casewatch.events.labels import STANDARD_TRANSITIONS, texts_of
from casewatch.events.names import folded
from casewatch.events.times import NO_TIME

SAMPLE = 2000  # values of a field

_DATE = r"(?:\d{4}[./-]\d\d?[./-]\d\d?|\d\d?[./-] ?\d\d?[./-] ?\d{2,4}|\d\d?[ -][A-Za-z]{3}[ -]\d{2,4}|(?:19|20)\d{6})"
_DAY = re.compile(rf"{_DATE}(?:[T ]0?0:00(?::00(?:\.0+)?)?(?:Z|[+-][\d:]+)?)?")
_TIME = re.compile(rf"{_DATE}(?:[T ,]+\d.*)?|1\d{{9}}(?:\d{{3}}){{0,3}}(?:\.\d+)?")
_CLOCK = re.compile(
    r"(?:1899-12-31T)?(?:[01]?\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:[.,]\d+)?)? ?(?:[AP]M|Z|[+-][\d:]+)?", re.I
)
_COMPACT_CLOCK = re.compile(r"(?:[01]\d|2[0-3])[0-5]\d(?:[0-5]\d)?")
_HOUR, _MINUTE = re.compile(r"[01]?\d|2[0-3]"), re.compile(r"[0-5]?\d")

_HOUR_NAME = re.compile(r"(?:hour|hourofday|hh|hr|stunde|hora|heure|ora|uur)$")
_CLOCK_NAME = re.compile(rf"time|clock|zeit|tijd|{_HOUR_NAME.pattern}")
_DURATION_NAME = re.compile(r"duration|elapsed|wait|spent|taken|lead|cycle|total|process|service|work|handl|dauer")
_START_NAME, _END_NAME = re.compile(r"start|begin"), re.compile(r"complet|finish|stop|^end|end$|ended|done")
_ORDER_NAME = re.compile(r"sort|order$|seq|index|position|rank|ordinal|(?:step|event|activity)(?:n[or]|num(?:ber)?)$")
_LIFECYCLE_WORDS = (frozenset(("start", "started", "begin")), frozenset(("complete", "completed", "end", "finish")))


def sample_rows(count: int) -> Ints:
    """At random, since every other row of a log may be a start."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, SAMPLE), replace=False))


def _texts(values: Sequence[Any]) -> set[str]:
    return set(texts_of(values)) - NO_TIME


def _all_match(pattern: re.Pattern[str], values: Sequence[Any]) -> bool:
    """Nearly all, since a bad row should not change how the others are read."""
    texts = _texts(values)
    return bool(texts) and sum(not pattern.fullmatch(text[:100]) for text in texts) <= len(texts) // 10


def are_days(values: Sequence[Any]) -> bool:
    return _all_match(_DAY, values)


def are_times(values: Sequence[Any]) -> bool:
    return _all_match(_TIME, values)


def are_clocks(name: str, values: Sequence[Any]) -> bool:
    """Times of day."""
    is_hour = _HOUR_NAME.search(folded(name)) and _all_match(_HOUR, values)
    return bool(is_hour) or _all_match(_CLOCK, values) or (names_clock(name) and _all_match(_COMPACT_CLOCK, values))


def are_minutes(values: Sequence[Any]) -> bool:
    return _all_match(_MINUTE, values)


def is_lifecycle(name: str, values: Sequence[Any]) -> bool:
    """It holds XES's own transitions: some, if its name says so too, and otherwise hardly anything else."""
    words = Counter(text.lower() for text in texts_of(values) if text not in NO_TIME)
    standard = sum(words[word] for word in STANDARD_TRANSITIONS | {"complete"})
    if "lifecycle" in folded(name):
        return standard > 0
    return words.keys() >= {"start", "complete"} and standard >= 0.9 * words.total()


def may_be_lifecycle(name: str, values: Sequence[Any]) -> bool:
    words = {text.lower() for text in _texts(values)}
    return is_lifecycle(name, values) or (len(words) < 12 and not any(map(words.isdisjoint, _LIFECYCLE_WORDS)))


def names_clock(name: str) -> bool:
    return bool(_CLOCK_NAME.search(folded(name)) and not _DURATION_NAME.search(folded(name)))


def names_start(name: str) -> bool:
    return bool(_START_NAME.search(folded(name)))


def names_end(name: str) -> bool:
    return bool(_END_NAME.search(folded(name)))


def names_order(name: str) -> bool:
    return bool(_ORDER_NAME.search(folded(name)))
