"""The odds that a case is a normal one gone wrong, and how it went wrong."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
from msgspec import structs

from casewatch.arrays import Bools, Floats, Ints, Records, grown
from casewatch.cases.traces import MISSING_END, Steps, Traces
from casewatch.checks.contract import Deviation
from casewatch.checks.phrasing import Phrased
from casewatch.checks.sequence.matrix import UNKNOWN, new_matrix
from casewatch.checks.sequence.mixture import hash_table
from casewatch.checks.sequence.scorer import Scorer, arrays_of
from casewatch.checks.sequence.screening import screen
from casewatch.checks.sequence.sentences import Narrator, Phrasebook
from casewatch.checks.sequence.tables import INSERT, REPLACE, SKIP, VALUE, EvidenceTables
from casewatch.checks.sequence.workspace import (
    StepArrays,
)

_NOTHING_LEARNED = -20.0
_FURTHER = 1.5  # a further repair is listed from about this far below even odds
_EXCUSED = -1.0
_TOLD = ["repairs", "log_ratio", "worst_place", "novel_place", "novel_column"]


@dataclass(frozen=True, slots=True)
class EvidenceFindings:
    log_odds: Floats  # above the least threshold
    explain: Callable[[int], list[Deviation]]
    surprise: Floats  # minus the log of the probability of the case's steps, for comparing models


class Evidence:
    def __init__(self, tables: EvidenceTables) -> None:
        self._tables = tables
        self._scorer, self._book = _unpacked(tables)
        self._fields = int(tables.variables["field"].max(initial=-1)) + 1
        self._phrased = Phrased[Deviation]()
        self._done: Ints = np.zeros((0, 2), np.int64)
        self._matrix = np.full_like(new_matrix(1, len(tables.variables)), UNKNOWN)

    def suspect(self, steps: Steps) -> Bools:
        suspect = np.zeros(len(steps), np.bool_)
        if len(steps) and len(self._tables.variables):
            self._require_fields(steps.numbers)
            self._done = grown(self._done, int(steps.slots.max()) + 1)
            arrays = StepArrays(*(np.ascontiguousarray(getattr(steps, name)) for name in StepArrays._fields))
            with (scorer := self._scorer).lock:
                screen(scorer.mixture, scorer.memo, self._tables.edges, arrays, self._done, self._matrix, suspect)
        return suspect

    def examine(self, traces: Traces) -> EvidenceFindings:
        if not len(self._tables.variables):
            log_odds = np.full(len(traces), _NOTHING_LEARNED)
            return EvidenceFindings(log_odds, lambda _: [], log_odds * 0)
        return self.findings(traces, *self.weigh(traces))

    def weigh(self, traces: Traces) -> tuple[Records, Records]:
        self._require_fields(traces.numbers)
        return self._scorer.weigh(arrays_of(traces), np.arange(len(traces)))

    def findings(self, traces: Traces, weighings: Records, repairs: Records) -> EvidenceFindings:
        scores = weighings["log_ratio"].copy()
        if len(self._tables.parallel):
            scores[self._only_interleaved(traces, weighings, repairs)] = _EXCUSED
        np.maximum(scores, self._tables.novelty, out=scores, where=weighings["novel_place"] >= 0)
        log_odds = scores - self._tables.threshold
        explain = partial(self._explain, traces, weighings[_TOLD], repairs, log_odds)
        return EvidenceFindings(log_odds, explain, weighings["surprise"].astype(np.float64))

    def _only_interleaved(self, traces: Traces, weighings: Records, repairs: Records) -> Ints:
        """The cases whose likeliest fault is only an order of parallel steps.

        An open one lacks a step that runs in parallel with the next. Or steps that it has once look foreign beside one
        that runs in parallel with them.
        """
        pairs, cases = self._tables.parallel.astype(np.int64), np.flatnonzero(weighings["repairs"] > 0)
        first, starts, lasts = repairs[cases, 0], traces.offsets[cases], traces.offsets[cases + 1] - 1
        events = np.minimum(starts + first["start"], lasts)
        steps, keys = traces.activities[events], pairs[:, 0] << 32 | pairs[:, 1]
        beside = np.maximum(events - 1, starts), np.clip(starts + first["stop"], starts, lasts)
        others = first["first"], *traces.activities[np.array(beside)]
        lacked, before, after = np.isin(np.minimum(others, steps) << 32 | np.maximum(others, steps), keys)
        foreign = (first["fault"] == INSERT) & (before | after)
        excused = foreign | ((first["fault"] == SKIP) & (traces.flags[cases] & MISSING_END != 0) & lacked)
        if len(doubtful := np.flatnonzero(foreign)):
            own = traces.take(cases[doubtful])
            excused[doubtful] = np.bincount(own.owners, own.activities == steps[doubtful][own.owners]) == 1
        return cases.compress(excused)

    def _explain(
        self, traces: Traces, weighings: Records, repairs: Records, log_odds: Floats, case: int
    ) -> list[Deviation]:
        count, log_ratio, worst_place, place, column = weighings.item(case)
        row = case
        if not count:
            (weighings, repairs), row = self._scorer.weigh(arrays_of(traces), np.array([case]), eager=True), 0
            count, log_ratio, worst_place, _, _ = weighings[_TOLD].item(row)
        narrator, score = partial(Narrator, self._book, traces, case), _probability(log_odds.item(case))
        listed = repairs[row, :count].tolist()
        deviations = []
        if place >= 0 and not any(_covers(repair, place, column) for repair in listed):
            deviations.append(
                narrator().wrong_value(place, column, UNKNOWN, score)
                if column
                else narrator().foreign(place, place + 1, UNKNOWN, score)
            )
            listed = listed if log_ratio > max(self._tables.threshold, _FURTHER) else []
        for turn, repair in enumerate(listed):
            score = min(score, _probability(math.log(repair[0]) + _FURTHER)) if turn else score
            deviations.append(self._described(traces, case, repair, score))
        return deviations or [narrator().least_usual(worst_place, score)]

    def _described(self, traces: Traces, case: int, repair: tuple[Any, ...], score: float) -> Deviation:
        _, _, fault, start, middle, stop, *steps, due = repair
        if fault == VALUE:
            return Narrator(self._book, traces, case).wrong_value(start, middle, steps[0], score)
        parts = fault, start, middle, stop, due, *steps[: middle * (fault == SKIP)]
        found = self._phrased.once(traces, case, parts, lambda: Narrator(self._book, traces, case).of_steps(0, *parts))
        return structs.replace(found, score=score)

    def _require_fields(self, numbers: Floats) -> None:
        if numbers.shape[1] < self._fields:  # compiled code checks no bounds
            raise ValueError("the cases are not coded in the model's vocabulary")


@lru_cache(maxsize=2)  # all partitions share a model
def _unpacked(tables: EvidenceTables) -> tuple[Scorer, Phrasebook]:
    return Scorer(tables, hash_table(tables.entries)), Phrasebook(tables)


def _covers(repair: tuple[Any, ...], place: int, column: int) -> bool:
    fault, start, middle, stop = repair[2:6]
    mended = fault == INSERT or (fault == VALUE and middle == column) or (fault == REPLACE and column == 0)
    return bool(mended and start <= place < stop)


def _probability(log_odds: float) -> float:
    return round(1e6 / (1 + math.exp(-max(log_odds, -30.0)))) / 1e6
