"""How much likelier a case becomes under one repair.

A repair of the steps replaces the rows `start:stop` of the sheet by a plan: for each new row, the row that gives its
values (or HIDDEN) and its activity. Only the rows near it are scored again.
"""

from typing import Any

from casewatch.arrays import Ints
from casewatch.checks.sequence.memo import step_chance
from casewatch.checks.sequence.mixture import chance, quick_chance
from casewatch.checks.sequence.sheet import ABSENT, END, ONCE, PAD, PLACE, TWICE, UNKNOWN, after
from casewatch.kernels import part, small

HIDDEN = -1  # a step that was skipped, whose values nobody knows
HUGE = 1e30  # no factor exceeds it, so that their products stay finite
HORIZON = 6  # rows after a repair whose step is scored again


@small
def step_or_cut(mixture: Any, desk: Any, sheet: Ints, row: int) -> float:
    """An end may also be a case that was closed before its end."""
    cut: float = desk[4][0].cut
    return step_chance(mixture, desk[5], sheet, row) + (cut if sheet[row, 0] == END else 0.0)


@small
def steps_gain(mixture: Any, desk: Any, start: int, stop: int, size: int, floor: float) -> float:
    """The factor by which the plan's first `size` rows raise the chance of the steps, or 0 if below `floor`."""
    variables = mixture[0]
    sheet, chances, trial, plan, state, _ = desk
    width, last = len(variables), min(stop + HORIZON, state[0].stop + 1)
    for row in range(start, min(stop + 1, state[0].stop)):
        if sheet[row, width + PLACE] == sheet[row + 1, width + PLACE]:
            return 0.0  # an earlier repair put this step in
    ahead = 1.0  # the old chance of the rows still to be scored; the new one is at most 1
    for row in range(start, last):
        ahead *= chances[row, 0]
    gain = 1.0 / ahead
    for back in range(1, 4):
        trial[PAD - back, 0] = sheet[start - back, 0]
    once, twice = sheet[start, width + ONCE], sheet[start, width + TWICE]
    for at in range(size + last - stop):
        row = stop + at - size
        if at >= size + 3 and once == sheet[row, width + ONCE] and twice == sheet[row, width + TWICE]:
            for unchanged in range(row, last):
                gain *= chances[unchanged, 0]
            break
        activity = plan[at, 1] if at < size else sheet[row, 0]
        trial[PAD + at, 0], trial[PAD + at, width + ONCE], trial[PAD + at, width + TWICE] = activity, once, twice
        gain *= step_or_cut(mixture, desk, trial, PAD + at)
        if gain < floor:
            return 0.0
        once, twice = after(activity, variables[0].known, once, twice)
    return gain


@part
def values_gain(mixture: Any, desk: Any, start: int, stop: int, size: int) -> float:
    """The factor by which the plan raises the chance of the values of the events that it keeps."""
    sheet, chances, trial, plan, state, _ = desk
    width = len(mixture[0])
    for back in range(1, PAD + 1):
        for column in range(width):
            trial[PAD - back, column] = sheet[start - back, column]
    gain, before, unsettled = 1.0, start - 1, 0
    for at in range(size + min(2, state[0].stop - stop)):
        row = plan[at, 0] if at < size else stop + at - size
        trial[PAD + at, 0] = plan[at, 1] if at < size else sheet[row, 0]
        for column in range(1, width):
            trial[PAD + at, column] = UNKNOWN if row == HIDDEN else sheet[row, column]
        if row != before + 1 or trial[PAD + at, 0] != sheet[row, 0]:
            unsettled = 2
        if row != HIDDEN and unsettled > 0:
            for column in range(1, width):
                ratio = quick_chance(mixture, trial, PAD + at, column) / chances[row, column]
                # A hidden step may be where the value changed, so a loss here is no argument against it.
                gain *= max(ratio, 0.7) if before == HIDDEN else ratio
        before, unsettled = row, unsettled - 1
    return min(gain, HUGE)


@small
def _reach(mixture: Any, desk: Any, row: int, column: int, dependants: int) -> float:
    """The factor by which the sheet's present symbol in this cell has changed the cells that depend on it."""
    sheet, chances, _, _, state, _ = desk
    gain = 1.0
    for other in range(column, len(mixture[0])):
        if other == column or dependants >> other % 63 & 1:
            for later in range(row + (other == column), min(row + (3 if other == column else 2), state[0].stop)):
                gain *= chance(mixture, sheet, later, other) / chances[later, other]
    return gain


@part
def cell_gain(mixture: Any, desk: Any, row: int, column: int) -> tuple[float, int]:
    """The factor that the case gains if the cell really held something else, and the likeliest guess at what.

    The values of the neighbouring events are tried one by one, and all others together as UNKNOWN.
    """
    variables, experts, _, _ = mixture
    sheet, chances, _, _, _, _ = desk
    dependants = 0
    for other in range(column + 1, len(variables)):
        for at in range(variables[other].first_expert, variables[other].expert_stop):
            dependants |= (experts[at].sibling == column) << other % 63
    seen, left = sheet[row, column], 1.0 - chances[row, column]
    total, best, guess = 0.0, 0.0, UNKNOWN
    for attempt in range(3):
        symbol = UNKNOWN if attempt == 2 else sheet[row - 1 + 2 * attempt, column]
        if attempt < 2 and (symbol <= ABSENT or symbol == seen or (attempt and symbol == sheet[row - 1, column])):
            continue
        sheet[row, column] = symbol
        own = chance(mixture, sheet, row, column) if attempt < 2 else max(left, 0.0)
        left -= own
        gain = own * _reach(mixture, desk, row, column, dependants)
        total += gain
        if gain > best:
            best, guess = gain, symbol
    sheet[row, column] = seen
    return min(total / chances[row, column], HUGE), guess
