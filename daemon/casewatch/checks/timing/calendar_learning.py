"""The usual days and hours of each activity.

Where work starts and stops on the dot, the few events outside the hours are taken for anomalies. Where it tails off
into evenings and weekends, they are taken for habit, and only the times at which next to nothing happens are closed.
"""

from dataclasses import dataclass

import numpy as np

from casewatch.arrays import Ints, run_starts
from casewatch.checks.timing.calendar import Calendar, always_open, local_minutes, weekdays
from casewatch.checks.timing.tables import History
from casewatch.samples import by_group
from casewatch.settings.rules import DAY_MINUTES

_SLOT = 15  # minutes
_SLOTS, _HOUR = DAY_MINUTES // _SLOT, 60 // _SLOT
_FEWEST_EVENTS, _FEWEST_DATES, _FEWEST_WEEKS, _FEWEST_HOURLY = 50, 2, 2, 60
_HOURS_SPAN, _DAYS_SPAN = 6, 19  # days over which the process, and an activity, must have been seen
_SHORTEST_NIGHT = 4 * _HOUR
_DATE_ONLY_SHARE = 0.25  # of an activity's events at one minute of the day: a date, or a batch job
_ANY_DATES_SHARE = 0.03  # of all events, likewise: then any activity may come to be stamped with a date alone

_QUIET = 0.12  # a stretch with less than this share of the working rate is outside strict hours
_QUIET_DAY = 0.25  # likewise for a day
_SHARP_EDGE, _CLEAR_FRINGE = 0.85, 0.04  # the first and last hour, and the hour beyond each, against the working rate
_LULL = 0.35  # half an hour within them, likewise
_MOST_ANOMALOUS = 0.15  # of an activity's events

_HABIT_EVENTS, _HABIT_DATES, _CASES_A_HABIT = 800, 20, 800
_HABIT_BUDGET = 0.001  # of cases, for hours and again for each day
_HABIT_MARGIN = 6  # slots

Stretch = tuple[int, int]  # of the day: its first slot, and its length


@dataclass(frozen=True, slots=True)
class _Seen:
    """When the events of an activity, or of all, took place."""

    slots: Ints
    days: Ints
    events: int
    dates: int
    span: int  # days, without the stragglers at either end
    busiest_minute: int  # its events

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
            int(np.count_nonzero(run_starts(dates))),
            dates[-1 - stragglers] - dates[stragglers],
            by_minute.max(),
        )

    def has_clock(self, share: float = _DATE_ONLY_SHARE) -> bool:
        return self.busiest_minute < share * self.events


def learn_calendar(history: History, size: int, events_a_case: float, zone: str) -> Calendar:
    calendar = always_open(size, zone)
    minutes = local_minutes(history.times, zone)
    dates = minutes // DAY_MINUTES
    # The newest day is only part gone, which would pass for early closing.
    whole_days = dates < dates.max(initial=0)
    groups = by_group(history.activities[whole_days].astype(np.int64), minutes[whole_days], _FEWEST_EVENTS)
    seen = {activity: _Seen.of(sample) for activity, sample in groups}
    if not seen or (whole := _Seen.of(np.sort(minutes))).span < _HOURS_SPAN:
        return calendar
    # A busy stream's windows have gaps between them, and a weekday that fell in those would pass for a day off.
    watched = np.bincount(weekdays(history.dates), minlength=7) >= _FEWEST_WEEKS
    knows_days = watched[_working_days(whole)].all()
    strict = _strict_hours(seen)
    # Each habit may be broken about once in as many cases as it was learned from, so only so many are kept.
    cases = len(minutes) / events_a_case
    busiest = sorted(seen, key=lambda activity: -seen[activity].events)[: int(cases / _CASES_A_HABIT)]
    common = _habits(whole, _HABIT_BUDGET / events_a_case) if busiest and whole.has_clock(_ANY_DATES_SHARE) else None
    for activity, one in seen.items():
        if activity in strict:
            days, (first, length) = _working_days(one), strict[activity]
        elif common:
            own = _habits(one, _HABIT_BUDGET / events_a_case) if activity in busiest else None
            days, first, length = own or common
        else:
            continue
        if knows_days:
            calendar.set_days(activity, days)
        if one.has_clock() and length <= _SLOTS - _SHORTEST_NIGHT:
            calendar.set_minutes(activity, (np.arange(DAY_MINUTES) - first * _SLOT) % DAY_MINUTES < length * _SLOT)
    return calendar


