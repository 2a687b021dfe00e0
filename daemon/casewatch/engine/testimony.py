"""A partition's answer to the leader's question: a fair sample of the cases that were at a step."""

import numpy as np

from casewatch.cases import state
from casewatch.cases.assembler import Assembler
from casewatch.cases.reading import CaseReader
from casewatch.cases.traces import MISSING_END, STILL_OPEN, concatenate, no_traces
from casewatch.cases.vocabulary import Vocabulary
from casewatch.incidents.inquiry import Question, Testimony
from casewatch.verdicts.episodes import Episodes

_CASES, _CELLS = 6_000, 1_500_000  # over all partitions; a cell is one field of one event
_MOST_READ, _PIECE = 300_000, 30_000  # events: a small process on a busy topic takes some finding


def testify(assembler: Assembler, episodes: Episodes, question: Question, partitions: int) -> Testimony:
    cases, reader = assembler.cases_between(question.since, question.until), CaseReader(assembler, Vocabulary())
    cases["flags"] |= (cases["kind"] != state.CLOSE) * np.uint8(STILL_OPEN | MISSING_END)
    cases = cases[np.argsort(assembler.arrays.cases["key"][cases["slot"]], kind="stable")]  # so any first few are fair
    parts, slots, room = [no_traces()], list[int](), _CELLS // partitions
    ends = np.cumsum(cases["length"])
    for read in range(0, min(int(ends[-1]) if len(ends) else 0, _MOST_READ), _PIECE):
        some = cases[ends.searchsorted(read, "right") : ends.searchsorted(read + _PIECE, "right")]
        traces = reader.traces(some)
        names = traces.vocabulary.activities
        there = traces.activities == (names.index(question.activity) if question.activity in names else -1)
        chosen = np.unique(traces.owners[there & (traces.times <= question.until)])
        cells = np.cumsum(traces.lengths[chosen]) * (1 + traces.values.shape[1])
        kept = chosen[: min(int(cells.searchsorted(room)), _CASES // partitions - len(slots))]
        parts.append(traces.take(kept))
        slots += some["slot"][kept].tolist()
        if len(kept) < len(chosen):
            break
        room -= int(cells[-1]) if len(cells) else 0
    known = episodes.by_slot
    places = {case: known[slot].places for case, slot in enumerate(slots) if slot in known and known[slot].places}
    return Testimony(concatenate(parts).compacted(), places)
