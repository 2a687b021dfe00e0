"""A log laid out for finding relations: its common activities, and what each case knew on first reaching them."""

from typing import NamedTuple

import numpy as np

from casewatch.arrays import Floats, Ints, Records, run_starts
from casewatch.cases.traces import Traces
from casewatch.cases.vocabulary import MISSING
from casewatch.checks.confidence import FEWEST_CASES, MOST_BROKEN
from casewatch.checks.fields import FieldProfile, Role
from casewatch.checks.values.relations import readings_of
from casewatch.checks.values.tables import ANY, COLUMN, TIME

_MOST_ACTIVITIES = 64
_MOST_FIELDS = 32  # with the time, they fit the bits of a cell


class Proposal(NamedTuple):
    """A rule as in the tables, yet to be counted."""

    kind: int
    activity: int
    column: int
    other: int = ANY
    source: int = TIME
    low: float = -np.inf
    high: float = np.inf
    entries: Records | None = None
    trials: int = 0  # the cases that bear it out, if there are more than those to which it applies


class FlatLog:
    def __init__(self, traces: Traces, profile: FieldProfile, user: int | None) -> None:
        """`user` is the field that says who did a step. If that is unknown, any category may."""
        self.traces, self.cases = traces, traces.owners
        usable = profile.having(Role.CATEGORY, Role.NUMBER, Role.CASE_KEY)
        fields = sorted(usable, key=lambda field: np.count_nonzero(traces.values[:, field] == MISSING))[:_MOST_FIELDS]
        self.columns = np.array([(field, profile.roles[field] is Role.NUMBER) for field in sorted(fields)], COLUMN)
        self.roles = {column: profile.roles[field] for column, field in enumerate(sorted(fields), 1)}
        self.people = [one for one in self.having(Role.CATEGORY) if user in (None, self.columns["field"][one - 1])]
        self.readings = readings_of(self.columns, traces.times, traces.values, traces.numbers)
        self.latest = self._carried_forward()  # [event, column]: the case's value after that event
        self.settled = list(filter(self._is_settled, self.having(Role.CATEGORY)))

        size = len(traces.vocabulary.activities)
        pairs, events = np.unique(self.cases * size + traces.activities, return_index=True)
        self.support = np.bincount(pairs % size, minlength=size)
        commonest = np.argsort(-self.support, kind="stable")[:_MOST_ACTIVITIES]
        self.activities = np.sort(commonest[self.support[commonest] >= FEWEST_CASES])
        events = events[np.isin(traces.activities[events], self.activities)]
        self.firsts = np.full((len(traces), len(self.activities)), -1)  # [case, one of `activities`]: an event, or -1
        self.firsts[self.cases[events], self.activities.searchsorted(traces.activities[events])] = events

    def having(self, *roles: Role) -> list[int]:
        return [column for column, role in self.roles.items() if role in roles]

    def _is_settled(self, column: int) -> bool:
        """Whether most cases keep the first value that they get."""
        values = self.latest[:, column]
        changes = (np.abs(np.diff(values)) > 0) & (self.cases[1:] == self.cases[:-1])
        having = np.count_nonzero(~np.isnan(values[self.traces.offsets[1:] - 1]))
        return bool(run_starts(self.cases[1:][changes]).sum() <= MOST_BROKEN * having)

    def reaching(self, at: int) -> Ints:
        """The first event of `activities[at]` in each case that has it."""
        return self.firsts[self.firsts[:, at] >= 0, at]

    def before(self, events: Ints) -> Floats:
        """[event, column]: the case's value before that event."""
        is_first = events == self.traces.offsets[self.cases[events]]
        return np.where(is_first[:, None], np.nan, self.latest[events - 1])

    def earlier(self, events: Ints) -> Ints:
        """[event, one of `activities`]: that activity's first event, if the case had it by then, or -1."""
        firsts = self.firsts[self.cases[events]]
        return np.where(firsts < events[:, None], firsts, -1)

    def _carried_forward(self) -> Floats:
        latest, events = self.readings.copy(), np.arange(len(self.cases))
        for column in latest.T:
            if (missing := np.isnan(column)).any():
                missing[self.traces.offsets[:-1]] = False
                column[:] = column[np.maximum.accumulate(np.where(missing, 0, events))]
        return latest


def thinned(events: Ints, most: int) -> Ints:
    return events[:: -(-len(events) // most) or 1]
