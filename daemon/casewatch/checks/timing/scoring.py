"""Steps far too soon, far too late or out of hours, and cases that have stalled."""

import math
from functools import partial
from typing import Any

import numpy as np

from casewatch.arrays import Bools, Codes, Floats, Ints
from casewatch.cases.traces import NO_ACTIVITY, Steps, Traces
from casewatch.checks.contract import Check, Context, Deviation, Findings, Learned, TrainingSet
from casewatch.checks.declared.overrides import timing_under_rules
from casewatch.checks.durations import spoken
from casewatch.checks.timing.calendar import WEEK_MINUTES, always_open, off_day, off_hours, seasons, week_minutes
from casewatch.checks.timing.learning import learn_timing
from casewatch.checks.timing.tables import LATEST, NO_LIMIT, SOONEST, USUAL_HIGH, USUAL_LOW, TimingTables
from casewatch.checks.words import clock, series
from casewatch.kernels import kernel
from casewatch.settings.rules import DAY_MINUTES, DAYS

# The limits are learned so that passing one is worth an alert. Within them, timing says nothing about a case.
QUIET = -20.0
_BREACH, _MOST = 2.0, 6.0  # log odds just past a limit, and far past it
_MOST_TOLD = 50  # events of one case
_DURATION, _WEEKDAY, _HOUR = range(3)


class TimingCheck(Check[TimingTables]):
    name = "timing"
    section_type = TimingTables

    @classmethod
    def learn(cls, training: TrainingSet, previous: TimingTables | None) -> Learned[TimingTables]:
        return Learned(learn_timing(training.traces, training.settings, previous))

    def __init__(self, section: TimingTables, context: Context) -> None:
        super().__init__(section, context)
        settings = context.settings
        tables = timing_under_rules(section, context.vocabulary, settings.rules)
        self._tables, self._settings = tables, settings
        calendar = tables.calendar if settings.timing.calendar else always_open(len(tables.stall_after))
        bounds = tables.bounds if settings.timing.durations else np.zeros_like(tables.bounds)
        size = len(tables.stall_after)
        firsts = np.searchsorted(tables.pairs, np.arange(size + 1) * size)
        self._arrays = (firsts, tables.pairs, bounds, calendar.days, calendar.minutes)

    def screen(self, steps: Steps) -> Bools:
        times = steps.times[:, 0]
        odds, _ = self._judge(steps.activities[:, 1], steps.activities[:, 0], times - steps.times[:, 1], times)
        return odds > 0

    def judge(self, traces: Traces) -> Findings:
        before = np.roll(traces.activities, 1)
        before[traces.offsets[:-1]] = NO_ACTIVITY
        odds, reasons = self._judge(before, traces.activities, traces.times - np.roll(traces.times, 1), traces.times)
        worst = np.maximum.reduceat(odds, traces.offsets[:-1]) if len(traces) else odds
        return Findings(worst, partial(self._explain, traces, odds, reasons))

    def stall_limits(self) -> dict[str, int]:
        limits = zip(self.context.vocabulary.activities, self._tables.stall_after.tolist(), strict=False)
        return {name: after for name, after in limits if after and self._settings.timing.stalls}

    def stall(self, traces: Traces, case: int, silence_us: int) -> Deviation | None:
        """What is wrong with an open case that has been silent this long. None if that is usual, or it may be over."""
        tables = self._tables
        activities = traces.activities[traces.offsets[case] : traces.offsets[case + 1]]
        last, size = activities[-1], len(tables.stall_after)
        if not self._settings.timing.stalls or last >= size or not NO_LIMIT < tables.stall_after[last] <= silence_us:
            return None
        if last in tables.given_up or tables.final[activities[activities < size]].any():
            return None
        name, usual = traces.vocabulary.activities[last], tables.bounds[last, USUAL_LOW : USUAL_HIGH + 1] / 1e6
        return Deviation(
            kind="timing",
            position=len(activities) - 1,
            activity=name,
            field="duration",
            observed=silence_us / 1e6,
            expected=usual.tolist(),
            score=_probability(min(_BREACH + math.log(silence_us / tables.stall_after[last]), _MOST)),
            summary=f"nothing has happened for {spoken(silence_us / 1e6)} since '{name}'; "
            f"the next step usually comes within {spoken(usual[1])}",
        )

    def _judge(self, before: Codes, activities: Codes, gaps: Ints, times: Ints) -> tuple[Floats, Codes]:
        minutes = week_minutes(times, self._settings.timezone)
        events = (np.ascontiguousarray(before), np.ascontiguousarray(activities), gaps)
        odds, reasons = _judge(*events, minutes, self._arrays)
        # An odd time is excused if a change of clocks would explain it, or a change of the zone since it was learned.
        # Times with an offset then keep their hour in the old zone, and times without one keep it in the new.
        for zone in dict.fromkeys((self._settings.timezone, self._tables.calendar.zone)):
            if zone and len(rows := np.flatnonzero(reasons[:, 0])):
                for leeway in (0, self._tables.leeway[seasons(times[rows])]):
                    shifted = (week_minutes(times[rows], zone) - leeway) % WEEK_MINUTES
                    again, why = _judge(events[0][rows], events[1][rows], gaps[rows], shifted, self._arrays)
                    excused = why[:, 0] == _DURATION
                    odds[rows[excused]], reasons[rows[excused]] = again[excused], why[excused]
        return odds, reasons

    def _explain(self, traces: Traces, odds: Floats, reasons: Codes, case: int) -> list[Deviation]:
        first, stop = traces.offsets[case : case + 2].tolist()
        breaches = [(-own, event) for event, own in enumerate(odds[first:stop].tolist(), first) if own > 0]
        deviations = []
        for _, event in sorted(breaches)[:_MOST_TOLD]:
            reason, row = reasons[event].tolist()
            name = traces.vocabulary.activities[traces.activities[event]]
            describe = (
                self._duration(traces, event, row) if reason == _DURATION else self._moment(traces, event, reason)
            )
            field, observed, expected, words = describe
            deviations.append(
                Deviation(
                    kind="timing",
                    position=event - first,
                    activity=name,
                    field=field,
                    observed=observed,
                    expected=expected,
                    score=_probability(odds[event]),
                    summary=f"'{name}' {words}",
                )
            )
        return deviations

    def _duration(self, traces: Traces, event: int, row: int) -> tuple[str, Any, list[Any], str]:
        seconds = int(traces.times[event] - traces.times[event - 1]) / 1e6
        low, high = (self._tables.bounds[row, USUAL_LOW : USUAL_HIGH + 1] / 1e6).tolist()
        before = traces.vocabulary.activities[traces.activities[event - 1]]
        words = f"came {'only ' if seconds < low else ''}{spoken(seconds)} after '{before}'"
        return "duration", seconds, [low, high], f"{words}; it usually takes {spoken(low)} to {spoken(high)}"

    def _moment(self, traces: Traces, event: int, reason: int) -> tuple[str, Any, list[Any], str]:
        calendar, activity = self._tables.calendar, traces.activities[event]
        zone = calendar.zone or self._settings.timezone
        day, minute = divmod(int(week_minutes(traces.times[event : event + 1], zone)[0]), DAY_MINUTES)
        if reason == _WEEKDAY:
            days = calendar.day_names(activity)
            return "weekday", DAYS[day], days, f"was done on a {DAYS[day]}; it is usually done on {_listed(days)}"
        seen, hours = clock(minute), [clock(edge) for edge in calendar.hours(activity)]
        return "hour", seen, hours, f"was done at {seen} ({zone}); its usual hours are {hours[0]} to {hours[1]}"


