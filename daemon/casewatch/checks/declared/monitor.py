"""The kernel with its memory, which grows as the kernel needs."""

import numpy as np

from casewatch.arrays import Flags, Records, grown
from casewatch.cases.traces import ENDED, MISSING_END
from casewatch.checks.declared import records as r
from casewatch.checks.declared.program import Compiled
from casewatch.checks.declared.records import Events, Memory
from casewatch.checks.declared.stepping import take_turns


class Monitor:
    """One for whole cases tells every finding. One for a stream tells the changes in how its cases stand."""

    def __init__(self, compiled: Compiled, whole_cases: bool) -> None:
        self._program, rules = compiled.program, len(compiled.program.rule_starts) - 1
        self._told = "findings" if whole_cases else "changes"
        self.memory = Memory(
            np.zeros(1, r.COUNTERS),
            np.zeros(0, r.CASE),
            np.zeros(0, np.int64),
            np.zeros((0, rules), np.uint8),
            np.zeros((rules, r.BROKEN + 1), np.int64),
            np.zeros((rules, r.BROKEN + 1), np.int64),
            np.zeros((4, max(compiled.lists, 1)), np.int32),
            np.zeros(1, r.NOTE),
            np.zeros((1, compiled.noted_columns)),
            np.zeros(rules, np.uint8),
            np.zeros(int(whole_cases), r.FINDING),
            np.zeros(int(not whole_cases), r.CHANGE),
        )

    def hold(self, slots: int) -> None:
        self._grow(cases=slots, alarms=slots, standings=slots)

    def take(self, events: Events, turns: Records) -> Records:
        self.hold(int(turns["slot"].max(initial=0)) + 1)
        program, counters, at = self._program, self.memory.counters[0], 0
        counters[self._told] = 0
        most_told = len(self.memory.before) * program.most_breaches + len(program.clauses)
        while at < len(turns):
            notes = counters["used_notes"] + (turns[at]["stop"] - turns[at]["first"]) * self.memory.lists.shape[1] + 1
            self._grow(notes=notes, noted_values=notes, lists=counters["seats"] + 2)
            self._grow(**{self._told: counters[self._told] + most_told})
            at = take_turns(program, self.memory, events, turns, at)
        told: Records = getattr(self.memory, self._told)[: counters[self._told]].copy()
        return told

    def _grow(self, **lengths: int) -> None:
        short = {name: length for name, length in lengths.items() if length > len(getattr(self.memory, name))}
        if short:
            larger = {name: grown(getattr(self.memory, name), length + 255) for name, length in short.items()}
            self.memory = self.memory._replace(**larger)


def endings(flags: Flags) -> Flags:
    """What a turn does for a case that has closed with these flags."""
    return np.where(flags & ENDED, r.ENDS, np.where(flags & MISSING_END, r.CUT_OFF, r.FALLS_SILENT)).astype(np.uint8)
