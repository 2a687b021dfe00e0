"""Tries the repairs around a case's surprises, and adds up how well each kind of fault explains it.

A repair's mass is the probability that the fault turns the repaired case into the one seen, times the repaired case's
probability, over the seen case's probability.
"""

from casewatch.arrays import Codes, Floats, Ints, Records
from casewatch.checks.sequence.edits import HIDDEN, HUGE, cell_gain, steps_gain, values_gain
from casewatch.checks.sequence.matrix import ABSENT, ONCE, PAD, TWICE, UNKNOWN, after, is_far_out
from casewatch.checks.sequence.memo import step_probability
from casewatch.checks.sequence.shapes import BLOCK, CROWDING, DISTANCE, INSERTED_SIZES, LONG_GAP, MOVES, PASSED, SIZES
from casewatch.checks.sequence.tables import CHOICES, FAULTS, INSERT, MOVE, REPLACE, REWORK, SKIP, SWAP, VALUE
from casewatch.checks.sequence.workspace import (
    FaultModel,
    Mixture,
    Row,
    Workspace,
)
from casewatch.kernels import part, small, wide

LONGEST_PLAN = BLOCK + DISTANCE

_OUTLIER = 8.0  # a wrong number is this much likelier to be far out than in any one ordinary interval
_NEGLIGIBLE = 0.02  # of the best repair so far


@small
def _keep(found: Row, state: Records, mass: float, start: int, middle: int, stop: int, plan: Ints) -> None:
    found.mass += mass
    if mass > found.best:
        found.best, found.start, found.middle, found.stop = mass, start, middle, stop
        found.first, found.second, found.third = plan[0, 1], plan[1, 1], plan[2, 1]
        state[0].floor = max(state[0].floor, mass * _NEGLIGIBLE)


@part
def _attempt(
    mixture: Mixture, workspace: Workspace, found: Row, prior: float, start: int, middle: int, stop: int, size: int
) -> None:
    state = workspace.state
    prior /= state[0].places
    gain = steps_gain(mixture, workspace, start, stop, size, state[0].floor / (prior * state[0].slack))
    if gain > 0:
        mass = prior * gain * values_gain(mixture, workspace, start, stop, size, state[0].floor / (prior * gain))
        _keep(found, state, mass, start, middle, stop, workspace.plan)


@part
def _skips(mixture: Mixture, workspace: Workspace, successors: Codes, found: Row, prior: float, row: int) -> None:
    """Every short run of likely steps that could stand before `row`, depth first."""
    matrix, trial, plan = workspace.matrix, workspace.trial, workspace.plan
    width, known = len(mixture.variables), mixture.variables[0].known
    if matrix[row - 1, 0] == UNKNOWN or matrix[row, 0] == UNKNOWN:
        return
    # A longer gap: whatever follows it is taken as it comes.
    plan[0, 0], plan[0, 1] = HIDDEN, UNKNOWN
    _attempt(mixture, workspace, found, prior * LONG_GAP, row, 1, row, 1)
    # The plan's later rows hold the search's stack: the next choice, and the run's probability in millionths.
    depth, plan[BLOCK, 0], plan[BLOCK, 1] = 0, 0, 1_000_000
    while depth >= 0:
        before = plan[depth - 1, 1] if depth else matrix[row - 1, 0]
        choice = plan[BLOCK + depth, 0]
        activity = successors[max(before, -1) + 1, choice] if choice < CHOICES and before < known else -1
        if activity < 0:
            depth -= 1
            continue
        plan[BLOCK + depth, 0] += 1
        plan[depth, 0], plan[depth, 1] = HIDDEN, activity
        once, twice = matrix[row, width + ONCE], matrix[row, width + TWICE]
        for at in range(-3, depth + 1):
            trial[PAD + at, 0] = plan[at, 1] if at >= 0 else matrix[row + at, 0]
            if 0 <= at < depth:
                once, twice = after(plan[at, 1], known, once, twice)
        trial[PAD + depth, width + ONCE], trial[PAD + depth, width + TWICE] = once, twice
        run = wide(plan[BLOCK + depth, 1] * step_probability(mixture, workspace.memo, trial, PAD + depth))
        if run < (2_000, 10_000, 50_000)[depth]:
            continue
        _attempt(mixture, workspace, found, prior * SIZES[depth + 1], row, depth + 1, row, depth + 1)
        if depth + 1 < BLOCK:
            depth += 1
            plan[BLOCK + depth, 0], plan[BLOCK + depth, 1] = 0, run


