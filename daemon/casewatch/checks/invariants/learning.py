"""Finds the invariants of a log: it lists the rules that may hold, counts them, and weighs those that do."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from casewatch.arrays import Codes, Floats, Ints, Records, distinct
from casewatch.cases.traces import Traces
from casewatch.checks.confidence import FEWEST_CASES, MOST_BROKEN, Breaches, weigh
from casewatch.checks.fields import COMMON
from casewatch.checks.invariants import tables as kinds
from casewatch.checks.invariants.tables import ABSENCE, NO_TERM, RULE, InvariantTables
from casewatch.checks.invariants.templates import MOST_COUNTED, evaluate, index_of

_MOST_ACTIVITIES = 128  # the commonest have rules of every kind. The rest can only be rare
_NEARLY_ALL = 0.95
_TRIAL_CASES = 400


def learn_invariants(traces: Traces) -> tuple[InvariantTables, Floats, Breaches]:
    """The tables, and each rule's held-out score with its breaches in the traces."""
    terms, counts = _terms(traces)
    tables = InvariantTables(terms, _candidates(terms, counts))
    if len(traces) > 2 * _TRIAL_CASES:  # most candidates fail plainly, which a sample shows at less cost
        sample = traces.take(np.arange(0, len(traces), len(traces) // _TRIAL_CASES))
        applied, broken, _ = evaluate(index_of(tables), sample, listing=False)
        doubt = 3 * np.sqrt(MOST_BROKEN * applied)
        tables = _only(tables, (broken <= MOST_BROKEN * applied + doubt) | (tables.rules["kind"] == ABSENCE))
    applied, broken, _ = evaluate(index_of(tables), traces, listing=False)
    applied[tables.rules["kind"] == ABSENCE] = len(traces)
    tables.rules["applied"], tables.rules["broken"] = applied, broken
    tables = _only(tables, (broken <= MOST_BROKEN * applied) & (applied >= FEWEST_CASES))

    rules = tables.rules
    outcome = evaluate(index_of(tables), traces)._replace(applied=rules["applied"].astype(np.int64))
    rules["score"], held_out = weigh(outcome, rules["kind"].astype(np.int64), traces)
    kept = (held_out > 0) & ~((rules["kind"] == ABSENCE) & np.isin(rules["subject"], _usual_somewhere(counts)))
    return _only(tables, kept), held_out[kept], outcome.breaches.of_rules(kept)


def _only(tables: InvariantTables, chosen: Records) -> InvariantTables:
    return replace(tables, rules=tables.rules[chosen])


def _terms(traces: Traces) -> tuple[Codes, Codes]:
    """As in the tables, and how often each case has each of the common terms."""
    size, cases = len(traces.vocabulary.activities), traces.owners
    support = np.bincount(distinct(cases * size + traces.activities) % size, minlength=size)
    ranks = np.argsort(np.argsort(-support, kind="stable"))
    width = min(int(np.count_nonzero(support)), _MOST_ACTIVITIES)
    cells = cases * (width + 1) + np.minimum(ranks, width)[traces.activities]
    counts = np.bincount(cells, minlength=len(traces) * (width + 1)).reshape(-1, width + 1)[:, :width].astype(np.int32)
    choices = _choices(_together(counts))
    choice_by_rank = np.full(size + 1, NO_TERM)
    for term, members in enumerate(choices, 1):
        choice_by_rank[members] = term
    ranks = np.append(ranks, size)
    terms = np.column_stack((1 + len(choices) + ranks, choice_by_rank[ranks])).astype(np.int32)
    of_choices = [counts[:, members].sum(axis=1) for members in choices]
    return terms, np.column_stack((np.zeros(len(traces)), *of_choices, counts)).astype(np.int32)


def _together(counts: Codes) -> Ints:
    """[term, term]: the cases that have both."""
    present = (counts > 0).astype(np.float32)
    return (present.T @ present).astype(np.int64)


def _usual_somewhere(counts: Codes) -> Ints:
    """The terms that belong to a small but ordinary branch, and are no rarity there."""
    together = _together(counts)
    support = together.diagonal()
    branches = support >= max(COMMON * len(counts), FEWEST_CASES)
    within = (together >= _NEARLY_ALL * support[:, None]) & (together > MOST_BROKEN * support)
    return np.flatnonzero((within & branches).any(axis=1))


def _choices(together: Ints) -> list[list[int]]:
    """Activities that exclude each other, and of which the cases with some other activity have one."""
    support = together.diagonal()
    exclusive = together <= (1 - _NEARLY_ALL) * np.minimum.outer(support, support)
    free, choices = np.ones(len(support), np.bool_), []
    for first in np.flatnonzero(support >= FEWEST_CASES).tolist():
        members, joinable = [first], free & exclusive[first] & free[first]
        while joinable.any():
            members.append(int(joinable.argmax()))
            joinable &= exclusive[members[-1]]
        shares = together[:, members] / support[:, None]
        chooses = (shares.sum(axis=1) >= 1 - MOST_BROKEN) & (shares.max(axis=1) < _NEARLY_ALL * shares.sum(axis=1))
        chooses[members] = False
        if (chooses & (support >= FEWEST_CASES)).any():
            choices.append(members)
            free[members] = False
    return choices


def _candidates(terms: Codes, counts: Codes) -> Records:
    together = _together(counts)
    support = together.diagonal()
    common = np.flatnonzero(support >= FEWEST_CASES)
    choice = np.full(terms.max() + 1, NO_TERM)
    choice[terms[:, 0]] = terms[:, 1]
    a, b = (side.ravel() for side in np.meshgrid(common, common))
    a, b = (side[(a != b) & (choice[a] != b) & (choice[b] != a)] for side in (a, b))
    share = together[a, b] / support[a]
    implied, met = share >= 1 - MOST_BROKEN, together[a, b] >= FEWEST_CASES
    # A choice may join steps from different places, whose order with others says nothing of each.
    implied &= ~np.isin(a, choice)
    met &= ~(np.isin(a, choice) | np.isin(b, choice))
    rarer = (support[a] < support[b]) | ((support[a] == support[b]) & (a < b))
    repeats = np.count_nonzero(counts > 1, axis=0) >= COMMON * support
    usual = np.array([np.median(own[own > 0]) for own in counts.T[common]], np.int32).clip(max=MOST_COUNTED - 1)
    fixed = (usual > 1) & (np.count_nonzero(counts[:, common] == usual, axis=0) >= (1 - MOST_BROKEN) * support[common])
    pairs = {
        kinds.NOT_TOGETHER: rarer & (share <= MOST_BROKEN),
        kinds.PRECEDENCE: implied,
        kinds.FIRST_AFTER: met,
        kinds.NOT_AFTER: met,
        kinds.RESPONSE: implied,
        kinds.EQUAL_COUNTS: met & rarer & repeats[a] & repeats[b],
    }
    rules = np.concatenate(
        [
            _rules(ABSENCE, terms[:, 0], 0),
            _rules(kinds.EXISTENCE, 0, common),
            _rules(kinds.AT_MOST, common, usual),
            _rules(kinds.AT_MOST, common, usual + 1),
            _rules(kinds.AT_LEAST, common[fixed], usual[fixed]),
            *(_rules(kind, a[chosen], b[chosen]) for kind, chosen in pairs.items()),
        ]
    )
    return rules[np.lexsort((rules["kind"], rules["subject"]))]


def _rules(kind: int, subjects: ArrayLike, others: ArrayLike) -> Records:
    rules = np.zeros(np.broadcast(subjects, others).size, RULE)
    rules["kind"], rules["subject"], rules["other"] = kind, subjects, others
    return rules
