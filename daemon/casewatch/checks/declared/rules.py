"""The rules, compiled once, and what they make of whole cases."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from casewatch.arrays import Bools, Flags, Ints, Records
from casewatch.cases.traces import FORGOTTEN, Traces
from casewatch.checks.contract import Deviation
from casewatch.checks.declared import records as r
from casewatch.checks.declared.clauses import clauses_of
from casewatch.checks.declared.feeding import events_of
from casewatch.checks.declared.ledger import Duplicate, Ledger
from casewatch.checks.declared.monitor import Monitor, endings
from casewatch.checks.declared.program import Compiled
from casewatch.checks.declared.sentences import Finding, deviation_of
from casewatch.checks.declared.tables import Compliance
from casewatch.checks.declared.uniqueness import Blamed, Uniqueness
from casewatch.settings import Settings
from casewatch.settings.rules import Rule


class RuleBook:
    def __init__(self, rules: Sequence[Rule], settings: Settings) -> None:
        self.rules, self.timezone = tuple(rules), settings.timezone
        self.names = names_of(rules)
        self.clauses = clauses_of(rules)
        self.compiled = Compiled(rules, self.clauses, settings)
        self.uniqueness = Uniqueness(rules, self.clauses, self.compiled)

    def audit(
        self, traces: Traces, now: Ints | int | None = None, duplicates: Mapping[int, Sequence[Duplicate]] | None = None
    ) -> "Audit":
        """No event before `now` is missing; unset, that is each case's last one. `duplicates` are by case."""
        events = events_of(self.compiled, traces)
        blamed = self.uniqueness.blame(traces, events, duplicates or {})
        turns = np.zeros(len(traces), r.TURN)
        turns["slot"], turns["first"], turns["stop"] = np.arange(len(traces)), traces.offsets[:-1], traces.offsets[1:]
        turns["now"], turns["restarts"] = -r.NEVER if now is None else now, True
        turns["then"], turns["cut"] = endings(traces.flags), traces.flags & FORGOTTEN != 0
        monitor = Monitor(self.compiled, whole_cases=True)
        findings = monitor.take(events, turns)
        memory, starts = monitor.memory, findings["turn"].searchsorted(np.arange(len(traces) + 1))
        return Audit(self, traces, memory.standings[: len(traces)], memory.totals, findings, starts, blamed)

    def audit_log(self, traces: Traces) -> "Audit":
        """Of all the cases that there are, up to the last event of any."""
        duplicates: dict[int, list[Duplicate]] = {}
        if self.uniqueness:
            rows, claims = self.uniqueness.claims(traces, events_of(self.compiled, traces))
            order = np.lexsort((np.array(claims.case_ids, np.dtypes.StringDType()), claims.times))
            cases = traces.offsets.searchsorted(rows[order], "right") - 1
            for at, duplicate in Ledger().add(claims.take(order)):
                duplicates.setdefault(cases.item(at), []).append(duplicate)
        return self.audit(traces, int(traces.times.max(initial=-r.NEVER)), duplicates)

    def compliance(self, totals: Ints) -> list[Compliance]:
        return [
            Compliance(name, rule.severity, counts[r.KEPT], counts[r.BROKEN], counts[r.PENDING] + counts[r.NEARLY_DUE])
            for name, rule, counts in zip(self.names, self.rules, totals.tolist(), strict=True)
        ]


class Deadline(NamedTuple):
    rule: str
    activity: str  # that is awaited
    due: int


@dataclass(frozen=True, slots=True)
class Audit:
    book: RuleBook
    traces: Traces
    standings: Flags  # [case, rule]
    totals: Ints  # [rule, standing]
    findings: Records
    starts: Ints  # of each case's findings
    blamed: Blamed

    @property
    def broken(self) -> Bools:
        broken: Bools = self.standings.max(axis=1, initial=0) >= r.BROKEN
        return broken

    def breaches(self, case: int, rule: int | None = None) -> list[Deviation]:
        """In the order in which they became known."""
        return [deviation_of(one) for one in self._findings(case, rule) if one.why != r.AWAITED]

    def awaited(self, case: int, rule: int | None = None) -> list[Finding]:
        """The next deadline of each clause, the soonest first."""
        return sorted((one for one in self._findings(case, rule) if one.why == r.AWAITED), key=lambda one: one.due)

    def _findings(self, case: int, only: int | None) -> list[Finding]:
        book, found = self.book, []
        (first, stop), (start, end) = (
            self.starts[case : case + 2].tolist(),
            self.traces.offsets[case : case + 2].tolist(),
        )
        for due, _, number, why, position, other in self.findings[first:stop].tolist():
            clause = book.clauses[number]
            if only in (None, clause.rule):
                duplicate = self.blamed.get((number, start + position))
                about = (book.rules[clause.rule], book.names[clause.rule], clause, self.traces, start, end - start)
                found.append(Finding(*about, why, position, other, due, duplicate, book.timezone))
        return found


def deadlines(rules: Sequence[Rule], traces: Traces, settings: Settings) -> list[Deadline]:
    """Those that the first case has not met, some of which may have passed since its last event."""
    awaited = RuleBook(rules, settings).audit(traces).awaited(0)
    return [Deadline(one.name, " or ".join(one.clause.awaits()), one.due) for one in awaited]


def names_of(rules: Sequence[Rule]) -> list[str]:
    """Distinct, since alerts and metrics go by them."""
    titles, counts = [rule.title() for rule in rules], Counter[str]()
    for at, title in enumerate(titles):
        counts[title] += 1
        titles[at] += f" ({counts[title]})" * (counts[title] > 1)
    return titles
