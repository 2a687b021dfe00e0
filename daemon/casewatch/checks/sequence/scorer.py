"""The tables in the form that the compiled search reads, with its working memory."""

from threading import Lock

import numpy as np

from casewatch.arrays import Floats, Ints, Records
from casewatch.cases.traces import Traces
from casewatch.checks.sequence.edits import HORIZON
from casewatch.checks.sequence.matrix import new_matrix
from casewatch.checks.sequence.memo import ROW_PLACES, new_memo
from casewatch.checks.sequence.repairing import ROUNDS, weigh
from casewatch.checks.sequence.search import LONGEST_PLAN
from casewatch.checks.sequence.shapes import BLOCK
from casewatch.checks.sequence.tables import CONTEXT_MODEL, FAULTS, VARIABLE, EvidenceTables
from casewatch.checks.sequence.workspace import (
    REPAIR,
    STATE,
    WEIGHING,
    CaseArrays,
    FaultModel,
    Mixture,
    Scratch,
    Weighed,
    Workspace,
)

_NOT_COUNTED = np.zeros((0, 2))
_REMEMBERED = 1 << 16  # cases, of 330 bytes


def arrays_of(traces: Traces) -> CaseArrays:
    return CaseArrays(*(np.ascontiguousarray(getattr(traces, name)) for name in CaseArrays._fields))


class Scorer:
    """All partitions share a model's scorer, and so what it remembers. Hold the lock to use the memo."""

    def __init__(self, tables: EvidenceTables, table: Records) -> None:
        priors = tables.priors
        self.mixture = Mixture(
            tables.variables.view(VARIABLE), tables.models.view(CONTEXT_MODEL), table, tables.settled
        )
        self.memo = new_memo(tables.variables, tables.models)
        self._remembered = np.empty((ROW_PLACES, len(tables.variables)))
        rows = np.zeros(len(tables.settled), np.int32)
        among = np.unique(tables.parallel)
        rows[among] = np.arange(1, len(among) + 1)
        parallel = np.zeros((len(among) + 1,) * 2, np.bool_)
        parallel[*rows[tables.parallel].T] = True
        shares = priors.faults, float(priors.cut), float(priors.length)
        self._faults = FaultModel(tables.edges, tables.successors, rows, parallel | parallel.T, *shares)
        self._weighed = Weighed(
            np.zeros(_REMEMBERED, np.int64), np.zeros(_REMEMBERED, WEIGHING), np.zeros((_REMEMBERED, ROUNDS), REPAIR)
        )
        self.lock = Lock()
        self._allocate(64)

    def weigh(
        self, cases: CaseArrays, chosen: Ints, own: Floats = _NOT_COUNTED, eager: bool = False
    ) -> tuple[Records, Records]:
        """A WEIGHING and ROUNDS of REPAIR for each chosen case."""
        longest = int((cases.offsets[chosen + 1] - cases.offsets[chosen]).max(initial=0))
        results, repairs = np.zeros(len(chosen), WEIGHING), np.empty((len(chosen), ROUNDS), REPAIR)
        with self.lock:
            if longest > self._capacity:
                self._allocate(2 * longest)
            memory = self._workspace, self._scratch, self._weighed
            weigh(self.mixture, self._faults, cases, chosen, own, eager, *memory, results, repairs)
        return results, repairs

    def _allocate(self, events: int) -> None:
        width = len(self.mixture.variables)
        matrix, trial = new_matrix(events + ROUNDS * BLOCK, width), new_matrix(LONGEST_PLAN + HORIZON, width)
        plan = np.zeros((LONGEST_PLAN, 2), np.int64)
        cells, heat = np.ones((len(matrix), width)), np.zeros(len(matrix))
        self._workspace = Workspace(matrix, cells, heat, trial, plan, np.zeros(1, STATE), self.memo, self._remembered)
        self._capacity = events
        self._scratch = Scratch(
            np.zeros(len(matrix)), np.zeros(FAULTS, REPAIR), np.zeros(FAULTS), np.zeros(1, WEIGHING)
        )
