"""Lines the shards' reports up in event time, so that one that runs ahead does not pass for the whole."""

from collections import deque
from dataclasses import dataclass

import msgspec

from casewatch.incidents.reports import Report

_NEVER_HEARD = -(2**62)
_PATIENCE = 60.0  # seconds that a report waits for a shard that is dead or far behind
_MOST_WAITING = 4_000_000  # visits and hits


class Cursor(msgspec.Struct):
    """Where to read on from. Stored with the leader's checkpoint."""

    read: int = 0  # the next offset
    waiting: dict[int, tuple[int, int]] = {}  # by shard: its first offset not wholly taken, and how much of that is

    @property
    def first(self) -> int:
        return min([self.read, *(offset for offset, _ in self.waiting.values())])


@dataclass(slots=True)
class _Waiting:
    offset: int
    taken: int
    report: Report
    since: float


class ReportMerge:
    def __init__(self, shards: int, cursor: Cursor) -> None:
        self._resumed, self._read = cursor, cursor.first
        self._queues = [deque[_Waiting]() for _ in range(shards)]
        self._horizons = [_NEVER_HEARD] * shards  # by shard: it has nothing earlier to report
        self._size, self._forced_at = 0, -_PATIENCE

    @property
    def cursor(self) -> Cursor:
        unread = {shard: at for shard, at in self._resumed.waiting.items() if at[0] >= self._read}
        waiting = {shard: (queue[0].offset, queue[0].taken) for shard, queue in enumerate(self._queues) if queue}
        if self._read < self._resumed.read:  # still going over what the last leader had read
            behind = dict.fromkeys(self._resumed.waiting, (self._read, 0))
            return Cursor(self._resumed.read, behind | unread | waiting)
        return Cursor(self._read, waiting)

    @property
    def is_full(self) -> bool:
        return self._size > _MOST_WAITING

    def add(self, offset: int, shard: int, report: Report | None, now: float) -> None:
        """Without a report, the shard has caught up with whatever the others had read by then."""
        self.passed(offset + 1)
        if report is None:
            self._horizons[shard] = max(self._horizons)
            return
        self._horizons[shard] = report.time if report.time is not None else self._horizons[shard]
        first, taken = self._resumed.waiting.get(shard, (self._resumed.read, 0))
        if offset >= first:
            taken *= offset == first
            self._queues[shard].append(_Waiting(offset, taken, report.split(taken)[1] if taken else report, now))
            self._size += len(report) - taken

    def passed(self, offset: int) -> None:
        self._read = max(self._read, offset)

    def take(self, now: float) -> tuple[list[Report], bool]:
        """What every shard has got to, and whether that has lately been all of them."""
        limit, reports = min(self._horizons), []
        for queue in self._queues:
            while queue:
                head = queue[0]
                count = head.report.count_until(limit)
                if count < len(head.report) and (self.is_full or now - head.since > _PATIENCE):
                    count, self._forced_at = len(head.report), now
                self._size -= count
                if count == len(head.report):
                    reports.append(queue.popleft().report)
                    continue
                if count:
                    taken, head.report = head.report.split(count)
                    reports.append(taken)
                    head.taken += count
                break
        return reports, now - self._forced_at >= _PATIENCE
