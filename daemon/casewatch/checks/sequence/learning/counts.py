"""Counts weighted cases, and reports what each context model would have said about a case without it."""

import numpy as np

from casewatch.arrays import Floats, Ints, Records, Singles
from casewatch.checks.sequence.counting import tally
from casewatch.checks.sequence.matrix import PAD, UNKNOWN, load, new_matrix
from casewatch.checks.sequence.mixture import hash_table, prediction, surroundings
from casewatch.checks.sequence.tables import ENTRY, record
from casewatch.checks.sequence.workspace import (
    CaseArrays,
    Mixture,
)
from casewatch.kernels import lean_kernel

NONE_SETTLED = np.zeros((0, 0), np.int32)
PREDICTION = 5  # the numbers that `prediction` returns
# A cell's doubt is the log count of the surest context model that gave it a probability below _WRONG.
CELL = record([("weight", "f4"), ("copies", "f4"), ("doubt", "f4")])
_WRONG = 0.02


def count(variables: Records, models: Records, edges: Floats, cases: CaseArrays, weights: Floats) -> Records:
    """The hash table of the cases. `weights` holds each one's weight, and the weight of its end."""
    longest = int(np.diff(cases.offsets).max())
    matrix, table = new_matrix(longest, len(variables)), np.zeros(0, ENTRY)
    case = 0
    while case < len(weights):
        entries = table[table["key"] != 0]
        table = hash_table(entries, max(2 * (longest + 1) * len(models), len(entries), 8_000))
        case = _count(
            Mixture(variables, models, table, NONE_SETTLED), edges, cases, weights, case, len(entries), matrix
        )
    return table


@lean_kernel
def _count(
    mixture: Mixture, edges: Floats, cases: CaseArrays, weights: Floats, first: int, used: int, matrix: Ints
) -> int:
    """Returns the first case for which the table may have no room."""
    variables, models, table = mixture.variables, mixture.models, mixture.table
    for case in range(first, len(weights)):
        if weights[case, 0] == 0:
            continue
        stop = load(variables, edges, cases, case, matrix)
        if used + 2 * (stop - PAD + 1) * len(models) > len(table) // 2:
            return case
        used += tally(mixture, matrix, stop, weights[case, 0], weights[case, 1])
    return len(weights)


def narrowed(variables: Records, models: Records, columns: list[int]) -> tuple[Records, Records]:
    """Only these variables, since a narrow matrix is quicker to fill. The context models are those of the last."""
    variables, models = variables[columns], models.copy()
    variables["first_model"] = variables["model_stop"] = 0
    variables["model_stop"][-1] = len(models)
    models["sibling"] = np.searchsorted(columns, models["sibling"])
    return variables, models


def left_out(
    variables: Records, models: Records, table: Records, edges: Floats, cases: CaseArrays, weights: Floats, copies: Ints
) -> tuple[Singles, Records]:
    """For a `narrowed` variable, in the cases that have copies: predictions as [cell, model, PREDICTION], and CELLs."""
    lengths = np.diff(cases.offsets)[copies > 0]
    most = int(lengths.sum()) + len(lengths)
    predictions, cells = np.empty((most, len(models), PREDICTION), np.float32), np.empty(most, CELL)
    mixture = Mixture(variables, models, table, NONE_SETTLED)
    matrix = new_matrix(int(lengths.max()), len(variables))
    filled = _left_out(mixture, edges, cases, weights, copies, matrix, predictions, cells)
    return predictions[:filled], cells[:filled]


@lean_kernel
def _left_out(
    mixture: Mixture,
    edges: Floats,
    cases: CaseArrays,
    weights: Floats,
    copies: Ints,
    matrix: Ints,
    out: Singles,
    cells: Records,
) -> int:
    variables, models = mixture.variables, mixture.models
    column, cell = len(variables) - 1, 0
    for case in range(len(weights)):
        if weights[case, 0] == 0 or copies[case] == 0:
            continue
        stop = load(variables, edges, cases, case, matrix)
        tally(mixture, matrix, stop, -weights[case, 0], -weights[case, 1])
        for row in range(PAD, stop + 1):
            if matrix[row, column] == UNKNOWN:
                continue
            around, doubt = surroundings(variables, matrix, row, column), np.float32(0)
            for at in range(len(models)):
                said = prediction(mixture, models[at], around, matrix, row, column)
                doubt = max(doubt, said[2] * np.float32(said[0] < np.float32(_WRONG)))
                for part in range(PREDICTION):
                    out[cell, at, part] = said[part]
            noted = cells[cell]
            noted.weight, noted.copies, noted.doubt = weights[case, 0 if row < stop else 1], copies[case], doubt
            cell += 1
        tally(mixture, matrix, stop, weights[case, 0], weights[case, 1])
    return cell
