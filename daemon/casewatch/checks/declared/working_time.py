"""The shifts in which a deadline's time runs."""

from datetime import date, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from casewatch.arrays import Ints
from casewatch.settings.rules import WorkingTime, spans_of, weekdays_of

_FIRST_DAY, _LAST_DAY = date(1970, 1, 1), date(2100, 1, 1)


@lru_cache(16)
def shifts_of(working: WorkingTime, timezone: str) -> Ints:
    """[shift, 2]: when each opens and closes, in order. A holiday is a whole local day."""
    zone, weekdays, holidays = ZoneInfo(timezone), weekdays_of(working.days), set(working.holidays)
    edges = [timedelta(minutes=edge) for span in spans_of(working.hours) for edge in span]
    days = map(date.fromordinal, range(_FIRST_DAY.toordinal(), _LAST_DAY.toordinal()))
    midnights = (
        datetime(day.year, day.month, day.day, tzinfo=zone)
        for day in days
        if day.weekday() in weekdays and day not in holidays
    )
    seconds = np.array([(midnight + edge).timestamp() for midnight in midnights for edge in edges], np.int64)
    return np.maximum.accumulate(seconds).reshape(-1, 2) * 1_000_000  # an hour that the clocks skip is no time
