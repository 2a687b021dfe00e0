"""Tries the repairs around a case's surprises, and adds up how well each kind of fault explains it.

A repair's mass is the chance that the fault turns the repaired case into the one seen, times the repaired case's
chance, over the seen case's chance.
"""

from typing import Any

import numpy as np

from casewatch.arrays import part
from casewatch.model.evidence import CHOICES, FAULTS, INSERT, MOVE, REPLACE, REWORK, SKIP, SWAP, VALUE
from casewatch.scoring.evidence.compiled import small
from casewatch.scoring.evidence.edits import HIDDEN, HUGE, cell_gain, steps_gain, values_gain
from casewatch.scoring.evidence.mixture import chance
from casewatch.scoring.evidence.sheet import ABSENT, ONCE, PAD, TWICE, UNKNOWN, after

BLOCK = 3  # the most steps that one fault skips, inserts, repeats or moves
DISTANCE = 7  # the most steps that it moves them past
LONGEST_PLAN = BLOCK + DISTANCE
_SIZES = (0.0, 0.5, 0.35, 0.15)  # the chance of each size of block
_LONG_GAP = 0.1
_INSERTED_SIZES = (0.0, 0.9, 0.08, 0.02)

# The best repair of one kind. For MOVE, `start:middle` and `middle:stop` changed places. For REWORK, `middle` is the
# original of `start:stop`. For VALUE, `middle` is the column and `first` the guess. `first` to `third` are activities.
# `due` is the step that the repaired case has at `start`, and `share` its chance there.
REPAIR = np.dtype(
    [("mass", "f8"), ("best", "f8"), ("share", "f8")]
    + [(name, "i8") for name in ("fault", "start", "middle", "stop", "first", "second", "third", "due")]
)
STATE = np.dtype([("stop", "i8"), ("cut", "f8"), ("places", "f8"), ("floor", "f8"), ("slack", "f8")])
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
    sheet, _, trial, plan, _ = desk
    width, known = len(mixture[0]), mixture[0][0].known
    if sheet[row - 1, 0] == UNKNOWN or sheet[row, 0] == UNKNOWN:
        return
    # A longer gap: whatever follows it is taken as it comes.
    plan[0, 0], plan[0, 1] = HIDDEN, UNKNOWN
    _attempt(mixture, desk, found, prior * _LONG_GAP, row, np.int64(1), row, np.int64(1))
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
        run = np.int64(plan[BLOCK + depth, 1] * chance(mixture, trial, PAD + depth, np.int64(0)))
        if run < (2_000, 10_000, 50_000)[depth]:
            continue
        _attempt(mixture, desk, found, prior * _SIZES[depth + 1], row, depth + 1, row, depth + 1)
        if depth + 1 < BLOCK:
            depth += 1
            plan[BLOCK + depth, 0], plan[BLOCK + depth, 1] = 0, run


@part
def _extras(mixture: Any, desk: Any, found: Any, priors: Any, start: int, stop: int) -> None:
    """The rows `start:stop` as steps that do not belong: foreign ones, or repeats of earlier ones."""
    variables = mixture[0]
    sheet, chances, _, plan, state = desk
    size, blind, seen = stop - start, 1.0, 1.0
    for row in range(start, stop):
        for column in range(1, len(variables)):
            blind *= 1.0 if sheet[row, column] == UNKNOWN else variables[column].uniform / chances[row, column]
            seen *= chances[row, column]
    # A foreign step's values are picked blindly or look natural. A repeat's are copies or look natural.
    foreign = priors[INSERT] * _INSERTED_SIZES[size] * variables[0].uniform ** size * (0.5 + 0.5 * min(blind, HUGE))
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
                * _CROWDING[min(max(np.int64(state[0].places) - size, 2), 39)]
                * (0.5 + 0.5 * copies / max(seen, 1 / HUGE))
            )
            original = max(original, source)
    prior = (foreign + repeated) / state[0].places
    gain = steps_gain(mixture, desk, start, stop, np.int64(0), state[0].floor / (prior * state[0].slack))
    if gain > 0:
        gain *= values_gain(mixture, desk, start, stop, np.int64(0)) / state[0].places
        _keep(found[INSERT], state, foreign * gain, start, start, stop, plan)
        _keep(found[REWORK], state, repeated * gain, start, original, stop, plan)


@small
def _block(size: int) -> float:
    return _SIZES[size] if size <= BLOCK else 0.0


@small
def _passed(size: int) -> float:
    return 0.3 if size <= 2 else 0.4 / (DISTANCE - 2)


def _move_shapes(events: int) -> float:
    shapes = (
        0.5
        * (_block.py_func(front) * _passed.py_func(back) + _block.py_func(back) * _passed.py_func(front))
        * max(events + 1 - front - back, 0)
        for front in range(1, DISTANCE + 1)
        for back in range(1, DISTANCE + 1)
    )
    return (events + 1) / max(sum(shapes), 0.1)


_CROWDING = np.array([_move_shapes(events) for events in range(40)])


@part
def _reorderings(mixture: Any, desk: Any, found: Any, priors: Any, heat: Any, row: int) -> None:
    """Two neighbouring blocks, or two distant steps, that changed places with one of their seams at `row`."""
    sheet, _, _, plan, state = desk
    crowding = _CROWDING[min(np.int64(state[0].places) - 1, len(_CROWDING) - 1)]
    for front in range(1, DISTANCE + 1):
        for back in range(1, (DISTANCE if front <= BLOCK else BLOCK) + 1):
            for seam in range(3):
                start = row - (0, front, front + back)[seam]
                middle, stop = start + front, start + front + back
                # One that also has an earlier seam at a hot row has been tried there.
                if (
                    start < PAD
                    or stop > state[0].stop
                    or (seam > 0 and heat[start] < 0)
                    or (seam > 1 and heat[middle] < 0)
                ):
                    continue
                state[0].slack = abs(heat[start] * heat[middle] * heat[stop])
                changed = False
                for at in range(front + back):
                    source = middle + at if at < back else start + at - back
                    plan[at, 0], plan[at, 1] = source, sheet[source, 0]
                    changed |= sheet[source, 0] != sheet[start + at, 0]
                if not changed:
                    continue
                shape = crowding * 0.5 * (_block(front) * _passed(back) + _block(back) * _passed(front))
                _attempt(mixture, desk, found[MOVE], priors[MOVE] * shape, start, middle, stop, front + back)
                if front == 1 and back > 1 and sheet[start, 0] != sheet[stop - 1, 0]:
                    for at in range(back + 1):
                        source = stop - 1 if at == 0 else start if at == back else start + at
                        plan[at, 0], plan[at, 1] = source, sheet[source, 0]
                    prior = priors[SWAP] * crowding * _passed(back - 1)
                    _attempt(mixture, desk, found[SWAP], prior, start, stop - 1, stop, back + 1)


@part
def search(mixture: Any, desk: Any, successors: Any, priors: Any, heat: Any, found: Any) -> None:
    """Fill `found` with each fault's mass and best repair.

    `heat` is, for each row, the most that its values may gain from a new neighbour, negated at the rows to search.
    """
    variables = mixture[0]
    sheet, chances, _, plan, state = desk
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
                    _attempt(mixture, desk, found[REPLACE], prior, row, row, row + 1, np.int64(1))
    for row in range(PAD, last + 1):
        if heat[row] < 0:
            _reorderings(mixture, desk, found, priors, heat, row)
