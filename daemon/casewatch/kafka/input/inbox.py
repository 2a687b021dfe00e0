"""One batch of input messages, taken apart as they are read.

Thousands of live message objects would push everything else out of the processor's cache.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from operator import attrgetter

import msgspec
import numpy as np
from confluent_kafka import Message

from casewatch.arrays import Ints
from casewatch.events.wire.payloads import Payloads
from casewatch.kafka.outbox import Origin
from casewatch.kafka.reader import Record, runs

_packed, _unpacked = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(list[bytes | None]).decode


@dataclass(frozen=True, slots=True)
class Run:
    """Some messages of one partition, in order."""

    partition: int
    offsets: Sequence[int]
    values: Payloads
    keys: bytes  # packed
    times: list[int]  # in milliseconds; only the first unless all are wanted


def taken_apart(records: list[Record], with_times: bool) -> list[Run]:
    found = []
    for partition, start, stop in runs(records):
        some = records[start:stop]
        offsets: Sequence[int] = range(some[0].offset(), some[-1].offset() + 1)
        offsets = offsets if len(offsets) == len(some) else [record.offset() for record in some]
        times = [record.timestamp()[1] for record in some[: None if with_times else 1]]
        values, keys = list(map(Message.value, some)), list(map(Message.key, some))
        found.append(Run(partition, offsets, Payloads(values), _packed(keys), times))
    return found


class Inbox:
    """Messages are numbered by partition, and in order within each."""

    def __init__(self, topic: str, gathered: list[Run]) -> None:
        self._topic, self._runs = topic, sorted(gathered, key=attrgetter("partition"))
        self.first_time = gathered[0].times[0] if gathered else None
        self.payloads = [run.values for run in self._runs]

    def __len__(self) -> int:
        return sum(map(len, self.payloads))

    def stretches(self) -> dict[int, tuple[int, int, int]]:
        """For each partition: the start and stop of its messages here, and the offset after them."""
        found: dict[int, tuple[int, int, int]] = {}
        stop = 0
        for run in self._runs:
            start = found[run.partition][0] if run.partition in found else stop
            stop += len(run.offsets)
            found[run.partition] = start, stop, run.offsets[-1] + 1
        return found

    @cached_property
    def partitions(self) -> Ints:
        return np.repeat([run.partition for run in self._runs], [len(run.offsets) for run in self._runs])

    @cached_property
    def offsets(self) -> Ints:
        return np.fromiter(chain.from_iterable(run.offsets for run in self._runs), np.int64)

    @cached_property
    def keys(self) -> list[bytes | None]:
        return list(chain.from_iterable(_unpacked(run.keys) for run in self._runs))

    @property
    def times(self) -> list[int]:
        return list(chain.from_iterable(run.times for run in self._runs))

    def origin(self, at: int) -> Origin:
        return Origin(self._topic, int(self.partitions[at]), int(self.offsets[at]), self.keys[at], self._values[at])

    @cached_property
    def _values(self) -> list[bytes | None]:
        return list(chain.from_iterable(self.payloads))
