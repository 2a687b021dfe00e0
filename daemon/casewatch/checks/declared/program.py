"""Compiles clauses into the kernel's tables."""

from collections.abc import Sequence

import numpy as np

from casewatch.cases.vocabulary import index_of
from casewatch.checks.declared import records as r
from casewatch.checks.declared.clauses import ELAPSED, Clause, Form, Scope, as_read
from casewatch.checks.declared.records import NEVER, Program
from casewatch.checks.declared.working_time import shifts_of
from casewatch.events.fingerprints import fingerprints
from casewatch.settings import Settings
from casewatch.settings.conditions import ALWAYS, Attribute, Condition, Junction, attributes
from casewatch.settings.rules import EVERY_ACTIVITY, Rule

_OPERATORS = {"=": r.EQUAL, "in": r.EQUAL, "!=": r.UNEQUAL, "present": r.PRESENT}
_OPERATORS |= {"<": r.LESS, "<=": r.LESS_OR_EQUAL, ">": r.GREATER, ">=": r.GREATER_OR_EQUAL}
# Of one rule in one case. Where a suppression may accept the first breach, later ones must be heard.
_MOST_BREACHES, _MOST_WITH_SUPPRESSIONS = 3, 250


class Compiled:
    def __init__(self, rules: Sequence[Rule], clauses: Sequence[Clause], settings: Settings) -> None:
        self.settings = settings
        related = [one.name for clause in clauses if clause.form == Form.PAIR for one in attributes(clause.match)]
        self.columns = index_of([*dict.fromkeys((*related, *(n for clause in clauses for n in clause.named_fields())))])
        self.noted_columns, self.width, self.lists = len(set(related)), len(self.columns), 0
        named = [name for clause in clauses for name in (*clause.activation.activities, *clause.target.activities)]
        self.activities = index_of([*dict.fromkeys((EVERY_ACTIVITY, *named))])
        self._tests: list[tuple[int, ...]] = []
        self._constants: list[int] = [0]
        self._shifts = np.zeros((0, 2), np.int64)
        table = np.zeros(len(clauses), r.CLAUSE)
        for row, clause in zip(table, clauses, strict=True):
            self._fill(row, clause, rules[clause.rule])
        listeners = [_listeners(clauses, activity) for activity in self.activities]
        opens, closes = self._shifts.T.copy()
        self.program = Program(
            table,
            table["rule"].searchsorted(np.arange(len(rules) + 1)).astype(np.int32),
            np.array([listener for some in listeners for listener in some], r.LISTENER),
            np.cumsum([0, *map(len, listeners)], dtype=np.int32),
            np.array(self._tests, r.TEST),
            np.array(self._constants, np.int64).view(np.float64),
            opens,
            closes,
            np.cumsum(closes - opens),
            self.columns.get(ELAPSED, -1),
            _MOST_WITH_SUPPRESSIONS if settings.suppress else _MOST_BREACHES,
        )

    def _fill(self, row: np.void, clause: Clause, rule: Rule) -> None:
        form, pair = clause.form, clause.form == Form.PAIR
        least, most = clause.window or (0, NEVER)
        row["rule"], row["form"], row["scope"], row["count"] = clause.rule, form, clause.scope, clause.count
        row["least"], row["most"], row["forbids"] = least, most, clause.forbids
        row["warning"] = round(most * rule.warn_at) if rule.warn_at and clause.window else NEVER
        for name, condition in zip(("activation", "target", "match"), clause.conditions(), strict=True):
            row[name] = self._test(condition, r.HOLDS, r.FAILS, r.FAILS if clause.forbids else r.HOLDS)
        row["past"] = self._new_list(clause.earlier or form in (Form.AT_MOST, Form.AT_LEAST))
        row["future"] = self._new_list(clause.later or form in (Form.AT_LEAST, Form.LAST))
        row["latest_only"] = clause.match == ALWAYS and not least
        row["needs_start"] = (
            form in (Form.FIRST, Form.AT_LEAST)
            or (pair and clause.earlier and not clause.forbids)
            or ELAPSED in clause.named_fields()
        )
        if form == Form.UNIQUE:
            row["column"], self.width = self.width, self.width + 1
        if rule.working and clause.window:
            row["first_shift"] = len(self._shifts)
            self._shifts = np.concatenate((self._shifts, shifts_of(rule.working, self.settings.timezone)))
            row["last_shift"] = len(self._shifts)

    def _new_list(self, is_needed: bool) -> int:
        self.lists += is_needed
        return self.lists - 1 if is_needed else -1

    def _test(self, condition: Condition, then: int, otherwise: int, in_doubt: int) -> int:
        """Adds tests that lead to `then` if the condition holds, and returns the first."""
        if isinstance(condition, Junction):
            if condition.word == "not":
                then, otherwise = otherwise, then
            for part in reversed(condition.parts):
                first = self._test(part, then, otherwise, in_doubt)
                then, otherwise = (first, otherwise) if condition.word == "and" else (then, first)
            return then if condition.word == "and" else otherwise
        left, right = condition.left, condition.right
        if isinstance(right, Attribute):
            operand = (int(right.of_target), self.columns[right.name], 0)
        else:
            bits = sorted(fingerprints(as_read(right, self.settings) or (0,)).view(np.int64).tolist())
            operand = (r.CONSTANT, len(self._constants), len(self._constants) + len(bits))
            self._constants += bits
        operator = _OPERATORS[condition.operator]
        self._tests.append(
            (operator, int(left.of_target), self.columns[left.name], *operand, then, otherwise, in_doubt)
        )
        return len(self._tests) - 1


def _listeners(clauses: Sequence[Clause], activity: str) -> list[tuple[int, bool, bool]]:
    return [
        (number, clause.activation.takes(activity), clause.target.takes(activity))
        for number, clause in enumerate(clauses)
        if clause.activation.takes(activity)
        or clause.target.takes(activity)
        or clause.scope == Scope.CHAIN
        or clause.form in (Form.AT_LEAST, Form.FIRST, Form.LAST)
    ]
