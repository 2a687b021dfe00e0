"""Rediscovery in a child process, so that consuming never waits for it."""

import logging
import time
from dataclasses import dataclass
from typing import Literal

from casewatch.cases.traces import Traces
from casewatch.incidents.board import Incident
from casewatch.model.reference import Model
from casewatch.settings import Settings
from casewatch.training.challenge import Decision, decide
from casewatch.training.refresh import Refresher
from casewatch.verdicts.records import Alert
from casewatch.verdicts.triage import Triage
from casewatch.worker import Outcome, Worker

log = logging.getLogger(__name__)

_NICENESS = 5
_MARGIN_SECONDS = 180  # for all but the miner, and for compiling on a first run
_REST_FACTOR = 50  # once the window is full, routine rediscovery takes at most a fiftieth of a core
_RETRY_SECONDS = 2.0
_LONGEST_RETRY_SECONDS = 300.0
# The child ends, and gives back its memory, after so long without a case or without a job. Starting it again takes
# several times the work of a rediscovery.
_QUIET_SECONDS, _JOBLESS_SECONDS = 30.0, 180.0


@dataclass(frozen=True, slots=True)
class Rediscovery:
    model: Model | None
    seconds: float
    outcome: Literal["adopted", "rejected", "failed"]
    detail: str


class BackgroundDiscovery:
    def __init__(self, settings: Settings, model: Model | None, triage: Triage | None = None) -> None:
        self._settings = settings
        self._refresher = Refresher(settings, model, triage)
        self._worker = Worker(_NICENESS)
        self._alerts: list[Alert] = []
        self._finished_at = self._heard_at = self._rested_at = self._retry_at = time.monotonic()
        self._retry_after = _RETRY_SECONDS

    def observe(self, closed: Traces, woken: list[str]) -> None:
        self._heard_at = time.monotonic()
        self._alerts += self._refresher.observe(closed, woken)

    def remember(self, closed: Traces, woken: list[str]) -> None:
        """Cases that an earlier leader has observed."""
        self._refresher.remember(closed, woken)

    def heed(self, incidents: list[Incident]) -> None:
        self._refresher.heed(incidents)

    @property
    def owes_a_model(self) -> bool:
        return self._refresher.owes_a_model

    def use(self, model: Model) -> None:
        self._refresher.model = model

    def poll(self) -> list[Alert | Rediscovery]:
        news: list[Rediscovery] = []
        if outcome := self._worker.poll():
            news.append(self._conclude(outcome))
        elif not self._worker.busy:
            self._start_if_due()
        alerts, self._alerts = self._alerts, []
        return [*alerts, *news]

    def close(self) -> None:
        self._worker.close()

    def _start_if_due(self) -> None:
        now, refresher = time.monotonic(), self._refresher
        ready = now >= self._retry_at and (now >= self._rested_at or refresher.urgent or refresher.young)
        overdue = now - self._finished_at >= self._settings.model.refresh_interval
        if ready and (challenge := refresher.challenge(overdue)):
            self._worker.submit(decide, challenge, time_limit=self._settings.discovery.time_limit + _MARGIN_SECONDS)
        elif (
            now - max(self._heard_at, self._finished_at) > _QUIET_SECONDS or now - self._finished_at > _JOBLESS_SECONDS
        ):
            self._worker.close()

    def _conclude(self, outcome: Outcome) -> Rediscovery:
        self._finished_at = now = time.monotonic()
        if outcome.error:
            self._retry_at = now + self._retry_after
            self._retry_after = min(2 * self._retry_after, _LONGEST_RETRY_SECONDS)
            self._refresher.fail()
            if outcome.traceback:
                log.error("discovery hit a bug:\n%s", outcome.traceback)
            return Rediscovery(None, outcome.seconds, "failed", outcome.error)
        decision: Decision = outcome.value
        # A user who asks for frequent refreshes gets them.
        eager = self._settings.model.refresh_cases < self._settings.model.window_cases
        rest = min(_REST_FACTOR * outcome.seconds, self._settings.model.refresh_interval)
        self._rested_at, self._retry_after = now + (0 if eager else rest), _RETRY_SECONDS
        self._refresher.conclude(decision)
        return Rediscovery(
            decision.model, outcome.seconds, "adopted" if decision.model else "rejected", decision.detail
        )
