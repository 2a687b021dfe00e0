"""Tells every shard how far this replica's sources have come."""

import math
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import numpy as np

from casewatch.arrays import Ints
from casewatch.kafka.input.sources import Sources
from casewatch.kafka.repartition.merge import WITNESSES, stream_times
from casewatch.kafka.repartition.records import DIRECT, IDLE, UNHEARD, RepartitionRecord

_SECONDS_BETWEEN_REPORTS = 0.25  # while some shard holds events


@dataclass(slots=True)
class _Source:
    heard_at: float = field(default_factory=time.monotonic)
    recent: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    watermark: int = UNHEARD
    caught_up_at: float = -math.inf
    unsent: bool = True  # also at first: what its last reader said may no longer hold


class Watermarks:
    def __init__(self, sources: Sources, max_wait: float) -> None:
        self._sources, self._max_wait = sources, max_wait
        self._ours: dict[int, _Source] = {}
        self._asked = False
        self._reported_at = 0.0

    def keep(self, sources: Collection[int]) -> None:
        if self._ours.keys() != set(sources):
            self._ours = {source: self._ours.get(source) or _Source() for source in sources}

    def ask(self) -> None:
        self._asked = True

    def advance(self, source: int, times: Ints) -> Ints:
        """The stream times of these events, which must be forwarded before the next report."""
        known = self._ours[source]
        reached = stream_times(times, known.recent)
        known.recent = np.concatenate((known.recent, times))[1 - WITNESSES :]
        known.watermark, known.heard_at, known.unsent = int(reached[-1]), time.monotonic(), True
        return reached

    def report(self, waiting: bool, is_keyed: Callable[[int], bool]) -> RepartitionRecord | None:
        now, sources = time.monotonic(), self._sources
        due = (waiting or self._asked) and now - self._reported_at > _SECONDS_BETWEEN_REPORTS
        record = RepartitionRecord(waiting=waiting and due)
        for source, known in self._ours.items():
            drained = sources.drained(source)
            if drained and known.watermark != IDLE and now - known.heard_at > self._max_wait:
                known.watermark, known.unsent = IDLE, True
            if drained:
                known.caught_up_at = now
            elif len(known.recent):  # but no later than its last event, since an open transaction may hide more
                known.caught_up_at = max(known.caught_up_at, min(sources.read_as_of(source), known.heard_at))
            if known.unsent or due:
                record.watermarks[source], known.unsent = known.watermark, False
                record.caught_up[source] = now - known.caught_up_at
                record.keyed += [source] * is_keyed(source)
        if due:
            self._reported_at, self._asked = now, False
        return record if record.watermarks or record.waiting else None

    def farewell(self, merging: Collection[int]) -> RepartitionRecord | None:
        """Says, once, that these sources forward no more."""
        leaving = [source for source in merging if self._ours[source].watermark != DIRECT]
        self._ours |= {source: _Source(watermark=DIRECT) for source in leaving}
        return RepartitionRecord(watermarks=dict.fromkeys(leaving, DIRECT)) if leaving else None
