"""Limits on the duration of each step, and the silence after each activity that is a stall.

In a regular process, steps take much the same time, and the few that take far longer are taken for anomalies. In any
other, long waits are a habit, and only a wait far past the record, and longer than a typical case, is reported.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from casewatch.arrays import Bools, Ints, distinct
from casewatch.cases.traces import ENDED, MISSING_END, STILL_OPEN, Traces
from casewatch.checks.timing.calendar import BETWEEN, DAY, SUMMER, WINTER, seasons
from casewatch.checks.timing.calendar_learning import learn_calendar
from casewatch.checks.timing.durations import is_narrow, past_the_bulk, past_the_record, percentile, record_factor
from casewatch.checks.timing.history import recall
from casewatch.checks.timing.tables import LATEST, NO_LIMIT, TimingTables
from casewatch.samples import by_group
from casewatch.settings import Settings

_FEWEST_REGULAR, _FEWEST_IRREGULAR = 40, 200  # steps that a limit is learned from
_COMMON_PAIR = 0.04  # of the steps after its first activity
_NARROW_STEPS = 0.95  # in a regular process
_MOST_ANOMALOUS = 0.12  # of its cases
_BUDGET = 0.002  # of the cases of any other process may have passed the record that limits are set from
_LONG_WEEKEND = 5 * DAY
_SEASON_SHARE = 0.05  # of the events, which is enough for a change of clocks to blur the edges of the day
_MIDNIGHTS = 3  # the times of day, in UTC, that bare dates of one zone come to
_ROOM = 0.4  # of the time that a slowish case takes
_ABANDONED = 0.01  # of all cases may stop at an activity where one that does is news, if finished ones say so
_STRAY_ENDS = 0.002  # and if they do not


@dataclass(frozen=True, slots=True)
class _Waits:
    """Every step but the first of its case."""

    after: Ints
    pairs: Ints
    lengths: Ints
    idle: Bools  # the whole process ran at under half its pace meanwhile, as it does for a night or a weekend
    dates_only: bool  # so a wait of nothing may have taken most of a day

    @classmethod
    def of(cls, traces: Traces) -> "_Waits":
        activities, times = traces.activities.astype(np.int64), traces.times
        earlier = np.delete(np.arange(len(times)), traces.offsets[1:] - 1)
        lengths = times[earlier + 1] - times[earlier]
        ranks = np.empty(len(times))
        ranks[np.argsort(times, kind="stable")] = np.arange(len(times))
        quartiles = np.quantile(times, [0.25, 0.75])
        meanwhile = (ranks[earlier + 1] - ranks[earlier] - 1) / len(times) * 2 * (quartiles[1] - quartiles[0])
        pairs = activities[earlier] * len(traces.vocabulary.activities) + activities[earlier + 1]
        dates_only = len(distinct(times % DAY)) <= _MIDNIGHTS
        return cls(
            activities[earlier], pairs, lengths, (meanwhile < lengths / 2) & (lengths < _LONG_WEEKEND), dates_only
        )


def learn_timing(traces: Traces, settings: Settings, previous: TimingTables | None = None) -> TimingTables:
    """`previous`, of the model in use, adds what it remembers of the weeks before these traces."""
    # An open case says nothing of how long cases last or where they end, but a slow branch may have no closed one yet.
    size, every, traces = len(traces.vocabulary.activities), traces, traces.take(traces.flags & STILL_OPEN == 0)
    recent, history = recall(traces, previous.history if previous else None)
    pairs, bounds = np.zeros(0, np.int64), np.zeros((size, 4), np.int64)
    regular, room = False, 0
    if len(traces) < len(traces.times) and (room := _room(traces, recent.since)):
        pairs, bounds, regular = _limits(every, room, int(np.median(_durations(traces))))
        if room < _LONG_WEEKEND:  # a wait of hours may yet run into one
            bounds[(bounds[:, LATEST] > DAY // 24) & (bounds[:, LATEST] < _LONG_WEEKEND), LATEST] = _LONG_WEEKEND
    going_on, sure, final = _endings(traces, regular, room >= 2 * bounds[:size, LATEST])
    stall_after = np.where(going_on & settings.timing.stalls, bounds[:size, LATEST], NO_LIMIT)

    given_up = tuple(np.flatnonzero(going_on & ~sure).tolist())
    calendar = learn_calendar(recent, size, len(traces.times) / max(len(traces), 1), settings.timezone)
    return TimingTables(pairs, bounds, stall_after, final, calendar, _leeway(recent.times, settings), history, given_up)


def _leeway(times: Ints, settings: Settings) -> Ints:
    """UTC is the default, so the people behind the events may well keep summer time, most likely the north's."""
    leeway = np.zeros(3, np.int64)
    seen = np.bincount(seasons(times), minlength=3) > _SEASON_SHARE * len(times)
    if settings.timezone == "UTC" and not seen[SUMMER]:
        leeway[[SUMMER, BETWEEN]] = -60
    if settings.timezone == "UTC" and not seen[WINTER]:
        leeway[[WINTER, BETWEEN]] = 60
    return leeway


