"""Builds verdicts from arrays, many at a time."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from casewatch.alerts.records import Verdict, encode_record
from casewatch.cases.traces import HEADLESS, Traces
from casewatch.detection.judge import Judgement

# With its times and deviations, an alert then stays well inside Kafka's default limit of 1 MB a record.
_TRACE_BYTES = 400_000
_TIME_BYTES = 14
_WORST_BYTES_A_CHARACTER = 6


def verdicts_of(
    traces: Traces,
    revisions: Iterable[int],
    closed_by: Iterable[Any],
    judgement: Judgement | None,
) -> list[Verdict]:
    """Without deviations, which are worth wording only for some."""
    count, offsets = len(traces), traces.offsets
    activities = traces.vocabulary.activities
    names = np.array(activities, object)[traces.activities].tolist()
    bounds = offsets.tolist()
    scores: Sequence[Iterable[Any]] = (repeat(None),) * 3 + (repeat(False),) + (repeat(None),) * 3
    if judgement:
        measures = judgement.measures
        consistency = np.round((measures.bcd, measures.acd, measures.icd), 4).tolist()
        decided = (judgement.detectors, judgement.scores.tolist(), judgement.anomalous.tolist())
        scores = (repeat(judgement.model_id), *decided, *consistency)
    verdicts = list(
        map(
            Verdict,
            traces.case_ids,
            revisions,
            map(names.__getitem__, map(slice, bounds, bounds[1:])),
            closed_by,
            (traces.flags & HEADLESS != 0).tolist(),
            (traces.times[offsets[:-1]] // 1000).tolist(),
            (traces.times[offsets[1:] - 1] // 1000).tolist(),
            *scores,
            [[] for _ in range(count)],
        )
    )
    step_bytes = _WORST_BYTES_A_CHARACTER * max(map(len, activities), default=0) + 3 + _TIME_BYTES
    for case in np.flatnonzero(traces.lengths * step_bytes > _TRACE_BYTES).tolist():
        _shorten(verdicts[case])
    return verdicts


def _shorten(verdict: Verdict) -> None:
    sizes = np.cumsum([len(encode_record(name)) + 1 + _TIME_BYTES for name in verdict.trace])
    kept = int(np.searchsorted(sizes, _TRACE_BYTES, "right"))
    verdict.omitted_events = len(verdict.trace) - kept
    del verdict.trace[kept:]
