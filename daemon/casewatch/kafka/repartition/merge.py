"""Puts the events that reach a shard from many sources back in time order, as keyed input would have them.

An event is held until every source has come as far, or was seen with nothing left to read well after the event came.
So unread input is always waited for, and a slow or quiet producer only for a while. Held events are not part of the
state: a restore rereads the repartition topic from the oldest of them, and skips those that were released.
"""

import math
from bisect import bisect_left
from collections.abc import Collection
from dataclasses import dataclass
from itertools import accumulate

import msgspec
import numpy as np
from msgspec import field

from casewatch.arrays import Ints, distinct
from casewatch.kafka.repartition.records import DIRECT, IDLE, UNHEARD, Forwarded, RepartitionRecord, joined

WITNESSES = 9

_WAKING_SECONDS = 0.5  # a quiet source may be waking too, with earlier events that have yet to get here
_REPORT_AGE = 2.0  # in seconds: that of the news that a busy source has caught up
_ROW_BITS = 20  # a batch has far fewer rows, since it fits in a record


class MergeProgress(msgspec.Struct):
    start: int = 0  # the offset of the oldest record that is still needed
    seen: int = 0  # the offset after the last that was taken
    watermarks: dict[int, int] = field(name="marks", default_factory=dict)  # by source
    released: dict[int, int] = field(default_factory=dict)  # likewise: the place of its last released event


@dataclass(slots=True)
class _Held:
    """One source's events in one record."""

    offset: int
    batch: Forwarded
    rows: Ints
    times: Ints  # their stream times
    arrived: float
    row_bytes: float


def stream_times(times: Ints, before: Ints) -> Ints:
    """How far a source has come with each event: its own time, unless that lies behind its neighbours'."""
    padding = np.full(WITNESSES - 1 - len(before), UNHEARD)
    windows = np.lib.stride_tricks.sliding_window_view(np.concatenate((padding, before, times)), WITNESSES)
    reached: Ints = np.maximum(times, np.sort(windows)[:, WITNESSES // 2])
    return reached


class Merge:
    def __init__(self, progress: MergeProgress, max_wait: float) -> None:
        self.progress = progress
        self.keyed: set[int] = set()
        self._max_wait = max_wait
        self._held: dict[int, list[_Held]] = {}  # by source
        self._caught_up_at: dict[int, float] = {}
        self._position = progress.start

    @property
    def held_events(self) -> int:
        return sum(len(part.rows) for parts in self._held.values() for part in parts)

    def held_bytes(self) -> dict[int, float]:
        return {source: sum(len(part.rows) * part.row_bytes for part in parts) for source, parts in self._held.items()}

    def take(self, offset: int, record: RepartitionRecord, size: int, now: float) -> bool:
        """Returns whether the record is new. Its strays and its message are then the caller's to deliver."""
        progress, batch, new = self.progress, record.batch, offset >= self.progress.seen
        self._position, progress.seen = offset + 1, max(progress.seen, offset + 1)
        if new and record.watermarks:
            progress.watermarks |= record.watermarks
            self.keyed = self.keyed.difference(record.watermarks).union(record.keyed)
            self._caught_up_at |= {source: now - record.caught_up.get(source, math.inf) for source in record.watermarks}
        if batch is not None and not record.stray:
            for source in distinct(batch.sources).tolist():
                rows = np.flatnonzero(batch.sources == source)
                rows = rows[(offset << _ROW_BITS) + rows > progress.released.get(source, -1)]
                if len(rows):
                    part = _Held(offset, batch, rows, batch.stream_times[rows], now, size / len(batch))
                    self._held.setdefault(source, []).append(part)
        self._note_start()
        return new

    def release(self, sources: Collection[int], at_end: bool = True) -> Forwarded | None:
        """`sources` are those to wait for. Unless `at_end` of the topic, what it says of their ends may be old."""
        if not self._held or self._position < self.progress.seen:
            return None
        level, leaving = self._level(sources, at_end), []
        for source, parts in list(self._held.items()):
            # An event takes along all before it from its source, so a timestamp far in the future holds nothing up.
            last = next((at for at in reversed(range(len(parts))) if parts[at].times.min() <= level), None)
            if last is None:
                continue
            part = parts[last]
            count = int(np.flatnonzero(part.times <= level)[-1]) + 1
            leaving += [*((each.batch, each.rows) for each in parts[:last]), (part.batch, part.rows[:count])]
            self.progress.released[source] = (part.offset << _ROW_BITS) + int(part.rows[count - 1])
            part.rows, part.times = part.rows[count:], part.times[count:]
            del parts[: last + (not len(part.rows))]
            if not parts:
                del self._held[source]
        if not leaving:
            return None
        self._note_start()
        batch = joined([batch if len(rows) == len(batch) else batch.take(rows) for batch, rows in leaving])
        return batch.take(np.lexsort((batch.sources, batch.stream_times)))

    def ceiling(self, sources: Collection[int], now: float) -> int:
        """The event time that ticks may not carry the clock past, since earlier events are held or unread."""
        unread = self._unread(sources, now)
        held = (int(parts[0].times[0]) for parts in self._held.values())
        return min([IDLE, *held, *(self.progress.watermarks.get(source, UNHEARD) for source in unread)])

    def slowest(self, sources: Collection[int], now: float) -> int | None:
        """The source whose unread input the others are waiting for."""
        return min(self._unread(sources, now), key=self._reached, default=None)

    def forwarding(self, sources: Collection[int]) -> list[int]:
        """Those that have merged, and have yet to say that they no longer do."""
        return [source for source in sources if self.progress.watermarks.get(source, UNHEARD) != DIRECT]

    def is_merging(self, source: int) -> bool:
        return source in self._held or self.progress.watermarks.get(source, DIRECT) != DIRECT

    def _unread(self, sources: Collection[int], now: float) -> list[int]:
        recently = now - self._max_wait - _REPORT_AGE
        return [source for source in sources if self._caught_up_at.get(source, -math.inf) < recently]

    def _level(self, sources: Collection[int], at_end: bool) -> int:
        """The stream time up to which nothing has to wait any longer."""
        excused = sorted((self._excused_until(source) if at_end else -math.inf, source) for source in sources)
        times = [time for time, _ in excused]
        # The limit of an event that must still wait for the first so many of those sources.
        limits = list(accumulate((self._reached(source) for _, source in excused), min, initial=IDLE))
        parts = (part for parts in self._held.values() for part in parts)
        return max(min(limits[bisect_left(times, part.arrived)], int(part.times.max())) for part in parts)

    def _excused_until(self, source: int) -> float:
        """Events that had arrived by then need not wait for this source."""
        quiet = self.progress.watermarks.get(source) == IDLE
        return self._caught_up_at.get(source, -math.inf) - min(self._max_wait, _WAKING_SECONDS if quiet else math.inf)

    def _reached(self, source: int) -> int:
        watermark = self.progress.watermarks.get(source, UNHEARD)
        return watermark if watermark < IDLE else UNHEARD

    def _note_start(self) -> None:
        self.progress.start = min((parts[0].offset for parts in self._held.values()), default=self._position)
