"""Picking and joining the rows of columns and batches. A packed column stays packed where it can."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain
from operator import attrgetter, itemgetter
from types import NoneType
from typing import Any, TypeVar

import numpy as np

from casewatch.arrays import Bools, Ints
from casewatch.events.batch import EventBatch, Refusal
from casewatch.events.packed import Coded, Numbers, Packed, Sparse, Texts
from casewatch.events.times import Instants

Item = TypeVar("Item")

RARE = 8  # a column that is filled in under one of so many rows is kept as `Sparse`
EXACT = 2**53  # a float holds every whole number below this
_EMPTY = frozenset((None, ""))


def no_events() -> EventBatch:
    return EventBatch([], [], np.zeros(0, np.int64), np.zeros(0, np.bool_))


@dataclass(frozen=True, slots=True)
class Decoded:
    """Every message or row is refused, filtered, or the source of events: one, or two if it has a start and an end."""

    events: EventBatch = field(default_factory=no_events)
    indexes: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # of each event's message or row, ascending
    refusals: list[Refusal] = field(default_factory=list)
    filtered: int = 0

    def renumbered(self, rows: Ints) -> "Decoded":
        refusals = [replace(refusal, index=int(rows[refusal.index])) for refusal in self.refusals]
        return Decoded(self.events, rows[self.indexes], refusals, self.filtered)


def merged(parts: Sequence[Decoded], most_attributes: int) -> Decoded:
    """The parts of one batch, in the order of its rows, with no more than so many of the most used attributes."""
    refusals = sorted(chain.from_iterable(part.refusals for part in parts), key=attrgetter("index"))
    filtered = sum(part.filtered for part in parts)
    parts = [part for part in parts if len(part.indexes)] or [Decoded()]
    if len(parts) == 1:
        return Decoded(parts[0].events, parts[0].indexes, refusals, filtered)
    batches = [part.events for part in parts]
    if len(set().union(*(batch.attributes for batch in batches))) > most_attributes:
        batches = _with_most_used(batches, most_attributes)
    indexes = np.concatenate([part.indexes for part in parts])
    order = np.argsort(indexes, kind="stable")
    return Decoded(take(concatenate(batches), order), indexes[order], refusals, filtered)


def _with_most_used(batches: list[EventBatch], most: int) -> list[EventBatch]:
    uses = Counter[str]()
    for batch in batches:
        uses.update({name: int(filled(column).sum()) for name, column in batch.attributes.items()})
    kept = dict(uses.most_common(most))
    return [replace(b, attributes={name: b.attributes[name] for name in b.attributes if name in kept}) for b in batches]


def filled(column: Sequence[Any]) -> Bools:
    """Which rows hold neither None nor empty text."""
    if isinstance(column, Texts):
        return column.sizes > 0
    if isinstance(column, Numbers):
        return ~np.isnan(column.array)
    if isinstance(column, Instants):
        return column.filled
    if isinstance(column, Coded):
        return filled(column.values).take(column.codes)
    if isinstance(column, Sparse):
        found = np.zeros(len(column), np.bool_)
        found[column.rows] = filled(column.values)
        return found
    if all(column):
        return np.ones(len(column), np.bool_)
    return ~np.frombuffer(bytes(map(_EMPTY.__contains__, column)), np.bool_)


def picked(column: Sequence[Item], rows: Sequence[int]) -> list[Item]:
    return list(itemgetter(*rows)(column)) if len(rows) > 1 else [column[row] for row in rows]


def taken(columns: Sequence[Sequence[Any]], rows: Ints) -> list[Sequence[Any]]:
    listed = rows.tolist()
    return [column.take(rows) if isinstance(column, Packed) else picked(column, listed) for column in columns]


def take(events: EventBatch, rows: Ints) -> EventBatch:
    """The events at `rows`, in that order."""
    ids = [events.event_ids] if events.event_ids else []
    case_ids, activities, *others = taken([events.case_ids, events.activities, *events.attributes.values(), *ids], rows)
    return EventBatch(
        case_ids,
        activities,
        events.times[rows],
        events.ends[rows],
        dict(zip(events.attributes, others, strict=False)),
        others[-1] if ids else None,
        None if events.restates is None else events.restates[rows],
    )


def in_time_order(events: EventBatch) -> EventBatch:
    """Ties keep their order of arrival."""
    return events if (np.diff(events.times) >= 0).all() else take(events, np.argsort(events.times, kind="stable"))


def concatenate(batches: Sequence[EventBatch]) -> EventBatch:
    if len(batches) < 2:
        return batches[0] if batches else no_events()
    *starts, length = accumulate(map(len, batches), initial=0)
    attributes: dict[str, dict[int, Sequence[Any]]] = defaultdict(dict)
    for start, batch in zip(starts, batches, strict=True):
        for name, column in batch.attributes.items() if batch else ():
            attributes[name][start] = column
    event_ids = {start: batch.event_ids for start, batch in zip(starts, batches, strict=True) if batch.event_ids}
    restates = [np.zeros(len(batch), np.bool_) if batch.restates is None else batch.restates for batch in batches]
    return EventBatch(
        chained([batch.case_ids for batch in batches]),
        chained([batch.activities for batch in batches]),
        np.concatenate([batch.times for batch in batches]),
        np.concatenate([batch.ends for batch in batches]),
        {name: _placed(parts, length) for name, parts in attributes.items()},
        _placed(event_ids, length) if event_ids else None,
        np.concatenate(restates) if any(batch.restates is not None for batch in batches) else None,
    )


def _placed(parts: dict[int, Sequence[Any]], length: int) -> Sequence[Any]:
    """One column from parts that start at the given rows, with None between them."""
    values = [part.values if isinstance(part, Sparse) else part for part in parts.values()]
    if RARE * sum(map(len, values)) < length:
        rows = [at + (part.rows if isinstance(part, Sparse) else np.arange(len(part))) for at, part in parts.items()]
        return Sparse(length, np.concatenate(rows), list(chain.from_iterable(values)))
    pieces: list[Sequence[Any]] = []
    stop = 0
    for start, part in parts.items():
        pieces += [[None] * (start - stop), part]
        stop = start + len(part)
    return chained([*pieces, [None] * (length - stop)])


def chained(parts: Sequence[Sequence[Any]]) -> Sequence[Any]:
    """The parts as one column, in the form of the longest if the others fit it."""
    parts = [part for part in parts if len(part)]
    if len(parts) < 2:
        return parts[0] if parts else []
    longest = max(parts, key=len)
    if isinstance(longest, Coded):
        coded = [p if isinstance(p, Coded) else Coded(p, np.arange(len(p), dtype=np.int32)) for p in parts]
        firsts = accumulate((len(part.values) for part in coded), initial=0)
        codes = np.concatenate([part.codes + first for part, first in zip(coded, firsts, strict=False)])
        return Coded(list(chain.from_iterable(part.values for part in coded)), codes)
    with suppress(TypeError):
        if isinstance(longest, Texts):
            return Texts.chained(list(map(Texts.of, parts)))
        if isinstance(longest, Numbers):
            return Numbers(np.concatenate([numbers_of(part).array for part in parts]))
    return list(chain.from_iterable(parts))


def numbers_of(values: Sequence[Any]) -> Numbers:
    """Raises TypeError unless floats hold them all exactly."""
    if isinstance(values, Numbers):
        return values
    if {int, float, NoneType}.issuperset(map(type, values)):
        numbers = np.array(list(values), np.float64)
        if not (np.abs(numbers) >= EXACT).any():
            return Numbers(numbers)
    raise TypeError("not all are numbers")


def overlaid(upper: Sequence[Any], lower: Sequence[Any]) -> Sequence[Any]:
    """Each row's value in `upper` or, where that is empty, in `lower`."""
    rows = np.arange(len(upper))
    has = filled(upper)
    if has.all() or not has.any():
        return upper if has.all() else lower
    return taken([chained([upper, lower])], np.where(has, rows, rows + len(rows)))[0]
