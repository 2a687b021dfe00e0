"""Finds behaviours whose share of cases has changed by a large factor, and has stayed so.

Counts by block propose candidates. The cases themselves must then show that the change is no burst and no artefact of
closing order, and River's ADWIN must find a change in them.
"""

from dataclasses import dataclass

import numpy as np

from casewatch.arrays import Bools, Floats, Ints
from casewatch.incidents.behaviours import ORDER, VALUE, kinds_of
from casewatch.incidents.history import BLOCK, History

_RECENT_BLOCKS = (4, 6, 10, 16)  # a rarer behaviour takes longer to show
_FEWEST_BEFORE = 100  # cases
_FEWEST_SHOWING = 10
_LEAST_SHARE = 0.05
_RISE = 8  # times
_STARK = 20  # times. Behaviour that only fades sets off no case alerts, so it must all but stop
# Smaller factors will do if the share moves far.
_FAIR_RISE, _FAIR_SHIFT = 6, 0.15
_WIDE_FACTOR, _WIDE_SHIFT = 3, 0.4
# People and codes come and go more freely than steps do: a value counts if it is quite new, or a main one.
_NEW_VALUE_SHARE, _MAIN_VALUE_SHARE = 0.1, 0.5
_OPEN_FIELD = 0.03  # new values a case
_LEAST_DURATIONS = 0.3  # a change must have lasted this part of a long case
_LEAST_EVIDENCE = 15.0  # a log likelihood ratio: about one chance in twenty million
_LEAST_SUPPORT = 6.0  # enough to count beside a behaviour that has the evidence
_BURST = 64  # the middle 80% of a behaviour's cases must span more cases than this
_ADWIN_DELTA = 0.05


@dataclass(frozen=True, slots=True)
class Shift:
    slot: int
    before: float  # shares of cases
    after: float
    evidence: float


@dataclass(frozen=True, slots=True)
class Change:
    shifts: list[Shift]
    first_case: int  # in the history: where the new process most likely begins


def find_change(history: History, watching_since: int) -> Change | None:
    """`watching_since` is about when the first cases that we saw had started."""
    blocks = len(history.blocks)
    recents = np.array([recent for recent in _RECENT_BLOCKS if (blocks - recent) * BLOCK >= _FEWEST_BEFORE])
    if not len(recents):
        return None
    slots, running = history.common(_FEWEST_SHOWING)
    before = running[blocks - recents - 1]
    cases_after = BLOCK * recents[:, None]
    evidence = _evidence(slots, before, blocks * BLOCK - cases_after, running[-1] - before, cases_after)
    for recent, row in zip(recents.tolist(), evidence, strict=True):
        if row.max(initial=0) >= _LEAST_EVIDENCE:
            change = _confirmed(history, slots[row >= _LEAST_SUPPORT], (blocks - recent) * BLOCK, watching_since)
            if change is not None:
                return change
    return None


def _evidence(slots: Ints, before: Ints, cases_before: Ints | int, after: Ints, cases_after: Ints | int) -> Floats:
    """How surely each share has changed, or 0 where the shift is too small to matter."""
    was, now = before / cases_before, after / cases_after
    low, high = np.minimum(was, now), np.maximum(was, now)
    large = (high >= _LEAST_SHARE) & ((now >= _RISE * was) | (was >= _STARK * now))
    large |= (now >= _FAIR_RISE * was) & (now - was >= _FAIR_SHIFT)
    large |= (high >= _WIDE_FACTOR * low) & (high - low >= _WIDE_SHIFT)
    if not large.any():
        return np.zeros(large.shape)
    appeared = (now >= _STARK * was) & (now >= _NEW_VALUE_SHARE)
    large &= (kinds_of(slots) < VALUE) | appeared | (high >= _MAIN_VALUE_SHARE)
    return np.where(large, _likelihood_ratio(before, cases_before, after, cases_after), 0)


def _likelihood_ratio(before: Ints, cases_before: Ints | int, after: Ints, cases_after: Ints | int) -> Floats:
    """Of two shares against one, as a natural log."""
    together = _likelihood(before + after, cases_before + cases_after)
    return _likelihood(before, cases_before) + _likelihood(after, cases_after) - together


def _likelihood(showing: Ints, cases: Ints | int) -> Floats:
    others = cases - showing
    return showing * np.log(np.maximum(showing, 1) / cases) + others * np.log(np.maximum(others, 1) / cases)


