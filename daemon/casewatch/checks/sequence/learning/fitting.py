"""Learns what normal cases look like from cases of which up to half are not.

Each round counts the cases by how normal they seemed in the last, fits the context models, and weighs every case
against the counts of the others.
"""

from dataclasses import replace

import numpy as np

from casewatch.arrays import Codes, Floats, Ints, Records, distinct
from casewatch.cases.traces import Traces, offsets_of
from casewatch.checks.sequence.census import census_of
from casewatch.checks.sequence.learning import priors as estimates
from casewatch.checks.sequence.learning.contexts import candidates, fit
from casewatch.checks.sequence.learning.copies import Copies
from casewatch.checks.sequence.learning.counts import count
from casewatch.checks.sequence.learning.usual import Usual
from casewatch.checks.sequence.learning.variables import Fields, plan_fields
from casewatch.checks.sequence.scorer import Scorer, arrays_of
from casewatch.checks.sequence.scoring import Evidence, EvidenceFindings
from casewatch.checks.sequence.tables import EvidenceTables, Priors, empty_tables
from casewatch.checks.sequence.workspace import (
    CaseArrays,
)

_ROUNDS = 4  # at most
_SETTLED = 0.002  # after a smaller mean change in the cases' weights, another round would learn the same
# A larger log is learned from an even sample of its cases.
_MOST_EVENTS, _MOST_CELLS, _FEWEST_CASES = 60_000, 600_000, 200
_MOST_ENTRIES = 200_000  # of 20 bytes
_NO_PAIRS = np.zeros((0, 2), np.int32)


def learn_evidence(traces: Traces, parallel: Codes = _NO_PAIRS) -> tuple[EvidenceTables, EvidenceFindings]:
    """The tables, and the findings for the same cases, each judged as if it had been left out."""
    if not len(traces):
        tables = empty_tables()
        return tables, Evidence(tables).examine(traces)
    events = len(traces.activities)
    share = min(_MOST_EVENTS / events, _MOST_CELLS / events / (1 + traces.values.shape[1]))
    sampled = _evenly(len(traces), max(share, _FEWEST_CASES / len(traces)))
    while isinstance(learned := _learn(traces.take(sampled), parallel), float):
        sampled = sampled[_evenly(len(sampled), learned)]
    tables, own_weighings, own_repairs = learned
    for field in tables.variables["field"][1:][tables.variables["closed"][1:] > 0]:
        tables.attribute_notes[traces.vocabulary.fields[field]] += "; a new value alerts, since new values are rare"
    tables = replace(tables, census=census_of(traces))
    weighings, repairs = own_weighings, own_repairs
    evidence = Evidence(tables)
    if len(sampled) < len(traces):
        others = np.delete(np.arange(len(traces)), sampled)
        places, (weighings, repairs) = np.argsort(np.append(sampled, others)), evidence.weigh(traces.take(others))
        weighings, repairs = np.append(own_weighings, weighings)[places], np.concatenate((own_repairs, repairs))[places]
    _mark_novelties(traces, tables.variables, weighings)
    return tables, evidence.findings(traces, weighings, repairs)


def _evenly(cases: int, share: float) -> Ints:
    return distinct(np.linspace(0, cases - 1, max(int(cases * min(share, 1)), 1)).round().astype(np.int64))


def _learn(traces: Traces, parallel: Codes) -> tuple[EvidenceTables, Records, Records] | float:
    """The tables with each case's weighing and repairs or, if they would be too large, the share of cases to keep."""
    fields, cases = plan_fields(traces), arrays_of(traces)
    variables, priors = fields.variables, estimates.first_priors(traces)
    models = [candidates(fields, traces.offsets, column) for column in range(len(variables))]
    usual, alike = Usual(traces, fields), Copies(traces, variables)
    weights = np.ones((len(traces), 2))
    for turn in range(_ROUNDS):
        # The first round prunes the context models, so it can count for all of them together only afterwards.
        counts = _count(fields, models, cases, weights) if turn else None
        for column, own in enumerate(models):
            models[column], variables["usual"][column] = fit(fields, cases, alike, weights, column, own, counts)
        table = _count(fields, models, cases, weights) if counts is None else counts
        if (entries := np.count_nonzero(table["count"] > 0)) > _MOST_ENTRIES and len(traces) > 1:
            return 0.8 * _MOST_ENTRIES / int(entries)
        by_event = np.repeat(weights[:, 0], traces.lengths)
        tables = replace(_tabulate(fields, models, priors, usual, by_event), parallel=parallel)
        weighings, repairs = Scorer(tables, table).weigh(cases, np.arange(len(traces)), weights)
        # Where nothing sets a normal core apart, more rounds would only wear the counts thin.
        unstructured = not turn and estimates.is_unstructured(weighings, traces.lengths)
        if unstructured or turn == _ROUNDS - 1:
            break
        before, (priors, weights) = weights, estimates.reweigh(traces, priors, weighings, all_counted=not turn)
        if turn and np.abs(weights - before).mean() < _SETTLED:
            break
    counted, (keys, values) = table[table["count"] > 0], usual.keys_and_values(by_event)
    tables = replace(tables, entries=counted[np.argsort(counted["key"])], usual_keys=keys, usual_values=values)
    return estimates.with_limits(tables, weighings, unstructured), weighings, repairs


def _joined(variables: Records, models: list[Records]) -> tuple[Records, Records]:
    """All the context models in one array, and the variables with their places in it."""
    variables, offsets = variables.copy(), offsets_of(np.array([len(own) for own in models]))
    variables["first_model"], variables["model_stop"] = offsets[:-1], offsets[1:]
    return variables, np.concatenate(models)


def _count(fields: Fields, models: list[Records], cases: CaseArrays, weights: Floats) -> Records:
    return count(*_joined(fields.variables, models), fields.edges, cases, weights)


def _tabulate(fields: Fields, models: list[Records], priors: Priors, usual: Usual, weights: Floats) -> EvidenceTables:
    """As much of the tables as weighing needs. `weights` has one entry an event."""
    variables, all_models = _joined(fields.variables, models)
    variables["gate"] = estimates.gates(variables, models)
    return replace(
        empty_tables(),
        variables=variables,
        models=all_models,
        edges=fields.edges,
        successors=usual.successors(weights),
        settled=usual.settled(weights),
        priors=priors,
        attribute_notes=fields.notes,
    )


def _mark_novelties(traces: Traces, variables: Records, weighings: Records) -> None:
    """A symbol that only one case has would have been new to a model without that case."""
    cases = traces.owners
    for column in np.flatnonzero(variables["closed"])[::-1].tolist():
        codes = traces.values[:, variables["field"][column]] if column else traces.activities
        events = np.flatnonzero(codes >= 0)
        first, last = np.zeros((2, codes.max(initial=0) + 1), np.int64)
        first[codes[events[::-1]]], last[codes[events]] = events[::-1], events
        lone = first[distinct(codes[events])]
        lone = np.sort(lone[cases[lone] == cases[last[codes[lone]]]])[::-1]
        weighings["novel_place"][cases[lone]] = lone - traces.offsets[cases[lone]]
        weighings["novel_column"][cases[lone]] = column
