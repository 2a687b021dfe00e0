"""Adds a case to the counts or takes it out again, so that learning can judge each case by the others."""

from casewatch.arrays import Ints
from casewatch.checks.sequence.matrix import PAD, UNKNOWN
from casewatch.checks.sequence.mixture import NO_KEY, context_of, echo_of, find, pair_of, surroundings
from casewatch.checks.sequence.tables import CHANGES, KEEP, RECALL, SIBLING
from casewatch.checks.sequence.workspace import (
    Mixture,
)
from casewatch.kernels import part, small

# Weights are multiples of 1 / WEIGHT_STEPS, which 32-bit counts add and subtract exactly.
WEIGHT_STEPS = 32


@small
def _rare(count: float) -> float:
    return max(1.0 - abs(count - 1.0), 0.0)


@part
def tally(mixture: Mixture, matrix: Ints, stop: int, weight: float, end_weight: float) -> int:
    """Count the matrix's case, or uncount it with negative weights. Returns the number of new entries."""
    variables, models, table = mixture.variables, mixture.models, mixture.table
    added = 0
    for column in range(len(variables)):
        variable = variables[column]
        if variable.first_model == variable.model_stop:
            continue
        for row in range(PAD, stop + 1):
            symbol, share = matrix[row, column], weight if row < stop else end_weight
            if symbol == UNKNOWN or share == 0:
                continue
            around = surroundings(variables, matrix, row, column)
            kept = symbol == matrix[row - 1, column]
            for at in range(variable.first_model, variable.model_stop):
                model = models[at]
                key, uses = context_of(variables, model, around, matrix, row), model.uses
                same_sibling = matrix[row, model.sibling] == matrix[row - 1, model.sibling]
                if key == NO_KEY or (uses & CHANGES and kept and (same_sibling or not uses & SIBLING)):
                    continue
                echo = echo_of(uses, matrix, row, column) if uses & (KEEP | RECALL) else 0.0
                if echo < 0:
                    continue
                context = table[find(table, key)]
                added += context.key == NO_KEY
                context.key = key
                if uses & (KEEP | RECALL):
                    context.count += share * (echo > 0)
                    context.kinds += share * (echo == 0)
                    continue
                key = pair_of(key, symbol & variable.mask)
                pair = table[find(table, key)]
                added += pair.key == NO_KEY
                old, new = pair.count, pair.count + share
                pair.key, pair.count = key, new
                context.count += share
                context.kinds += min(new, 1.0) - min(old, 1.0)
                context.rare += _rare(new) - _rare(old)
    return added
