"""Marks the single steps that are surprising enough for their open case to be weighed."""

from typing import Any

from casewatch.arrays import Bools, Floats, Ints
from casewatch.checks.sequence.memo import step_chance
from casewatch.checks.sequence.mixture import quick_chance
from casewatch.checks.sequence.sheet import ONCE, PAD, START, TWICE, UNKNOWN, after, symbol_of
from casewatch.kernels import AHEAD, lean_kernel, prefetch


@lean_kernel
def watch(mixture: Any, memo: Any, edges: Floats, steps: Any, done: Ints, sheet: Ints, marks: Bools) -> None:
    """`done` holds each slot's two bit sets. The sheet's values before the previous event must be UNKNOWN."""
    variables = mixture[0]
    slots, positions, missing_start, activities, values, numbers, previous_numbers = steps
    width = len(variables)
    for step in range(len(slots)):
        prefetch(done, slots[min(step + AHEAD, len(slots) - 1)])
        slot, position = slots[step], positions[step]
        before = UNKNOWN if missing_start[step] else START
        if position == 0:
            done[slot, ONCE] = done[slot, TWICE] = UNKNOWN if missing_start[step] else 0
        for back in range(4):
            sheet[PAD - back, 0] = activities[step, back] if back <= position else before
        sheet[PAD, width + ONCE], sheet[PAD, width + TWICE] = done[slot, ONCE], done[slot, TWICE]
        done[slot, ONCE], done[slot, TWICE] = after(
            sheet[PAD, 0], variables[0].known, done[slot, ONCE], done[slot, TWICE]
        )
        for column in range(1, width):
            variable = variables[column]
            field = variable.field
            sheet[PAD, column] = symbol_of(variable, edges, values[step, 0, field], numbers[step, field])
            previous = symbol_of(variable, edges, values[step, 1, field], previous_numbers[step, field])
            sheet[PAD - 1, column] = previous if position else before
        marked = False
        for column in range(width):
            variable = variables[column]
            marked |= variable.closed and sheet[PAD, column] >= variable.known
            found = quick_chance(mixture, sheet, PAD, column) if column else step_chance(mixture, memo, sheet, PAD)
            marked |= found < variable.gate
        marks[step] = marked
