"""The bounded window of closed cases that the next model learns from."""

from collections import deque

import numpy as np

from casewatch.cases.traces import Traces, concatenate, no_traces
from casewatch.settings.model import ModelSettings

_SMALL_PART = 100  # cases
_SMALL_PARTS = 32


class Window:
    """Closings are numbered as they come. A case counts once, as it last closed, and not at all while it is open."""

    def __init__(self, settings: ModelSettings) -> None:
        self.closings = 0
        self._settings = settings
        self._parts: deque[Traces] = deque()
        self._cases = self._events = self._small_parts = 0
        self._woken: dict[str, int] = {}  # the number of closings when each case last woke; oldest first

    def add(self, closed: Traces, woken: list[str]) -> None:
        """`woken` are open now, so they woke after any closing of theirs in `closed`."""
        if len(closed):
            self._append(closed)
        for case_id in woken:
            self._woken.pop(case_id, None)
            self._woken[case_id] = self.closings
        if len(self._woken) > 4 * self._settings.window_cases:
            held = {case_id for part in self._parts for case_id in part.case_ids}
            self._woken = {case_id: at for case_id, at in self._woken.items() if case_id in held}

    def traces(self, since: int = 0) -> Traces:
        """The newest cases that fit the limits, from closing number `since` on, oldest first."""
        if not self._parts:
            return no_traces()
        everything = concatenate(self._parts)
        first = self.closings - len(everything)
        latest = {case_id: first + case for case, case_id in enumerate(everything.case_ids)}
        standing = [at - first for case_id, at in latest.items() if at >= max(since, self._woken.get(case_id, 0))]
        newest = np.sort(np.array(standing, np.int64))[::-1][: self._settings.window_cases]
        fitting = np.searchsorted(np.cumsum(everything.lengths[newest]), self._settings.window_events, "right")
        return everything.take(newest[: max(fitting, 1)][::-1])

    def _append(self, closed: Traces) -> None:
        parts = self._parts
        parts.append(closed)
        self.closings += len(closed)
        self._cases += len(closed)
        self._events += len(closed.activities)
        self._small_parts = self._small_parts + 1 if len(closed) < _SMALL_PART else 0
        if self._small_parts >= _SMALL_PARTS <= len(parts):
            parts.append(concatenate([parts.pop() for _ in range(_SMALL_PARTS)][::-1]).compacted())
            self._small_parts = 0
        # Twice the limits, since some closings are superseded.
        while (
            self._cases - len(parts[0]) >= 2 * self._settings.window_cases
            or self._events - len(parts[0].activities) >= 2 * self._settings.window_events
        ):
            oldest = parts.popleft()
            self._cases -= len(oldest)
            self._events -= len(oldest.activities)
        self._small_parts = min(self._small_parts, len(parts))
