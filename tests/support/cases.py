"""Small hand-made events and cases."""

import numpy as np

from casewatch.cases.traces import ENDED, NO_ACTIVITY, Steps
from casewatch.cases.vocabulary import MISSING
from casewatch.cases.whole_log import traces_of
from casewatch.events.batch import EventBatch
from casewatch.settings import Settings, load_settings

MONDAY = 1_767_603_600  # 2026-01-05T09:00:00Z


def settings_with(**keys):
    """`settings_with(cases__idle_timeout=60)`"""
    return load_settings(assignments=[(key.replace("__", "."), value) for key, value in keys.items()])


def batch_of(events):
    """From (case id, activity, seconds after MONDAY) and perhaps a dict: attributes, `end`, `event_id`, `restates`."""
    extras = [event[3] if len(event) > 3 else {} for event in events]
    names = dict.fromkeys(name for extra in extras for name in extra if name not in ("end", "event_id", "restates"))
    event_ids = [extra.get("event_id") for extra in extras]
    restates = np.array([extra.get("restates", False) for extra in extras], np.bool_)
    return EventBatch(
        [event[0] for event in events],
        [event[1] for event in events],
        np.array([MONDAY * 10**6 + round(event[2] * 1e6) for event in events], np.int64),
        np.array([extra.get("end", False) for extra in extras], np.bool_),
        {name: [extra.get(name) for extra in extras] for name in names},
        event_ids if any(event_ids) else None,
        restates if restates.any() else None,
    )


def traces_from(cases):
    """From cases such as "abc" or ["order", ("pay", {"user": "ann"})], with a minute between steps."""
    events = [
        (f"c{number}", step, 60 * position)
        if isinstance(step, str)
        else (f"c{number}", step[0], 60 * position, step[1])
        for number, case in enumerate(cases)
        for position, step in enumerate(case)
    ]
    traces = traces_of(batch_of(events), Settings())
    traces.flags[:] &= ENDED
    return traces


def steps_of(traces, depth=6):
    """Every event as the engine would feed it, one case after another."""
    slots = np.repeat(np.arange(len(traces), dtype=np.int32), traces.lengths)
    events = np.arange(len(slots))
    positions = (events - traces.offsets[slots]).astype(np.int32)
    back = np.arange(depth)
    activities = np.where(
        back <= positions[:, None], traces.activities[np.maximum(events[:, None] - back, 0)], NO_ACTIVITY
    )
    before = events - (positions > 0)
    values = np.stack((traces.values, np.where(positions[:, None] > 0, traces.values[before], MISSING)), axis=1)
    times = np.column_stack((traces.times, traces.times[before]))
    missing_start = (traces.flags[slots] & 1).astype(bool)
    previous = np.where(positions[:, None] > 0, traces.numbers[before], np.nan)
    activities, values = activities.astype(np.int32), values.astype(np.int32)
    return Steps(slots, positions, missing_start, activities, times, values, traces.numbers, previous)
