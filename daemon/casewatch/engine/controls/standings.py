"""How a partition's cases stand with the rules. It follows from their events, so a restore makes it again."""

from dataclasses import dataclass

import numpy as np

from casewatch.arrays import Bools, Codes, Ints, Records, grown
from casewatch.cases import state
from casewatch.cases.traces import FORGOTTEN, Traces, offsets_of
from casewatch.checks.declared import records as r
from casewatch.checks.declared.monitor import Monitor, endings
from casewatch.checks.declared.records import Events
from casewatch.checks.declared.rules import RuleBook
from casewatch.kernels import kernel, lean_kernel

_NO_EVENTS = Events(np.zeros(0, np.int32), np.zeros(0, np.int64), np.zeros((0, 1)))
_STEP, _REVISE, _CLOSE, _FORGET = state.STEP, state.REVISE, state.CLOSE, state.FORGET


@dataclass(frozen=True, slots=True)
class Feed:
    """The events that some transitions bring: a step's own, or the whole case where it must be taken again."""

    counts: Codes  # by transition
    at: Ints  # the transitions that bring any
    traces: Traces  # one for each of those
    events: Events


class Standings:
    def __init__(self, book: RuleBook) -> None:
        self.monitor = Monitor(book.compiled, whole_cases=False)
        self._fed: Codes = np.zeros(0, np.int32)  # by slot: the events that the monitor has had
        self._fed_before = self._fed
        self._next_alarm = r.NEVER  # none is earlier

    def counts(self, transitions: Records, whole: Bools) -> Codes:
        """How many of its latest events each must bring. Each is counted once, unless `uncount` is called."""
        self._fed = grown(self._fed, int(transitions["slot"].max(initial=0)) + 1)
        counts = np.zeros(len(transitions), np.int32)
        self._fed_before = self._fed[transitions["slot"]]
        _count(self._fed, transitions, whole, counts)
        return counts

    def uncount(self, transitions: Records) -> None:
        self._fed[transitions["slot"]] = self._fed_before

    def take(self, transitions: Records, now: Ints, feed: Feed | None = None) -> tuple[Records, Records]:
        """The turns, and the changes that they made. The flags of closings must be settled."""
        kinds, turns = transitions["kind"], np.zeros(len(transitions), r.TURN)
        turns["slot"], turns["now"], turns["then"] = transitions["slot"], now, r.WAITS
        if feed:
            offsets = offsets_of(feed.counts)
            turns["first"], turns["stop"] = offsets[:-1], offsets[1:]
            turns["restarts"] = (feed.counts == transitions["length"]) & (feed.counts > 0)
            turns["cut"] = transitions["flags"] & FORGOTTEN != 0
            then = np.where(kinds == _CLOSE, endings(transitions["flags"]), r.GOES_ON)
            turns["then"] = np.where(kinds == _FORGET, r.IS_FORGOTTEN, then)
        changes = self.monitor.take(feed.events if feed else _NO_EVENTS, turns)
        alarms = self.monitor.memory.alarms[transitions["slot"]]
        self._next_alarm = int(alarms.min(where=alarms != 0, initial=self._next_alarm))
        return turns, changes

    def may_ring(self, now: int) -> bool:
        return self._next_alarm < now

    def ringing(self, now: int) -> Codes:
        """The slots with a deadline or a warning before `now`. They must be given a turn."""
        if not self.may_ring(now):
            return np.zeros(0, np.int32)
        slots, self._next_alarm = _ringing(self.monitor.memory.alarms, now)
        return slots

    def raise_to(self, slot: int, rule: int, standing: int) -> None:
        """An alert stands that the events do not show. The case's next step then confirms or clears it."""
        memory = self.monitor.memory
        if slot < len(self._fed) and memory.standings[slot, rule] < standing:
            memory.totals[rule, memory.standings[slot, rule]] -= 1
            memory.totals[rule, standing] += 1
            memory.standings[slot, rule], self._fed[slot] = standing, 0


@lean_kernel
def _count(fed: Codes, transitions: Records, whole: Bools, counts: Codes) -> None:
    for at in range(len(transitions)):
        kind, slot, length = transitions[at]["kind"], transitions[at]["slot"], transitions[at]["length"]
        if kind <= _REVISE or whole[at]:
            counts[at] = 1 if kind == _STEP and fed[slot] == length - 1 and not whole[at] else length
        if counts[at] or kind == _CLOSE:
            fed[slot] = 0 if kind == _CLOSE else length  # a closed case keeps only its deadlines


@kernel
def _ringing(alarms: Ints, now: int) -> tuple[Codes, int]:
    slots, count, next_alarm = np.empty(len(alarms), np.int32), 0, r.NEVER
    for slot in range(len(alarms)):
        if alarms[slot] != 0 and alarms[slot] < now:
            slots[count] = slot
            count += 1
        elif alarms[slot] != 0:
            next_alarm = min(next_alarm, alarms[slot])
    return slots[:count].copy(), next_alarm
