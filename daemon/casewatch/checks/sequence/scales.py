"""The tables in the form that the compiled search reads, with its working memory."""

from typing import Any

import numpy as np

from casewatch.arrays import Floats, Ints, Records
from casewatch.cases.traces import Traces
from casewatch.checks.sequence.edits import HORIZON
from casewatch.checks.sequence.memo import new_memo
from casewatch.checks.sequence.search import LONGEST_PLAN, REPAIR, STATE
from casewatch.checks.sequence.shapes import BLOCK
from casewatch.checks.sequence.sheet import new_sheet
from casewatch.checks.sequence.tables import FAULTS, EvidenceTables
from casewatch.checks.sequence.weighing import ROUNDS, WEIGHING, weigh

_NOT_COUNTED = np.zeros((0, 2))


def arrays_of(traces: Traces) -> tuple[Any, ...]:
    arrays = traces.flags, traces.offsets, traces.activities, traces.values, traces.numbers
    return tuple(map(np.ascontiguousarray, arrays))


class Scales:
    def __init__(self, tables: EvidenceTables, table: Records) -> None:
        priors = tables.priors
        self.mixture = tables.variables, tables.experts, table, tables.settled
        self.memo = new_memo(tables.variables, tables.experts)
        self._model = tables.edges, tables.successors, priors.faults, float(priors.cut), float(priors.length)
        self._make_room(64)

    def weigh(
        self, cases: tuple[Any, ...], chosen: Ints, own: Floats = _NOT_COUNTED, eager: bool = False
    ) -> tuple[Records, Records]:
        """A WEIGHING and ROUNDS of REPAIR for each chosen case."""
        offsets = cases[1]
        if (longest := int((offsets[chosen + 1] - offsets[chosen]).max(initial=0))) > self._room:
            self._make_room(2 * longest)
        results, repairs = np.zeros(len(chosen), WEIGHING), np.empty((len(chosen), ROUNDS), REPAIR)
        weigh(self.mixture, self._model, cases, chosen, own, eager, self._work, results, repairs)
        return results, repairs

    def _make_room(self, events: int) -> None:
        width = len(self.mixture[0])
        sheet, trial = new_sheet(events + ROUNDS * BLOCK, width), new_sheet(LONGEST_PLAN + HORIZON, width)
        plan = np.zeros((LONGEST_PLAN, 2), np.int64)
        desk = sheet, np.ones((len(sheet), width)), trial, plan, np.zeros(1, STATE), self.memo
        rows = np.zeros(len(sheet)), np.zeros(len(sheet))
        self._room = events
        self._work = desk, *rows, np.zeros(FAULTS, REPAIR), np.zeros(FAULTS), np.zeros(1, WEIGHING)