def _confirmed(history: History, slots: Ints, cut: int, watching_since: int) -> Change | None:
    """Test candidates on the cases themselves. The recent ones start at `cut`."""
    starts, ends = history.times()
    lasted = 2 * np.diff(np.quantile(ends[cut:], [0.25, 0.75]))[0]
    if lasted < _LEAST_DURATIONS * history.duration or _draining(starts, ends, cut):
        return None
    shows = history.shows(slots)
    # The first cases to close are the short ones. Compare only with a time when long ones could have closed too.
    durations = (ends - starts)[cut:]
    longest = np.quantile(durations, 0.9)
    if (showing := shows[cut:].any(axis=1)).any():
        longest = max(longest, np.median(durations[showing]))
    first = int(np.count_nonzero(ends[:cut] < watching_since + longest))
    if cut - first < _FEWEST_BEFORE:
        return None
    for signal in _signals(history, slots, shows[first:], starts[first:], cut - first):
        if _adwin_detects(signal):
            begins = first + _change_point(signal)
            return Change(_shifts(history, first, begins), begins)
    return None


def _signals(history: History, slots: Ints, shows: Bools, starts: Ints, cut: int) -> list[Bools]:
    """Which cases show the surest lasting shift, pooled with those that moved the same way and alone; or nothing."""
    before, after = shows[:cut], shows[cut:]
    was, now = before.mean(axis=0), after.mean(axis=0)
    evidence = _evidence(slots, before.sum(axis=0), len(before), after.sum(axis=0), len(after))
    rose, start_ranks = now > was, starts.argsort(kind="stable").argsort()
    lasting = []
    for column in np.argsort(-evidence)[: np.count_nonzero(evidence >= _LEAST_SUPPORT)].tolist():
        side = np.s_[cut:] if rose[column] else np.s_[:cut]
        if _lasts(shows[side, column], start_ranks[side], min(was[column], now[column])):
            lasting.append(column)
    for column in lasting:
        if evidence[column] < _LEAST_EVIDENCE:
            break
        main = max(was[column], now[column]) >= _MAIN_VALUE_SHARE
        if main or not _everyday_turnover(history, int(slots[column]), len(after)):
            alike = [other for other in lasting if rose[other] == rose[column]]
            return [np.logical_or.reduce(shows[:, alike], axis=1), shows[:, column]]
    return []


def _shifts(history: History, first: int, begins: int) -> list[Shift]:
    """Once a change is certain, everything that moved with it."""
    slots, _ = history.common(_FEWEST_SHOWING // 2)
    shows = history.shows(slots)
    before, after = shows[first:begins], shows[begins:]
    evidence = _likelihood_ratio(before.sum(axis=0), len(before), after.sum(axis=0), len(after))
    was, now = before.mean(axis=0), after.mean(axis=0)
    moved = (evidence >= _LEAST_SUPPORT) & (np.maximum(was, now) >= 2 * np.minimum(was, now))
    moved[evidence.argmax()] = True
    now = after[-max(len(after) // 2, 2 * BLOCK) :].mean(axis=0)  # at first, cases of the old process still close
    return [
        Shift(*row) for row in zip(*(column[moved].tolist() for column in (slots, was, now, evidence)), strict=True)
    ]


def _everyday_turnover(history: History, slot: int, recent_cases: int) -> bool:
    """Whether the slot is a value of a field that brings new values all the time."""
    aspect = history.aspect(slot)
    return aspect != ORDER and history.novelty(aspect, BLOCK * len(history.blocks) - recent_cases) > _OPEN_FIELD


def _draining(starts: Ints, ends: Ints, cut: int) -> bool:
    """Whether new cases have stopped coming, which leaves only the long ones to close."""
    middle = (cut + len(ends)) // 2
    earlier, later = np.s_[max(0, 2 * cut - middle) : middle], np.s_[middle:]

    def advance(times: Ints) -> float:
        return float(np.quantile(times[later], 0.9) - np.quantile(times[earlier], 0.9))

    return advance(starts) < 0.4 * advance(ends)


def _lasts(shows: Bools, start_ranks: Ints, background: float) -> bool:
    """Whether the behaviour is spread through these cases, in the order that they closed and that they started.

    Strays that the `background` share would explain do not count, and neither does a behaviour that is ebbing.
    """
    places = np.flatnonzero(shows)
    quarters = np.bincount(places * 4 // len(shows), minlength=4)
    if quarters.min() == 0 or 3 * quarters[2:].sum() < len(places):
        return False
    edge = min(len(places) // 10 + round(background * len(shows)), len(places) // 4)
    return all(order[-1 - edge] - order[edge] > _BURST for order in (places, np.sort(start_ranks[places])))


def _adwin_detects(signal: Bools) -> bool:
    from river import drift  # slow to import, and a steady stream never comes this far

    adwin = drift.ADWIN(delta=_ADWIN_DELTA, clock=5, max_buckets=10)
    for shown in signal.tolist():
        adwin.update(shown)
        if adwin.drift_detected:
            return True
    return False


def _change_point(signal: Bools) -> int:
    """The split into two shares that explains the signal best."""
    running, cases = signal.cumsum(), np.arange(1, len(signal))
    return int(cases[_likelihood_ratio(running[:-1], cases, running[-1] - running[:-1], len(signal) - cases).argmax()])
