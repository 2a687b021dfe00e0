"""The rules in a replica's metrics and log: how cases stand with each, and which can never fire."""

import logging
import time
from collections import Counter
from collections.abc import Iterable

from casewatch.checks.declared.coverage import Coverage
from casewatch.checks.declared.tables import Declared
from casewatch.engine.controls.control import Controls
from casewatch.events.batch import EventBatch
from casewatch.settings import Settings
from casewatch.telemetry.tally import Key

log = logging.getLogger(__name__)

# A name is missed only once events have had some chance to show it.
_ENOUGH_EVENTS, _ENOUGH_SECONDS = 10_000, 5.0


class ControlReport:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._declared: Declared | None = None
        self._coverage = Coverage(None, settings)
        self._events, self._first_heard = 0, 0.0
        self._unmatched: set[tuple[str, str]] | None = None  # None until there is enough to go on
        self._dropped: Counter[str] = Counter()

    def see(self, events: EventBatch, declared: Declared | None) -> None:
        if declared is not self._declared:
            if declared != self._declared:
                self._coverage, self._events, self._unmatched = Coverage(declared, self._settings), 0, None
            self._declared = declared
        self._first_heard = self._first_heard if self._events else time.monotonic()
        self._events += len(events)
        self._coverage.see(events)

    def gauges(self, partitions: Iterable[Controls]) -> dict[Key, float]:
        gauges, dropped = Counter[Key](), Counter[str]()
        for controls in partitions:
            dropped.update(controls.dropped)
            for row in controls.compliance():
                for outcome in ("kept", "broken", "pending"):
                    gauges["rule_cases", row.rule, row.severity, outcome] += getattr(row, outcome)
        for what in (dropped - self._dropped).keys() - (+self._dropped).keys():
            log.warning("rules are short of memory, so some %s checks were dropped; see rule_state_dropped", what)
        self._dropped = dropped
        self._look_for_unmatched()
        names = self._coverage.owners if self._unmatched is not None else []
        return {
            **gauges,
            **{("rule_state_dropped", what): count for what, count in dropped.items()},
            **{("unmatched_names", *owner): owner in (self._unmatched or ()) for owner in names},
        }

    def _look_for_unmatched(self) -> None:
        unmatched = self._coverage.waiting()
        if self._unmatched is not None:
            for kind, name in sorted(self._unmatched - unmatched):
                log.info("the %s '%s' has now matched", kind, name)
        elif self._events > _ENOUGH_EVENTS or (self._events and time.monotonic() - self._first_heard > _ENOUGH_SECONDS):
            for sentence in self._coverage.sentences():
                log.warning("after %d events, %s", self._events, sentence)
        else:
            return
        self._unmatched = unmatched
