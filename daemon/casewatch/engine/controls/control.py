"""What the engine sees of the rules: transitions go in, and come out with the rulings among them."""

from collections.abc import Iterable, Iterator

import msgspec
import numpy as np

from casewatch.arrays import Ints, Records
from casewatch.cases import state
from casewatch.cases.assembler import Assembler
from casewatch.cases.traces import Traces
from casewatch.checks.contract import Findings
from casewatch.checks.declared import records as r
from casewatch.checks.declared.scoring import DeclaredCheck
from casewatch.checks.declared.tables import Compliance, Ruling
from casewatch.engine.controls.exchange import Exchange, StoredLedger
from casewatch.engine.controls.referee import Referee
from casewatch.engine.controls.remarks import Remark, Remarks
from casewatch.engine.controls.rulings import Ruled
from casewatch.engine.output import Output
from casewatch.settings import Settings
from casewatch.verdicts.episodes import DEVIATING, Episodes
from casewatch.verdicts.judge import Judge

_NO_TRANSITIONS = np.zeros(0, state.TRANSITION)


class Totals(msgspec.Struct):
    """Of the cases that are no longer held."""

    standings: dict[str, list[int]] = {}  # by rule, how many had each
    deadlines: int = 0  # that had not passed
    duplicates: int = 0  # that came to light too late


class StoredControls(msgspec.Struct):
    remarks: dict[int, Remark | None] = {}
    ledger: StoredLedger | None = None
    forgotten: Totals | None = None


class Controls:
    def __init__(self, assembler: Assembler, episodes: Episodes, settings: Settings, partitions: int) -> None:
        self._assembler, self._episodes = assembler, episodes
        self._grace = settings.cases.reorder_grace.microseconds
        self.exchange, self._remarks = Exchange(settings, partitions), Remarks()
        self._referee: Referee | None = None
        self._in_hand: Ruled | None = None
        self._forgotten, self._has_forgotten = Totals(), False

    def adopt(self, judge: Judge) -> None:
        """Under new rules, or after a restore, the cases that are held are taken again without a word."""
        check = next((check for check in judge.checks if isinstance(check, DeclaredCheck)), None)
        self._assembler.coder.reserved_activities = frozenset(check.section.activities if check else ())
        if not (check and check.book):
            self._referee = self._in_hand = None
            self._assembler.spared = np.zeros(0, np.int64)
        elif self._referee and self._referee.book.rules == check.book.rules:
            self._referee.use(judge.model, check)
        else:
            self._referee = Referee(self._assembler, check.book, self.exchange, self._remarks, self._grace)
            self._referee.use(judge.model, check)
            self._referee.take_again()
            numbers = {name: number for number, name in enumerate(check.book.names)}
            for slot, episode in self._episodes.by_slot.items():
                for name in episode.rules.keys() & numbers.keys():
                    standing = r.BROKEN if episode.rules[name][0] == DEVIATING else r.NEARLY_DUE
                    self._referee.standings.raise_to(slot, numbers[name], standing)

    def follow(self, chunks: Iterable[Records], output: Output, last: bool = False) -> Iterator[Records]:
        """Each chunk with what the rules add, and then what the time since has brought. `last` ends the log."""
        if not (referee := self._referee):
            for transitions in chunks:
                self._remarks.renumber(transitions, np.arange(len(transitions)), [])
                self._remarks.settle()
                yield transitions
            return
        times = self._assembler.arrays.times[: self._assembler.counter("rows")]
        end = int(times.max(initial=-r.NEVER)) if last else None
        for transitions in chunks:
            yield from self._hand_over(referee, referee.rule(transitions, end=end))
        if (clock := self._assembler.now) is not None:
            now = clock - self._grace if end is None else end
            if referee.standings.may_ring(now):
                yield from self._hand_over(referee, referee.rule(_NO_TRANSITIONS, until=now))
            self.exchange.tell_clock(now, referee.book.uniqueness.longest)
        output.messages += self.exchange.take_outbox()

    def receive(self, message: bytes, output: Output) -> Iterator[Records]:
        """One of another partition's `Output.messages`, or of this one's."""
        if (duplicates := self.exchange.receive(message)) and (referee := self._referee):
            yield from self._hand_over(referee, referee.rule(_NO_TRANSITIONS, told=duplicates))
        output.messages += self.exchange.take_outbox()

    def ruling(self, at: int) -> Ruling:
        """Of a RULING among the transitions in hand."""
        assert self._in_hand
        return self._in_hand.rulings[at]

    def given(self, at: Ints, traces: Traces) -> dict[str, Findings]:
        """For the judge: what was declared, on the cases of some of the transitions in hand."""
        if not (self._referee and self._in_hand):
            return {}
        suspects, check = np.flatnonzero(self._in_hand.broken[at]), self._referee.check
        audit = self._in_hand.audit(at[suspects], traces.take(suspects)) if len(suspects) else None
        return {check.name: check.findings(traces, audit, suspects)}

    def compliance(self) -> list[Compliance]:
        """Of every case so far."""
        if not (referee := self._referee):
            return []
        forgotten = [self._forgotten.standings.get(name, [0] * (r.BROKEN + 1)) for name in referee.book.names]
        return referee.book.compliance(referee.standings.monitor.memory.totals + forgotten)

    @property
    def dropped(self) -> dict[str, int]:
        """What could not be checked for lack of memory."""
        return {"deadline": self._forgotten.deadlines, "unique": self._forgotten.duplicates + self.exchange.dropped}

    @property
    def memory_bytes(self) -> int:
        arrays = self._referee.standings.monitor.memory if self._referee else ()
        return self.exchange.memory_bytes + sum(array.nbytes for array in arrays)

    def state(self) -> StoredControls:
        return StoredControls(dict(self._remarks.by_slot), self.exchange.state(), self._forgotten)

    def changes(self) -> StoredControls | None:
        forgotten, self._has_forgotten = self._forgotten if self._has_forgotten else None, False
        stored = StoredControls(self._remarks.changes(), self.exchange.changes(), forgotten)
        return stored if stored.remarks or stored.ledger or stored.forgotten else None

    def apply(self, stored: StoredControls) -> None:
        self._remarks.apply(stored.remarks)
        if stored.ledger:
            self.exchange.apply(stored.ledger)
        self._forgotten = stored.forgotten or self._forgotten

    def _hand_over(self, referee: Referee, ruled: Ruled) -> Iterator[Records]:
        self._in_hand = ruled
        if len(ruled.transitions):
            yield ruled.transitions
        self._remarks.settle()
        memory, totals = referee.standings.monitor.memory, self._forgotten
        if memory.forgotten.any() or referee.unplaced:
            for name, counts in zip(referee.book.names, memory.forgotten, strict=True):
                totals.standings[name] = (counts + totals.standings.get(name, 0)).tolist()
            totals.deadlines += memory.counters["lost"].item()
            totals.duplicates += referee.unplaced
            memory.forgotten[:] = memory.counters["lost"] = referee.unplaced = 0
            self._has_forgotten = True
