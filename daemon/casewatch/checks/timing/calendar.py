"""Local time of week, and the days and hours in which each activity happens."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from casewatch.arrays import Bools, Flags, Ints
from casewatch.kernels import inline
from casewatch.settings.rules import DAY_MINUTES, DAYS

EVERY_DAY = 0b111_1111
WEEK_MINUTES = 7 * DAY_MINUTES
MINUTE = 60_000_000  # in microseconds
DAY = DAY_MINUTES * MINUTE
WINTER, SUMMER, BETWEEN = range(3)
_SEASON_STARTS = (66, 98, 273, 312)  # days into the year: 8 March, 9 April, 1 October, 9 November
_EPOCH_WEEKDAY = 3  # 1970 began on a Thursday
_PERIOD = 1 << 22  # seconds: the seven weeks whose clock changes are looked up together
_FIRST_SECOND, _LAST_SECOND = -62_000_000_000, 253_000_000_000  # well inside the years that datetime has


@dataclass(frozen=True, slots=True)
class Calendar:
    """One row an activity. Its hours are the same on each of its days."""

    days: Flags  # bit 0 is Monday
    minutes: Flags  # a bit for each minute of the day, the lowest first
    zone: str | None = None  # on whose clocks it was learned, if that is known

    def set_days(self, activity: int, days: Iterable[int]) -> None:
        self.days[activity] = sum(1 << day for day in days)

    def set_minutes(self, activity: int, is_open: Bools) -> None:
        self.minutes[activity] = np.packbits(is_open, bitorder="little")

    def day_names(self, activity: int) -> list[str]:
        return [name for day, name in enumerate(DAYS) if self.days[activity] >> day & 1]

    def hours(self, activity: int) -> tuple[int, int]:
        """The minutes at which an activity with one stretch of hours opens and closes."""
        is_open = np.unpackbits(self.minutes[activity], bitorder="little").astype(np.int8)
        changes = is_open - np.roll(is_open, 1)
        return int(changes.argmax()), int(changes.argmin())


def always_open(activities: int, zone: str | None = None) -> Calendar:
    minutes = np.full((activities, DAY_MINUTES // 8), 255, np.uint8)
    return Calendar(np.full(activities, EVERY_DAY, np.uint8), minutes, zone)


@inline
def off_day(days: Flags, activity: int, week_minute: int) -> bool:
    return not days[activity] >> (week_minute // DAY_MINUTES) & 1


@inline
def off_hours(minutes: Flags, activity: int, week_minute: int) -> bool:
    return not minutes[activity, week_minute % DAY_MINUTES >> 3] >> (week_minute & 7) & 1


def week_minutes(times: Ints, zone: str) -> Ints:
    """Minutes since Monday 00:00 on the zone's clocks."""
    return (local_minutes(times, zone) + _EPOCH_WEEKDAY * DAY_MINUTES) % WEEK_MINUTES


def seasons(times: Ints) -> Ints:
    """WINTER or SUMMER of the north, when next to no clocks change, or else BETWEEN."""
    dates = (times // DAY).astype("datetime64[D]")
    day = (dates - dates.astype("datetime64[Y]")).astype(np.int64)
    found: Ints = np.array([WINTER, BETWEEN, SUMMER, BETWEEN, WINTER])[np.searchsorted(_SEASON_STARTS, day, "right")]
    return found


def weekdays(dates: Ints) -> Ints:
    """From days since 1970 began. Monday is 0."""
    return (dates + _EPOCH_WEEKDAY) % 7


def local_minutes(times: Ints, zone: str) -> Ints:
    """Minutes since 1970 began on the zone's clocks."""
    if zone == "UTC" or not len(times):
        return times // MINUTE
    seconds = np.clip(times // 1_000_000, _FIRST_SECOND, _LAST_SECOND)
    first, last = int(seconds.min()) // _PERIOD, int(seconds.max()) // _PERIOD
    periods = range(first, last + 1) if last - first < 16 else np.unique(seconds // _PERIOD).tolist()
    since, offsets = np.array([change for period in periods for change in _offsets(zone, period)], np.int64).T
    local: Ints = (seconds + offsets[np.searchsorted(since, seconds, "right") - 1]) // 60
    return local


@lru_cache(maxsize=4096)
def _offsets(zone: str, period: int) -> list[tuple[int, int]]:
    """(from which second, offset in seconds) for the start of a period and each clock change in it."""

    def offset(second: int) -> int:
        found = datetime.fromtimestamp(second, ZoneInfo(zone)).utcoffset()
        return int(found.total_seconds()) if found else 0

    changes = [(period * _PERIOD, offset(period * _PERIOD))]
    stride = _PERIOD // 16  # three days, in which no zone changes twice
    for low in range(period * _PERIOD, (period + 1) * _PERIOD, stride):
        high = low + stride
        if offset(high) != changes[-1][1]:
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if offset(middle) == changes[-1][1] else (low, middle)
            changes.append((high, offset(high)))
    return changes
