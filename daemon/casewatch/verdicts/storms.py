"""Holds back early alerts that hundreds of cases raise alike, as when a nightly job brings a new step.

Rediscovery needs seconds to answer that with one drift alert. Nothing is lost: each case is judged when it closes.
"""

from casewatch.checks.contract import Deviation
from casewatch.model.reference import Model
from casewatch.settings import Settings

STORM_ALERTS = 200
_CALM_SHARE = 0.05  # of cases; a deviation that is rarer never adds up to a storm
_MOST_KINDS = 10_000


class Storms:
    """A leaky bucket for each deviation, under one model."""

    def __init__(self, model: Model, settings: Settings) -> None:
        # Breaking what the user declared always alerts, and a fixed model will never answer.
        self._enabled = settings.model.refresh and settings.drift.enabled and not model.declared
        self._leak = _CALM_SHARE * model.cases / max(model.events, 1)  # a move
        self._buckets: dict[object, tuple[float, int]] = {}

    def holds_back(self, deviation: Deviation, move: int) -> bool:
        """`move` counts the partition's moves."""
        if not self._enabled:
            return False
        if len(self._buckets) > _MOST_KINDS:
            self._buckets.clear()
        level, last = self._buckets.get(deviation.likeness, (0.0, move))
        level = min(max(level - self._leak * (move - last), 0) + 1, 2 * STORM_ALERTS)
        self._buckets[deviation.likeness] = level, move
        return level > STORM_ALERTS
