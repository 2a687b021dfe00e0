"""The names that exports give to the parts of an event."""

import re
import unicodedata
from functools import lru_cache

KEY, RECORD_TIME, TOPIC, HEADER = "$key", "$record_time", "$topic", "$header."
XES_NAMES = {"case_id": "case:concept:name", "activity": "concept:name", "timestamp": "time:timestamp"}


def folded(name: str) -> str:
    """The name without its letter case, spaces and punctuation. A path keeps its dots, and metadata its `$`."""
    return _fold(name) if len(name) < 200 else _fold.__wrapped__(name)


@lru_cache(4096)
def _fold(name: str) -> str:
    return re.sub(r"[^\w.$]|_", "", unicodedata.normalize("NFKC", name).casefold())


def _names(listed: str) -> frozenset[str]:
    return frozenset(folded(name) for name in listed.split(","))


END_TIMES = _names("complete timestamp, complete time, completion time, end timestamp, end time, time:complete")
VAGUE_END_TIMES = _names("end date, end datetime, ended at, completed at, finished at, finish time, complete date")
START_TIMES = _names("start timestamp, start time, time:start, timestamp start")
VAGUE_START_TIMES = _names("start, start date, start datetime, started, started at, begin, begin time")

# For each role, the best rank with a name in the input decides; the names of lower ranks remain attributes.
RANKS: dict[str, tuple[frozenset[str], ...]] = {
    "case_id": (
        _names(
            "case_id, case:concept:name, case concept name, case, case key, case number, case no, case nr, case name,"
            "case identifier, case.id, case:id"
        ),
        _names("$subject"),
        _names("trace id, trace, process instance id, process instance, proc_inst_id, process instance key"),
    ),
    "activity": (
        _names("activity, concept:name, activity name, activity label, activity_en, activity.name"),
        _names("$type"),
        _names("event, event name, task, task name, step, step name, action, activity_de"),
        _names("event type, activity id"),
    ),
    "timestamp": (
        _names("timestamp, time:timestamp, event time, event timestamp, timestamp end") | END_TIMES,
        _names("$time"),
        _names("time, date, datetime, ts, event date, occurred at") | VAGUE_END_TIMES,
    ),
    "lifecycle": (_names("lifecycle, lifecycle:transition"),),
    "event_id": (_names("event_id"), _names("$id")),
    "end": (_names("end"),),
}

VARIANT_INDEXES = _names("variant index, case:variant-index")
# Disco writes these beside the variant's index. On their own they may be real attributes.
VARIANT_COMPANIONS = _names("variant, case:variant, case:creator")
# The order of events that tie on time: Celonis's and bupaR's own columns, then names that say as much.
ORDERS = (
    _names("_SORTING, .order"),
    _names(
        "sort, sort order, sort key, sort index, sorting column, event order, event index, event sequence,"
        "activity order, sequence, sequence number, sequence no, seq, seq no, seq nr, step number, step no"
    ),
)

ROLE_NAMES = frozenset().union(*(rank for ranks in RANKS.values() for rank in ranks), START_TIMES, VAGUE_START_TIMES)
TIME_NAMES = frozenset().union(*RANKS["timestamp"], START_TIMES, VAGUE_START_TIMES)
STEERING_NAMES = ROLE_NAMES | VARIANT_INDEXES
# Names that are never an attribute unless the settings give their role to another field.
RESERVED_NAMES = frozenset().union(*(ranks[0] for ranks in RANKS.values()), START_TIMES)


def is_row_bookkeeping(name: str) -> bool:
    """Row numbers and helper columns of pandas, pm4py, bupaR and Celonis, and a message's own metadata."""
    return not name or name.startswith(("@@", "$", "Unnamed: ", "__index_level_")) or folded(name) in ORDERS[0]
