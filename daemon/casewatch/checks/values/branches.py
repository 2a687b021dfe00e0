"""Proposes the values on which it depends whether a case takes an optional step."""

import math
from collections.abc import Iterator

import numpy as np

from casewatch.arrays import Bools, Floats, Ints
from casewatch.cases.traces import MISSING_END, MISSING_START
from casewatch.checks.confidence import FEWEST_CASES
from casewatch.checks.fields import COMMON, Role
from casewatch.checks.values.flat_log import FlatLog, Proposal, thinned
from casewatch.checks.values.tables import AVOIDS, END, ENTRY, TAKES

_MOST_CASES = 10_000
_ODDS = 4  # on one side of a condition the step is at least this likely, and on the other this unlikely


def propose_branches(log: FlatLog) -> Iterator[Proposal]:
    # A category that changes with each step, such as the user, follows from the path and does not decide it.
    columns = [*log.having(Role.NUMBER), *log.settled]
    for at, other in enumerate(log.activities.tolist() if columns else ()):
        activity, events = _join(log, at)
        events = thinned(events[log.traces.flags[log.cases[events]] & MISSING_START == 0], _MOST_CASES)
        firsts = log.firsts[log.cases[events], at]
        taken = (firsts >= 0) & (firsts <= events)
        if min(taken.sum(), (~taken).sum()) < max(FEWEST_CASES, COMMON / 2 * len(taken)):
            continue
        for column in columns:
            values = log.latest[events, column]
            present = ~np.isnan(values)
            keys, groups = np.unique(values[present], return_inverse=True)
            for kind, outcome in ((TAKES, taken[present]), (AVOIDS, ~taken[present])):
                proposal = Proposal(kind, activity, column, other)
                yield from _conditions(proposal, keys, groups, outcome, log.roles[column] is Role.NUMBER)


def _join(log: FlatLog, at: int) -> tuple[int, Ints]:
    """The activity by which a case shows that it has passed `activities[at]` by, or else END, and its events."""
    firsts = log.firsts[thinned(np.flatnonzero(log.firsts[:, at] >= 0), _MOST_CASES // 10)]
    distances = np.where(firsts >= 0, firsts - firsts[:, at, None], 0)
    later, sooner = np.count_nonzero(distances > 0, axis=0), np.count_nonzero(distances < 0, axis=0)
    without = log.support[log.activities] - later * log.support[log.activities[at]] / len(firsts)
    joins = (2 * later >= len(firsts)) & (sooner <= COMMON * later)
    joins &= without >= np.maximum(FEWEST_CASES, COMMON * log.support[log.activities])
    if not joins.any():
        return END, log.traces.offsets[1:][log.traces.flags & MISSING_END == 0] - 1
    nearest = int(np.where(joins, distances.sum(axis=0) / np.maximum(later, 1), np.inf).argmin())
    return int(log.activities[nearest]), log.reaching(nearest)


def _conditions(proposal: Proposal, keys: Floats, groups: Ints, outcome: Bools, numeric: bool) -> Iterator[Proposal]:
    """The values that bring the outcome about, if the others do not. `groups` gives each case's place in `keys`."""
    cases, hits = np.bincount(groups), np.bincount(groups, outcome)
    gains = hits - _ODDS * (cases - hits)
    if numeric and len(keys) > 1:
        rising, falling = np.cumsum(gains[::-1])[::-1][1:], np.cumsum(gains)[:-1]
        if rising.max() > falling.max():
            cut = int(rising.argmax())
            proposal = proposal._replace(low=_roundest(keys[cut], keys[cut + 1]))
        else:
            cut = int(falling.argmax())
            proposal = proposal._replace(high=-_roundest(-keys[cut + 1], -keys[cut]))
        inside = (proposal.low < keys) & (keys < proposal.high)
    elif not numeric:
        inside = (gains > 0) & (cases >= FEWEST_CASES)
        entries = np.zeros(inside.sum(), ENTRY)
        entries["key"], entries["cases"] = keys[inside], cases[inside]
        proposal = proposal._replace(entries=entries)
    else:
        return
    rest, strays = cases[~inside].sum(), hits[~inside].sum()
    if gains[inside].sum() > 0 and min(rest, cases[inside].sum()) >= FEWEST_CASES and rest - strays >= _ODDS * strays:
        # If the outcome is found nowhere else, the condition decides both ways, and every case bears it out.
        yield proposal._replace(trials=len(groups) * bool(strays <= COMMON * hits.sum()))


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` up to, but not including, `high`. Limits are round."""
    digits = -math.ceil(math.log10(min(high - low, 1e300))) - 1
    return next(
        (number for more in range(3) if low <= (number := round(low / 2 + high / 2, digits + more)) < high), low
    )