@part
def _extras(mixture: Mixture, workspace: Workspace, found: Records, priors: Floats, start: int, stop: int) -> None:
    """The rows `start:stop` as steps that do not belong: foreign ones, or repeats of earlier ones."""
    variables = mixture.variables
    matrix, probabilities, plan, state = workspace.matrix, workspace.probabilities, workspace.plan, workspace.state
    size, blind, seen = stop - start, 1.0, 1.0
    for row in range(start, stop):
        for column in range(1, len(variables)):
            blind *= 1.0 if matrix[row, column] == UNKNOWN else variables[column].uniform / probabilities[row, column]
            seen *= probabilities[row, column]
    # A foreign step's values are picked blindly or look natural. A repeat's are copies or look natural.
    foreign = priors[INSERT] * INSERTED_SIZES[size] * variables[0].uniform ** size * (0.5 + 0.5 * min(blind, HUGE))
    repeated, original = 0.0, 0
    for source in range(start - size, max(start - size - DISTANCE, PAD - 1), -1):
        steps = copies = True
        for at in range(size):
            steps &= matrix[source + at, 0] == matrix[start + at, 0]
        if steps:
            for at in range(size):
                for column in range(1, len(variables)):
                    copies &= matrix[source + at, column] == matrix[start + at, column]
            gap = 0.4 if source + size == start else 0.6 / (DISTANCE - 1)
            repeated += (
                priors[REWORK]
                / BLOCK
                * gap
                * CROWDING[min(max(wide(state[0].places) - size, 2), len(CROWDING) - 1)]
                * (0.5 + 0.5 * copies / max(seen, 1 / HUGE))
            )
            original = max(original, source)
    prior = (foreign + repeated) / state[0].places
    gain = steps_gain(mixture, workspace, start, stop, 0, state[0].floor / (prior * state[0].slack))
    if gain > 0:
        gain *= values_gain(mixture, workspace, start, stop, 0, 0.0) / state[0].places
        _keep(found[INSERT], state, foreign * gain, start, start, stop, plan)
        _keep(found[REWORK], state, repeated * gain, start, original, stop, plan)


@small
def _may_follow(successors: Codes, before: int, activity: int) -> bool:
    """False only if the usual successors are all listed, and `activity` is not among them."""
    if before == UNKNOWN or before + 1 >= len(successors) or activity < 0:
        return True
    listed = successors[max(before, -1) + 1]
    found = listed[CHOICES - 1] >= 0
    for choice in range(CHOICES):
        found |= listed[choice] == activity
    return bool(found)


@part
def _is_ordered(faults: FaultModel, matrix: Ints, start: int, middle: int, stop: int) -> bool:
    """Whether the order of the two blocks matters: some step of one is not parallel to some step of the other."""
    rows, ordered = faults.parallel_rows, False
    for earlier in range(start, middle):
        for later in range(middle, stop):
            first, second = matrix[earlier, 0], matrix[later, 0]
            known = min(first, second) >= 0 and max(first, second) < len(rows)
            ordered |= first != second and not (known and faults.parallel[rows[first], rows[second]])
    return ordered


