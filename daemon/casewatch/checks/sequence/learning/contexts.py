"""Chooses each variable's context models and fits their weights, by how well they predict held-out cases."""

import numpy as np
import xxhash
from numpy.lib.recfunctions import structured_to_unstructured

from casewatch.arrays import Floats, Ints, Records
from casewatch.checks.sequence.learning.copies import Copies
from casewatch.checks.sequence.learning.counts import count, left_out, narrowed
from casewatch.checks.sequence.learning.mixing import START, Panel
from casewatch.checks.sequence.learning.variables import Fields
from casewatch.checks.sequence.matrix import ABSENT
from casewatch.checks.sequence.tables import (
    ACTIVITY,
    CHANGES,
    CONTEXT_MODEL,
    DONE,
    DONE_TWICE,
    KEEP,
    LAST,
    PREVIOUS_ACTIVITY,
    PREVIOUS_VALUE,
    RECALL,
    SECOND_LAST,
    SIBLING,
    SIBLING_KEPT,
    THIRD_LAST,
)
from casewatch.checks.sequence.workspace import (
    CaseArrays,
)
from casewatch.samples import numbered

# The first two of the steps' context models and the first of a value's always stay: they answer when the others cannot.
_FOR_STEPS = (
    0,
    LAST,
    LAST | SECOND_LAST,
    LAST | SECOND_LAST | THIRD_LAST,
    DONE,
    DONE | DONE_TWICE,
    DONE | LAST,
    DONE | DONE_TWICE | LAST,
    DONE | LAST | SECOND_LAST,
    DONE | DONE_TWICE | LAST | SECOND_LAST | THIRD_LAST,
)
_FOR_FLEETING_VALUES = (
    CHANGES,
    KEEP,
    ACTIVITY,
    KEEP | ACTIVITY,
    KEEP | ACTIVITY | PREVIOUS_ACTIVITY,
    RECALL | ACTIVITY,
)
_FOR_VALUES = (
    *_FOR_FLEETING_VALUES,
    ACTIVITY | CHANGES,
    ACTIVITY | PREVIOUS_ACTIVITY,
    PREVIOUS_VALUE | CHANGES,
    ACTIVITY | PREVIOUS_VALUE,
    ACTIVITY | PREVIOUS_ACTIVITY | PREVIOUS_VALUE,
)
_STURDY_FOR_VALUES = (CHANGES, KEEP, ACTIVITY, ACTIVITY | CHANGES)
_WITH_A_SIBLING = (SIBLING | CHANGES, SIBLING | ACTIVITY, KEEP | SIBLING_KEPT)
_SIBLINGS, _SIBLINGS_TRIED, _SIBLING_EVENTS = 2, 16, 3_000
_PRICE = 0.005  # of a context model, in nats a cell
_SLOPES = ["bias", "by_count", "by_kinds", "by_rare"]


def candidates(fields: Fields, offsets: Ints, column: int) -> Records:
    if column == 0:
        choices = [(uses, 0) for uses in _FOR_STEPS]
    elif fields.fleeting[column]:
        choices = [(uses, 0) for uses in _FOR_FLEETING_VALUES]
    else:
        choices = [(uses, 0) for uses in _FOR_VALUES]
        choices += [(uses, sibling) for sibling in _siblings(fields, offsets, column) for uses in _WITH_A_SIBLING]
    seeds = [xxhash.xxh3_64_intdigest(f"{column} {choice}".encode()) for choice in choices]
    return np.array([(seed, *choice, *START) for seed, choice in zip(seeds, choices, strict=True)], CONTEXT_MODEL)


def fit(
    fields: Fields,
    cases: CaseArrays,
    alike: Copies,
    weights: Floats,
    column: int,
    models: Records,
    table: Records | None,
) -> tuple[Records, float]:
    """The context models with new weights, and the geometric mean of the probability that they give the variable.

    `table` holds their counts. Without one they are candidates, of which only the useful are returned.
    """
    columns, prune = sorted({0, *models["sibling"].tolist(), column}), table is None
    narrow, copies = narrowed(fields.variables, models, columns), alike.among(columns, weights)
    table = count(*narrow, fields.edges, cases, weights * copies[:, None]) if table is None else table
    sturdy = np.isin(models["uses"], _STURDY_FOR_VALUES) if column else models["uses"] < DONE
    predictions, cells = left_out(*narrow, table, fields.edges, cases, weights, copies)
    if not cells["weight"].any():
        return models[:2], 1.0
    panel = Panel(predictions, cells, fields.variables["uniform"][column], ~sturdy)
    slopes = panel.fit(structured_to_unstructured(models[_SLOPES], np.float64), 8 if prune else 4)
    # Each context model costs look-ups for every event, so it must earn more than luck would give it.
    price = 3 + _PRICE * panel.weights.sum()
    while prune:
        losses = panel.losses(slopes)
        losses[: 2 if column == 0 or (models["uses"][2:] & KEEP).any() else 1] = np.inf
        if losses.min() >= price:
            break
        kept = np.arange(len(models)) != losses.argmin()
        panel.keep(kept)
        models, slopes = models[kept], slopes[kept]
        slopes = panel.fit(slopes, 1) if losses.min() > 0.2 * price else slopes
    slopes = panel.fit(slopes, 3) if prune else slopes
    models = models.copy()
    for name, slope in zip(_SLOPES, slopes.T, strict=True):
        models[name] = slope
    return models, float(np.exp(panel.likelihood(slopes) / panel.weights.sum()))


def _siblings(fields: Fields, offsets: Ints, column: int) -> list[int]:
    """The earlier variables that best predict this one where it changes."""
    symbols = fields.symbols
    changed = np.append(True, symbols[1:, column] != symbols[:-1, column])
    changed[offsets[:-1]] = True
    rows = symbols[np.flatnonzero(changed & (symbols[:, column] > ABSENT))[:_SIBLING_EVENTS]]
    others = [other for other in range(1, column) if not fields.fleeting[other] and (rows[:, other] > ABSENT).any()]
    if len(others) <= _SIBLINGS:
        return others
    values, activities = rows[:, column], rows[:, 0]
    alone = _predicted(activities, values, float(fields.variables["uniform"][column]))
    gains = {
        other: max(np.log(_predicted(context, values, alone) / alone).sum() for context in contexts)
        for other in others[-_SIBLINGS_TRIED:]
        for contexts in [(rows[:, other], rows[:, other] << 20 | activities)]
    }
    return sorted(gains, key=lambda other: -gains[other])[:_SIBLINGS]


def _predicted(contexts: Ints, values: Ints, otherwise: Floats | float) -> Floats:
    """Each value's probability in its context, without itself."""
    context = numbered(contexts)[1]
    pair = numbered(context << 32 | values)[1]
    probabilities: Floats = (np.bincount(pair)[pair] - 1 + 2 * otherwise) / (np.bincount(context)[context] + 1)
    return probabilities
