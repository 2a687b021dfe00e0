"""Decides when to rediscover, and from which cases. It has no clock and trains nothing itself."""

from collections import deque
from typing import Literal

import numpy as np

from casewatch.cases.traces import DEVIATING, STILL_OPEN, Traces
from casewatch.incidents.alerts import drift_alert
from casewatch.incidents.board import Incident
from casewatch.incidents.drift import DriftMonitor
from casewatch.model.reference import Model
from casewatch.settings import Settings
from casewatch.training.challenge import Challenge, Decision
from casewatch.training.confirmed import teachable
from casewatch.training.quarantine import Quarantine
from casewatch.training.window import Window
from casewatch.verdicts.records import Alert
from casewatch.verdicts.triage import Triage

_FEWEST_NEW_CASES = 20
# A model is out of date when this many more cases deviate than usual, and no incident accounts for them.
_STALE_CASES, _STALE_FACTOR, _CALM_SHARE = 15, 1.5, 0.02
_STALE_WINDOW_SHARE = 0.05  # of the window must be new even then
_FULL_SHARE = 0.7  # of the window's limits; a model that learned from less is refreshed as the window grows


class Refresher:
    def __init__(self, settings: Settings, model: Model | None, triage: Triage | None = None) -> None:
        self.model, self._triage = model, triage or Triage()
        self._settings, self._limits = settings, settings.model
        self._window = Window(settings.model)
        self._quarantine = Quarantine(settings.model)
        self._drift = DriftMonitor(settings)
        self._size = (model.cases, model.events) if model else (0, 0)  # of the window at the last challenge
        self._changed = False  # and no challenge has answered that yet
        self._answering = False
        self._accepted = self._learning_accepted = False  # an incident was; and the challenge under way has its cases
        self._deviating = 0  # of the new cases
        self._stale_share = _STALE_WINDOW_SHARE  # it doubles while new models stay stale, since then they do not help
        self._deviating_shares = deque([0.0], 3)  # between the last few challenges
        # The rest are case numbers of the window.
        self._challenged_at = self._challenged_before = 0
        self._learned_at = 0  # the model in use has seen no case from here on
        self._retry_at = 1  # before then the window is known to be too small

    @property
    def reported(self) -> int:
        return self._window.reported

    @property
    def new_cases(self) -> int:
        return self.reported - self._challenged_at

    @property
    def urgent(self) -> bool:
        """There is no learned model yet, or the process has changed."""
        return not self._has_learned or self._changed

    @property
    def young(self) -> bool:
        cases, events = self._size
        return cases < _FULL_SHARE * self._limits.window_cases and events < _FULL_SHARE * self._limits.window_events

    @property
    def owes_a_model(self) -> bool:
        """An incident has been accepted, and rediscovery has yet to answer that."""
        return self._limits.refresh and (self._accepted or self._learning_accepted)

    def heed(self, incidents: list[Incident]) -> None:
        if (accepted := self._quarantine.heed(incidents)) is not None:
            self._window.add(accepted, [])
            self._window.keep_only(int(np.count_nonzero(accepted.flags & STILL_OPEN == 0)))
            self._changed = self._accepted = True

    def observe(self, cases: Traces, woken: list[str]) -> list[Alert]:
        self._quarantine.young = self.young
        self._window.add(admitted := self._quarantine.admit(cases, woken), woken)
        self._deviating += int(np.count_nonzero(admitted.flags & DEVIATING))
        still_open = cases.flags & STILL_OPEN != 0
        closed = self._quarantine.flowing(cases.take(~still_open) if still_open.any() else cases)
        drifts = self._drift.observe(closed) if len(closed) else []
        if not drifts or not self._has_learned:
            return []
        causes, model = list(map(self._quarantine.behind, drifts)), self.model.id if self.model else None
        self._changed = True
        if causes[-1] is None:  # else a person or time decides
            self._window.keep_only(drifts[-1].since_cases)
        return [
            drift_alert(self._settings.name, drift, model, cause) for drift, cause in zip(drifts, causes, strict=True)
        ]

    def remember(self, cases: Traces, woken: list[str]) -> None:
        """Cases that have had their say on drift and on the schedule already."""
        self._window.add(cases := self._quarantine.admit(cases, woken), woken)
        self._challenged_at += len(cases)
        self._learned_at += len(cases)

    def challenge(self, overdue: bool) -> Challenge | None:
        """The rediscovery to run now, if any. `overdue` says that `model.refresh_interval` has passed."""
        if not (reason := self._why_due(overdue)):
            return None
        window, numbers = self._window.cases()
        kept = teachable(window, self.model, self._triage, self._settings) & ~self._quarantine.withheld(window)
        if not kept.all():
            window, numbers = window.take(kept), numbers[kept]
        needed = min(self._limits.warmup_cases, self._limits.window_cases)
        lacking = needed - (len(window) if self._has_learned else np.count_nonzero(window.flags & STILL_OPEN == 0))
        if lacking > 0 and len(window.activities) < _FULL_SHARE * self._limits.window_events:
            self._retry_at = self.reported + min(int(lacking), _FEWEST_NEW_CASES)
            return None
        self._deviating_shares.append(self._deviating / max(self.new_cases, 1))
        self._deviating = 0
        self._stale_share = min(2 * self._stale_share, 1) if reason == "stale" else _STALE_WINDOW_SHARE
        self._challenged_before, self._challenged_at = self._challenged_at, self.reported
        self._answering, self._changed = self._changed, False
        self._learning_accepted, self._accepted = self._accepted, False
        self._size = (len(window), len(window.activities))
        return Challenge(window, int(np.count_nonzero(numbers >= self._learned_at)), self.model, self._settings)

    def conclude(self, decision: Decision) -> None:
        self._learning_accepted = False
        if decision.model is not None:
            self.model, self._learned_at = decision.model, self._challenged_at

    def fail(self) -> None:
        """The last challenge came to nothing, so it is still due."""
        self._challenged_at = self._challenged_before
        self._changed |= self._answering
        self._accepted, self._learning_accepted = self._accepted or self._learning_accepted, False
        self._size = (self.model.cases, self.model.events) if self.model else (0, 0)

    def everything(self) -> Traces:
        return self._quarantine.without(self._window.cases()[0])

    @property
    def _has_learned(self) -> bool:
        return self.model is not None and self.model.cases > 0

    def _why_due(self, overdue: bool) -> Literal["scheduled", "stale"] | None:
        if self.reported < self._retry_at:
            return None
        if not self._limits.refresh and self.model and self.model.knows_the_process:
            return None
        grown = self.young and self.new_cases >= max(self._size[0] // 2, _FEWEST_NEW_CASES)
        if self.urgent or grown or self.new_cases >= self._limits.refresh_cases or (overdue and self.new_cases > 0):
            return "scheduled"
        usual = _STALE_FACTOR * max(min(self._deviating_shares), _CALM_SHARE) * self.new_cases
        stale = self._deviating >= usual + _STALE_CASES and self.new_cases >= self._stale_share * self._size[0]
        return "stale" if stale else None
