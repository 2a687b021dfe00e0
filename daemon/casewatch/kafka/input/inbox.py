"""One batch of a topic's messages, taken apart as they are read.

Thousands of live message objects would push everything else out of the processor's cache.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
from confluent_kafka import Message

from casewatch.arrays import Ints
from casewatch.events.wire.decoding import Decoded, Decoder
from casewatch.events.wire.payloads import Payloads
from casewatch.kafka.outbox import Origin
from casewatch.kafka.reader import SOURCES_A_TOPIC, Record

_packed, _unpacked = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(list[bytes | None]).decode


@dataclass(frozen=True, slots=True)
class Run:
    """Some messages of one source, in order."""

    source: int
    offsets: Sequence[int]
    values: Payloads
    keys: bytes  # packed
    times: list[int]  # in milliseconds; only the first unless the decoder wants all
    headers: list[Any]  # empty unless it wants them

    @classmethod
    def of(cls, source: int, records: list[Record], decoder: Decoder) -> "Run":
        offsets: Sequence[int] = range(records[0].offset(), records[-1].offset() + 1)
        offsets = offsets if len(offsets) == len(records) else [record.offset() for record in records]
        times = [record.timestamp()[1] for record in records[: None if decoder.needs_metadata else 1]]
        values, keys = list(map(Message.value, records)), list(map(Message.key, records))
        headers = list(map(Message.headers, records)) if decoder.needs_headers else []
        return cls(source, offsets, Payloads(values), _packed(keys), times, headers)


class Inbox:
    """Messages are numbered by source, and in order within each."""

    def __init__(self, topic: str, gathered: list[Run]) -> None:
        self._topic, self._runs = topic, sorted(gathered, key=attrgetter("source"))
        self.first_time = gathered[0].times[0]

    def decoded(self, decoder: Decoder) -> Decoded:
        keys, times = (self._keys, self._joined("times")) if decoder.needs_metadata else (None, None)
        return decoder.decode_pieces([run.values for run in self._runs], keys, times, self._headers or None)

    def stretches(self) -> Iterator[tuple[int, int, int]]:
        """Each source, with the start and stop of its messages here."""
        start = stop = 0
        for run, following in zip(self._runs, [*self._runs[1:], None], strict=True):
            stop += len(run.offsets)
            if following is None or following.source != run.source:
                yield run.source, start, stop
                start = stop

    @cached_property
    def sources(self) -> Ints:
        return np.repeat([run.source for run in self._runs], [len(run.offsets) for run in self._runs])

    @cached_property
    def offsets(self) -> Ints:
        return np.fromiter(chain.from_iterable(run.offsets for run in self._runs), np.int64)

    def origin(self, at: int) -> Origin:
        place = self._topic, int(self.sources[at]) % SOURCES_A_TOPIC, int(self.offsets[at])
        return Origin(*place, self._keys[at], self._values[at], self._headers[at] if self._headers else None)

    @cached_property
    def _keys(self) -> list[bytes | None]:
        return list(chain.from_iterable(_unpacked(run.keys) for run in self._runs))

    @cached_property
    def _values(self) -> list[bytes | None]:
        return self._joined("values")

    @cached_property
    def _headers(self) -> list[Any]:
        return self._joined("headers")

    def _joined(self, column: str) -> list[Any]:
        return list(chain.from_iterable(map(attrgetter(column), self._runs)))
