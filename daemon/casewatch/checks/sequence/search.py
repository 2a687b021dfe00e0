"""Tries the repairs around a case's surprises, and adds up how well each kind of fault explains it.

A repair's mass is the chance that the fault turns the repaired case into the one seen, times the repaired case's
chance, over the seen case's chance.
"""

from typing import Any

import numpy as np

from casewatch.checks.sequence.edits import HIDDEN, HUGE, cell_gain, steps_gain, values_gain
from casewatch.checks.sequence.memo import step_chance
from casewatch.checks.sequence.shapes import BLOCK, CROWDING, DISTANCE, INSERTED_SIZES, LONG_GAP, MOVES, PASSED, SIZES
from casewatch.checks.sequence.sheet import ABSENT, ONCE, PAD, TWICE, UNKNOWN, after, is_far_out
from casewatch.checks.sequence.tables import CHOICES, FAULTS, INSERT, MOVE, REPLACE, REWORK, SKIP, SWAP, VALUE
from casewatch.kernels import part, small, wide

LONGEST_PLAN = BLOCK + DISTANCE

# The best repair of one kind. For MOVE, `start:middle` and `middle:stop` changed places. For REWORK, `middle` is the
# original of `start:stop`. For VALUE, `middle` is the column and `first` the guess. `first` to `third` are activities.
# `due` is the step that the repaired case has at `start`, and `share` its chance there.
REPAIR = np.dtype(
    [("mass", "f8"), ("best", "f8"), ("share", "f8")]
    + [(name, "i8") for name in ("fault", "start", "middle", "stop", "first", "second", "third", "due")]
)
STATE = np.dtype([("stop", "i8"), ("cut", "f8"), ("places", "f8"), ("floor", "f8"), ("slack", "f8")])
_OUTLIER = 8.0  # a wrong number is this much likelier to be far out than in any one ordinary interval
_NEGLIGIBLE = 0.02  # of the best repair so far


@small
def _keep(found: Any, state: Any, mass: float, start: int, middle: int, stop: int, plan: Any) -> None:
    found.mass += mass
    if mass > found.best:
        found.best, found.start, found.middle, found.stop = mass, start, middle, stop
        found.first, found.second, found.third = plan[0, 1], plan[1, 1], plan[2, 1]
        state[0].floor = max(state[0].floor, mass * _NEGLIGIBLE)


@part
def _attempt(mixture: Any, desk: Any, found: Any, prior: float, start: int, middle: int, stop: int, size: int) -> None:
    state = desk[4]
    prior /= state[0].places
    gain = steps_gain(mixture, desk, start, stop, size, state[0].floor / (prior * state[0].slack))
    if gain > 0:
        _keep(found, state, prior * gain * values_gain(mixture, desk, start, stop, size), start, middle, stop, desk[3])


@part
def _skips(mixture: Any, desk: Any, successors: Any, found: Any, prior: float, row: int) -> None:
    """Every short run of likely steps that could stand before `row`, depth first."""
    sheet, _, trial, plan, _, _ = desk
    width, known = len(mixture[0]), mixture[0][0].known
    if sheet[row - 1, 0] == UNKNOWN or sheet[row, 0] == UNKNOWN:
        return
    # A longer gap: whatever follows it is taken as it comes.
    plan[0, 0], plan[0, 1] = HIDDEN, UNKNOWN
    _attempt(mixture, desk, found, prior * LONG_GAP, row, wide(1), row, wide(1))
    # The plan's later rows hold the search's stack: the next choice, and the run's chance in millionths.
    depth, plan[BLOCK, 0], plan[BLOCK, 1] = 0, 0, 1_000_000
    while depth >= 0:
        before = plan[depth - 1, 1] if depth else sheet[row - 1, 0]
        choice = plan[BLOCK + depth, 0]
        activity = successors[max(before, -1) + 1, choice] if choice < CHOICES and before < known else -1
        if activity < 0:
            depth -= 1
            continue
        plan[BLOCK + depth, 0] += 1
        plan[depth, 0], plan[depth, 1] = HIDDEN, activity
        once, twice = sheet[row, width + ONCE], sheet[row, width + TWICE]
        for at in range(-3, depth + 1):
            trial[PAD + at, 0] = plan[at, 1] if at >= 0 else sheet[row + at, 0]
            if 0 <= at < depth:
                once, twice = after(plan[at, 1], known, once, twice)
        trial[PAD + depth, width + ONCE], trial[PAD + depth, width + TWICE] = once, twice
        run = wide(plan[BLOCK + depth, 1] * step_chance(mixture, desk[5], trial, PAD + depth))
        if run < (2_000, 10_000, 50_000)[depth]:
            continue
        _attempt(mixture, desk, found, prior * SIZES[depth + 1], row, depth + 1, row, depth + 1)
        if depth + 1 < BLOCK:
            depth += 1
            plan[BLOCK + depth, 0], plan[BLOCK + depth, 1] = 0, run


