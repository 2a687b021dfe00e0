"""The bounded window of cases that the next model learns from."""

import math
from collections import deque

import numpy as np

from casewatch.arrays import Ints
from casewatch.cases.traces import STILL_OPEN, Traces, concatenate, no_traces
from casewatch.settings.model import ModelSettings

_SMALL_PART = 100  # cases
_SMALL_PARTS = 32
_HISTORY_SHARE, _SHARE_AFTER_A_CHANGE = 0.75, 0.25

Part = tuple[Traces, Ints]  # cases, and the number of each


class Window:
    """Cases are numbered as they come. Each counts once, as it was last reported, and not at all if it woke since.

    Much of the room goes to an even sample of all earlier cases, so that a yearly step is not new every year, and a
    wave of failures does not look ordinary.
    """

    def __init__(self, settings: ModelSettings) -> None:
        self.reported = 0
        self._settings = settings
        self._parts: deque[Part] = deque()
        self._cases = self._events = self._small_parts = 0
        self._history: list[Part] = []
        self._stride = 1  # history holds the cases whose number is a multiple of it
        self._woken: dict[str, int] = {}  # the cases reported by the time that each last woke

    def add(self, cases: Traces, woken: list[str]) -> None:
        """`woken` are open now, so they woke after any closing of theirs in `cases`."""
        if len(cases):
            self._append(cases)
        self._woken.update(dict.fromkeys(woken, self.reported))
        if len(self._woken) > 4 * self._settings.window_cases:
            held = {case_id for part, _ in (*self._history, *self._parts) for case_id in part.case_ids}
            self._woken = {case_id: at for case_id, at in self._woken.items() if case_id in held}

    def cases(self) -> Part:
        """The cases that fit the limits, oldest first."""
        everything, numbers = _joined([_nothing(), *self._history, *self._parts])
        latest = {case_id: case for case, case_id in enumerate(everything.case_ids)}
        woke_at = np.fromiter((self._woken.get(case_id, 0) for case_id in latest), np.int64, len(latest))
        standing = np.fromiter(latest.values(), np.int64, len(latest))
        standing = np.sort(standing[numbers[standing] >= woke_at])
        # Cases that are too old to fit may not have been retired yet, so the sample is taken among all.
        thinning = max(self.reported / (_HISTORY_SHARE * self._settings.window_cases), self._stride)
        sampled = (numbers[standing] + 1) % 2 ** math.ceil(math.log2(thinning)) == 0
        newest = np.concatenate((standing[sampled], standing[~sampled][::-1]))[: self._settings.window_cases]
        fitting = np.searchsorted(np.cumsum(everything.lengths[newest]), self._settings.window_events, "right")
        kept = np.sort(newest[: max(fitting, 1)])
        return everything.take(kept), numbers[kept]

    def keep_only(self, closings: int) -> None:
        """The process has changed: all that came before the last so many closings becomes history."""
        cases, numbers = _joined([_nothing(), *self._parts])
        closed = numbers[cases.flags & STILL_OPEN == 0]
        if len(closed) > closings > 0:
            newer = numbers >= closed[-closings]
            self._retire((cases.take(~newer), numbers[~newer]), _SHARE_AFTER_A_CHANGE)
            self._parts = deque([_compacted((kept := cases.take(newer), numbers[newer]))])
            self._cases, self._events, self._small_parts = len(kept), len(kept.activities), 0

    def _append(self, cases: Traces) -> None:
        parts = self._parts
        parts.append((cases, self.reported + np.arange(len(cases))))
        self.reported += len(cases)
        self._cases += len(cases)
        self._events += len(cases.activities)
        self._small_parts = self._small_parts + 1 if len(cases) < _SMALL_PART else 0
        if self._small_parts >= _SMALL_PARTS:
            parts.append(_compacted(_joined([parts.pop() for _ in range(_SMALL_PARTS)][::-1])))
            self._small_parts = 0
        # Twice the limits, since some reports are superseded.
        while (
            self._cases - len(parts[0][0]) >= 2 * self._settings.window_cases
            or self._events - len(parts[0][0].activities) >= 2 * self._settings.window_events
        ):
            oldest = parts.popleft()
            self._cases -= len(oldest[0])
            self._events -= len(oldest[0].activities)
            self._retire(oldest, _HISTORY_SHARE)
        self._small_parts = min(self._small_parts, len(parts))

    def _retire(self, part: Part, share: float) -> None:
        later = set(part[0].case_ids)
        history = [_without_open(earlier, later) for earlier in self._history] + self._thinned([part])
        while (
            sum(len(cases) for cases, _ in history) > share * self._settings.window_cases
            or sum(len(cases.activities) for cases, _ in history) > share * self._settings.window_events
        ):
            self._stride *= 2
            history = self._thinned(history)
        self._history = [_compacted(_joined(history))] if len(history) > _SMALL_PARTS else history

    def _thinned(self, parts: list[Part]) -> list[Part]:
        return [
            (cases.take(kept), numbers[kept])
            for cases, numbers in parts
            if (kept := (numbers + 1) % self._stride == 0).any()
        ]


def _without_open(part: Part, case_ids: set[str]) -> Part:
    """A later report replaces an open case even if it is not sampled, or a half-done case would stay for good."""
    cases, numbers = part
    stale = [case for case in np.flatnonzero(cases.flags & STILL_OPEN).tolist() if cases.case_ids[case] in case_ids]
    if not stale:
        return part
    kept = np.delete(np.arange(len(cases)), stale)
    return cases.take(kept), numbers[kept]


def _nothing() -> Part:
    return no_traces(), np.zeros(0, np.int64)


def _joined(parts: list[Part]) -> Part:
    return concatenate([cases for cases, _ in parts]), np.concatenate([numbers for _, numbers in parts])


def _compacted(part: Part) -> Part:
    return part[0].compacted(), part[1]
