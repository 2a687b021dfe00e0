"""Tells the log of refused messages, without letting a flood of them fill it."""

import logging
import time
from collections import Counter

from casewatch.events.batch import Refusal

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 60.0  # for each cause
_REASON_LENGTH = 300


class RefusalLog:
    def __init__(self) -> None:
        self._quiet_until: dict[str, float] = {}
        self._unlogged: Counter[str] = Counter()

    def add(self, refusal: Refusal, topic: str, partition: int, offset: int) -> None:
        if (now := time.monotonic()) < self._quiet_until.get(refusal.cause, 0):
            self._unlogged[refusal.cause] += 1
            return
        self._quiet_until[refusal.cause] = now + _SECONDS_BETWEEN_LINES
        others = f", after {count:,} more" if (count := self._unlogged.pop(refusal.cause, 0)) else ""
        log.warning(
            "dead letter (%s%s): offset %d of partition %d of %s was refused: %s",
            *(refusal.cause, others, offset, partition, topic, refusal.reason[:_REASON_LENGTH]),
        )