@part
def _reorderings(
    mixture: Mixture, workspace: Workspace, faults: FaultModel, found: Records, priors: Floats, row: int
) -> None:
    """Two neighbouring blocks, or two distant steps, that changed places with one of their seams at `row`."""
    matrix, plan, state, successors = workspace.matrix, workspace.plan, workspace.state, faults.successors
    heat = workspace.heat
    crowding = CROWDING[min(wide(state[0].places) - 1, len(CROWDING) - 1)]
    for front in range(1, DISTANCE + 1):
        for back in range(1, (DISTANCE if front <= BLOCK else BLOCK) + 1):
            for seam in range(3):
                start = row - (0, front, front + back)[seam]
                middle, stop = start + front, start + front + back
                if start < PAD or stop > state[0].stop:
                    continue
                if (seam > 0 and heat[start] < 0) or (seam > 1 and heat[middle] < 0):
                    continue  # it was tried from that row
                state[0].slack = abs(heat[start] * heat[middle] * heat[stop])
                before, first, last = matrix[start - 1, 0], matrix[start, 0], matrix[stop - 1, 0]
                if _may_follow(successors, before, matrix[middle, 0]) and _may_follow(successors, last, first):
                    changed = False
                    for at in range(front + back):
                        source = middle + at if at < back else start + at - back
                        plan[at, 0], plan[at, 1] = source, matrix[source, 0]
                        changed |= matrix[source, 0] != matrix[start + at, 0]
                    if changed and _is_ordered(faults, matrix, start, middle, stop):
                        prior = priors[MOVE] * crowding * MOVES[front, back]
                        _attempt(mixture, workspace, found[MOVE], prior, start, middle, stop, front + back)
                if front > 1 or back == 1 or first == last or not _may_follow(successors, before, last):
                    continue
                if _is_ordered(faults, matrix, start, middle, stop) or _is_ordered(
                    faults, matrix, start, stop - 1, stop
                ):
                    for at in range(back + 1):
                        source = stop - 1 if at == 0 else start if at == back else start + at
                        plan[at, 0], plan[at, 1] = source, matrix[source, 0]
                    prior = priors[SWAP] * crowding * PASSED[back - 1]
                    _attempt(mixture, workspace, found[SWAP], prior, start, stop - 1, stop, back + 1)


@part
def search(mixture: Mixture, workspace: Workspace, faults: FaultModel, priors: Floats, found: Records) -> None:
    """Fill `found` with each fault's mass and best repair."""
    variables = mixture.variables
    matrix, probabilities, plan, state = workspace.matrix, workspace.probabilities, workspace.plan, workspace.state
    last, width, successors, heat = state[0].stop, len(variables), faults.successors, workspace.heat
    for fault in range(FAULTS):
        found[fault].fault, found[fault].mass, found[fault].best = fault, 0.0, 0.0
    # The cheap kinds come first: a good repair raises the floor under the rest.
    for row in range(PAD, last):
        if heat[row] > 0 and heat[row + 1] > 0:
            continue
        filled = 0
        for column in range(1, width):
            filled += matrix[row, column] > ABSENT
        for column in range(1, width):
            if matrix[row, column] != UNKNOWN and probabilities[row, column] < 0.5:
                gain, plan[0, 1] = cell_gain(mixture, workspace, row, column)
                prior = priors[VALUE] * variables[column].uniform / (state[0].places * max(filled, 1))
                prior *= _OUTLIER if is_far_out(variables[column], matrix[row, column]) else 1.0
                _keep(found[VALUE], state, prior * gain, row, column, row + 1, plan)
    for row in range(PAD, last + 1):
        for stop in range(row + 1, min(row + BLOCK, last) + 1):
            hot = False
            for at in range(row, stop + 1):
                hot |= heat[at] < 0
            if hot and stop - row < last - PAD:
                state[0].slack = abs(heat[stop])
                _extras(mixture, workspace, found, priors, row, stop)
        if heat[row] < 0 or (row < last and heat[row + 1] < 0):
            state[0].slack = abs(heat[row])
            _skips(mixture, workspace, successors, found[SKIP], priors[SKIP], row)
            before = matrix[row - 1, 0]
            for choice in range(CHOICES if row < last and before != UNKNOWN and before < variables[0].known else 0):
                plan[0, 0], plan[0, 1] = row, successors[max(before, -1) + 1, choice]
                if plan[0, 1] >= 0 and plan[0, 1] != matrix[row, 0]:
                    prior = priors[REPLACE] * variables[0].uniform
                    _attempt(mixture, workspace, found[REPLACE], prior, row, row, row + 1, 1)
    for row in range(PAD, last + 1):
        if heat[row] < 0:
            _reorderings(mixture, workspace, faults, found, priors, row)
