"""The engine and rediscovery taking turns, in event time, so that a run can be repeated exactly."""

import logging
from collections.abc import Iterator
from contextlib import suppress

from casewatch.cases.traces import no_traces
from casewatch.engine.output import Output
from casewatch.engine.partition import Engine
from casewatch.errors import CasewatchError
from casewatch.events.batch import EventBatch
from casewatch.incidents.tracker import Tracker
from casewatch.model.reference import Model
from casewatch.settings import Settings
from casewatch.training.challenge import Challenge, decide
from casewatch.training.learning import starting_model
from casewatch.training.refresh import Refresher

_log = logging.getLogger(__name__)

# A model is swapped in between batches, so they stay small beside all that came before.
_SMALLEST_BATCH, _LARGEST_BATCH, _BATCH_SHARE = 64, 1024, 64
# Years of event time must not mean a rediscovery for each of their hours.
_TIMED_REFRESH_SHARE = 4
_POSTING_EVENTS = 20_000  # the engine hears what is usual at least this often


class Monitor:
    def __init__(self, settings: Settings, model: Model | None = None) -> None:
        self._settings = settings
        self._engine = Engine(settings, durable=False)
        model = model or starting_model(settings)
        self.triage = self._engine.triage
        self._refresher = Refresher(settings, model, self.triage)
        self._tracker, self._posted_at = Tracker(settings, self.triage), 0
        self._refreshed_at: int | None = None
        self._events = 0
        if model:
            self._engine.adopt(model)
            self._tracker.use(model)

    @property
    def model(self) -> Model | None:
        return self._refresher.model

    def batches(self, events: EventBatch) -> Iterator[EventBatch]:
        """Pieces to `process`, one before the next is cut."""
        start = 0
        while start < len(events):
            stop = start + min(max(self._events // _BATCH_SHARE, _SMALLEST_BATCH), _LARGEST_BATCH)
            yield events.slice(start, stop)
            start = stop

    def process(self, batch: EventBatch) -> Output:
        self._events += len(batch)
        return self._learn_from(self._engine.process(batch))

    def tick(self, seconds: float) -> Output:
        return self._learn_from(self._engine.tick(seconds))

    def finish(self) -> Output:
        """Closes every case. If there is still no model, one is learned from whatever there is."""
        self._track(output := self._engine.finish())
        for closed in output.closed:
            self._refresher.remember(closed, [])
        if not (self.model and self.model.knows_the_process) and len(window := self._refresher.everything()):
            self._rediscover(Challenge(window, len(window), self.model, self._settings), output)
        return output

    def accept(self, incident_id: str, by: str) -> Output:
        self._tracker.accept(incident_id, by, self._engine.clock)
        return self._learn_from(Output())

    def _track(self, output: Output) -> None:
        tracker = self._tracker
        for report in output.reports:
            asking = tracker.take([report])
            with suppress(StopIteration):
                question = next(asking)
                while True:
                    question = asking.send([self._engine.incidents.answer(question)])
        if tracker.changed or self._events - self._posted_at >= min(self._events // 8, _POSTING_EVENTS):
            self._engine.heed(board := tracker.board())
            self._refresher.heed(board.incidents)
            tracker.changed, self._posted_at = False, self._events
        if not self._refresher.owes_a_model:
            tracker.learned()
        output.alerts += tracker.alerts
        output.reports, tracker.alerts = [], []

    def _learn_from(self, output: Output) -> Output:
        self._track(output)
        refresher, clock = self._refresher, self._engine.clock
        for closed in output.closed:
            output.alerts += refresher.observe(closed, [])
        if output.woken:
            refresher.remember(no_traces(), output.woken)
        if clock is None:
            return output
        self._refreshed_at = clock if self._refreshed_at is None else self._refreshed_at
        overdue = clock - self._refreshed_at >= self._settings.model.refresh_interval.microseconds
        if challenge := refresher.challenge(
            overdue and refresher.new_cases >= refresher.reported / _TIMED_REFRESH_SHARE
        ):
            self._refreshed_at = clock
            self._rediscover(challenge, output)
        return output

    def _rediscover(self, challenge: Challenge, output: Output) -> None:
        try:
            decision = decide(challenge)
        except CasewatchError as error:
            _log.warning("discovery failed, so the model in use stays: %s", error)
            return
        self._refresher.conclude(decision)
        if decision.model is None:
            _log.info("the model stays: %s", decision.detail)
            return
        _log.info(
            "model %s (%s): %s",
            decision.model.id,
            decision.model.graph.miner,
            "; ".join((decision.detail, *decision.model.graph.notes)),
        )
        self._tracker.use(decision.model)
        adopted = self._engine.adopt(decision.model)
        self._track(adopted)
        output.closings += adopted.closings
        output.alerts += adopted.alerts
        output.withheld += adopted.withheld
