"""The records of NAME.repartition. Events travel decoded, so they are parsed once and carry no excluded attribute."""

from collections.abc import Sequence
from itertools import chain, repeat
from typing import Any, TypeVar

import msgspec
import numpy as np

from casewatch.arrays import Ints
from casewatch.events.batch import EventBatch
from casewatch.storage import seal, unseal

Item = TypeVar("Item")

_KIND, _VERSION = "parcel", 1


class Load(msgspec.Struct):
    events: EventBatch
    sources: Ints  # the input partition of each
    offsets: Ints
    turns: Ints  # the event time that its input partition had reached with it

    def __len__(self) -> int:
        return len(self.events)

    def take(self, rows: Ints) -> "Load":
        return Load(taken(self.events, rows), self.sources[rows], self.offsets[rows], self.turns[rows])


class Parcel(msgspec.Struct):
    load: Load | None = None
    stray: bool = False  # from input that is otherwise keyed by case, so there is nothing to merge it with
    marks: dict[int, int] = msgspec.field(default_factory=dict)  # how far input partitions have come, in event time

    def sealed(self) -> bytes:
        return seal(_KIND, _VERSION, self)


def read_parcel(sealed: bytes) -> Parcel:
    return unseal(_KIND, _VERSION, sealed, Parcel)


def taken(events: EventBatch, rows: Ints) -> EventBatch:
    chosen = rows.tolist()

    def of(column: list[Item]) -> list[Item]:
        return list(map(column.__getitem__, chosen))

    attributes = {name: of(column) for name, column in events.attributes.items()}
    event_ids = events.event_ids and of(events.event_ids)
    return EventBatch(
        of(events.case_ids), of(events.activities), events.times[rows], events.ends[rows], attributes, event_ids
    )


def joined(loads: Sequence[Load]) -> Load:
    batches = [load.events for load in loads]

    def of(columns: list[list[Any] | None]) -> list[Any]:
        filled = (column or repeat(None, len(batch)) for column, batch in zip(columns, batches, strict=True))
        return list(chain.from_iterable(filled))

    names = dict.fromkeys(name for batch in batches for name in batch.attributes)
    events = EventBatch(
        list(chain.from_iterable(batch.case_ids for batch in batches)),
        list(chain.from_iterable(batch.activities for batch in batches)),
        np.concatenate([batch.times for batch in batches]),
        np.concatenate([batch.ends for batch in batches]),
        {name: of([batch.attributes.get(name) for batch in batches]) for name in names},
        of([batch.event_ids for batch in batches]) if any(batch.event_ids for batch in batches) else None,
    )
    return Load(
        events, *(np.concatenate([getattr(load, name) for load in loads]) for name in Load.__struct_fields__[1:])
    )