def _stretches(slots: Ints) -> Ints:
    """[first slot, length - 1]: the events in each stretch of the day, which may run past midnight."""
    totals = np.concatenate(([0], np.cumsum(np.tile(slots, 2))))
    counts: Ints = totals[np.arange(_SLOTS)[:, None] + np.arange(1, _SLOTS + 1)] - totals[:_SLOTS, None]
    return counts


def _strict_hours(seen: dict[int, _Seen]) -> dict[int, Stretch]:
    """The activities that keep strict hours. Those with the same hours are judged together, which takes fewer cases."""
    timed = {activity: one.slots for activity, one in seen.items() if one.dates >= _FEWEST_DATES and one.has_clock()}
    working = {activity: hours for activity, slots in timed.items() if (hours := _working_hours(slots))}
    strict = {activity: found for activity, own in working.items() if (found := _if_strict(timed[activity], own))}
    if working and (common := _working_hours(np.sum([timed[activity] for activity in working], axis=0))):
        keeping = [activity for activity, own in working.items() if _keeps_to(common, own, timed[activity])]
        if keeping and (found := _if_strict(np.sum([timed[activity] for activity in keeping], axis=0), common)):
            strict |= dict.fromkeys(keeping, found)
    # Among many activities with loose hours, one or two will look strict for a while.
    strict_events, events = (sum(seen[activity].events for activity in some) for some in (strict, working))
    return strict if 2 * strict_events >= events else {}


def _working_hours(slots: Ints) -> Stretch | None:
    """The stretch in which an activity is not quiet, if it is ever quiet."""
    stretches, events = _stretches(slots), slots.sum()
    rate = 0.8 * events / (np.argmax(stretches.max(axis=0) >= 0.8 * events) + 1)
    first, last = divmod(int(np.argmax(stretches - _QUIET * rate * np.arange(1, _SLOTS + 1))), _SLOTS)
    clear = stretches[first, last] >= (1 - _MOST_ANOMALOUS) * events
    return (first, last + 1) if clear and 2 * _HOUR <= last + 1 <= _SLOTS - _SHORTEST_NIGHT else None


def _if_strict(slots: Ints, hours: Stretch) -> Stretch | None:
    """The hours, with a margin for doubt, if work runs evenly and starts and stops on the dot."""
    first, length = hours
    inside, outside = np.split(np.roll(slots, -first), [length])
    hourly = inside.mean() * _HOUR
    sharp = min(inside[:_HOUR].sum(), inside[-_HOUR:].sum()) >= _SHARP_EDGE * hourly - np.sqrt(hourly)
    clear = max(outside[:_HOUR].sum(), outside[-_HOUR:].sum()) <= _CLEAR_FRINGE * hourly + 1
    # A lull, such as lunch, shows that people set the pace, and people also stay late.
    even = (inside[1:] + inside[:-1]).min() >= _LULL * 2 * inside.mean()
    margin = round(12 / inside.mean())
    return (first - margin, length + 2 * margin) if sharp and clear and even and hourly >= _FEWEST_HOURLY else None


def _keeps_to(common: Stretch, own: Stretch, slots: Ints) -> bool:
    """Whether an activity differs from the common hours only by chance, or by a few anomalies."""
    inside, outside = np.split(np.roll(slots, -common[0]), [common[1]])
    fringe = outside[:_HOUR].sum() + outside[-_HOUR:].sum()
    within = inside.sum() >= (1 - _MOST_ANOMALOUS) * slots.sum() and fringe <= 2 + inside.mean()
    return bool(within and own[1] >= common[1] - 2 * _HOUR)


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
