"""One shard of the cases: an engine, and how far it has read. It is born and dies with its assignment."""

import time
from collections.abc import Callable

import numpy as np

from casewatch.engine.output import Output
from casewatch.engine.partition import Engine
from casewatch.events.batch import EventBatch
from casewatch.kafka.outbox import Origin, Outbox
from casewatch.kafka.samples import Sampler
from casewatch.kafka.state_log import Progress, StateWriter
from casewatch.model.reference import Model
from casewatch.settings import Settings

UNHEARD, IDLE = -(2**62), 2**62  # the marks of an input partition that may bring any time, and that brings nothing

_NO_EVENTS = EventBatch([], [], np.zeros(0, np.int64), np.zeros(0, np.bool_))
_SHORTEST_TICK, _LONGEST_TICK = 0.02, 2.0
_WAKING_SECONDS = 1.0
_UNSAVED_SECONDS = 60.0  # ticks that publish nothing are worth a transaction only this often


class Shard:
    def __init__(
        self,
        number: int,
        engine: Engine,
        progress: Progress,
        writer: StateWriter,
        outbox: Outbox,
        sampler: Sampler,
        settings: Settings,
    ) -> None:
        self.number, self.engine, self.progress, self.writer = number, engine, progress, writer
        self.model_id: str | None = None  # adopted in this process; a restored engine only remembers the name
        self.changed = False  # the next transaction must carry a block
        self._outbox, self._sampler = outbox, sampler
        self._alert_seconds = settings.cases.reorder_grace + 1
        self._ceiling: int | None = None
        self._slowest: int | None = None  # None while every case keeps to its partition
        self._silent = self._owed = self._held_until = 0.0
        self._heard = False
        self._saved_at = time.monotonic()
        self._forgotten = engine.forgotten_cases

    def process(self, events: EventBatch, origin_of: Callable[[int], Origin]) -> None:
        if self._slowest == IDLE and self._ceiling is None:
            # The input wakes up. Other partitions may be waking too, with earlier events that have yet to get here.
            self._ceiling, self._held_until = self.engine.clock or UNHEARD, time.monotonic() + _WAKING_SECONDS
        output = self.engine.process(events, self._ceiling)
        for refusal in output.refusals:
            self._outbox.refuse(origin_of(refusal.index), refusal)
        self._outbox.counts["events",] += len(events) - output.duplicates - len(output.refusals)
        self._publish(output)
        self.changed = self._heard = True

    def follow_slowest(self, sources: int) -> None:
        """Let the clock go as far as every input partition has come, and no further."""
        if time.monotonic() < self._held_until:
            return
        slowest = self._slowest = min(self.progress.marks.get(source, UNHEARD) for source in range(sources))
        before, self._ceiling = self._ceiling, None if slowest == IDLE else slowest
        if before is not None and slowest > before:
            self._publish(self.engine.process(_NO_EVENTS, self._ceiling))

    def pass_time(self, seconds: float, caught_up: bool) -> None:
        """Tick often while events may be waiting out the reorder grace, and ever less often afterwards."""
        if self._heard:
            self._heard, self._silent, self._owed = False, 0.0, 0.0
            return
        if not caught_up:
            return
        self._silent += seconds
        self._owed += seconds
        if self._owed < min(max((self._silent - self._alert_seconds) / 10, _SHORTEST_TICK), _LONGEST_TICK):
            return
        clock, front = self.engine.clock, self.engine.front
        allowed = self._owed
        if self._ceiling is not None and clock is not None and front is not None:
            allowed = min(allowed, (self._ceiling - max(clock, front)) / 1e6)
        if allowed > 0 and front is not None:
            self._owed -= allowed
            self._publish(self.engine.tick(allowed))
            self.changed |= time.monotonic() - self._saved_at > _UNSAVED_SECONDS

    def adopt(self, model: Model) -> None:
        self.changed |= model.id != self.engine.model_id
        self._publish(self.engine.adopt(model))
        self.model_id = model.id

    def save(self) -> None:
        """Put the changes in the outbox."""
        records = self.writer.block(self.engine.changes(), self.progress)
        self._outbox.records[self._outbox.topics.state, self.number] += records
        self._outbox.counts["forgotten_cases",] += self.engine.forgotten_cases - self._forgotten
        self.changed, self._saved_at, self._forgotten = False, time.monotonic(), self.engine.forgotten_cases

    def _publish(self, output: Output) -> None:
        self._outbox.publish(output)
        self._sampler.offer(output.closed, output.woken)
        self.changed |= bool(output.verdicts or output.alerts or output.suppressed or output.closed or output.woken)
