"""The arrays with which rules are followed. None is stored: all can be made again from the cases' events."""

from typing import NamedTuple

import numpy as np

from casewatch.arrays import Codes, Flags, Floats, Ints, Records
from casewatch.events.fingerprints import NO_VALUE

NEVER = 2**62
UNKNOWN = NO_VALUE + 2  # the fingerprint of a value that was not kept, since no rule named its field then
NONE = 0  # in place of a seat or a note, whose numbers start at 1

# Where a test leads, if not to another.
HOLDS, FAILS = -1, -2
EQUAL, UNEQUAL, LESS, LESS_OR_EQUAL, GREATER, GREATER_OR_EQUAL, PRESENT = range(7)
ACTIVATION, TARGET, CONSTANT = range(3)

# How a case stands with a rule. Past BROKEN, it counts further breaches.
UNTOUCHED, KEPT, PENDING, NEARLY_DUE, BROKEN = range(5)

# What a finding says.
FAILED, FORBIDDEN, OVERDUE, INTERRUPTED, UNFINISHED, AWAITED = range(6)

# What a turn does once its events are in.
GOES_ON, CUT_OFF, FALLS_SILENT, ENDS, IS_FORGOTTEN, WAITS = range(6)

TEST = np.dtype(
    [
        *((name, "i4") for name in ("operator", "left_side", "left")),
        *((name, "i4") for name in ("right_side", "right", "stop")),  # a column, or constants in order of their bits
        *((name, "i4") for name in ("then", "otherwise", "in_doubt")),
    ]
)

CLAUSE = np.dtype(
    [
        *((name, "i8") for name in ("least", "most", "warning")),  # microseconds, or NEVER
        *((name, "i4") for name in ("rule", "form", "scope", "count", "activation", "target", "match")),
        *((name, "i4") for name in ("past", "future")),  # the lists of targets seen and of activations; -1 if unused
        *((name, "i4") for name in ("first_shift", "last_shift")),  # its working time; none if they are equal
        ("column", "i4"),  # UNIQUE: the one that tells of a duplicate
        *((name, "?") for name in ("forbids", "needs_start", "latest_only")),
    ],
    align=True,
)
LISTENER = np.dtype([("clause", "i4"), ("activates", "?"), ("answers", "?")], align=True)

CASE = np.dtype([("start", "i8"), ("seat", "i4"), ("length", "i4"), ("closed", "?"), ("cut", "?")], align=True)
NOTE = np.dtype([("time", "i8"), ("due", "i8"), ("warning", "i8"), ("next", "i4"), ("position", "i4")])
COUNTERS = np.dtype(
    [
        *((name, "i8") for name in ("notes", "free_note", "used_notes", "seats", "free_seat", "findings", "changes")),
        ("stirred", "i8"),  # `Memory.before` holds the standings from before this turn
        ("lost", "i8"),  # cases that were forgotten before their deadline
    ]
)

TURN = np.dtype(
    [
        ("now", "i8"),  # every event up to this time has had its chance to arrive
        ("first", "i8"),  # its events
        ("stop", "i8"),
        ("slot", "i4"),
        ("then", "u1"),
        ("restarts", "?"),  # the events are the whole case
        ("cut", "?"),  # the case's beginning is gone
        ("broken", "?"),  # set by the kernel: the case now breaks some rule
    ],
    align=True,
)
FINDING = np.dtype([("due", "i8"), *((name, "i4") for name in ("turn", "clause", "why", "position", "other"))])
CHANGE = np.dtype(
    [("time", "i8"), ("turn", "i4"), ("rule", "i4"), ("standing", "u1"), ("by_time", "?"), ("closed", "?")], align=True
)


class Program(NamedTuple):
    clauses: Records
    rule_starts: Codes  # into `clauses`
    listeners: Records  # the clauses that each activity concerns
    listener_starts: Codes
    tests: Records
    constants: Floats
    opens: Ints  # the shifts of working time
    closes: Ints
    worked: Ints  # by the end of each
    elapsed: int  # the column of ELAPSED, or -1
    most_breaches: int  # that are told of, for one rule and case


class Events(NamedTuple):
    activities: Codes  # into `listener_starts`
    times: Ints
    values: Floats  # [event, column]: fingerprints


class Memory(NamedTuple):
    """A case has a seat while it is open or has a deadline. A seat holds lists of notes, the newest first."""

    counters: Records  # one record
    cases: Records  # by slot, as are the next two
    alarms: Ints  # the next deadline or warning, or 0
    standings: Flags  # [slot, rule]
    totals: Ints  # [rule, standing]: how many cases
    forgotten: Ints  # likewise, of the cases that are gone
    lists: Codes  # [seat, list]
    notes: Records  # an event that a clause remembers
    noted_values: Floats  # [note, column]: the first columns are those that relate two events
    before: Flags  # one case's standings as they were
    findings: Records  # every breach; empty if they are not wanted
    changes: Records  # every change that calls for an alert or takes one back; likewise
