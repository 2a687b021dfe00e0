"""Drives an assembler, and tells its transitions in plain values."""

from collections import namedtuple

import numpy as np

from casewatch.cases import inputs, state
from casewatch.cases.assembler import Assembler
from casewatch.cases.reading import CaseReader
from casewatch.cases.stored import Journal, apply_changes
from casewatch.cases.vocabulary import MISSING, Vocabulary
from casewatch.engine.block import Block, seal_block, unseal_block
from casewatch.engine.snapshot import Snapshot, joined, load_snapshot
from tests.support.cases import MONDAY, batch_of, settings_with

# `time` is in seconds after MONDAY, and `attributes` are those of the last step.
Transition = namedtuple("Transition", "kind case trace revision closed_by flags time attributes")


class Assembly:
    def __init__(self, **keys):
        self.transitions, self.fates = [], []
        self._snapshot, self._blocks = None, []
        self._start(keys)

    def _start(self, keys):
        self._keys, self.assembler = keys, Assembler(settings_with(**keys))
        if self._snapshot:
            load_snapshot(self.assembler, joined(self._snapshot))
        for changes in (changes for block in self._blocks for changes in unseal_block(block).cases):
            apply_changes(self.assembler, changes)
        self.assembler.resume()
        self.assembler.journal = Journal(self.assembler)
        self.reader = CaseReader(self.assembler, Vocabulary())

    def save(self, snapshot=False):
        self._blocks.append(seal_block(Block(self.assembler.journal.changes())))
        if snapshot:
            self._snapshot, self._blocks = list(Snapshot(self.assembler, {}, True)), []
        return self

    def restart(self, **keys):
        self.save()._start(self._keys | keys)
        return self

    def send(self, *events):
        self.apply(self.assembler.prepare(batch_of(events)))
        self.fates += self.assembler.fates.tolist()
        return self

    def pass_time(self, to, start=None, step=None):
        """Other cases, one event each, bring the clock to `to`."""
        times = [*(range(start, to, step) if step else ()), *[to] * state.WITNESSES]
        return self.send(
            *[(f"other-{len(self.fates)}-{n}", "other", time, {"end": True}) for n, time in enumerate(times)]
        )

    def tick(self, seconds):
        return self.apply(inputs.Tick(round(seconds * 1e6)))

    def finish(self):
        return self.apply(inputs.Finish())

    def apply(self, given):
        for transitions in self.assembler.apply(given):
            traces = self.reader.traces(transitions)
            listed = transitions[["kind", "revision", "closed_by", "flags", "time"]].tolist()
            for at, (kind, revision, cause, flags, time) in enumerate(listed):
                trace, closed_by = "".join(traces.names(at)), state.CLOSED_BY[cause] if kind == state.CLOSE else None
                told = (
                    revision,
                    closed_by,
                    flags,
                    time / 1e6 - MONDAY,
                    attributes_of(traces, traces.offsets[at + 1] - 1),
                )
                self.transitions.append(Transition(kind, traces.case_ids[at], trace, *told))
        return self

    def of(self, case, kind):
        return [each for each in self.transitions if each.case == case and each.kind == kind]

    def closings(self, case):
        return [(each.trace, each.revision, each.closed_by) for each in self.of(case, state.CLOSE)]


def attributes_of(traces, event):
    """None stands for text that has no code."""
    found, vocabulary = {}, traces.vocabulary
    for column in np.flatnonzero(traces.values[event] != MISSING).tolist():
        code, number = traces.values[event, column], float(traces.numbers[event, column])
        uncoded = None if np.isnan(number) else number
        found[vocabulary.fields[column]] = vocabulary.values[column][code] if code >= 0 else uncoded
    return found