def _room(traces: Traces, since: int) -> int:
    """How much longer a typical case could have taken and still be here, or 0 if that is too little to learn from.

    The first cases to close are the quick ones. They show by having all begun as the stream did.
    """
    room = int(np.median(traces.times[traces.offsets[:-1]])) - since
    return room if room >= _ROOM * np.quantile(_durations(traces), 0.75) else 0


def _durations(traces: Traces) -> Ints:
    return traces.times[traces.offsets[1:] - 1] - traces.times[traces.offsets[:-1]]


def _limits(traces: Traces, room: int, whole_case: int) -> tuple[Ints, Ints, bool]:
    """The common pairs of activities, the table of bounds, and whether the process is regular."""
    size, waits = len(traces.vocabulary.activities), _Waits.of(traces)
    by_activity = dict(by_group(waits.after, waits.lengths, _FEWEST_REGULAR))
    by_pair = {
        pair: sample
        for pair, sample in by_group(waits.pairs, waits.lengths, _FEWEST_REGULAR)
        if len(sample) >= _COMMON_PAIR * len(by_activity[pair // size])
    }
    large = [sample for sample in by_activity.values() if len(sample) >= _FEWEST_IRREGULAR]
    allowance, factor = _BUDGET * len(traces) / len(waits.lengths), record_factor(large, int(_BUDGET * len(traces)))

    def cautious(sample: Ints) -> tuple[int, int]:
        if len(sample) < _FEWEST_IRREGULAR:
            return 0, NO_LIMIT
        soonest, latest = past_the_record(sample, allowance, factor)
        # A long wait says little if the window could not have held a longer one.
        return 0 if waits.dates_only else soonest, max(latest, whole_case) if 2 * percentile(
            sample, 99
        ) <= room else NO_LIMIT

    latest_after = {activity: cautious(sample)[1] for activity, sample in by_activity.items()}
    limits = _regular_limits(by_pair, waits, len(traces), cautious)
    if regular := bool(limits):
        for activity, own in groupby(limits, lambda pair: pair // size):
            latests = [limits[pair][1] for pair in own]
            latest_after[activity] = NO_LIMIT if NO_LIMIT in latests else max(latests)
    else:
        limits = {pair: (cautious(sample)[0], latest_after[pair // size]) for pair, sample in by_pair.items()}

    bounds = np.zeros((size + len(by_pair), 4), np.int64)
    for activity, sample in by_activity.items():
        bounds[activity] = _row(sample, 0, latest_after[activity])
    for row, (pair, sample) in enumerate(by_pair.items(), size):
        bounds[row] = _row(sample, *limits[pair])
    return np.array(list(by_pair), np.int64), bounds, regular


def _regular_limits(
    samples: dict[int, Ints], waits: _Waits, cases: int, cautious: Callable[[Ints], tuple[int, int]]
) -> dict[int, tuple[int, int]]:
    """The limits of each pair of activities, or none if the process is not regular."""
    narrow = sum(len(sample) for sample in samples.values() if is_narrow(sample))
    if waits.dates_only or narrow <= _NARROW_STEPS * sum(map(len, samples.values())):
        return {}
    idle = dict(by_group(waits.pairs[waits.idle], waits.lengths[waits.idle]))
    limits, outliers = {}, 0
    for pair, sample in samples.items():
        soonest, latest = limits[pair] = past_the_bulk(sample)
        late = np.count_nonzero(sample >= latest)
        outliers += int(late + np.count_nonzero(sample < soonest))
        if pair in idle and 2 * np.count_nonzero(idle[pair] >= latest) > late:
            limits[pair] = soonest, cautious(sample)[1]
    return limits if outliers <= _MOST_ANOMALOUS * cases else {}


def _row(sample: Ints, soonest: int, latest: int) -> tuple[int, int, int, int]:
    kept = sample if latest == NO_LIMIT else sample[(sample >= soonest) & (sample < latest)]
    kept = kept if len(kept) else sample
    return soonest, percentile(kept, 1), percentile(kept, 99), latest


def _endings(traces: Traces, regular: bool, seasoned: Bools) -> tuple[Bools, Bools, Bools]:
    """For each activity: whether cases usually go on from it, whether enough do for one that stops to be news, and
    whether they usually end there.
    """
    size, lasts = len(traces.vocabulary.activities), traces.activities[traces.offsets[1:] - 1]
    events = np.bincount(traces.activities, minlength=size)
    silent = np.bincount(lasts[traces.flags & (ENDED | MISSING_END) == 0], minlength=size)
    going_on = 2 * silent <= events
    if 2 * np.count_nonzero(traces.flags & ENDED) > len(traces):
        sure = going_on & (silent <= _ABANDONED * len(traces))
        return going_on if regular else sure, sure, np.zeros(size, np.bool_)
    # Cases that stop at an unusual activity are the last to time out, so a young or irregular window may lack them.
    return (
        going_on & regular,
        (silent <= _STRAY_ENDS * len(traces)) & (events >= _FEWEST_IRREGULAR) & seasoned,
        ~going_on,
    )
