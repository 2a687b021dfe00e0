"""The records of NAME.repartition. Events travel decoded, so they are parsed once and carry no excluded attribute."""

from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec import field

from casewatch.arrays import Ints
from casewatch.events.batch import EventBatch
from casewatch.events.rows import concatenate, take
from casewatch.storage import seal, unseal

_KIND, _VERSION = "parcel", 1

# Watermarks that are no time: of a source that may bring any, of a quiet one, and of one that has stopped forwarding.
UNHEARD, IDLE, DIRECT = -(2**62), 2**62, 2**62 + 1


class Forwarded(msgspec.Struct):
    events: EventBatch
    sources: Ints
    offsets: Ints
    stream_times: Ints = field(name="turns")  # the event time that its source had reached with each

    def __len__(self) -> int:
        return len(self.events)

    def take(self, rows: Ints) -> "Forwarded":
        return Forwarded(take(self.events, rows), self.sources[rows], self.offsets[rows], self.stream_times[rows])


class RepartitionRecord(msgspec.Struct, omit_defaults=True):
    batch: Forwarded | None = field(name="load", default=None)
    stray: bool = False  # from input that is otherwise keyed by case, so there is nothing to merge it with
    watermarks: dict[int, int] = field(name="marks", default_factory=dict)  # how far sources have come, in event time
    caught_up: dict[int, float] = field(default_factory=dict)  # how many seconds ago each had nothing unread
    keyed: list[int] = field(default_factory=list)  # those whose recent cases all belonged to their reader
    waiting: bool = False  # the sender holds events, and needs to hear from every source
    message: bytes | None = None  # from one engine to another

    def sealed(self) -> bytes:
        return seal(_KIND, _VERSION, self)


def read_record(sealed: bytes) -> RepartitionRecord:
    return unseal(_KIND, _VERSION, sealed, RepartitionRecord)


def joined(batches: Sequence[Forwarded]) -> Forwarded:
    columns = (np.concatenate([getattr(batch, name) for batch in batches]) for name in Forwarded.__struct_fields__[1:])
    return Forwarded(concatenate([batch.events for batch in batches]), *columns)
