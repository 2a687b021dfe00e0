"""The events that `unique` applies to, and their keys."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
import xxhash

from casewatch.arrays import Ints
from casewatch.cases.traces import Traces
from casewatch.checks.declared.clauses import Clause, Form
from casewatch.checks.declared.comparing import activations
from casewatch.checks.declared.ledger import Claims, Duplicate
from casewatch.checks.declared.program import Compiled
from casewatch.checks.declared.records import NEVER, UNKNOWN, Events
from casewatch.events.hashing import hashes_of
from casewatch.process.names import comparable
from casewatch.settings.rules import EVERY_ACTIVITY, Rule

Blamed = dict[tuple[int, int], Duplicate]  # by clause and event


@dataclass(frozen=True, slots=True)
class _Unique:
    clause: int
    activity: int | None
    columns: list[int]
    salt: int
    within: int | None


class Uniqueness:
    def __init__(self, rules: Sequence[Rule], clauses: Sequence[Clause], compiled: Compiled) -> None:
        self._program, self._uniques = compiled.program, []
        alike: Counter[bytes] = Counter()
        for number, clause in enumerate(clauses):
            if clause.form == Form.UNIQUE:
                # Stored keys outlive a change of the rule's name, severity or time, and of the other rules.
                rule, fields = rules[clause.rule], sorted(clause.fields)
                alike[what := msgspec.json.encode((rule.activity, fields, rule.when), order="sorted")] += 1
                activity = None if rule.activity == EVERY_ACTIVITY else compiled.activities[comparable(rule.activity)]
                salt = xxhash.xxh3_64_intdigest(what, alike[what]) >> 1
                columns = [compiled.columns[name] for name in fields]
                self._uniques.append(_Unique(number, activity, columns, salt, rule.within_us()))

    def __bool__(self) -> bool:
        return bool(self._uniques)

    @property
    def longest(self) -> int:
        return max((unique.within or 0 for unique in self._uniques), default=0)

    def claims(self, traces: Traces, events: Events, partition: int = 0) -> tuple[Ints, Claims]:
        """In the order of their events, which come with them."""
        found = [self._keyed(unique, events) for unique in self._uniques]
        rows, keys = (np.concatenate(part) for part in zip(*found, strict=True))
        spans = np.repeat(
            [NEVER if one.within is None else one.within for one in self._uniques], [len(f[0]) for f in found]
        )
        order = rows.argsort(kind="stable")
        rows, times = rows[order], events.times[rows[order]]
        case_ids = list(map(traces.case_ids.__getitem__, (traces.offsets.searchsorted(rows, "right") - 1).tolist()))
        return rows, Claims(keys[order], times, times + spans[order], np.full(len(rows), partition, np.int32), case_ids)

    def blame(self, traces: Traces, events: Events, duplicates: Mapping[int, Sequence[Duplicate]]) -> Blamed:
        """Tells the kernel of the `duplicates`, which are by case."""
        blamed: Blamed = {}
        by_event = {(case, one.key, one.time): one for case, some in duplicates.items() for one in some[::-1]}
        for unique in self._uniques if by_event else ():
            rows, keys = self._keyed(unique, events)
            cases = traces.offsets.searchsorted(rows, "right") - 1
            for at in np.flatnonzero(np.isin(cases, list(duplicates))).tolist():
                if duplicate := by_event.get((cases.item(at), keys.item(at), events.times.item(rows[at]))):
                    blamed[unique.clause, rows.item(at)] = duplicate
                    events.values[rows[at], self._program.clauses["column"][unique.clause]] = 1
        return blamed

    def _keyed(self, unique: _Unique, events: Events) -> tuple[Ints, Ints]:
        named = events.activities >= 0 if unique.activity is None else events.activities == unique.activity
        activations(self._program, unique.clause, events, named)
        rows = np.flatnonzero(named)
        bits = events.values[rows].take(unique.columns, axis=1).view(np.int64)
        known = (bits != UNKNOWN).all(axis=1)
        content = np.column_stack((bits[known], np.full(known.sum(), unique.salt), np.zeros(known.sum(), np.int64)))
        starts = np.arange(len(content) + 1) * 8 * content.shape[1]
        return rows[known], hashes_of(content.astype("<i8").tobytes() + bytes(16), starts)[:, 0].copy()
