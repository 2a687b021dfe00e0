"""Cases from a log that is complete, which needs no clock."""

from collections.abc import Mapping, Sequence

import numpy as np

from casewatch.arrays import Flags, Ints
from casewatch.cases.cells import CellReader
from casewatch.cases.coding import REFUSED_ACTIVITY, Coder
from casewatch.cases.state import WITNESSES
from casewatch.cases.traces import ENDED, MISSING_END, MISSING_START, Traces, offsets_of
from casewatch.cases.vocabulary import Label, Vocabulary, codes_in
from casewatch.errors import InputError
from casewatch.events.batch import EventBatch
from casewatch.settings import Settings


def traces_of(events: EventBatch, settings: Settings, reserved: Mapping[str, Sequence[Label]] | None = None) -> Traces:
    """Every case, in order of first arrival. An event whose id its case already has is left out."""
    limits = settings.limits
    coder = Coder(limits)
    coder.reserved = reserved or {}
    coded = coder.code(events)
    if (coded.activities == REFUSED_ACTIVITY).any():
        raise InputError(
            f"the log has more than {limits.activities} activities; check fields.activity or raise limits.activities"
        )
    case_ids: list[str] = []
    cases = codes_in(case_ids, {}, events.case_ids)
    rows = np.arange(len(events))
    if len(coded.identities):
        identities = np.where(coded.identities == 0, 2 * rows, coded.identities)  # real ones are odd
        rows = np.sort(np.unique(np.column_stack((cases, identities)), axis=0, return_index=True)[1])
    rows = rows[np.lexsort((events.times[rows], cases[rows]))]
    lengths = np.bincount(cases[rows], minlength=len(case_ids))
    if lengths.max(initial=0) > limits.case_events:
        longest = case_ids[lengths.argmax()]
        raise InputError(
            f"case {longest!r} has more than {limits.case_events} events; "
            "check fields.case_id or raise limits.case_events"
        )
    ending = np.array([name in settings.cases.end_activities for name in coder.vocabulary.activities], np.bool_)
    offsets, times = offsets_of(lengths), events.times[rows]
    flags = _near_the_edges(offsets, times, settings)
    ended = cases[events.ends | ending[coded.activities]]
    flags[ended] = flags[ended] & MISSING_START | ENDED
    reader = CellReader(coder.vocabulary, Vocabulary())
    activities, values, numbers = reader.read(coded.activities, coded.cells, rows.astype(np.int32))
    vocabulary = reader.translation.target
    return Traces(case_ids, flags, offsets, activities, times, values, numbers, vocabulary)


def _near_the_edges(offsets: Ints, times: Ints, settings: Settings) -> Flags:
    """Suspects the cases that begin or end within one long gap of the log's own beginning or end."""
    gaps = np.delete(np.diff(times), offsets[1:-1] - 1)
    gaps = gaps[gaps > 0]
    if not len(gaps):
        return np.zeros(len(offsets) - 1, np.uint8)
    timeout = settings.cases.idle_timeout
    reach = 1.5 * np.quantile(gaps, 0.995) if timeout is None else timeout.microseconds
    firsts, lasts = np.sort(times[offsets[:-1]]), np.sort(times[offsets[1:] - 1])
    outvoted = min(WITNESSES // 2, len(firsts) - 1)  # a few wild timestamps are not the edge
    missing_start = times[offsets[:-1]] < firsts[outvoted] + reach
    missing_end = times[offsets[1:] - 1] > lasts[-1 - outvoted] - reach
    flags: Flags = missing_start * np.uint8(MISSING_START) | missing_end * np.uint8(MISSING_END)
    return flags
