"""One shard of the cases: an engine, and how far it has read. It is born and dies with its assignment."""

import time
from collections.abc import Callable

from casewatch.engine.output import Output
from casewatch.engine.partition import Engine
from casewatch.events.batch import EventBatch
from casewatch.incidents.reports import Report
from casewatch.kafka.outbox import Origin, Outbox
from casewatch.kafka.repartition.merge import Merge
from casewatch.kafka.repartition.records import IDLE, RepartitionRecord
from casewatch.kafka.samples import Sampler
from casewatch.kafka.state.log import Progress, StateWriter
from casewatch.model.reference import Model
from casewatch.settings import Settings

_SHORTEST_TICK, _LONGEST_TICK = 0.02, 2.0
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
        self.reports: list[Report] = []  # for the leader; they go with the next transaction
        self.merge = Merge(progress.merge, settings.kafka.max_wait)
        self.ceiling = IDLE  # the event time that ticks may not carry the clock past
        self._outbox, self._sampler = outbox, sampler
        self._alert_seconds = settings.cases.reorder_grace + 1
        self._silent = self._owed = 0.0
        self._heard = False
        self._saved_at = time.monotonic()
        self._forgotten = engine.forgotten_cases

    def process(self, events: EventBatch, origin_of: Callable[[int], Origin]) -> None:
        output = self.engine.process(events)
        for refusal in output.refusals:
            self._outbox.refuse(origin_of(refusal.index), refusal)
        self._outbox.counts["events",] += len(events) - output.duplicates - len(output.refusals)
        self.publish(output)
        self.changed = self._heard = True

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
        allowed = 0 if clock is None or front is None else min(self._owed, (self.ceiling - max(clock, front)) / 1e6)
        if allowed > 0:
            self._owed -= allowed
            self.publish(self.engine.tick(allowed))
            self.changed |= time.monotonic() - self._saved_at > _UNSAVED_SECONDS

    def adopt(self, model: Model) -> None:
        self.changed |= model.id != self.engine.model_id
        self.publish(self.engine.adopt(model))
        self.model_id = model.id

    def save(self) -> None:
        """Put the changes in the outbox."""
        records = self.writer.block(self.engine.changes(), self.progress)
        self._outbox.records[self._outbox.topics.state, self.number] += records
        self._outbox.counts["forgotten_cases",] += self.engine.forgotten_cases - self._forgotten
        self.changed, self._saved_at, self._forgotten = False, time.monotonic(), self.engine.forgotten_cases

    def publish(self, output: Output) -> None:
        self._outbox.publish(output)
        self.reports += output.reports
        for shard, message in output.messages:
            self._outbox.add(self._outbox.topics.repartition, shard, None, RepartitionRecord(message=message).sealed())
        self._sampler.offer(output.closed, output.woken)
        published = output.closings, output.alerts, output.withheld, output.closed, output.woken, output.messages
        self.changed |= any(published)
