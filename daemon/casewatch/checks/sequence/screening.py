"""Finds the single steps that are surprising enough for their open case to be weighed."""

from casewatch.arrays import Bools, Floats, Ints, Records
from casewatch.checks.sequence.matrix import ONCE, PAD, START, TWICE, UNKNOWN, after, symbol_of
from casewatch.checks.sequence.memo import step_probability
from casewatch.checks.sequence.mixture import quick_probability
from casewatch.checks.sequence.workspace import (
    Mixture,
    StepArrays,
)
from casewatch.kernels import AHEAD, lean_kernel, prefetch


@lean_kernel
def screen(
    mixture: Mixture, memo: Records, edges: Floats, steps: StepArrays, done: Ints, matrix: Ints, suspect: Bools
) -> None:
    """`done` holds each slot's two bit sets. The matrix's values before the previous event must be UNKNOWN."""
    variables = mixture.variables
    slots, positions, missing_start, activities = steps.slots, steps.positions, steps.missing_start, steps.activities
    values, numbers, previous_numbers = steps.values, steps.numbers, steps.previous_numbers
    width = len(variables)
    for step in range(len(slots)):
        prefetch(done, slots[min(step + AHEAD, len(slots) - 1)])
        slot, position = slots[step], positions[step]
        before = UNKNOWN if missing_start[step] else START
        if position == 0:
            done[slot, ONCE] = done[slot, TWICE] = UNKNOWN if missing_start[step] else 0
        for back in range(4):
            matrix[PAD - back, 0] = activities[step, back] if back <= position else before
        matrix[PAD, width + ONCE], matrix[PAD, width + TWICE] = done[slot, ONCE], done[slot, TWICE]
        done[slot, ONCE], done[slot, TWICE] = after(
            matrix[PAD, 0], variables[0].known, done[slot, ONCE], done[slot, TWICE]
        )
        for column in range(1, width):
            variable = variables[column]
            field = variable.field
            matrix[PAD, column] = symbol_of(variable, edges, values[step, 0, field], numbers[step, field])
            previous = symbol_of(variable, edges, values[step, 1, field], previous_numbers[step, field])
            matrix[PAD - 1, column] = previous if position else before
        surprising = False
        for column in range(width):
            variable = variables[column]
            surprising |= variable.closed and matrix[PAD, column] >= variable.known
            found = (
                quick_probability(mixture, matrix, PAD, column)
                if column
                else step_probability(mixture, memo, matrix, PAD)
            )
            surprising |= found < variable.gate
            if surprising:
                break
        suspect[step] = surprising
