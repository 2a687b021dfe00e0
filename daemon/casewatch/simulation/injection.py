"""Anomalies injected into any log."""

from random import Random

import numpy as np

from casewatch.arrays import Codes, Ints
from casewatch.cases.traces import offsets_of
from casewatch.cases.vocabulary import codes_in, index_of
from casewatch.events.batch import EventBatch
from casewatch.simulation.anomalies import FOREIGN_ACTIVITIES, CodedCases, alter
from casewatch.simulation.labels import Label

_MOST_VALUES_AN_EVENT = 0.2  # a field with more is an identifier or a measure, where no value is wrong


def inject(
    events: EventBatch, anomaly_rate: float, seed: int = 0, foreign_share: float = 0.5
) -> tuple[EventBatch, list[Label]]:
    """The log in time order, with one anomaly in about `anomaly_rate` of its cases, and a label for every case.

    An altered case is spread over its own timestamps, so it starts and ends when it did. `foreign_share` of the
    inserted steps are activities that the log does not have. Event ids are dropped, since rework copies events.
    """
    case_ids: list[str] = []
    names: list[str] = []
    cases = codes_in(case_ids, {}, events.case_ids)
    order = np.lexsort((events.times, cases))
    offsets = offsets_of(np.bincount(cases, minlength=len(case_ids)))
    activities = codes_in(names, {}, events.activities)[order]
    labels = {name: list(dict.fromkeys([None, *column])) for name, column in events.attributes.items()}
    codes = {name: codes_in([], index_of(labels[name]), events.attributes[name])[order] - 1 for name in labels}
    of_case = {name for name, column in codes.items() if _one_value_a_case(column, cases[order])}
    categories = [name for name in codes if 2 < len(labels[name]) <= max(12, _MOST_VALUES_AN_EVENT * len(events))]
    open_to_error = [name for name in categories if name not in of_case] or categories
    values = np.array([codes[name] for name in open_to_error], np.int32).reshape(len(open_to_error), len(events)).T

    altered = alter(CodedCases(case_ids, offsets, activities, values), anomaly_rate, Random(seed), foreign_share)
    new_offsets = altered.cases.offsets
    owners = np.repeat(np.arange(len(case_ids)), np.diff(new_offsets))
    times = _spread(events.times[order], offsets, new_offsets, owners)
    # An inserted event takes what belongs to the case from the case's last event, which is never moved.
    own_rows = np.where(altered.inserted, offsets[owners + 1] - 1, altered.sources)
    columns = {name: column[own_rows if name in of_case else altered.sources] for name, column in codes.items()}
    for field, name in enumerate(open_to_error):
        kept = altered.inserted & (name in of_case)
        columns[name] = np.where(kept, columns[name], altered.cases.values[:, field])
    ends = events.ends[order][altered.sources] & ~altered.inserted
    by_time = np.argsort(times, kind="stable")
    batch = EventBatch(
        np.array(case_ids, object)[owners[by_time]].tolist(),
        np.array([*names, *FOREIGN_ACTIVITIES], object)[altered.cases.activities[by_time]].tolist(),
        times[by_time],
        ends[by_time],
        {name: np.array(labels[name], object)[column[by_time] + 1].tolist() for name, column in columns.items()},
    )
    return batch, altered.labels


def _one_value_a_case(column: Codes, cases: Codes) -> bool:
    column, cases = column[column >= 0], cases[column >= 0]
    repeats = cases[1:] == cases[:-1]
    return bool(repeats.any() and (column[1:] == column[:-1])[repeats].all())


def _spread(times: Ints, offsets: Ints, new_offsets: Ints, owners: Ints) -> Ints:
    """Each case's times, interpolated to its new length. A case of unchanged length keeps them exactly."""
    old_gaps, new_gaps = (np.diff(offsets) - 1)[owners], np.maximum(np.diff(new_offsets) - 1, 1)[owners]
    whole, part = np.divmod((np.arange(len(owners)) - new_offsets[owners]) * old_gaps, new_gaps)
    before = offsets[owners] + whole
    spread: Ints = times[before] + (times[before + (part > 0)] - times[before]) // new_gaps * part
    return spread
