"""The usual days and hours of each activity.

Where work starts and stops on the dot, the few events outside the hours are taken for anomalies. Where it tails off
into evenings and weekends, they are taken for habit, and only the times at which next to nothing happens are closed.
"""

from dataclasses import dataclass

import numpy as np

from casewatch.arrays import Ints
from casewatch.cases.traces import Traces
from casewatch.discovery.samples import by_group
from casewatch.model.calendar import DAY_MINUTES, Calendar, always_open, local_minutes, weekdays

_SLOT = 15  # minutes
_SLOTS, _HOUR = DAY_MINUTES // _SLOT, 60 // _SLOT
_FEWEST_EVENTS, _FEWEST_DATES = 30, 3
_HOURS_SPAN, _DAYS_SPAN = 7, 19  # days over which an activity must have been seen
_DATE_ONLY_SHARE = 0.25  # of an activity's events at one minute of the day: a date, or a batch job

_QUIET = 0.12  # a stretch with less than this share of the working rate is outside strict hours
_QUIET_DAY = 0.25  # likewise for a day
_SHARP_EDGE, _CLEAR_FRINGE = 0.8, 0.04  # the first and last hour, and the hour beyond each, against the working rate
_MOST_ANOMALOUS = 0.15  # of an activity's events

_HABIT_EVENTS, _HABIT_DATES = 400, 20
_HABIT_BUDGET = 0.001  # of cases, for hours and again for each day
_HABIT_MARGIN = 6  # slots


@dataclass(frozen=True, slots=True)
class _Seen:
    """When the events of an activity, or of all, took place."""

    slots: Ints
    days: Ints
    events: int
    dates: int
    span: int  # days, without the stragglers at either end
    has_clock: bool

    @classmethod
    def of(cls, minutes: Ints) -> "_Seen":
        """From local minutes in ascending order."""
        dates, clock = np.divmod(minutes, DAY_MINUTES)
        by_minute = np.bincount(clock, minlength=DAY_MINUTES)
        stragglers = len(minutes) // 20
        return cls(
            by_minute.reshape(_SLOTS, _SLOT).sum(axis=1),
            np.bincount(weekdays(dates), minlength=7),
            len(minutes),
            np.count_nonzero(np.diff(dates)) + 1,
            dates[-1 - stragglers] - dates[stragglers],
            by_minute.max() < _DATE_ONLY_SHARE * len(minutes),
        )


def learn_calendar(traces: Traces, zone: str) -> Calendar:
    calendar = always_open(len(traces.vocabulary.activities))
    minutes = local_minutes(traces.times, zone)
    groups = by_group(traces.activities.astype(np.int64), minutes, _FEWEST_EVENTS)
    seen = {activity: _Seen.of(sample) for activity, sample in groups}
    if not seen:
        return calendar
    working = {
        activity: hours
        for activity, one in seen.items()
        if one.has_clock and one.dates >= _FEWEST_DATES and one.span >= _HOURS_SPAN and (hours := _working_hours(one))
    }
    strict = working if _are_strict(working, seen) else {}
    allowance = _HABIT_BUDGET * len(traces) / len(minutes)
    whole = _habits(_Seen.of(np.sort(minutes)), allowance)
    for activity, one in seen.items():
        if activity in strict:
            first, length = strict[activity]
            margin = round(6 * length / one.events)  # the edges are less sure the fewer the events
            days, first, length = _working_days(one), first - margin, length + 2 * margin
        elif habits := _habits(one, allowance) or whole:
            days, first, length = habits
        else:
            continue
        calendar.days[activity] = sum(1 << day for day in days)
        if one.has_clock and length < _SLOTS:
            calendar.opens[activity], calendar.lasts[activity] = first % _SLOTS * _SLOT, length * _SLOT
    return calendar


def _stretches(slots: Ints) -> Ints:
    """[first slot, length - 1]: the events in each stretch of the day, which may run past midnight."""
    totals = np.concatenate(([0], np.cumsum(np.tile(slots, 2))))
    counts: Ints = totals[np.arange(_SLOTS)[:, None] + np.arange(1, _SLOTS + 1)] - totals[:_SLOTS, None]
    return counts


def _working_hours(seen: _Seen) -> tuple[int, int] | None:
    """The first slot and the length of the stretch in which the activity is not quiet, if it is ever quiet."""
    stretches = _stretches(seen.slots)
    rate = 0.8 * seen.events / (np.argmax(stretches.max(axis=0) >= 0.8 * seen.events) + 1)
    first, last = divmod(int(np.argmax(stretches - _QUIET * rate * np.arange(1, _SLOTS + 1))), _SLOTS)
    clear = stretches[first, last] >= (1 - _MOST_ANOMALOUS) * seen.events
    return (first, last + 1) if clear and 2 * _HOUR <= last + 1 <= _SLOTS - 5 * _HOUR else None


def _are_strict(working: dict[int, tuple[int, int]], seen: dict[int, _Seen]) -> bool:
    """Whether work starts and stops on the dot. It takes all activities together to tell."""
    hourly, edges, fringes = 0.0, np.zeros(2), np.zeros(2)
    for activity, (first, length) in working.items():
        slots = np.roll(seen[activity].slots, -first)
        hourly += slots[:length].mean() * _HOUR
        edges += slots[:_HOUR].sum(), slots[length - _HOUR : length].sum()
        fringes += slots[-_HOUR:].sum(), slots[length : length + _HOUR].sum()
    return bool(hourly >= 50 and edges.min() >= _SHARP_EDGE * hourly and fringes.max() <= _CLEAR_FRINGE * hourly)


def _working_days(seen: _Seen) -> list[int]:
    busiest = np.sort(seen.days)[::-1]
    # The least of the days that make up most of the work, since a backlog can make one day far busier than the rest.
    typical = busiest[np.argmax(np.cumsum(busiest) >= (1 - _MOST_ANOMALOUS) * seen.events)]
    quiet = seen.days < _QUIET_DAY * typical - 2 * np.sqrt(_QUIET_DAY * typical)
    return np.flatnonzero(~quiet | (seen.span < _DAYS_SPAN)).tolist()


def _habits(seen: _Seen, allowance: float) -> tuple[list[int], int, int] | None:
    """The days, first slot and length that hold all but the allowed share of the events, with a margin."""
    if seen.events < _HABIT_EVENTS or seen.dates < _HABIT_DATES:
        return None
    stray = allowance * seen.events
    enough = _stretches(seen.slots) >= seen.events - stray
    last = int(np.argmax(enough.any(axis=0)))
    first = int(np.argmax(enough[:, last]))
    return np.flatnonzero(seen.days > stray).tolist(), first - _HABIT_MARGIN, last + 1 + 2 * _HABIT_MARGIN
