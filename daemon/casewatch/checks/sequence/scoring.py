"""The evidence perspective: the odds that a case is a normal one gone wrong, and how it went wrong."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from casewatch.arrays import Bools, Floats, Ints, Records, Singles, grown
from casewatch.cases.traces import Steps, Traces
from casewatch.checks.contract import Deviation
from casewatch.checks.sequence.mixture import hash_table
from casewatch.checks.sequence.scales import Scales, arrays_of
from casewatch.checks.sequence.sentences import Narrator, Phrasebook
from casewatch.checks.sequence.sheet import UNKNOWN, new_sheet
from casewatch.checks.sequence.tables import FEATURES, INSERT, REPLACE, VALUE, EvidenceTables
from casewatch.checks.sequence.watching import watch

_NOTHING_LEARNED = -20.0
_FURTHER = 1.5  # a further repair is listed from about this far below even odds
_TOLD = ["repairs", "log_ratio", "worst_place", "worst_step", "novel_place", "novel_column"]
_NOVEL = 2.0  # the least log odds of a case with a novelty


@dataclass(frozen=True, slots=True)
class EvidenceFindings:
    log_odds: Floats
    explain: Callable[[int], list[Deviation]]
    features: Singles  # [case, FEATURES]: 0 is usual, larger is worse
    novel: Bools  # a step or value never seen before, in a field where new values are rare
    surprise: Floats  # minus the log of the chance of the case's steps, for comparing models


class Evidence:
    def __init__(self, tables: EvidenceTables) -> None:
        self._tables = tables
        table, self._book = _unpacked(tables)
        self._scales = Scales(tables, table)
        self._fields = int(tables.variables["field"].max(initial=-1)) + 1
        self._done: Ints = np.zeros((0, 2), np.int64)
        self._sheet = np.full_like(new_sheet(1, len(tables.variables)), UNKNOWN)

    def suspect(self, steps: Steps) -> Bools:
        marks = np.zeros(len(steps), np.bool_)
        if len(steps) and len(self._tables.variables):
            self._require_fields(steps.numbers)
            self._done = grown(self._done, int(steps.slots.max()) + 1)
            arrays = steps.slots, steps.positions, steps.missing_start, steps.activities, steps.values
            columns = tuple(map(np.ascontiguousarray, (*arrays, steps.numbers, steps.previous_numbers)))
            watch(self._scales.mixture, self._scales.memo, self._tables.edges, columns, self._done, self._sheet, marks)
        return marks

    def examine(self, traces: Traces) -> EvidenceFindings:
        if not len(self._tables.variables):
            features, novel = np.zeros((len(traces), FEATURES), np.float32), np.zeros(len(traces), np.bool_)
            log_odds = np.full(len(traces), _NOTHING_LEARNED)
            return EvidenceFindings(log_odds, lambda _: [], features, novel, log_odds * 0)
        return self.findings(traces, *self.weigh(traces))

    def weigh(self, traces: Traces) -> tuple[Records, Records]:
        self._require_fields(traces.numbers)
        return self._scales.weigh(arrays_of(traces), np.arange(len(traces)))

    def findings(self, traces: Traces, weighings: Records, repairs: Records) -> EvidenceFindings:
        novel = weighings["novel_place"] >= 0
        log_odds = weighings["log_ratio"] - self._tables.threshold
        np.maximum(log_odds, _NOVEL, out=log_odds, where=novel)
        features = np.maximum(weighings["features"] - self._tables.feature_floors, 0)
        explain = partial(self._explain, traces, weighings[_TOLD], repairs, log_odds)
        return EvidenceFindings(log_odds, explain, features, novel, weighings["surprise"].astype(np.float64))

    def _explain(
        self, traces: Traces, weighings: Records, repairs: Records, log_odds: Floats, case: int
    ) -> list[Deviation]:
        count, log_ratio, worst_place, worst_step, place, column = weighings.item(case)
        row = case
        if not count:
            (weighings, repairs), row = self._scales.weigh(arrays_of(traces), np.array([case]), eager=True), 0
            count, log_ratio, worst_place, worst_step, _, _ = weighings[_TOLD].item(row)
        narrator, score = Narrator(self._book, traces, case), _chance(log_odds.item(case))
        listed = [repairs.item(row, turn) for turn in range(count)]
        deviations = []
        if place >= 0 and not any(_covers(repair, place, column) for repair in listed):
            deviations.append(
                narrator.wrong_value(place, column, UNKNOWN, score)
                if column
                else narrator.foreign(place, place + 1, UNKNOWN, 0.0, score)
            )
            listed = listed if log_ratio > self._tables.threshold else []
        for turn, repair in enumerate(listed):
            score = min(score, _chance(math.log(repair[0]) + _FURTHER)) if turn else score
            deviations.append(narrator.describe(repair, score))
        return deviations or [narrator.least_usual(worst_place, worst_step, score)]

    def _require_fields(self, numbers: Floats) -> None:
        if numbers.shape[1] < self._fields:  # compiled code checks no bounds
            raise ValueError("the cases are not coded in the model's vocabulary")


@lru_cache(maxsize=2)  # all partitions share a model
def _unpacked(tables: EvidenceTables) -> tuple[Records, Phrasebook]:
    return hash_table(tables.entries), Phrasebook(tables)


def _covers(repair: tuple[Any, ...], place: int, column: int) -> bool:
    fault, start, middle, stop = repair[3:7]
    mended = fault == INSERT or (fault == VALUE and middle == column) or (fault == REPLACE and column == 0)
    return bool(mended and start <= place < stop)


def _chance(log_odds: float) -> float:
    return round(1e6 / (1 + math.exp(-max(log_odds, -30.0)))) / 1e6
