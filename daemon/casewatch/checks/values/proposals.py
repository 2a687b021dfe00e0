"""Proposes, for each activity, what its values and its time have to do with the rest of the case."""

from collections.abc import Iterator

import numpy as np

from casewatch.arrays import Bools, Floats, Ints, Records, distinct, run_starts
from casewatch.checks.confidence import FEWEST_CASES, MOST_BROKEN
from casewatch.checks.fields import COMMON, Role
from casewatch.checks.values.flat_log import FlatLog, Proposal, thinned
from casewatch.checks.values.tables import ANY, DIFFERENT, ENTRY, FIXED, KNOWN, SAME, TIME, WITHIN
from casewatch.samples import numbered

_SAMPLE = 400  # cases, which show a relation that nearly always holds
_COMPARISONS = 400_000  # an activity, to show that two values are equal less often than by chance
_NEARLY_ALL = 1 - MOST_BROKEN
_CLEAR = 3  # one count is clearly more than another if it is so many times as large
_DEADLINE_CASES = 100
_LEAST_SPREAD = 1.25
_STRAYS = 0.001  # of cases, which may lie in the gap below a deadline


def propose_relations(log: FlatLog) -> Iterator[Proposal]:
    known = {column: _known_values(log, column) for column in log.having(Role.CATEGORY)}
    settled = log.settled
    for at, activity in enumerate(log.activities.tolist()):
        events = log.reaching(at)
        sample = thinned(events, _SAMPLE)
        readings, before = log.readings[sample], log.before(sample)
        present = np.count_nonzero(~np.isnan(readings), axis=0)
        kept, carried = _agreement(readings, before), np.count_nonzero(readings == before, axis=0)
        # A value that is only carried along has had its other rules where it was set.
        fresh = [column for column in log.roles if FEWEST_CASES <= present[column] > carried[column] / (1 - COMMON)]
        varied = [column for column in log.roles if _varies(readings[:, column])]
        yield from (Proposal(SAME, activity, one, ANY, one) for one in varied if kept[one] >= _NEARLY_ALL)
        for column in fresh:
            if (entries := known.get(column)) is not None and len(own := entries[entries["table"] == activity]):
                yield Proposal(KNOWN, activity, column, entries=own)
        fresh = [column for column in fresh if column in varied]
        yield from _fixed(log, activity, events, fresh)
        sample = thinned(events, max(_COMPARISONS // (len(fresh) * len(log.activities) or 1), _SAMPLE))
        telling = _telling(before[:, settled], readings[:, fresh])
        for column, shares in zip(fresh, telling.T, strict=True):
            yield from _compared(log, activity, sample, column, settled[shares.argmax()] if settled else None)
        yield from _deadline(log, activity, thinned(events, _COMPARISONS // len(log.activities)))


def _varies(values: Floats) -> bool:
    """Where nearly all cases have one value, any two fields agree and any field fixes it."""
    values = values[~np.isnan(values)]
    return len(values) >= FEWEST_CASES and np.unique_counts(values).counts.max() < _NEARLY_ALL * len(values)


def _agreement(values: Floats, others: Floats) -> Floats:
    """By column, the share of equal ones among the pairs that have both, or NaN if those are few."""
    both = np.count_nonzero(~(np.isnan(values) | np.isnan(others)), axis=0)
    return np.asarray(np.count_nonzero(values == others, axis=0) / np.where(both >= FEWEST_CASES, both, np.nan))


def _telling(keys: Floats, values: Floats) -> Floats:
    """[column of keys, column of values]: how often two rows with the same key have the same value."""
    shares = np.zeros((keys.shape[1], values.shape[1]))
    for at, order in enumerate(np.argsort(keys, axis=0, kind="stable").T if values.size else ()):
        twins = np.flatnonzero(np.diff(keys[order, at]) == 0)
        shares[at] = _agreement(values[order[twins]], values[order[twins + 1]])
    return np.nan_to_num(shares)


def _known_values(log: FlatLog, column: int) -> Records | None:
    """Each activity's values, if nearly every value is either common there or unique. `table` is the activity."""
    traces, codes = log.traces, log.readings[:, column]
    present = ~np.isnan(codes)
    keys, of_event = numbered(traces.activities[present].astype(np.int64) << 32 | codes[present].astype(np.int64))
    pairs = distinct(of_event << 32 | log.cases[present])
    cases = np.bincount(pairs >> 32)
    rare = (cases > 1) & (cases < COMMON * log.support[keys >> 32])
    if len(distinct(pairs[rare[pairs >> 32]] & 0xFFFF_FFFF)) > COMMON / 4 * len(traces):
        return None  # a long tail of values, which goes on among those that are yet to be seen
    entries = np.zeros(len(keys), ENTRY)
    entries["table"], entries["key"], entries["cases"] = keys >> 32, keys & 0xFFFF_FFFF, cases
    return entries[cases > 1]


def _fixed(log: FlatLog, activity: int, events: Ints, columns: list[int]) -> Iterator[Proposal]:
    """For each column, the one that tells its value in the most cases."""
    best: dict[int, tuple[int, int, Records]] = {}
    sample, sources = thinned(events, 2 * _SAMPLE), log.having(Role.CATEGORY, Role.CASE_KEY)
    telling = _telling(log.latest[sample][:, sources], log.readings[sample][:, columns]) >= _NEARLY_ALL
    for source, column in ((sources[one], columns[other]) for one, other in np.argwhere(telling).tolist()):
        if column != source:
            entries = _table(log.latest[events, source], log.readings[events, column])
            if (gain := entries["agreeing"].sum() - len(entries)) > best.get(column, (0,))[0]:
                best[column] = gain, source, entries
    for column, (_, source, entries) in best.items():
        yield Proposal(FIXED, activity, column, ANY, source, entries=entries)


def _table(keys: Floats, values: Floats) -> Records:
    """The keys whose cases clearly agree on a value, if nearly all do."""
    order = np.lexsort((values, keys))
    order = order[~np.isnan(keys + values)[order]]
    keys, values = keys[order], values[order]
    firsts = np.flatnonzero(run_starts(keys) | run_starts(values))
    entries = np.zeros(len(firsts), ENTRY)
    entries["key"], entries["value"] = keys[firsts], values[firsts]
    entries["agreeing"] = np.diff(firsts, append=len(keys))
    entries["cases"] = np.bincount(entries["key"], entries["agreeing"])[entries["key"]]
    entries = entries[entries["agreeing"] >= _CLEAR * np.maximum(entries["cases"] - entries["agreeing"], 1)]
    cases, others = entries["cases"], entries["cases"] - entries["agreeing"]
    # Faults strike keys alike. Exceptions that gather at one key are a second value that it may have.
    elsewhere = (others.sum() - others) / np.maximum(cases.sum() - cases, 1)
    entries = entries[others <= _CLEAR * (1 + elsewhere * cases)]
    # Picking the keys that happen to agree would make a rule of any two fields.
    repeated = np.bincount(keys.astype(np.int64))
    repeated = repeated[repeated > _CLEAR]
    most_keys = np.count_nonzero(entries["cases"] > _CLEAR) >= (1 - _CLEAR * COMMON) * len(repeated)
    most_cases = entries["cases"].sum() >= _NEARLY_ALL * repeated.sum()
    # A few cases may share a value by habit, unless each key has its own. A key that so many have is a placeholder.
    own_values = len(distinct(entries["value"])) >= _NEARLY_ALL * len(entries)
    telling = (own_values | (entries["agreeing"] >= FEWEST_CASES)) & (_CLEAR * entries["cases"] < repeated.sum())
    return np.compress(most_keys & most_cases & telling, entries)


def _compared(log: FlatLog, activity: int, events: Ints, column: int, grouping: int | None) -> Iterator[Proposal]:
    """With the same field at each earlier activity, and a number with the other numbers."""
    values, earlier = log.readings[events, column, None], log.earlier(events)
    others = np.where(earlier >= 0, log.readings[earlier, column], np.nan)
    agreement = _agreement(values, others)
    if (agreement >= _NEARLY_ALL).any():
        gain = np.count_nonzero(values == others, axis=0) * (agreement >= np.nanmax(agreement) - COMMON / 4)
        yield Proposal(SAME, activity, column, log.activities[gain.argmax()], column)
    elif log.roles[column] is Role.NUMBER:
        sources = [source for source in log.having(Role.NUMBER) if source != column]
        for source in np.compress(_agreement(values, log.before(events)[:, sources]) >= _NEARLY_ALL, sources):
            yield Proposal(SAME, activity, column, ANY, source)
    if column in log.people and len(apart := np.flatnonzero(agreement < COMMON)):
        present = ~np.isnan(values[:, 0])
        groups = np.zeros(len(events)) if grouping is None else log.latest[events, grouping]
        avoided = _avoided(values[present, 0], others[present][:, apart], groups[present])
        yield from (Proposal(DIFFERENT, activity, column, other, column) for other in log.activities[apart[avoided]])


def _avoided(values: Floats, earlier: Floats, groups: Floats) -> Bools:
    """By column of `earlier`: whether chance cannot be why only a few values equal it.

    Either they would be many more, or the two steps are done by different people and they would be far fewer. Chance
    depends on who could have done the step, such as the managers of the case's own department: hence the groups.
    """
    codes, others, within = (np.nan_to_num(one + 1).astype(np.int64) for one in (values[:, None], earlier, groups))
    equal = np.count_nonzero(others == codes, axis=0)

    def chance(group: Ints) -> Floats:
        """Summed over the events: the share of the others in its group that have its earlier value."""
        pairs, counts = np.unique_counts(group[:, None] << 32 | codes)
        keys = group[:, None] << 32 | others
        at = pairs.searchsorted(keys).clip(max=len(pairs) - 1)
        alike = counts[at] * (pairs[at] == keys) - (others == codes)
        return np.asarray((1 / np.maximum(np.bincount(group)[group] - 1, 1)) @ alike)

    expected = np.maximum(chance(within), chance(np.zeros_like(within)))
    shunned = (expected >= _CLEAR * equal) & (expected - equal > _CLEAR * np.sqrt(expected))
    # One person who belongs to both groups is no fault.
    busiest = np.array([np.bincount(own[own == codes[:, 0]]).max(initial=0) for own in others.T])
    return np.asarray(shunned | ((equal >= _CLEAR * np.maximum(expected, 1)) & (2 * busiest <= equal)))


def _deadline(log: FlatLog, activity: int, events: Ints) -> Iterator[Proposal]:
    """From the earlier activity that best tells when this one comes, if those times have a clear upper edge.

    The time since the step just before is the timing check's.
    """
    times, earlier = log.readings[:, TIME], log.earlier(events)
    counts = np.count_nonzero(earlier >= 0, axis=0)
    adjacent = np.count_nonzero(earlier == events[:, None] - 1, axis=0) > (1 - COMMON) * counts
    distant = np.flatnonzero((counts >= max(_DEADLINE_CASES, len(events) / 2)) & ~adjacent)
    earlier, counts = earlier[:, distant], counts[distant]
    elapsed = np.where(earlier >= 0, times[events, None] - times[earlier], np.nan)
    median, usual = _median_and_usual(elapsed, counts)
    spread = np.maximum(usual / np.maximum(median, 1), _LEAST_SPREAD)  # a ratio, as durations vary in proportion
    limits = usual * spread**2
    near, beyond = (np.count_nonzero(elapsed > edge, axis=0) for edge in (usual * spread, limits))
    clear = (median > 0) & (spread <= _CLEAR) & (near - beyond <= _STRAYS * counts + beyond / 2)
    # Where the time only counts the steps, a case is long and not late.
    clear &= np.less(*_median_and_usual(elapsed / (events[:, None] - earlier), counts))
    # Where many cases wait for one moment, such as a nightly job, the wait is no deadline. It varies with the start.
    starts = np.where(earlier >= 0, times[earlier], np.nan)
    first_half = starts <= _median_and_usual(starts, counts)[0]
    quick = np.count_nonzero(first_half & (elapsed <= median), axis=0) / np.count_nonzero(first_half, axis=0)
    clear &= np.abs(quick - np.count_nonzero(elapsed <= median, axis=0) / counts) <= MOST_BROKEN
    clear &= _CLEAR * limits < np.ptp(times)  # a window that is not much longer holds only the quick cases
    if clear.any():
        best = np.where(clear, limits - median, np.inf).argmin()
        yield Proposal(WITHIN, activity, TIME, log.activities[distant[best]], low=median[best], high=limits[best])


def _median_and_usual(durations: Floats, counts: Ints) -> tuple[Floats, Floats]:
    """By column, which holds so many besides NaN: the median, and the longest but for an uncommon few."""
    ascending, columns = np.sort(durations, axis=0), np.arange(len(counts))
    return ascending[counts // 2, columns], ascending[((1 - COMMON) * counts).astype(np.int64), columns]
