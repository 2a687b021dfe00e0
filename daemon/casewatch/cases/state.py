"""The arrays that hold a partition's cases. Their layout is part of the stored state format.

An event is a row. A case's released rows form a chain from its `tail` back to -1, and a released row never changes,
so one row number names a whole trace as it was at some moment. Rows still inside the reorder grace form a second
chain, earliest first. Times are microseconds.
"""

from typing import NamedTuple

import numpy as np

from casewatch.arrays import Codes, Flags, Ints, Records, Singles

NEVER = 2**62
NOWHERE = -1

# Marks of a row.
END_FLAG, END_ACTIVITY, LAST_ALLOWED, LATE = 1, 2, 4, 8

# Status of a slot.
FREE, OPEN, DORMANT = 0, 1, 2

# A case and a move have the flags of `Traces`, of which MISSING_START and MISSING_END are only suspicions so far, and:
RESUMED = 16  # the next step is its first since it stalled or closed

# The neighbours of a dormant case.
OLDER, NEWER = 0, 1

# Kinds of move.
STEP, REVISE, STALL, CLOSE, WAKE, FORGET = range(6)

CLOSED_BY = ("end", "end-activity", "timeout", "end-of-log", "event-limit", "case-limit")
BY_END, BY_END_ACTIVITY, BY_TIMEOUT, BY_END_OF_LOG, BY_EVENT_LIMIT, BY_CASE_LIMIT = range(6)

# What became of an event.
ACCEPTED, DUPLICATE, TOO_MANY_EVENTS, TOO_MANY_ACTIVITIES = range(4)

CASE = np.dtype(
    [
        ("key", "i8"),  # a hash of the case id
        ("seen", "i8"),  # the clock at its latest event
        ("ids", "i8"),  # two bits set for each of its event ids
        ("begun", "f4"),  # how long the stream had run when it first appeared
        ("tail", "i4"),
        ("first_waiting", "i4"),
        ("last_waiting", "i4"),
        ("length", "i4"),  # released events
        ("events", "i4"),  # released and waiting
        ("revision", "i4"),  # of its next verdict
        ("heap_at", "i4", 2),  # in each heap. Dormant: the slots that closed just before and just after it
        ("status", "u1"),
        ("flags", "u1"),
        ("closed_by", "u1"),
        ("stalled", "u1"),
    ]
)

MOVE = np.dtype(
    [
        ("time", "i8"),
        ("silence", "i8"),
        ("slot", "i4"),
        ("tail", "i4"),
        ("length", "i4"),
        ("revision", "i4"),
        ("kind", "u1"),
        ("flags", "u1"),
        ("closed_by", "u1"),
    ]
)

ACTIVITY = np.dtype(
    [
        ("close_after", "i8"),  # learned from the stream
        ("stall_after", "i8"),  # told by the model; 0 is never
        ("unfollowed", "f8"),  # events that nothing has followed yet
    ]
)

TIMER = np.dtype([("due", "i8"), ("slot", "i4")])  # with `due` at hand, sifting reads no case

WITNESS = np.dtype([("time", "i8"), ("arrival", "i8"), ("slot", "i8")])
WITNESSES = 7

GAUGES = np.dtype(
    [
        (name, "i8")
        for name in (
            "clock",
            "front",  # the newest event time that enough cases have vouched for
            "origin",  # the clock when the stream began
            "behind",  # consecutive events at which the witnesses were behind the front
            "behind_front",  # the front of that slower traffic
            "last_arrival",  # the clock at the latest event
            "usual_lull",
            "arrivals",
            "gaps",
            "relearn_at",
            "reschedule_at",
            "usual_silence",  # closes a case whose last activity is too rare to have a timeout of its own
            "rows",
            "live_rows",
            "open",
            "waiting",  # open cases with events inside the reorder grace
            "dormant",
            "oldest_dormant",
            "newest_dormant",
            "dormant_rows",
            "fields",  # the columns of `cells` that any event so far has used
            "closings",
            "marked_ends",  # the closings by an end flag or an end activity
            "forgotten",
            "late",
            "moves",
            "reissuing",  # the dormant slot whose verdict is to be given again next
        )
    ]
)

RULES = np.dtype([(name, "i8") for name in ("grace", "idle_timeout", "case_events", "open_cases", "dormant_bytes")])


class Arrays(NamedTuple):
    rules: Records  # one record: the settings
    gauges: Records  # one record
    witnesses: Records
    cases: Records
    timers: Records  # a heap of the open slots
    graces: Records  # a heap of those with waiting events
    times: Ints
    activities: Codes
    links: Codes
    marks: Flags
    cells: Codes
    identities: Ints  # empty until an event has an id
    identity_index: Codes
    pace: Records  # one ACTIVITY a code
    gaps: Singles  # [1 + activity, bucket], with row 0 for all activities together
    ghosts: np.typing.NDArray[np.uint16]  # fingerprints of forgotten case ids
    moves: Records
