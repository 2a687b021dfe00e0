"""Picking and joining the events of batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np

from casewatch.arrays import Ints
from casewatch.events.batch import EventBatch, Refusal
from casewatch.events.packed import Packed

Item = TypeVar("Item")


@dataclass(frozen=True, slots=True)
class Decoded:
    """Every message or row is either refused or the source of events: one, or two if it holds a start and an end."""

    events: EventBatch
    indexes: Ints  # of each event's message or row, ascending
    refusals: list[Refusal]


def no_events() -> EventBatch:
    return EventBatch([], [], np.zeros(0, np.int64), np.zeros(0, np.bool_))


def picked(column: Sequence[Item], rows: Sequence[int]) -> list[Item]:
    return list(itemgetter(*rows)(column)) if len(rows) > 1 else [column[row] for row in rows]


def without(column: list[Item], rows: Sequence[int]) -> list[Item]:
    """The column less the given ascending rows, at the speed of a copy when they are few."""
    kept: list[Item] = []
    start = 0
    for row in rows:
        kept += column[start:row]
        start = row + 1
    kept += column[start:]
    return kept


def take(events: EventBatch, rows: Ints) -> EventBatch:
    """The events at `rows`, in that order."""
    listed = rows.tolist()

    def of(column: Sequence[Item]) -> Sequence[Item]:
        return column.take(rows) if isinstance(column, Packed) else picked(column, listed)

    return EventBatch(
        of(events.case_ids),
        of(events.activities),
        events.times[rows],
        events.ends[rows],
        {name: of(column) for name, column in events.attributes.items()},
        of(events.event_ids) if events.event_ids else None,
    )


def in_time_order(events: EventBatch) -> EventBatch:
    """Ties keep their order of arrival."""
    return events if (np.diff(events.times) >= 0).all() else take(events, np.argsort(events.times, kind="stable"))


def concatenate(batches: Sequence[EventBatch]) -> EventBatch:
    if len(batches) < 2:
        return batches[0] if batches else no_events()

    def padded(columns: list[Sequence[Any] | None]) -> list[Any]:
        pairs = zip(columns, batches, strict=True)
        return list(chain.from_iterable(column or [None] * len(batch) for column, batch in pairs))

    names = dict.fromkeys(name for batch in batches for name in batch.attributes)
    return EventBatch(
        padded([batch.case_ids for batch in batches]),
        padded([batch.activities for batch in batches]),
        np.concatenate([batch.times for batch in batches]),
        np.concatenate([batch.ends for batch in batches]),
        {name: padded([batch.attributes.get(name) for batch in batches]) for name in names},
        padded([batch.event_ids for batch in batches]) if any(batch.event_ids for batch in batches) else None,
    )
