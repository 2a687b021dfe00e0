"""NAME.samples: cases on their way to the leader. All of them while traffic is light, else a steady trickle."""

import time

import msgspec
import numpy as np

from casewatch.cases.traces import Traces, no_traces
from casewatch.kafka.clients import RECORD_BYTES
from casewatch.kafka.outbox import Outbox
from casewatch.settings import Settings
from casewatch.storage import seal, unseal

_KIND, _VERSION = "sample", 1
_EVENTS_A_SECOND = 5_000  # over all replicas
_EVENT_BYTES = 12  # besides its attributes
_RECORD_COST = 50  # in events: what packing and unpacking any record takes


class Sample(msgspec.Struct):
    closed: Traces
    woken: list[str]


def read_sample(sealed: bytes) -> Sample:
    return unseal(_KIND, _VERSION, sealed, Sample)


class Sampler:
    """A token bucket, deep enough to fill the leader's window from a backlog."""

    def __init__(self, settings: Settings, outbox: Outbox) -> None:
        self.share = 1.0  # of the shards that are on this replica
        self.wanted = True
        self._outbox = outbox
        self._depth = self._allowance = float(settings.model.window_events)
        self._filled_at = time.monotonic()

    def offer(self, closed: list[Traces], woken: list[str]) -> None:
        if not self.wanted or not (closed or woken):
            return
        now = time.monotonic()
        self._allowance = min(self._allowance + (now - self._filled_at) * _EVENTS_A_SECOND * self.share, self._depth)
        self._filled_at = now
        for traces in closed:
            if self._allowance > 0 and len(traces):
                # The case that crosses the allowance goes too, or long cases would be left out more than short ones.
                count = min(int(np.searchsorted(traces.offsets, self._allowance + 10 * _RECORD_COST)), len(traces))
                size = (traces.values.nbytes + traces.numbers.nbytes) // len(traces.times) + _EVENT_BYTES
                records = min(int(traces.offsets[count]) * size * 4 // (3 * RECORD_BYTES) + 1, count)
                for cases in np.array_split(np.arange(count), records):
                    self._send(traces.take(cases), [])
                self._allowance -= int(traces.offsets[count]) + _RECORD_COST
        if woken:
            self._send(no_traces(), woken)

    def _send(self, closed: Traces, woken: list[str]) -> None:
        sealed = seal(_KIND, _VERSION, Sample(closed.compacted(), woken))
        if len(sealed) <= RECORD_BYTES:
            self._outbox.add(self._outbox.topics.samples, 0, None, sealed)
        elif len(woken) > 1:
            self._send(closed, woken[::2])
            self._send(closed, woken[1::2])
        elif len(closed) > 1:  # one case that fills a record is no example of the process
            for half in np.array_split(np.arange(len(closed)), 2):
                self._send(closed.take(half), [])
