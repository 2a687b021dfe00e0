"""Builds verdicts from arrays, many at a time."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from casewatch.arrays import Floats, Ints
from casewatch.cases.traces import MISSING_START, Traces, events_of
from casewatch.verdicts.judge import Judgement
from casewatch.verdicts.records import Verdict, encode_record

# With its times and deviations, an alert then stays well inside Kafka's default limit of 1 MB a record.
_TRACE_BYTES = 400_000
_TIME_BYTES = 14
_WORST_BYTES_A_CHARACTER = 6
_PIECE = 300  # verdicts; few enough to be made, written and freed within the processor's cache


class Verdicts:
    """One for each of the traces. They stay arrays until asked for, and have no deviations until given some."""

    def __init__(self, traces: Traces, revisions: ArrayLike, closed_by: Any, judgement: Judgement | None) -> None:
        """`revisions` and `closed_by` are arrays, or one value for all."""
        self._traces, self._judgement = traces, judgement
        self._names = np.array(traces.vocabulary.activities, object)
        self.closed_by = np.broadcast_to(np.asarray(closed_by, object), len(traces))
        self._numbers = np.empty((3, len(traces)), np.int64)
        self._numbers[0] = revisions
        self._numbers[1:] = traces.times[traces.offsets[:-1]] // 1000, traces.times[traces.offsets[1:] - 1] // 1000
        self._partial = traces.flags & MISSING_START != 0
        longest = max(map(len, traces.vocabulary.activities), default=0)
        self._longest_safe = _TRACE_BYTES // (_WORST_BYTES_A_CHARACTER * longest + 3 + _TIME_BYTES)
        self._kept: dict[int, Verdict] = {}
        self.incidents: dict[int, str] = {}  # by case. Set them before any verdict is made
        self._is_kept = np.zeros(len(traces), np.bool_)
        self.scores: Floats = np.zeros((0, len(traces)))  # the score, BCD, ACD and ICD; none without a model
        if judgement:
            measures = judgement.measures
            self.scores = np.array((judgement.scores, measures.bcd, measures.acd, measures.icd))
            self.scores[1:] = self.scores[1:].round(4)

    def __len__(self) -> int:
        return len(self._traces)

    def __getitem__(self, case: int) -> Verdict:
        """One of those that are kept. A change to it holds."""
        return self._kept[case]

    def keep(self, cases: Ints) -> None:
        self._kept.update(zip(cases.tolist(), self._made(cases), strict=True))
        self._is_kept[cases] = True

    @property
    def seconds(self) -> Floats:
        """From each case's first event to its last."""
        seconds: Floats = (self._numbers[2] - self._numbers[1]) / 1000
        return seconds

    def anomalous(self) -> list[Verdict]:
        """They must have been kept, as they are to be given their deviations."""
        cases = np.flatnonzero(self._judgement.anomalous).tolist() if self._judgement else []
        return [verdict for verdict in map(self._kept.__getitem__, cases) if verdict.anomalous]  # unless accepted

    def __iter__(self) -> Iterator[Verdict]:
        return (verdict for piece in self.pieces() for verdict in piece)

    def pieces(self) -> Iterator[list[Verdict]]:
        for start in range(0, len(self), _PIECE):
            verdicts = self._made(np.arange(start, min(start + _PIECE, len(self))))
            for at in np.flatnonzero(self._is_kept[start : start + _PIECE]).tolist():
                verdicts[at] = self._kept[start + at]
            yield verdicts

    def _made(self, cases: Ints) -> list[Verdict]:
        traces, judgement, listed = self._traces, self._judgement, cases.tolist()
        offsets, events = events_of(traces.offsets, cases)
        names, bounds = self._names.take(traces.activities.take(events)).tolist(), offsets.tolist()
        revisions, started, ended = self._numbers.take(cases, axis=1).tolist()
        judged: Sequence[Any] = (repeat(None),) * 3 + (repeat(False),) + (repeat(None),) * 3
        if judgement:
            scores, *consistency = self.scores.take(cases, axis=1).tolist()
            detectors = map(judgement.detectors.__getitem__, listed)
            judged = (repeat(judgement.model_id), detectors, scores, judgement.anomalous[cases].tolist(), *consistency)
        verdicts = list(
            map(
                Verdict,
                map(traces.case_ids.__getitem__, listed),
                revisions,
                map(names.__getitem__, map(slice, bounds, bounds[1:])),
                self.closed_by[cases].tolist(),
                self._partial[cases].tolist(),
                started,
                ended,
                *judged,
                [[] for _ in listed],
            )
        )
        if self.incidents:
            for verdict, case in zip(verdicts, listed, strict=True):
                verdict.incident = self.incidents.get(case)
        if len(events) > self._longest_safe:
            for at in np.flatnonzero(np.diff(offsets) > self._longest_safe).tolist():
                _shorten(verdicts[at])
        return verdicts


def _shorten(verdict: Verdict) -> None:
    sizes = np.cumsum([len(encode_record(name)) + 1 + _TIME_BYTES for name in verdict.trace])
    kept = int(np.searchsorted(sizes, _TRACE_BYTES, "right"))
    verdict.omitted_events = len(verdict.trace) - kept
    del verdict.trace[kept:]
