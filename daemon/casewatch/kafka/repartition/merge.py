"""Puts the events that reach a shard from many input partitions back in time order, as keyed input would have them.

An event is held until every input partition has come as far, or has fallen idle. Held events are not part of the
state: a restore rereads the repartition topic from the oldest of them, and skips those that were released.
"""

from collections import Counter
from typing import NamedTuple

import msgspec
import numpy as np

from casewatch.arrays import Ints
from casewatch.kafka.repartition.records import Load, Parcel, joined

UNHEARD, IDLE = -(2**62), 2**62  # the marks of an input partition that may bring any time, and that brings nothing
WITNESSES = 9

_WAKING_SECONDS = 0.5
_ROW_BITS = 20  # a parcel has far fewer rows, since it fits in a record


class MergeProgress(msgspec.Struct):
    start: int = 0  # the offset of the oldest parcel that is still needed
    seen: int = 0  # the offset after the last that was taken
    marks: dict[int, int] = msgspec.field(default_factory=dict)  # by input partition
    released: dict[int, int] = msgspec.field(default_factory=dict)  # likewise: the place of its last released event


class _Held(NamedTuple):
    offset: int
    load: Load
    places: Ints  # of each row in the topic
    rows: Ints  # those that are still held


def turns_of(times: Ints, before: Ints) -> Ints:
    """How far an input partition has come with each event: its own time, unless that lies behind its neighbours'."""
    padding = np.full(WITNESSES - 1 - len(before), UNHEARD)
    windows = np.lib.stride_tricks.sliding_window_view(np.concatenate((padding, before, times)), WITNESSES)
    turns: Ints = np.maximum(times, np.sort(windows)[:, WITNESSES // 2])
    return turns


class Merge:
    def __init__(self, progress: MergeProgress) -> None:
        self.progress = progress
        self.held: Counter[int] = Counter()  # events, by input partition
        self.ceiling = UNHEARD  # nothing earlier is still to come
        self._parcels: list[_Held] = []
        self._position = progress.start
        self._waking_until = 0.0
        self._news = False

    def take(self, offset: int, parcel: Parcel, now: float) -> Load | None:
        """Gives back a load that need not wait."""
        progress, load, new = self.progress, parcel.load, offset >= self.progress.seen
        self._position, progress.seen = offset + 1, max(progress.seen, offset + 1)
        if new:
            progress.marks |= parcel.marks
        if load is not None and not parcel.stray:
            places = (offset << _ROW_BITS) + np.arange(len(load))
            rows = np.flatnonzero(places > self._released(int(load.sources.max()) + 1)[load.sources])
            if len(rows):
                self._parcels.append(_Held(offset, load, places, rows))
                self.held.update(_counted(load.sources[rows]))
                self._news = True
            if self.ceiling == IDLE:
                # Other input partitions may be waking too, with earlier events that have yet to get here.
                self.ceiling, self._waking_until = UNHEARD, now + _WAKING_SECONDS
        self._note_start()
        return load if new and parcel.stray else None

    def release(self, sources: int, now: float) -> Load | None:
        if now < self._waking_until or self._position < self.progress.seen:
            return None
        ceiling = min(self.progress.marks.get(source, UNHEARD) for source in range(sources))
        changed, self.ceiling, self._news = self._news or ceiling != self.ceiling, ceiling, False
        if not (changed and self._parcels):
            return None
        # An event takes along all before it from its partition, so a timestamp far in the future holds nothing up.
        released = self._released(max(self.held) + 1)
        for _, load, places, rows in self._parcels:
            due = rows[load.turns[rows] <= ceiling]
            np.maximum.at(released, load.sources[due], places[due])
        leaving, staying = [], []
        for parcel in self._parcels:
            leaves = parcel.places[parcel.rows] <= released[parcel.load.sources[parcel.rows]]
            if leaves.any():
                whole = leaves.all() and len(leaves) == len(parcel.load)
                leaving.append(parcel.load if whole else parcel.load.take(parcel.rows[leaves]))
            if not leaves.all():
                staying.append(parcel._replace(rows=parcel.rows[~leaves]))
        if not leaving:
            return None
        self._parcels, load = staying, joined(leaving)
        self.progress.released |= dict(enumerate(released.tolist()))
        self.held -= _counted(load.sources)
        self._note_start()
        return load.take(np.lexsort((load.sources, load.turns)))

    def slowest(self) -> list[int]:
        """The input partitions that the others are waiting for."""
        return [source for source, mark in self.progress.marks.items() if mark == self.ceiling]

    def _released(self, sources: int) -> Ints:
        return np.array([self.progress.released.get(source, -1) for source in range(sources)])

    def _note_start(self) -> None:
        self.progress.start = self._parcels[0].offset if self._parcels else self._position


def _counted(sources: Ints) -> Counter[int]:
    return Counter({source: count for source, count in enumerate(np.bincount(sources).tolist()) if count})
