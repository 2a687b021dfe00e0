"""Limits on the duration of each step, and the silence after each activity that is a stall.

In a regular process, steps take much the same time, and the few that take far longer are taken for anomalies. In any
other, long waits are a habit, and only a wait far past the record is reported.
"""

from dataclasses import dataclass

import numpy as np

from casewatch.arrays import Bools, Ints
from casewatch.cases.traces import ENDED, TAILLESS, Traces
from casewatch.discovery.calendar import learn_calendar
from casewatch.discovery.durations import is_narrow, past_the_bulk, past_the_record, percentile
from casewatch.discovery.samples import by_group
from casewatch.model.calendar import DAY
from casewatch.model.timing import LATEST, NEVER, TimingTables
from casewatch.settings import Settings

_FEWEST_REGULAR, _FEWEST_IRREGULAR = 40, 200  # steps that a limit is learned from
_COMMON_PAIR = 0.04  # of the steps after its first activity
_NARROW_STEPS = 0.95  # in a regular process
_MOST_ANOMALOUS = 0.12  # of its cases
_BUDGET = 0.002  # of the cases of any other process may have passed the record that limits are set from
_ROOM = 0.4
_ABANDONED = 0.05  # of the cases that reach an activity may stop there, if finished ones say that they have ended
_STRAY_ENDS = 0.002  # of all cases may stop at an unusual activity, if they do not


@dataclass(frozen=True, slots=True)
class _Waits:
    """Every step but the first of its case."""

    after: Ints
    pairs: Ints
    lengths: Ints
    idle: Bools  # the whole process was all but still meanwhile, as it is overnight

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
        return cls(activities[earlier], pairs, lengths, meanwhile < lengths / 5)


def learn_timing(traces: Traces, settings: Settings) -> TimingTables:
    size = len(traces.vocabulary.activities)
    pairs, bounds = np.zeros(0, np.int64), np.zeros((size, 4), np.int64)
    if len(traces) and _has_slow_cases(traces):
        pairs, bounds = _limits(traces)
        if np.ptp(traces.times) < 7 * DAY:  # a wait of hours may yet run into a weekend
            bounds[(bounds[:, LATEST] > DAY // 24) & (bounds[:, LATEST] < 4 * DAY), LATEST] = 4 * DAY
    going_on, final = _endings(traces)
    stall_after = np.where(going_on & settings.timing.stalls, bounds[:size, LATEST], NEVER)
    return TimingTables(pairs, bounds, stall_after, final, learn_calendar(traces, settings.timezone))


def _has_slow_cases(traces: Traces) -> bool:
    """The first cases to close are the quick ones. They show by having all begun as the stream did."""
    starts = np.sort(traces.times[traces.offsets[:-1]])
    durations = traces.times[traces.offsets[1:] - 1] - traces.times[traces.offsets[:-1]]
    return bool(percentile(starts, 50) - starts[len(starts) // 500] >= _ROOM * np.quantile(durations, 0.75))


def _limits(traces: Traces) -> tuple[Ints, Ints]:
    size, waits = len(traces.vocabulary.activities), _Waits.of(traces)
    allowance = _BUDGET * len(traces) / max(len(waits.lengths), 1)
    steps_after = np.bincount(waits.after, minlength=size)
    samples = {
        pair: sample
        for pair, sample in by_group(waits.pairs, waits.lengths, _FEWEST_REGULAR)
        if len(sample) >= _COMMON_PAIR * steps_after[pair // size]
    }
    limits = _regular_limits(samples, waits, len(traces), allowance)
    bounds = np.zeros((size + len(samples), 4), np.int64)
    for activity, sample in by_group(waits.after, waits.lengths, _FEWEST_REGULAR):
        soonest, latest = past_the_record(sample, allowance) if len(sample) >= _FEWEST_IRREGULAR else (0, NEVER)
        bounds[activity] = 0, *_usual(sample, soonest, latest), latest
    owners = np.array(list(samples), np.int64) // max(size, 1)
    if limits:
        bounds[owners, LATEST] = NEVER
        np.maximum.at(bounds[:, LATEST], owners, [latest for _, latest in limits.values()])
    for row, (pair, sample) in enumerate(samples.items(), size):
        if limits:
            soonest, latest = limits[pair]
        else:
            soonest = past_the_record(sample, allowance)[0] if len(sample) >= _FEWEST_IRREGULAR else 0
            latest = bounds[pair // size, LATEST]
        bounds[row] = soonest, *_usual(sample, soonest, latest), latest
    return np.array(list(samples), np.int64), bounds


def _regular_limits(
    samples: dict[int, Ints], waits: _Waits, cases: int, allowance: float
) -> dict[int, tuple[int, int]]:
    """The limits of each pair of activities, or none if the process is not regular."""
    if sum(len(sample) for sample in samples.values() if is_narrow(sample)) <= _NARROW_STEPS * sum(
        map(len, samples.values())
    ):
        return {}
    idle = dict(by_group(waits.pairs[waits.idle], waits.lengths[waits.idle]))
    limits, outliers = {}, 0
    for pair, sample in samples.items():
        soonest, latest = limits[pair] = past_the_bulk(sample)
        late = np.count_nonzero(sample >= latest)
        outliers += late + np.count_nonzero(sample < soonest)
        if pair in idle and 2 * np.count_nonzero(idle[pair] >= latest) > late:
            limits[pair] = soonest, past_the_record(sample, allowance)[1]
    return limits if outliers <= _MOST_ANOMALOUS * cases else {}


def _usual(sample: Ints, soonest: int, latest: int) -> tuple[int, int]:
    kept = sample if latest == NEVER else sample[(sample >= soonest) & (sample < latest)]
    kept = kept if len(kept) else sample
    return percentile(kept, 1), percentile(kept, 99)


def _endings(traces: Traces) -> tuple[Bools, Bools]:
    """For each activity: whether a case that has got there must go on, and whether it usually ends there."""
    size, lasts = len(traces.vocabulary.activities), traces.activities[traces.offsets[1:] - 1]
    events = np.bincount(traces.activities, minlength=size)
    silent = np.bincount(lasts[traces.flags & (ENDED | TAILLESS) == 0], minlength=size)
    rare = silent <= _ABANDONED * events
    if 2 * np.count_nonzero(traces.flags & ENDED) > len(traces):
        return rare, np.zeros(size, np.bool_)
    going_on = rare & (events >= _FEWEST_IRREGULAR) & (silent[rare].sum() <= _STRAY_ENDS * len(traces))
    return going_on, 2 * silent > events
