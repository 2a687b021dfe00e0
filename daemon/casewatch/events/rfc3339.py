"""RFC 3339 and its nearest kin, read a column at once: `datetime` would cost as much as parsing the message."""

from collections.abc import Sequence

import numpy as np

from casewatch.arrays import Flags, Ints
from casewatch.events.packed import Texts
from casewatch.kernels import lean_kernel, small

UNREAD, ABSOLUTE, LOCAL = 0, 1, 2
_SPACE, _PLUS, _MINUS, _POINT, _SLASH, _ZERO, _COLON, _T, _Z = b" +-./0:TZ"
_NOT_DIGITS = 1000


def read_rfc3339(texts: Sequence[str]) -> tuple[Ints, Flags, int]:
    """Microseconds since 1970, how each was read, and the number that are not ABSOLUTE."""
    packed, times, states = Texts.of(texts), np.zeros(len(texts), np.int64), np.zeros(len(texts), np.uint8)
    return times, states, _read_all(packed.content, packed.starts, times, states)


@lean_kernel
def _read_all(text: bytes, starts: Ints, times: Ints, states: Flags) -> int:
    others = 0
    for row in range(len(times)):
        times[row], states[row] = _read(text, starts[row], starts[row + 1] - 1)
        others += states[row] != ABSOLUTE
    return others


@small
def _pair(text: bytes, at: int) -> int:
    tens, ones = text[at] - _ZERO, text[at + 1] - _ZERO
    return tens * 10 + ones if min(tens, ones) >= 0 and max(tens, ones) <= 9 else _NOT_DIGITS


@small
def _read(text: bytes, at: int, stop: int) -> tuple[int, int]:
    if stop - at < 19 or (text[at + 4] != _MINUS and text[at + 4] != _SLASH) or text[at + 7] != text[at + 4]:
        return 0, UNREAD
    if (text[at + 10] != _T and text[at + 10] != _SPACE) or text[at + 13] != _COLON or text[at + 16] != _COLON:
        return 0, UNREAD
    century, year, month, day = _pair(text, at), _pair(text, at + 2), _pair(text, at + 5), _pair(text, at + 8)
    hour, minute, second = _pair(text, at + 11), _pair(text, at + 14), _pair(text, at + 17)
    if century < 19 or century > 29 or year > 99 or month < 1 or month > 12 or hour > 23 or max(minute, second) > 59:
        return 0, UNREAD
    leap = (year if year else century) % 4 == 0
    if day < 1 or day > (28 + leap if month == 2 else 30 + (month + month // 8) % 2):
        return 0, UNREAD
    year += century * 100 - (month < 3)  # years that start in March end with the leap day
    days = year * 365 + year // 4 - year // 100 + year // 400 + (153 * ((month + 9) % 12) + 2) // 5 + day - 719_469
    time = (days * 86_400 + hour * 3600 + minute * 60 + second) * 1_000_000
    at += 19
    if text[at] == _POINT and _ZERO <= text[at + 1] <= _ZERO + 9:
        at, weight = at + 1, 100_000
        while _ZERO <= text[at] <= _ZERO + 9:
            time += (text[at] - _ZERO) * weight
            at, weight = at + 1, weight // 10
    if at == stop:
        return time, LOCAL
    if stop - at == 1 and text[at] == _Z:
        return time, ABSOLUTE
    size = stop - at  # +01, +0100 or +01:00
    if (text[at] != _PLUS and text[at] != _MINUS) or not (size in (3, 5) or (size == 6 and text[at + 3] == _COLON)):
        return 0, UNREAD
    hour, minute = _pair(text, at + 1), _pair(text, stop - 2) if size > 3 else 0
    if hour > 23 or minute > 59:
        return 0, UNREAD
    offset = (hour * 60 + minute) * 60_000_000
    return (time - offset if text[at] == _PLUS else time + offset), ABSOLUTE
