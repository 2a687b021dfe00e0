"""Limits on the duration of each step, and the silence after each activity that is a stall."""

import numpy as np

from casewatch.cases.traces import ENDED, TAILLESS, Traces
from casewatch.discovery.calendar import learn_calendar
from casewatch.discovery.samples import by_group
from casewatch.model.timing import LATEST, USUAL_HIGH, USUAL_LOW, TimingTables
from casewatch.settings import Settings


def learn_timing(traces: Traces, settings: Settings) -> TimingTables:
    size, activities = len(traces.vocabulary.activities), traces.activities.astype(np.int64)
    followed = np.setdiff1d(np.arange(len(activities)), traces.offsets[1:] - 1)
    bounds = np.zeros((size, 4), np.int64)
    for activity, gaps in by_group(activities[followed], traces.times[followed + 1] - traces.times[followed], 300):
        bounds[activity, [USUAL_LOW, USUAL_HIGH]] = np.quantile(gaps, [0.01, 0.99])
        bounds[activity, LATEST] = 2 * bounds[activity, USUAL_HIGH]
    lasts = activities[traces.offsets[1:] - 1][traces.flags & (ENDED | TAILLESS) == 0]
    ending = np.bincount(lasts, minlength=size) / np.maximum(np.bincount(activities, minlength=size), 1)
    stall_after = np.where(ending < 0.002, bounds[:, LATEST], 0) * settings.timing.stalls
    return TimingTables(
        np.zeros(0, np.int64), bounds, stall_after, ending > 0.5, learn_calendar(traces, settings.timezone)
    )