@part
def _extras(mixture: Any, desk: Any, found: Any, priors: Any, start: int, stop: int) -> None:
    """The rows `start:stop` as steps that do not belong: foreign ones, or repeats of earlier ones."""
    variables = mixture[0]
    sheet, chances, _, plan, state, _ = desk
    size, blind, seen = stop - start, 1.0, 1.0
    for row in range(start, stop):
        for column in range(1, len(variables)):
            blind *= 1.0 if sheet[row, column] == UNKNOWN else variables[column].uniform / chances[row, column]
            seen *= chances[row, column]
    # A foreign step's values are picked blindly or look natural. A repeat's are copies or look natural.
    foreign = priors[INSERT] * INSERTED_SIZES[size] * variables[0].uniform ** size * (0.5 + 0.5 * min(blind, HUGE))
    repeated, original = 0.0, 0
    for source in range(start - size, max(start - size - DISTANCE, PAD - 1), -1):
        steps = copies = True
        for at in range(size):
            steps &= sheet[source + at, 0] == sheet[start + at, 0]
        if steps:
            for at in range(size):
                for column in range(1, len(variables)):
                    copies &= sheet[source + at, column] == sheet[start + at, column]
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
    gain = steps_gain(mixture, desk, start, stop, wide(0), state[0].floor / (prior * state[0].slack))
    if gain > 0:
        gain *= values_gain(mixture, desk, start, stop, wide(0)) / state[0].places
        _keep(found[INSERT], state, foreign * gain, start, start, stop, plan)
        _keep(found[REWORK], state, repeated * gain, start, original, stop, plan)


@small
def _may_follow(successors: Any, before: int, activity: int) -> bool:
    """False only if the usual successors are all listed, and `activity` is not among them."""
    if before == UNKNOWN or before + 1 >= len(successors) or activity < 0:
        return True
    listed = successors[max(before, -1) + 1]
    found = listed[CHOICES - 1] >= 0
    for choice in range(CHOICES):
        found |= listed[choice] == activity
    return bool(found)


@part
def _reorderings(mixture: Any, desk: Any, successors: Any, found: Any, priors: Any, heat: Any, row: int) -> None:
    """Two neighbouring blocks, or two distant steps, that changed places with one of their seams at `row`."""
    sheet, _, _, plan, state, _ = desk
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
                before, first, last = sheet[start - 1, 0], sheet[start, 0], sheet[stop - 1, 0]
                if _may_follow(successors, before, sheet[middle, 0]) and _may_follow(successors, last, first):
                    changed = False
                    for at in range(front + back):
                        source = middle + at if at < back else start + at - back
                        plan[at, 0], plan[at, 1] = source, sheet[source, 0]
                        changed |= sheet[source, 0] != sheet[start + at, 0]
                    if changed:
                        prior = priors[MOVE] * crowding * MOVES[front, back]
                        _attempt(mixture, desk, found[MOVE], prior, start, middle, stop, front + back)
                if front == 1 and back > 1 and first != last and _may_follow(successors, before, last):
                    for at in range(back + 1):
                        source = stop - 1 if at == 0 else start if at == back else start + at
                        plan[at, 0], plan[at, 1] = source, sheet[source, 0]
                    prior = priors[SWAP] * crowding * PASSED[back - 1]
                    _attempt(mixture, desk, found[SWAP], prior, start, stop - 1, stop, back + 1)


@part
def search(mixture: Any, desk: Any, successors: Any, priors: Any, heat: Any, found: Any) -> None:
    """Fill `found` with each fault's mass and best repair.

    `heat` is, for each row, the most that its values may gain from a new neighbour, negated at the rows to search.
    """
    variables = mixture[0]
    sheet, chances, _, plan, state, _ = desk
    last, width = state[0].stop, len(variables)
    for fault in range(FAULTS):
        found[fault].fault, found[fault].mass, found[fault].best = fault, 0.0, 0.0
    # The cheap kinds come first: a good repair raises the floor under the rest.
    for row in range(PAD, last):
        if heat[row] > 0 and heat[row + 1] > 0:
            continue
        filled = 0
        for column in range(1, width):
            filled += sheet[row, column] > ABSENT
        for column in range(1, width):
            if sheet[row, column] != UNKNOWN and chances[row, column] < 0.5:
                gain, plan[0, 1] = cell_gain(mixture, desk, row, column)
                prior = priors[VALUE] * variables[column].uniform / (state[0].places * max(filled, 1))
                prior *= _OUTLIER if is_far_out(variables[column], sheet[row, column]) else 1.0
                _keep(found[VALUE], state, prior * gain, row, column, row + 1, plan)
    for row in range(PAD, last + 1):
        for stop in range(row + 1, min(row + BLOCK, last) + 1):
            hot = False
            for at in range(row, stop + 1):
                hot |= heat[at] < 0
            if hot and stop - row < last - PAD:
                state[0].slack = abs(heat[stop])
                _extras(mixture, desk, found, priors, row, stop)
        if heat[row] < 0 or (row < last and heat[row + 1] < 0):
            state[0].slack = abs(heat[row])
            _skips(mixture, desk, successors, found[SKIP], priors[SKIP], row)
            before = sheet[row - 1, 0]
            for choice in range(CHOICES if row < last and before != UNKNOWN and before < variables[0].known else 0):
                plan[0, 0], plan[0, 1] = row, successors[max(before, -1) + 1, choice]
                if plan[0, 1] >= 0 and plan[0, 1] != sheet[row, 0]:
                    prior = priors[REPLACE] * variables[0].uniform
                    _attempt(mixture, desk, found[REPLACE], prior, row, row, row + 1, wide(1))
    for row in range(PAD, last + 1):
        if heat[row] < 0:
            _reorderings(mixture, desk, successors, found, priors, heat, row)
