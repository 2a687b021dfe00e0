"""Notices when the process itself changes, and says how. It watches the cases alone, so no model swap disturbs it."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from casewatch.cases.traces import MISSING_END, MISSING_START, Traces
from casewatch.events.hashing import mixed
from casewatch.incidents.behaviours import ORDER, Behaviours
from casewatch.incidents.history import BLOCK, Block, History, Piece
from casewatch.incidents.shifts import Change, Shift, find_change
from casewatch.settings import Settings

# Cases close in waves (each night, each payment run), so the sample must span time as well as cases: it takes about
# this many in the time that a long case lasts.
_CASES_A_DURATION = 200
_SHORTEST_DURATION = 1_000_000  # microseconds
# A long calm thins the sample too, which bounds the cost on a fast stream.
_CALM_CASES_A_STRIDE = 20_000
_MOST_CALM_STRIDE = 8
_SETTLING_CASES = 350
_SETTLED_NOVELTY = 0.02  # never-seen orders of steps, a case
_MOST_NAMED = 5


@dataclass(frozen=True, slots=True)
class Drift:
    new: list[str]
    gone: list[str]
    summary: str
    case_id: str  # the case that settled it, and the time of its last event
    time: int
    since_cases: int  # the latest closed cases, up to the end of the call, that belong to the new process
    since: int = 0  # the time of the first of those


class DriftMonitor:
    def __init__(self, settings: Settings) -> None:
        self._enabled = settings.drift.enabled
        self._settling_cases = _SETTLING_CASES if settings.model.path is None and settings.model.refresh else 0
        self._behaviours = Behaviours()
        self._history = History()
        self._pieces: list[Piece] = []
        self._seen = self._calm_since = 0  # counts of closed cases
        self._stride = 1
        self._watching_since: int | None = None

    def observe(self, closed: Traces) -> list[Drift]:
        """Take closed cases in closing order. How they are split between calls changes nothing."""
        if not self._enabled:
            return []
        first, drifts = self._seen, []
        self._seen += len(closed)
        whole = np.flatnonzero(closed.flags & (MISSING_START | MISSING_END) == 0)
        while len(whole):
            wanted = BLOCK - sum(len(piece.ordinals) for piece in self._pieces)
            ahead = whole[: 2 * BLOCK * self._stride]
            # By lot, so that the sample cannot fall in step with a pattern in the stream.
            places = np.flatnonzero(mixed(first + ahead) % self._stride == 0)[:wanted]
            whole = whole[places[-1] + 1 if len(places) == wanted else len(ahead) :]
            if len(places):
                traces = closed.take(ahead[places])
                self._pieces.append(
                    Piece(traces, first + ahead[places], self._behaviours.shown_by(traces)[:, :3].copy())
                )
            if len(places) == wanted and (drift := self._end_block()):
                drifts.append(drift)
        return drifts

    def _end_block(self) -> Drift | None:
        block, self._pieces = Block(self._pieces), []
        self._history.append(block)
        if self._watching_since is None:
            self._watching_since = block.start
        self._stride = self._next_stride()
        change = find_change(self._history, self._watching_since)
        if change is None:
            return None
        drift = None if self._settling(change) else self._told(change)
        self._history.keep(2)
        self._calm_since = int(block.ordinals[-1])
        return drift

    def _settling(self, change: Change) -> bool:
        """Whether it came early in a cold start, while the process was still showing us new sides of itself."""
        early = self._history.ordinal(change.first_case) < self._settling_cases
        return early and self._history.novelty(ORDER, change.first_case) > _SETTLED_NOVELTY

    def _next_stride(self) -> int:
        blocks = self._history.blocks
        if len(blocks) < 4:
            return self._stride
        cases, span = int(blocks[-1].ordinals[0] - blocks[0].ordinals[0]), blocks[-1].end - blocks[0].end
        duration = max(self._history.duration, _SHORTEST_DURATION)
        latest = int(blocks[-1].ordinals[-1])
        overlap = min(cases * duration // span, latest) if span > 0 else 0
        calm = min(1 + (latest - self._calm_since) // _CALM_CASES_A_STRIDE, _MOST_CALM_STRIDE)
        return max(overlap // _CASES_A_DURATION, calm)

    def _told(self, change: Change) -> Drift:
        blocks = self._history.blocks
        new = self._named([shift for shift in change.shifts if shift.after > shift.before], newest_first=True)
        gone = self._named([shift for shift in change.shifts if shift.after < shift.before], newest_first=False)
        parts = [f"{label}: {named[0]}" for label, named in (("New", new), ("Gone", gone)) if named]
        last = blocks[-1].pieces[-1].traces
        begins = self._history.ordinal(change.first_case)
        summary = f"The process has changed. {'. '.join(parts)}."
        return Drift(
            new,
            gone,
            summary,
            last.case_ids[-1],
            int(last.times[-1]),
            self._seen - begins,
            int(self._history.times()[0][change.first_case]),
        )

    def _named(self, shifts: list[Shift], newest_first: bool) -> list[str]:
        shifts = sorted(shifts, key=lambda shift: -shift.evidence)[:_MOST_NAMED]
        return [
            f"{self._behaviour(shift.slot, newest_first)} ({shift.after:.0%} of cases, was {shift.before:.0%})"
            for shift in shifts
        ]

    def _behaviour(self, slot: int, newest_first: bool) -> str:
        """The behaviour that most of a slot's cases show."""
        found: Counter[str] = Counter()
        for block in reversed(self._history.blocks) if newest_first else self._history.blocks:
            for piece in block.pieces:
                if slot in piece.shown[:, 1]:
                    found.update(self._behaviours.describe(piece.traces, slot))
            if found.total() >= BLOCK:
                break
        return found.most_common(1)[0][0]
