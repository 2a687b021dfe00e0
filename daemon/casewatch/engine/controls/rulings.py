"""Puts a RULING among the transitions wherever a rule calls for an alert, or takes one back.

A closed case that misses a deadline, or proves to be a duplicate, also gets a CLOSE, for its next verdict.
"""

from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from casewatch.arrays import Bools, Ints, Records
from casewatch.cases import state
from casewatch.cases.reading import CaseReader
from casewatch.cases.traces import ENDED, MISSING_END, Traces
from casewatch.checks.declared import records as r
from casewatch.checks.declared.rules import Audit, RuleBook
from casewatch.checks.declared.sentences import deviation_of
from casewatch.checks.declared.tables import Ruling
from casewatch.engine.controls.remarks import Remarks


@dataclass
class Ruled:
    """Transitions, and one entry for each."""

    book: RuleBook
    remarks: Remarks
    transitions: Records
    now: Ints  # every event up to this time has had its chance to arrive
    places: Ints  # among those that assembly gave: its own, or that of the one before
    broken: Bools  # its case may break a rule. Not set for a RULING, which speaks for itself
    rulings: dict[int, Ruling] = field(default_factory=dict)
    reissued: list[int] = field(default_factory=list)

    def audit(self, at: Ints, traces: Traces) -> Audit:
        return self._audit(self.transitions.take(at), traces, self.now[at], self.places[at])

    def insert(self, reader: CaseReader, taken: Records, revisits: Bools, changes: Records, reached: Ints) -> None:
        """`taken` is what the changes' turns point into. `revisits` marks the transitions that must not stay."""
        turns, timed = changes["turn"], changes["by_time"]
        cases = taken.take(turns)
        cases[timed] = as_before(cases[timed])
        cases["kind"][timed] = state.STEP
        own = np.minimum(turns, len(self.now) - 1)  # where there is none, the change is by time
        now = np.where(timed, changes["time"] + 1, np.append(self.now, 0)[own])
        before = np.where(timed, np.minimum(reached.searchsorted(changes["time"], "right"), turns), turns)
        places = np.append(-1, self.places)[before + ~timed]
        traces = reader.traces(cases)
        audit = self._audit(cases, traces, now, places)
        closed = np.where(timed, changes["closed"], np.append(revisits, False)[own] & (cases["kind"] == state.CLOSE))
        lasts = traces.times[traces.offsets[1:] - 1]
        timed_out = (cases["kind"] == state.CLOSE) & (cases["closed_by"] == state.BY_TIMEOUT) & ~closed
        cases["silence"] = np.where(timed, np.maximum(changes["time"] - lasts, 0), cases["silence"] * timed_out)
        cases["time"] = np.where(timed, changes["time"], cases["time"])
        cases["kind"] = state.RULING

        # Slots depend on how batches were cut, so ties go by case id.
        keys = list(zip(before.tolist(), (~timed).tolist(), now.tolist(), traces.case_ids, strict=True))
        order = sorted(range(len(keys)), key=keys.__getitem__)
        rows, rulings, verdict_is_due = list[int](), list[Ruling | None](), False
        for change, following in pairwise([*order, -1]):
            rows.append(change)
            rulings.append(self._ruling(audit, change, changes["rule"].item(change), changes["standing"].item(change)))
            verdict_is_due |= closed.item(change) and changes["standing"].item(change) >= r.BROKEN
            if verdict_is_due and (following < 0 or keys[following] != keys[change]):
                rows.append(change)
                rulings.append(None)
                verdict_is_due = False
        added, closings = cases.take(rows), np.array([ruling is None for ruling in rulings], np.bool_)
        added["kind"][closings] = state.CLOSE
        added["flags"][closings] |= state.REISSUED
        stays = np.insert(~revisits, before[rows], True)
        self.transitions = np.insert(self.transitions, before[rows], added)[stays]
        self.now = np.insert(self.now, before[rows], now[rows])[stays]
        self.places = np.insert(self.places, before[rows], places[rows])[stays]
        self.broken = np.insert(self.broken, before[rows], closings)[stays]
        inserted = (np.cumsum(stays) - 1)[before[rows] + np.arange(len(rows))].tolist()
        self.rulings = {at: ruling for at, ruling in zip(inserted, rulings, strict=True) if ruling}
        self.reissued = [at for at in inserted if at not in self.rulings]

    def _audit(self, transitions: Records, traces: Traces, now: Ints, places: Ints) -> Audit:
        going_on = traces.flags & ~np.uint8(ENDED) | np.uint8(MISSING_END)
        traces = replace(traces, flags=np.where(transitions["kind"] == state.CLOSE, traces.flags, going_on))
        return self.book.audit(traces, now, self.remarks.duplicates(transitions["slot"], places))

    def _ruling(self, audit: Audit, case: int, rule: int, standing: int) -> Ruling:
        deviations = audit.breaches(case, rule)[::-1] if standing >= r.BROKEN else []
        if standing == r.NEARLY_DUE:
            deviations = [deviation_of(finding) for finding in audit.awaited(case, rule)[:1]]
        return Ruling(self.book.names[rule], self.book.rules[rule].severity, deviations, standing == r.NEARLY_DUE)


def as_before(transitions: Records) -> Records:
    """Each case as it stood before its transition: a CLOSE if it was closed, and else a STEP."""
    cases = transitions.copy()
    cases["tail"], cases["length"] = cases["before"], cases["length_before"]
    was_closed = (cases["kind"] == state.WAKE) | (cases["kind"] == state.FORGET)
    cases["kind"] = np.where(was_closed, state.CLOSE, state.STEP)
    return cases
