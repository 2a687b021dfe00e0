"""How much the breach of a learned rule says against a case. The invariants and the values share it.

A breach is as surprising as it is rare: ln(cases to which the rule applied / cases that broke it). But a process
that has many slightly commoner exceptions also has many rare ones, and they are no faults. So the surprise is
reduced by the variety of the exceptions just below it. In a strict process with faults there are none: a gap.
"""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from casewatch.arrays import Bools, Floats, Ints
from casewatch.cases.traces import Traces
from casewatch.checks.fields import COMMON
from casewatch.checks.structure import is_structured

THRESHOLD = 4.3  # nats: one case in 74. Recurring failures lie above it, and what 2% of cases do below
FEWEST_CASES = 20  # to which a rule applies, for it to be looked at

_WINDOW = 2.0  # nats below a breach in which exceptions count as variety
_NEAREST = 1.5  # the weight of a form at the window's top, which falls to 0 at its bottom
_MOST_RELIEF = THRESHOLD + np.log(COMMON) + 0.1  # just enough for any rule with fewer than common exceptions
_CAUTION = 0.5  # the part of the threshold's rate that may be spent on rules that no case has broken
_MATURE = 500  # cases
_STEP = 0.1
_BELOW = 5  # levels under the threshold
_LEVELS = THRESHOLD + _STEP * np.arange(-_BELOW, 100)

MOST_BROKEN = float(np.exp(_WINDOW - _LEVELS[0]))  # a rule that is broken in a larger share has no part in any of this


class Breaches(NamedTuple):
    """In order of case. A case breaks a rule at most once."""

    cases: Ints
    rules: Ints
    events: Ints  # at which it became plain, or the end of the case

    def strongest(self, scores: Floats, count: int) -> Floats:
        """For each of so many cases, the highest score of a rule that it broke, or 0."""
        found = np.zeros(count)
        np.maximum.at(found, self.cases, scores[self.rules])
        return found

    def of_case(self, case: int) -> "Breaches":
        own = slice(bisect_left(self.cases.data, case), bisect_left(self.cases.data, case + 1))
        return Breaches(self.cases[own], self.rules[own], self.events[own])

    def of_rules(self, kept: Bools) -> "Breaches":
        """With the rules numbered anew."""
        own = kept[self.rules]
        return Breaches(self.cases[own], (np.cumsum(kept) - 1)[self.rules[own]], self.events[own])


class Outcome(NamedTuple):
    applied: Ints  # [rule]: cases
    broken: Ints
    breaches: Breaches


class Weights(NamedTuple):
    """By rule, and 0 for one that is not worth keeping."""

    scores: Floats  # for a new case
    held_out: Floats  # for one of the counted cases that broke it, as if that had been left out


def weigh(outcome: Outcome, families: Ints, traces: Traces) -> Weights:
    """`families` numbers the rules that are alike, from 0."""
    (applied, broken, breaches), cases = outcome, len(traces)
    surprises = np.log([(applied + 1) / (broken + 1), np.maximum(applied, 1) / np.maximum(broken, 1)])
    strongest = np.zeros((int(families.max(initial=0)) + 1, cases))
    np.maximum.at(strongest, (families[breaches.rules], breaches.cases), surprises[1, breaches.rules])
    variety = np.array([_variety(own) for own in strongest])
    variety += variety.mean(axis=0)  # a process that is loose in other ways is less to be trusted in this one
    variety[:, _BELOW:] = np.minimum.accumulate(variety[:, _BELOW:], axis=1)  # one gap anywhere below is enough
    scores = surprises - np.log1p(variety[families, np.maximum(_LEVELS.searchsorted(surprises) - 1, 0)] ** 2)

    # Faults of several forms often break the same rule. Those that alert anyway must not hide the others.
    alerting = breaches.strongest(scores[1], cases) > THRESHOLD
    unexplained = broken - np.bincount(breaches.rules[alerting[breaches.cases]], minlength=len(broken))
    scores += np.minimum(np.log((broken + 1) / (unexplained + 1)), _MOST_RELIEF) * (scores[1] <= THRESHOLD)
    if is_structured(traces):
        scores = np.maximum(scores, np.minimum(surprises, _unheard_of(outcome, cases)))
    scores -= 2 * max(np.log(_MATURE / cases), 0)  # a young stream has closed only its quick cases
    return Weights(*(scores.clip(0) * ((broken < COMMON * applied) & (applied >= FEWEST_CASES))))


def deviation_score(score: float) -> float:
    """In [0, 1], and a half at the threshold."""
    return round(1 / (1 + math.exp(THRESHOLD - score)), 4)


def held(applied: int, broken: int) -> str:
    """As in "3,988 of 4,000"."""
    return f"{applied - broken:,} of {applied:,}" if broken else f"all {applied:,}"


def _unheard_of(outcome: Outcome, cases: int) -> Floats:
    """For a rule that no other case broke: how seldom cases are the first to break one that is as well tried.

    That is Good and Turing's estimate. It lets a process trust such rules, however loose it is in other ways.
    """
    applied, broken, breaches = outcome
    tried = np.sort(breaches.strongest(np.where(broken == 1, applied, 0.0), cases))
    firsts = cases - tried.searchsorted(applied)
    scores = np.log(_CAUTION * cases / np.array([firsts + 1, np.maximum(firsts, 1)]))
    return np.asarray(scores * [broken == 0, broken <= 1])


def _variety(surprises: Floats) -> Floats:
    """The number of forms of exception in the window below each level, given each case's greatest surprise.

    A form that one case in k has gives each of them a surprise of ln k, so the mean of exp(surprise) counts it once.
    It weighs less the further below the level it lies, so that a few common forms do not hide a rare one.
    """
    ascending = np.sort(surprises)
    stops, starts = ascending.searchsorted(_LEVELS), ascending.searchsorted(_LEVELS - _WINDOW)
    forms, moments = (np.append(0, np.cumsum(np.exp(ascending) * factor)) for factor in (1, ascending))
    heights = moments[stops] - moments[starts] - (_LEVELS - _WINDOW) * (forms[stops] - forms[starts])
    return np.asarray(_NEAREST / _WINDOW * heights / np.maximum(stops, 1))
