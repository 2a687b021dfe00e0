"""The records of NAME.repartition. Events travel decoded, so they are parsed once and carry no excluded attribute."""

from collections.abc import Sequence

import msgspec
import numpy as np

from casewatch.arrays import Ints
from casewatch.events.batch import EventBatch
from casewatch.events.rows import concatenate, take
from casewatch.storage import seal, unseal

_KIND, _VERSION = "parcel", 1


class Load(msgspec.Struct):
    events: EventBatch
    sources: Ints  # the input partition of each
    offsets: Ints
    turns: Ints  # the event time that its input partition had reached with it

    def __len__(self) -> int:
        return len(self.events)

    def take(self, rows: Ints) -> "Load":
        return Load(take(self.events, rows), self.sources[rows], self.offsets[rows], self.turns[rows])


class Parcel(msgspec.Struct):
    load: Load | None = None
    stray: bool = False  # from input that is otherwise keyed by case, so there is nothing to merge it with
    marks: dict[int, int] = msgspec.field(default_factory=dict)  # how far input partitions have come, in event time

    def sealed(self) -> bytes:
        return seal(_KIND, _VERSION, self)


def read_parcel(sealed: bytes) -> Parcel:
    return unseal(_KIND, _VERSION, sealed, Parcel)


def joined(loads: Sequence[Load]) -> Load:
    events = concatenate([load.events for load in loads])
    return Load(
        events, *(np.concatenate([getattr(load, name) for load in loads]) for name in Load.__struct_fields__[1:])
    )
