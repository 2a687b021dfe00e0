"""Cases from a log that is complete, which needs no clock."""

import numpy as np

from casewatch.cases.coding import REFUSED_ACTIVITY, CellReader, Coder
from casewatch.cases.traces import ENDED, Traces, offsets_of
from casewatch.cases.vocabulary import Vocabulary, codes_in
from casewatch.errors import InputError
from casewatch.events.batch import EventBatch
from casewatch.settings import Settings


def traces_of(events: EventBatch, settings: Settings) -> Traces:
    """Every case, in order of first arrival. An event whose id its case already has is left out."""
    limits = settings.limits
    coder = Coder(limits)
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
            f"case {longest!r} has more than {limits.case_events} events; check fields.case_id or raise limits.case_events"
        )
    ending = np.array([name in settings.cases.end_activities for name in coder.vocabulary.activities], np.bool_)
    flags = np.zeros(len(case_ids), np.uint8)
    flags[cases[events.ends | ending[coded.activities]]] = ENDED
    reader = CellReader(coder.vocabulary, Vocabulary())
    activities, values, numbers = reader.read(coded.activities, coded.cells, rows.astype(np.int32))
    vocabulary = reader.translation.target
    return Traces(case_ids, flags, offsets_of(lengths), activities, events.times[rows], values, numbers, vocabulary)
