"""Holds cases, and single steps, against the invariants."""

from typing import NamedTuple

import numpy as np

from casewatch.arrays import Bools, Codes, Flags, Ints, Records
from casewatch.cases.traces import MISSING_END, MISSING_START, Traces
from casewatch.checks.confidence import Breaches, Outcome
from casewatch.checks.invariants.tables import (
    AT_LEAST,
    AT_MOST,
    EQUAL_COUNTS,
    EXISTENCE,
    FIRST_AFTER,
    NO_TERM,
    NOT_AFTER,
    NOT_TOGETHER,
    PRECEDENCE,
    RESPONSE,
    InvariantTables,
)
from casewatch.kernels import AHEAD, inline, kernel, lean_kernel, prefetch

_TOLD = 128  # the bit of a term's count which says that it has been reported
MOST_COUNTED = _TOLD - 1


class Index(NamedTuple):
    terms: Codes
    starts: Ints  # [term]: its first rule
    kinds: Codes
    others: Codes


def index_of(tables: InvariantTables) -> Index:
    rules = tables.rules
    starts = rules["subject"].searchsorted(np.arange(tables.size + 1))
    return Index(tables.terms, starts, rules["kind"].copy(), rules["other"].copy())


def evaluate(index: Index, traces: Traces, listing: bool = True) -> Outcome:
    """A wrong order of events that have the same time counts against a rule, but is no breach."""
    applied, broken, found = _evaluate(index, traces.activities, traces.times, traces.offsets, traces.flags, listing)
    return Outcome(applied, broken, Breaches(*found[1:].T))


@kernel
def _evaluate(
    index: Index, activities: Codes, times: Ints, offsets: Ints, flags: Flags, listing: bool
) -> tuple[Ints, Ints, Ints]:
    terms, starts, kinds, others = index
    applied, broken = np.zeros(len(kinds), np.int64), np.zeros(len(kinds), np.int64)
    work = np.zeros((4, len(starts)), np.int64)
    counts, firsts, lasts, present = work[0], work[1], work[2], work[3]
    found = [(0, 0, 0)]
    for case in range(len(flags)):
        size, end = 1, offsets[case + 1]
        for event in range(offsets[case], end):
            for column in range(2):
                term = terms[min(activities[event], len(terms) - 1), column]
                if term != NO_TERM:
                    if not counts[term]:
                        firsts[term], present[size] = event, term
                        size += 1
                    counts[term] += 1
                    lasts[term] = event
        began, ended = flags[case] & MISSING_START == 0, flags[case] & MISSING_END == 0
        for at in range(size):
            a = present[at]
            for rule in range(starts[a], starts[a + 1]):
                kind, b = kinds[rule], others[rule]
                mine = theirs = -1  # for a rule of order, the two events that decide it
                if kind <= AT_MOST:
                    applies, holds = True, counts[a] <= b
                elif kind == AT_LEAST:
                    applies, holds = began and ended, counts[a] >= b
                elif not counts[b]:
                    applies, holds = _applies_without(kind, began, ended), kind == NOT_TOGETHER
                elif kind in (PRECEDENCE, FIRST_AFTER):
                    mine, theirs = firsts[a], firsts[b]
                    applies, holds = began, theirs < mine
                elif kind in (NOT_AFTER, RESPONSE):
                    mine, theirs = lasts[a], firsts[b] if kind == NOT_AFTER else lasts[b]
                    applies, holds = kind == NOT_AFTER or ended, mine < theirs
                elif kind == NOT_TOGETHER:
                    applies, holds = True, False
                else:
                    applies, holds = began and ended, kind == EXISTENCE or counts[a] == counts[b]
                applied[rule] += applies
                if applies and not holds:
                    broken[rule] += 1
                    if listing and (mine < 0 or times[mine] != times[theirs]):
                        found.append((case, rule, _event_of(kind, a, firsts, mine, end)))
        for at in range(size):
            counts[present[at]] = 0
    return applied, broken, np.array(found)


@inline
def _applies_without(kind: int, began: bool, ended: bool) -> bool:
    """Whether a rule applies to a case that lacks its other term."""
    if kind in (FIRST_AFTER, NOT_AFTER, EQUAL_COUNTS):
        return False
    return kind == NOT_TOGETHER or ((began or kind == RESPONSE) and (ended or kind == PRECEDENCE))


@inline
def _event_of(kind: int, a: int, firsts: Ints, mine: int, end: int) -> int:
    return mine if mine >= 0 else firsts[a] if kind < RESPONSE else end


@lean_kernel
def screen(
    index: Index, counts: Flags, slots: Codes, positions: Codes, missing_start: Bools, recent: Codes, suspect: Records
) -> None:
    """Marks each term's first step that breaks a rule. Terms past the width of a slot's `counts` share the last."""
    terms, starts, kinds, others = index
    width = counts.shape[1]
    for step in range(len(slots)):
        prefetch(counts, slots[min(step + AHEAD, len(slots) - 1)])
        slot = slots[step]
        if positions[step] == 0:
            for column in range(width):
                counts[slot, column] = 0
        for column in range(2):
            a = terms[min(recent[step, 0], len(terms) - 1), column]
            if a == NO_TERM:
                continue
            count = counts[slot, min(a, width - 1)]
            if count >= _TOLD:
                continue
            wrong = False
            for rule in range(starts[a], starts[a + 1]):
                kind, b = kinds[rule], others[rule]
                if kind <= AT_MOST:
                    wrong |= count >= b
                elif kind == PRECEDENCE:
                    wrong |= not counts[slot, b] and not missing_start[step]
                else:
                    wrong |= counts[slot, b] > 0 and (kind == NOT_AFTER or not count)
            counts[slot, min(a, width - 1)] = _TOLD if wrong else min(count + 1, MOST_COUNTED)
            suspect[step] |= wrong
