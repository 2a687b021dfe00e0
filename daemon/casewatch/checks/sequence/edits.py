"""How much likelier a case becomes under one repair.

A repair of the steps replaces the rows `start:stop` of the matrix by a plan: for each new row, the row that gives its
values (or HIDDEN) and its activity. Only the rows near it are scored again.
"""

from casewatch.arrays import Ints
from casewatch.checks.sequence.matrix import ABSENT, END, ONCE, PAD, PLACE, TWICE, UNKNOWN, after
from casewatch.checks.sequence.memo import step_probability, values_place
from casewatch.checks.sequence.mixture import probability
from casewatch.checks.sequence.workspace import (
    Mixture,
    Workspace,
)
from casewatch.kernels import part, small

HIDDEN = -1  # a step that was skipped, whose values nobody knows
HUGE = 1e30  # no factor exceeds it, so that their products stay finite
_LEAST_SLACK = 4.0  # for the rows that follow a seam
HORIZON = 6  # rows after a repair whose step is scored again


@small
def step_or_cut(mixture: Mixture, workspace: Workspace, matrix: Ints, row: int) -> float:
    """An end may also be a case that was closed before its end."""
    cut: float = workspace.state[0].cut
    return step_probability(mixture, workspace.memo, matrix, row) + (cut if matrix[row, 0] == END else 0.0)


@small
def steps_gain(mixture: Mixture, workspace: Workspace, start: int, stop: int, size: int, floor: float) -> float:
    """The factor by which the plan's first `size` rows raise the probability of the steps, or 0 if below `floor`."""
    variables = mixture.variables
    matrix, probabilities, trial, plan, state = (
        workspace.matrix,
        workspace.probabilities,
        workspace.trial,
        workspace.plan,
        workspace.state,
    )
    width, last = len(variables), min(stop + HORIZON, state[0].stop + 1)
    for row in range(start, min(stop + 1, state[0].stop)):
        if matrix[row, width + PLACE] == matrix[row + 1, width + PLACE]:
            return 0.0  # an earlier repair put this step in
    ahead = 1.0  # the old probability of the rows still to be scored; the new one is at most 1
    for row in range(start, last):
        ahead *= probabilities[row, 0]
    gain = 1.0 / ahead
    for back in range(1, 4):
        trial[PAD - back, 0] = matrix[start - back, 0]
    once, twice = matrix[start, width + ONCE], matrix[start, width + TWICE]
    for at in range(size + last - stop):
        row = stop + at - size
        if at >= size + 3 and once == matrix[row, width + ONCE] and twice == matrix[row, width + TWICE]:
            for unchanged in range(row, last):
                gain *= probabilities[unchanged, 0]
            break
        activity = plan[at, 1] if at < size else matrix[row, 0]
        trial[PAD + at, 0], trial[PAD + at, width + ONCE], trial[PAD + at, width + TWICE] = activity, once, twice
        gain *= step_or_cut(mixture, workspace, trial, PAD + at)
        if gain < floor:
            return 0.0
        once, twice = after(activity, variables[0].known, once, twice)
    return gain


@part
def values_gain(mixture: Mixture, workspace: Workspace, start: int, stop: int, size: int, floor: float) -> float:
    """The factor by which the plan raises the probability of the values of the events that it keeps.

    It is 0 once the rows still to be scored cannot be expected to bring it up to `floor`.
    """
    matrix, probabilities, trial, plan, state = (
        workspace.matrix,
        workspace.probabilities,
        workspace.trial,
        workspace.plan,
        workspace.state,
    )
    width = len(mixture.variables)
    if width == 1:
        return 1.0
    for back in range(1, PAD + 1):
        for column in range(width):
            trial[PAD - back, column] = matrix[start - back, column]
    gain, slack, before, unsettled = 1.0, state[0].slack, start - 1, 0
    for at in range(size + min(2, state[0].stop - stop)):
        row = plan[at, 0] if at < size else stop + at - size
        trial[PAD + at, 0] = plan[at, 1] if at < size else matrix[row, 0]
        for column in range(1, width):
            trial[PAD + at, column] = UNKNOWN if row == HIDDEN else matrix[row, column]
        if row != before + 1 or trial[PAD + at, 0] != matrix[row, 0]:
            unsettled = 2
        if row != HIDDEN and unsettled > 0:
            place = values_place(mixture, workspace, trial, PAD + at)
            for column in range(1, width):
                ratio = workspace.remembered[place, column] / probabilities[row, column]
                # A hidden step may be where the value changed, so a loss here is no argument against it.
                gain *= max(ratio, 0.7) if before == HIDDEN else ratio
            if unsettled == 2:
                slack = max(slack / abs(workspace.heat[row]), _LEAST_SLACK)
                if gain * slack < floor:
                    return 0.0
        before, unsettled = row, unsettled - 1
    return min(gain, HUGE)


@small
def _reach(mixture: Mixture, workspace: Workspace, row: int, column: int, dependants: int) -> float:
    """The factor by which the matrix's present symbol in this cell has changed the cells that depend on it."""
    matrix, probabilities, state = workspace.matrix, workspace.probabilities, workspace.state
    gain = 1.0
    for other in range(column, len(mixture.variables)):
        if other == column or dependants >> other % 63 & 1:
            for later in range(row + (other == column), min(row + (3 if other == column else 2), state[0].stop)):
                gain *= probability(mixture, matrix, later, other) / probabilities[later, other]
    return gain


@part
def cell_gain(mixture: Mixture, workspace: Workspace, row: int, column: int) -> tuple[float, int]:
    """The factor that the case gains if the cell really held something else, and the likeliest guess at what.

    The values of the neighbouring events are tried one by one, and all others together as UNKNOWN.
    """
    variables, models = mixture.variables, mixture.models
    matrix, probabilities = workspace.matrix, workspace.probabilities
    dependants = 0
    for other in range(column + 1, len(variables)):
        for at in range(variables[other].first_model, variables[other].model_stop):
            dependants |= (models[at].sibling == column) << other % 63
    seen, left = matrix[row, column], 1.0 - probabilities[row, column]
    total, best, guess = 0.0, 0.0, UNKNOWN
    for attempt in range(3):
        symbol = UNKNOWN if attempt == 2 else matrix[row - 1 + 2 * attempt, column]
        if attempt < 2 and (symbol <= ABSENT or symbol == seen or (attempt and symbol == matrix[row - 1, column])):
            continue
        matrix[row, column] = symbol
        own = probability(mixture, matrix, row, column) if attempt < 2 else max(left, 0.0)
        left -= own
        gain = own * _reach(mixture, workspace, row, column, dependants)
        total += gain
        if gain > best:
            best, guess = gain, symbol
    matrix[row, column] = seen
    return min(total / probabilities[row, column], HUGE), guess
