"""When each step of a simulated claim happens, with stalls and out-of-hours steps where they are asked for."""

from functools import cache

import numpy as np

from casewatch.arrays import Codes, Ints
from casewatch.checks.timing.calendar import DAY
from casewatch.simulation import claims
from casewatch.simulation.anomalies import CodedCases

STALL_FACTOR = 3  # times the 99th percentile of the wait after the step before
NOWHERE = -1


def schedule(cases: CodedCases, starts: Ints, stalls: Ints, off_hours: Ints, random: np.random.Generator) -> Ints:
    """Every event's time. `stalls` and `off_hours` give each case's position of one, or NOWHERE."""
    lengths = np.diff(cases.offsets)
    times = np.empty(len(cases.activities), np.int64)
    times[cases.offsets[:-1]] = starts
    for position in range(1, lengths.max(initial=0)):
        running = np.flatnonzero(lengths > position)
        events = cases.offsets[running] + position
        activities = cases.activities[events]
        delays = claims.draw_delays(activities, random)
        if (stalled := stalls[running] == position).any():
            delays[stalled] = STALL_FACTOR * longest_usual_waits()[cases.activities[events[stalled] - 1]]
        times[events] = claims.when_done(activities, times[events - 1] + delays, random)
        moved = events[off_hours[running] == position]
        times[moved] = _outside_hours(cases.activities[moved], times[moved], random)
    return times


def _outside_hours(activities: Codes, times: Ints, random: np.random.Generator) -> Ints:
    """Any time in the next two days at which the activity is not done."""
    moved = times.copy()
    while (working := claims.is_working_time(activities, moved)).any():
        moved[working] = times[working] + random.integers(2 * DAY, size=working.sum())
    return moved


@cache
def longest_usual_waits() -> Ints:
    """The 99th percentile of the time from each activity to the next step, in claims with no anomaly."""
    random, count = np.random.default_rng(0), 20_000
    cases = claims.draw_cases([""] * count, random)
    nowhere = np.full(count, NOWHERE)
    waits = np.diff(schedule(cases, random.integers(7 * DAY, size=count), nowhere, nowhere, random))
    followed = [waits[cases.activities[:-1] == activity] for activity in range(len(claims.STEPS) - 1)]
    return np.array([np.quantile(sample, 0.99) for sample in followed], np.int64)
