"""Drives an assembler, and tells its moves in plain values."""

from collections import namedtuple

from casewatch.cases import inputs, state
from casewatch.cases.assembler import Assembler
from casewatch.cases.reading import CaseReader
from casewatch.cases.vocabulary import Vocabulary
from tests.support.cases import batch_of, settings_with

Move = namedtuple("Move", "kind case trace revision closed_by flags")


class Assembly:
    def __init__(self, **keys):
        self.assembler = Assembler(settings_with(**keys))
        self.moves = []
        self.fates = []
        self._reader = CaseReader(self.assembler, Vocabulary())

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
        for moves in self.assembler.apply(given):
            traces = self._reader.traces(moves)
            for at, move in enumerate(moves):
                closed_by = state.CLOSED_BY[move["closed_by"]] if move["kind"] == state.CLOSE else None
                told = (move["kind"], traces.case_ids[at], "".join(traces.names(at)), int(move["revision"]), closed_by)
                self.moves.append(Move(*told, move["flags"]))
        return self

    def of(self, case, kind):
        return [move for move in self.moves if move.case == case and move.kind == kind]

    def closings(self, case):
        return [(move.trace, move.revision, move.closed_by) for move in self.of(case, state.CLOSE)]
