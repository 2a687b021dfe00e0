"""Takes transitions through one set of rules. No result depends on where a chunk of them ends."""

from collections.abc import Iterable

import numpy as np

from casewatch.arrays import Bools, Codes, Ints, Records
from casewatch.cases import state
from casewatch.cases.assembler import Assembler
from casewatch.cases.reading import CaseReader
from casewatch.cases.traces import MISSING_END
from casewatch.checks.declared.clauses import Form, Role
from casewatch.checks.declared.feeding import by_name, events_of
from casewatch.checks.declared.ledger import Duplicate
from casewatch.checks.declared.rules import RuleBook
from casewatch.checks.declared.scoring import DeclaredCheck
from casewatch.engine.controls.exchange import Exchange
from casewatch.engine.controls.remarks import Remarks
from casewatch.engine.controls.rulings import Ruled, as_before
from casewatch.engine.controls.standings import Feed, Standings
from casewatch.model.reference import Model

_RESTORED_TOGETHER = 20_000  # cases


class Referee:
    def __init__(self, assembler: Assembler, book: RuleBook, exchange: Exchange, remarks: Remarks, grace: int) -> None:
        self.book, self.standings = book, Standings(book)
        timed = [
            one for one in book.clauses if one.window and not one.forbids and (one.later or one.form == Form.AT_LEAST)
        ]
        self._awaited = Role(tuple(name for clause in timed for name in clause.awaits()))
        self.unplaced = 0  # duplicates whose case has been forgotten
        self._assembler, self._exchange, self._remarks, self._grace = assembler, exchange, remarks, grace

    def use(self, model: Model, check: DeclaredCheck) -> None:
        self.check, self._boundaries = check, model.boundaries
        self._reader = CaseReader(self._assembler, model.vocabulary)

    def take_again(self) -> None:
        held = self._assembler.standing(None)
        held, now = held[held["length"] > 0], (self._assembler.now or 0) - self._grace
        for start in range(0, len(held), _RESTORED_TOGETHER):
            some = held[start : start + _RESTORED_TOGETHER]
            feed = self._read(some, np.ones(len(some), np.bool_))
            self._take(some, np.full(len(some), now), np.zeros(len(some), np.int64), feed)

    def rule(
        self, transitions: Records, until: int | None = None, end: int | None = None, told: Iterable[Duplicate] = ()
    ) -> Ruled:
        """Deadlines are watched up to the last transition, or `until` a time. `end` is that of a log that is over."""
        revisits = np.zeros(len(transitions), np.bool_)
        feed = self._read(transitions, revisits)
        duplicates = [*((-1, duplicate) for duplicate in told), *self._claim(transitions, feed)]
        if blamed := self._place(transitions, duplicates):
            self.standings.uncount(transitions)
            after, cases = [place + 1 for place, _ in blamed], np.concatenate([case for _, case in blamed])
            transitions, revisits = np.insert(transitions, after, cases), np.insert(revisits, after, True)
            feed = self._read(transitions, revisits)
        now, places = transitions["time"] - self._grace, np.cumsum(~revisits) - 1
        reached = np.maximum.accumulate(now)
        if end is not None:
            now[transitions["kind"] == state.CLOSE] = end
        settled, turns, changes = self._take(transitions, now, places, feed)
        until = reached.item(-1) if len(reached) else until
        if until is not None and len(slots := self.standings.ringing(until)):
            silent = self._standing(slots, self._assembler.coming)
            rung = self.standings.take(silent, np.full(len(slots), until))[1]
            rung["turn"] += len(transitions)
            settled, changes = np.concatenate((settled, silent)), np.concatenate((changes, rung))
        ruled = Ruled(self.book, self._remarks, transitions, now, places, turns["broken"])
        if len(changes) or blamed:
            ruled.insert(self._reader, settled, revisits, changes, reached)
        self._remarks.renumber(ruled.transitions, ruled.places, ruled.reissued)
        return ruled

    def _read(self, transitions: Records, whole: Bools) -> Feed:
        counts = self.standings.counts(transitions, whole | self._may_mend(transitions))
        at = np.flatnonzero(counts)
        traces = self._reader.traces(transitions.take(at), counts[at])
        return Feed(counts, at, traces, events_of(self.book.compiled, traces))

    def _may_mend(self, transitions: Records) -> Bools:
        """The steps that come in order, but so late that a deadline which they met may have been given up."""
        arrays = self._assembler.arrays
        late: Bools = (transitions["kind"] == state.STEP) & bool(self._awaited.activities)
        late[late] = arrays.times[transitions["tail"][late]] < transitions["time"][late] - self._grace
        if late.any():
            codes, names = arrays.activities[transitions["tail"][late]], self._assembler.coder.vocabulary.activities
            late[late] = by_name(codes, names, self._awaited.takes)
        return late

    def _claim(self, transitions: Records, feed: Feed) -> list[tuple[int, Duplicate]]:
        """Gives the duplicates that come to light at once, each with its place."""
        if not (self.book.uniqueness and len(feed.at)):
            return []
        rows, claims = self.book.uniqueness.claims(feed.traces, feed.events, self._exchange.partition)
        cases = feed.traces.offsets.searchsorted(rows, "right") - 1
        places = feed.at[cases]
        # A case that is only being read again has made its earlier claims.
        new = np.flatnonzero(
            (rows + 1 == feed.traces.offsets[cases + 1]) | (transitions["kind"][places] == state.REVISE)
        )
        if not len(new):
            return []
        found = self._exchange.claim(claims.take(new), transitions["time"].item(0) - self._grace)
        return [(places.item(new[at]), duplicate) for at, duplicate in found]

    def _place(self, transitions: Records, duplicates: list[tuple[int, Duplicate]]) -> list[tuple[int, Records]]:
        """Gives each case that is blamed for an event that it had before, as it stands at that place."""
        blamed = []
        for place, duplicate in duplicates:
            slot = self._assembler.slot_of(duplicate.case_id)
            if place >= 0 and slot == transitions["slot"][place]:
                self._remarks.add(slot, duplicate, place)
                continue
            coming = np.concatenate(
                [some[some["slot"] == slot] for some in (transitions[place + 1 :], self._assembler.coming)]
            )
            case = self._standing(np.array([slot] * (slot >= 0), np.int32), coming)
            if not (len(case) and case["length"].item()):
                self.unplaced += 1
            elif self._remarks.add(slot, duplicate, place):
                case["time"] = transitions["time"][place] if place >= 0 else self._assembler.now
                blamed.append((place, case))
        return blamed

    def _standing(self, slots: Codes, coming: Records) -> Records:
        """The cases as they are before the `coming` transitions, which assembly has already made."""
        cases = self._assembler.standing(slots)
        cases["length"][self._assembler.arrays.cases["status"][slots] == state.FREE] = 0  # forgotten just now
        _, moving, firsts = np.intersect1d(slots, coming["slot"], return_indices=True)
        cases[moving] = as_before(coming[firsts])
        return cases

    def _take(self, transitions: Records, now: Ints, places: Ints, feed: Feed) -> tuple[Records, Records, Records]:
        """Gives the transitions with their flags settled, their turns, and the changes."""
        if self._remarks.by_slot:
            duplicates = self._remarks.duplicates(transitions["slot"][feed.at], places[feed.at])
            self.book.uniqueness.blame(feed.traces, feed.events, duplicates)
        cut_off = np.flatnonzero((transitions["kind"] == state.CLOSE) & (transitions["flags"] & MISSING_END != 0))
        if len(cut_off):  # one that ends as cases do is whole all the same
            transitions, ends = transitions.copy(), self._reader.traces(transitions.take(cut_off), 1)
            transitions["flags"][cut_off] ^= ~self._boundaries.settle(ends).flags & MISSING_END
        turns, changes = self.standings.take(transitions, now, feed)
        self._assembler.spared = self.standings.monitor.memory.alarms
        return transitions, turns, changes