@kernel
def _judge(before: Codes, activities: Codes, gaps: Ints, minutes: Ints, tables: Any) -> tuple[Floats, Codes]:
    """Each event's log odds, and [its reason, its row of `bounds`]. With no breach, the reason is _DURATION."""
    firsts, pairs, bounds, days, hours = tables
    size = len(days)
    odds, reasons = np.full(len(activities), QUIET), np.zeros((len(activities), 2), np.int32)
    for event, activity in enumerate(activities):
        if activity < size:
            if off_day(days, activity, minutes[event]):
                odds[event], reasons[event, 0] = _BREACH, _WEEKDAY
            elif off_hours(hours, activity, minutes[event]):
                odds[event], reasons[event, 0] = _BREACH, _HOUR
        earlier, gap = before[event], gaps[event]
        if not 0 <= earlier < size:
            continue
        row = earlier
        for pair in range(firsts[earlier], firsts[earlier + 1]):  # few: each took dozens of training steps
            if pairs[pair] - earlier * size == activity:
                row = size + pair
        if gap < bounds[row, SOONEST]:
            factor = bounds[row, SOONEST] / max(gap, 1)
        elif NO_LIMIT < bounds[row, LATEST] <= gap:
            factor = gap / bounds[row, LATEST]
        else:
            continue
        odds[event], reasons[event, 0], reasons[event, 1] = min(_BREACH + math.log(factor), _MOST), _DURATION, row
    return odds, reasons


def _probability(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


def _listed(days: list[str]) -> str:
    if len(days) > 2 and DAYS.index(days[-1]) - DAYS.index(days[0]) < len(days):
        return f"{days[0]} to {days[-1]}"
    return series(days, "or")
