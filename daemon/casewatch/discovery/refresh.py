"""Decides when to rediscover, and from which cases. It has no clock and trains nothing itself."""

from casewatch.alerts.process import drift_alert
from casewatch.alerts.records import Alert
from casewatch.cases.traces import Traces
from casewatch.detection.drift import DriftMonitor
from casewatch.discovery.challenge import Challenge, Decision
from casewatch.discovery.window import Window
from casewatch.model.reference import Model
from casewatch.settings import Settings

_FEWEST_NEW_CASES = 20
_FULL_SHARE = 0.7  # of the window's limits; a model that learned from less is refreshed as the window grows


class Refresher:
    def __init__(self, settings: Settings, model: Model | None) -> None:
        self.model = model
        self.new_cases = 0  # closed since the last challenge
        self._settings = settings
        self._window = Window(settings.model)
        self._drift = DriftMonitor(settings)
        self._learned_from = model.cases if model else 0
        self._young = self._learned_from < _FULL_SHARE * settings.model.window_cases
        self._process_began = 0  # the closing with which the process last changed
        self._changed_at: int | None = None  # likewise, for a change that no challenge has answered yet
        self._answering: int | None = None
        self._retry_at = 1  # closings; before then the window is known to be too small
        self._challenged_with = 0

    @property
    def closings(self) -> int:
        return self._window.closings

    @property
    def urgent(self) -> bool:
        """There is no learned model yet, or the process has changed."""
        return not self._has_learned or self._changed_at is not None

    @property
    def young(self) -> bool:
        return self._young

    def observe(self, closed: Traces, woken: list[str]) -> list[Alert]:
        self.remember(closed, woken)
        self.new_cases += len(closed)
        drifts = self._drift.observe(closed) if len(closed) else []
        if self.model is None or not self._has_learned:
            return []
        if drifts:
            self._changed_at = max(self.closings - drifts[-1].since_cases, 0)
        return [drift_alert(self._settings.name, drift, self.model.id) for drift in drifts]

    def remember(self, closed: Traces, woken: list[str]) -> None:
        """Cases that have had their say on drift and on the schedule already."""
        self._window.add(closed, woken)

    def challenge(self, overdue: bool) -> Challenge | None:
        """The rediscovery to run now, if any. `overdue` says that `model.refresh_interval` has passed."""
        if not self._is_due(overdue):
            return None
        window = self._window.traces(self._process_began)
        changed = 0 if self._changed_at is None else len(self._window.traces(self._changed_at))
        limits = self._settings.model
        full = len(window.activities) >= _FULL_SHARE * limits.window_events
        needed = min(_FEWEST_NEW_CASES if self._process_began else limits.warmup_cases, limits.window_cases)
        if len(window) < needed and not full:
            self._retry_at = self.closings + min(needed - len(window), _FEWEST_NEW_CASES)
            return None
        self._challenged_with, self.new_cases = self.new_cases, 0
        self._answering, self._changed_at = self._changed_at, None
        self._learned_from = len(window)
        self._young = not full and len(window) < _FULL_SHARE * limits.window_cases
        return Challenge(window, self._challenged_with, changed, self.model, self._settings)

    def conclude(self, decision: Decision) -> None:
        if decision.model:
            self.model = decision.model
        if decision.model and decision.only_changed and self._answering is not None:
            self._process_began, self._learned_from, self._young = self._answering, decision.model.cases, True

    def fail(self) -> None:
        """The last challenge came to nothing, so it is still due."""
        self.new_cases += self._challenged_with
        self._changed_at = self._answering if self._changed_at is None else self._changed_at
        self._learned_from = min(self._learned_from, self.model.cases if self.model else 0)
        self._young = self._learned_from < _FULL_SHARE * self._settings.model.window_cases

    def everything(self) -> Traces:
        return self._window.traces()

    @property
    def _has_learned(self) -> bool:
        return self.model is not None and self.model.cases > 0

    def _is_due(self, overdue: bool) -> bool:
        limits = self._settings.model
        if self.closings < self._retry_at:
            return False
        if not limits.refresh and self.model and self.model.knows_the_process:
            return False
        if not self._has_learned:
            return True
        grown = self._young and self.new_cases >= max(self._learned_from // 2, _FEWEST_NEW_CASES)
        return self.urgent or grown or self.new_cases >= limits.refresh_cases or (overdue and self.new_cases > 0)
