"""The arrays that hold a partition's cases. They are stored by name, and so are the fields of their records.

An event is a row. A case's released rows form a chain from its `tail` back to -1, and a released row never changes,
so one row number names a whole trace as it was at some moment. Rows still inside the reorder grace form a second
chain, earliest first. A row has a cell for each attribute that its event has, and no others. Times are microseconds.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casewatch.arrays import Codes, Flags, Ints, Records, Singles

NEVER = 2**62  # a time or a limit that is not reached
NOWHERE = -1

# Flags of a row.
END_FLAG, END_ACTIVITY, LAST_ALLOWED, LATE = 1, 2, 4, 8
UNSAVED = 16  # its link or its flags have changed since it was stored
RESTATES = 32

# Status of a slot.
FREE, OPEN, DORMANT = 0, 1, 2

# A case and a transition have the flags of `Traces`, of which MISSING_START and MISSING_END are only suspicions so
# far, and:
RESUMED = 16  # the next step is its first since it stalled or closed
REISSUED = 128  # the closing repeats an earlier one

# The two heaps, and the neighbours of a dormant case.
SILENCE, GRACE = 0, 1
OLDER, NEWER = 0, 1

# Bits of `unsaved`. The first two are 1 << SILENCE and 1 << GRACE.
UNSAVED_TIMER, UNSAVED_GRACE, UNSAVED_CASE = 1, 2, 4

# Kinds of transition. Assembly itself makes no RULING.
STEP, REVISE, STALL, CLOSE, WAKE, FORGET, RULING = range(7)

CLOSED_BY = ("end", "end-activity", "timeout", "end-of-log", "event-limit", "case-limit")
BY_END, BY_END_ACTIVITY, BY_TIMEOUT, BY_END_OF_LOG, BY_EVENT_LIMIT, BY_CASE_LIMIT = range(6)

# What became of an event.
ACCEPTED, DUPLICATE, TOO_MANY_EVENTS, TOO_MANY_ACTIVITIES = range(4)

# Above a cell's field: the cell is one half of the exact value of the cell before.
HIGH_HALF, LOW_HALF = 1 << 15, 1 << 14
FIELD_BITS = LOW_HALF - 1

# What counts against the limits of memory. A case's bytes include its slot and what scoring keeps for it.
CASE_BYTES, ROW_BYTES, CELL_BYTES = 150, 29, 6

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
        ("cells", "i4"),
        ("rework", "u4"),  # the events of all its closings, stalls and revisions together
        ("revision", "i4"),  # of its next verdict
        ("heap_at", "i4", 2),  # in each heap. Dormant: the slots that closed just before and just after it
        ("id_bytes", "u2"),
        ("status", "u1"),
        ("flags", "u1"),
        ("closed_by", "u1"),
        ("stalled", "u1"),
    ]
)

TRANSITION = np.dtype(
    [
        ("time", "i8"),  # event time
        ("silence", "i8"),
        ("slot", "i4"),
        ("tail", "i4"),
        ("length", "i4"),
        ("before", "i4"),  # the tail and the length before a STEP or a REVISE
        ("length_before", "i4"),
        ("revision", "i4"),
        ("kind", "u1"),
        ("flags", "u1"),
        ("closed_by", "u1"),
    ]
)

ACTIVITY = np.dtype(
    [
        ("close_after", "i8"),  # learned from the stream
        ("long_gap", "i8"),  # likewise: after this much silence, a next step would be unheard of
        ("stall_after", "i8"),  # told by the model; 0 is never
        ("held", "i8"),  # an incident is under way, so its gaps teach nothing
        ("unfollowed", "f8"),  # events that nothing has followed yet
    ]
)

TIMER = np.dtype([("due", "i8"), ("slot", "i4")])  # with `due` at hand, sifting reads no case

WITNESS = np.dtype([("time", "i8"), ("arrival", "i8"), ("slot", "i8")])
WITNESSES = 7

COUNTERS = np.dtype(
    [
        (name, "i8")
        for name in (
            "clock",
            "offset",  # the clock less event time
            "front",  # the newest event time that enough cases have vouched for
            "support",  # the arrivals that have done so since event time last leapt
            "ahead",  # the arrivals that vouch for a leap not yet made
            "behind",  # consecutive arrivals at which the witnesses were behind the front
            "behind_back",  # their earliest and latest time during those
            "behind_front",
            "peak",  # the latest front that event time has gone back from, and the offset then
            "peak_offset",
            "origin",  # the clock when the stream began
            "last_arrival",  # the clock at the latest event
            "usual_lull",
            "arrivals",
            "gaps",
            "relearn_at",
            "reschedule_at",
            "usual_silence",  # closes a case whose last activity is too rare to have a timeout of its own
            "long_gap",  # likewise in place of an activity's own
            "rows",
            "live_rows",
            "saved_rows",
            "first_unsaved",  # no earlier row is UNSAVED
            "cells",
            "live_cells",
            "open",
            "waiting",  # open cases with events inside the reorder grace
            "dormant",
            "oldest_dormant",
            "newest_dormant",
            "bytes",  # of all cases
            "dormant_bytes",
            "dormant_rows",  # this and the next serve only `version_1`
            "fields",
            "closings",
            "marked_ends",  # the closings by an end flag or an end activity
            "forgotten",
            "shed",
            "late",
            "transitions",
            "reissuing",  # the dormant slot whose verdict is to be given again next
        )
    ]
)

LIMITS = np.dtype(
    [
        (name, "i8")
        for name in ("grace", "idle_timeout", "case_events", "open_cases", "dormant_bytes", "bytes", "version_1")
    ]
)


class Arrays(NamedTuple):
    limits: Records  # one record: the settings
    counters: Records  # one record
    witnesses: Records
    cases: Records
    timers: Records  # a heap of the open slots
    graces: Records  # a heap of those with waiting events
    unsaved: Flags  # by slot, and by place in each heap
    times: Ints
    activities: Codes
    links: Codes
    row_flags: Flags
    cell_ends: Codes  # a row's cells begin where those of the row before end
    cell_fields: NDArray[np.uint16]
    cells: Codes
    identities: Ints  # [row, 1]. Empty until an event has an id
    identity_index: Codes
    timeouts: Records  # one ACTIVITY a code
    gaps: Singles  # [1 + activity, bucket], with row 0 for all activities together
    tombstones: NDArray[np.uint16]  # fingerprints of forgotten case ids
    transitions: Records


ROW_ARRAYS = ("times", "activities", "links", "row_flags", "cell_ends", "identities")
CELL_ARRAYS = ("cell_fields", "cells")
