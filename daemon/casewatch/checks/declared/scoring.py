"""What the user declared. Breaking it is anomalous, however often it happens."""

from collections.abc import Iterable

import numpy as np

from casewatch.arrays import Flags, Ints
from casewatch.cases.traces import Steps, Traces
from casewatch.checks.contract import WHOLE_CASE, Check, Context, Deviation, Findings
from casewatch.checks.declared.drawn import DrawnModel
from casewatch.checks.declared.rules import Audit, RuleBook
from casewatch.checks.declared.tables import Compliance, Declared

_BREACH = 30.0  # log-odds


class DeclaredCheck(Check[Declared]):
    name = "declared"
    section_type = Declared
    binding = True

    def __init__(self, section: Declared, context: Context) -> None:
        super().__init__(section, context)
        self._drawn = DrawnModel(section.net, context.vocabulary) if section.net else None
        self.book = RuleBook(section.rules, context.settings) if section.rules else None

    def screen(self, steps: Steps) -> Flags:
        """For the drawn model. The engine's controls follow the rules, since time and other cases bear on those."""
        # The end of a long case may not show by itself where it first left the drawn model.
        suspect, first_breaches = np.zeros((2, len(steps)), np.bool_)
        if self._drawn:
            self._drawn.follow(steps, suspect, first_breaches)
        return np.where(first_breaches, WHOLE_CASE, suspect).astype(np.uint8)

    def judge(self, traces: Traces) -> Findings:
        """By what each case shows by itself, which leaves out duplicates and the time since its last event."""
        return self.findings(traces, self.book.audit(traces) if self.book else None)

    def findings(self, traces: Traces, audit: Audit | None, audited: Ints | None = None) -> Findings:
        """The audit may be of only some of the cases, if the others are known to keep the rules."""
        astray = self._drawn.astray(traces) if self._drawn else np.zeros(len(traces), np.bool_)
        audited = np.arange(len(traces)) if audited is None else audited
        broken = np.zeros(len(traces), np.bool_)
        broken[audited] = audit.broken if audit else False

        def explain(case: int) -> list[Deviation]:
            deviations = self._drawn.explain(traces, case) if self._drawn and astray[case] else []
            deviations += audit.breaches(int(audited.searchsorted(case))) if audit and broken[case] else []
            return sorted(deviations, key=lambda deviation: deviation.position)

        return Findings(np.where(astray | broken, _BREACH, -_BREACH), explain)


def audit_log(checks: Iterable[object], traces: Traces) -> tuple[dict[str, Findings], list[Compliance]]:
    """For the judge and for the user: the rules on a whole log, whose cases and end bear on each other."""
    for check in checks:
        if isinstance(check, DeclaredCheck) and check.book:
            audit = check.book.audit_log(traces)
            return {check.name: check.findings(traces, audit)}, check.book.compliance(audit.totals)
    return {}, []
