"""A replica's end: it sends its shards' reports and answers, and keeps them on the leader's board."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import msgspec

from casewatch.incidents.board import Board
from casewatch.incidents.reports import Report
from casewatch.kafka.incidents.dispatches import Dispatch, sealed_pieces
from casewatch.kafka.incidents.ledger import QUESTION, Asked, board_of
from casewatch.kafka.outbox import Outbox
from casewatch.kafka.registry.registry import ModelRegistry
from casewatch.kafka.shard import Shard
from casewatch.settings import Settings

# The leader waits for a quiet shard's word. That is cheap beside other records, and rare on an idle pipeline.
_SOONEST_WORD, _LATEST_WORD = 1.0, 10.0


@dataclass(slots=True)
class _Seen:
    board: Board | None = None
    answered: str = ""
    reported_at: float = field(default_factory=time.monotonic)
    spoke_at: float = 0.0


class IncidentLink:
    def __init__(self, settings: Settings, registry: ModelRegistry, outbox: Outbox) -> None:
        self._enabled, self._registry, self._outbox = settings.incidents.enabled, registry, outbox
        self._changes, self._board = -1, Board()
        self._asked: Asked | None = None
        self._seen: WeakKeyDictionary[Shard, _Seen] = WeakKeyDictionary()

    def brief(self, shard: Shard) -> None:
        """Before the shard takes a model. It runs no assembly, which could close cases with nothing to judge them."""
        self._read_board()
        shard.engine.incidents.board = self._board

    def heed(self, shard: Shard) -> None:
        """Before the shard takes any input. With incidents off, the empty board lifts what they held."""
        self._read_board()
        seen = self._seen.get(shard) or self._seen.setdefault(shard, _Seen())
        if seen.board is not self._board:
            seen.board = self._board
            shard.publish(shard.engine.heed(self._board))

    def _read_board(self) -> None:
        if self._enabled and self._changes != self._registry.shared_changes:
            self._changes, asked = self._registry.shared_changes, self._registry.shared.get(QUESTION)
            self._asked = msgspec.msgpack.decode(asked, type=Asked) if asked else None
            if (board := board_of(self._registry)) != self._board:
                self._board = board

    def send(self, shards: Mapping[int, Shard], caught_up: Callable[[int], bool]) -> None:
        """Before each commit, since a report must go with the state that it came from."""
        now = time.monotonic()
        for number, shard in shards.items() if self._enabled else ():
            self.heed(shard)
            seen = self._seen[shard]
            reports: list[Report] = [report for report in shard.reports if len(report)]
            shard.reports.clear()
            for report in reports:
                self._send(Dispatch(number, report))
                shard.changed, seen.reported_at, seen.spoke_at = True, now, now
            pause = (
                _SOONEST_WORD if self._outbox else min(max((now - seen.reported_at) / 10, _SOONEST_WORD), _LATEST_WORD)
            )
            if now - seen.spoke_at >= pause and caught_up(number):
                self._send(Dispatch(number))
                seen.spoke_at = now
            if self._asked and seen.answered != self._asked.token:
                seen.answered = self._asked.token
                self._send(Dispatch(number, None, shard.engine.incidents.answer(self._asked.question), seen.answered))

    def _send(self, dispatch: Dispatch) -> None:
        for piece in sealed_pieces(dispatch):
            self._outbox.add(self._outbox.topics.reports, 0, None, piece)
