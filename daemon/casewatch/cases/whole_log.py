"""Cases from a log that is complete. It is assembled as a stream is, in which every event waits until the end."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from casewatch.arrays import Flags, Records
from casewatch.cases import allocation, inputs, state
from casewatch.cases.assembler import Assembler
from casewatch.cases.doubt import closing_stretches, opening_stretch
from casewatch.cases.reading import CaseReader
from casewatch.cases.traces import ENDED, MISSING_END, MISSING_START, Traces
from casewatch.cases.vocabulary import Label, Vocabulary
from casewatch.errors import InputError
from casewatch.events.batch import EventBatch
from casewatch.events.rows import take
from casewatch.settings import Settings

_BATCH = 65_536

Reserved = Mapping[str, Sequence[Label]]


def traces_of(events: EventBatch, settings: Settings, reserved: Reserved | None = None) -> Traces:
    """Every case, in order of first arrival."""
    return cases_of(events, settings, reserved)[0]


def cases_of(
    events: EventBatch, settings: Settings, reserved: Reserved | None = None, known: Collection[str] = ()
) -> tuple[Traces, Records]:
    """The same, and what closed each. The `known` fields keep their columns, however rare they are."""
    assembler = Assembler(settings)
    assembler.coder.reserved = reserved or {}
    assembler.limits["grace"] = assembler.limits["open_cases"] = assembler.limits["dormant_bytes"] = state.NEVER // 4
    assembler.arrays = allocation.with_rows(assembler.arrays, len(events), 0)
    if events.restates is not None:  # what one restates depends on all that came before it
        events = take(events, np.argsort(events.times, kind="stable"))
    for start in range(0, len(events), _BATCH):
        _take(assembler, events.slice(start, start + _BATCH) if len(events) > _BATCH else events, settings)
    counters = assembler.arrays.counters
    counters["origin"], counters["clock"] = (events.times.min(), events.times.max()) if len(events) else (0, 0)
    for _ in assembler.apply(inputs.Finish()):
        pass
    closings = assembler.standing()
    kept = [name for name in assembler.coder.vocabulary.fields if name in known]
    traces = CaseReader(assembler, Vocabulary([], kept, [[] for _ in kept])).traces(closings, without_strays=True)
    ended, doubts = closings["flags"] & ENDED != 0, _doubts(assembler, traces)
    closed_by = np.array(state.CLOSED_BY, object)[np.where(ended, closings["closed_by"], state.BY_END_OF_LOG)]
    return replace(traces, flags=np.where(ended, doubts & MISSING_START | ENDED, doubts)), closed_by


def _take(assembler: Assembler, batch: EventBatch, settings: Settings) -> None:
    limits = settings.limits
    for _ in assembler.apply(assembler.prepare(batch)):
        pass
    if state.TOO_MANY_ACTIVITIES in assembler.fates or len(assembler.coder.vocabulary.activities) > limits.activities:
        raise InputError(
            f"the log has more than {limits.activities} activities; check fields.activity or raise limits.activities"
        )
    if state.TOO_MANY_EVENTS in assembler.fates:
        longest = batch.case_ids[int(np.argmax(assembler.fates == state.TOO_MANY_EVENTS))]
        raise InputError(
            f"case {longest!r} has more than {limits.case_events} events; "
            "check fields.case_id or raise limits.case_events"
        )


def _doubts(assembler: Assembler, traces: Traces) -> Flags:
    """A log without a gap in any case has no times to speak of, and so no edges."""
    arrays = assembler.arrays
    if not assembler.counter("gaps"):
        return np.zeros(len(traces), np.uint8)
    begins, ends = traces.times[traces.offsets[:-1]], traces.times[traces.offsets[1:] - 1]
    outvoted = min(state.WITNESSES // 2, len(traces) - 1)  # a few wild timestamps are not the edge
    stretches = np.empty(len(arrays.timeouts), np.int64)
    closing_stretches(arrays.counters, arrays.limits, arrays.timeouts, stretches)
    missing_start = begins - np.sort(begins)[outvoted] < opening_stretch(arrays.counters, arrays.limits)
    missing_end = np.sort(ends)[-1 - outvoted] - ends <= stretches[traces.activities[traces.offsets[1:] - 1]]
    flags: Flags = missing_start * np.uint8(MISSING_START) | missing_end * np.uint8(MISSING_END)
    return flags
