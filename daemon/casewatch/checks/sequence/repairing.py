"""Weighs whole cases: finds their surprises, and repairs those one after another."""

import numpy as np

from casewatch.arrays import Floats, Ints, Records
from casewatch.cases.traces import ENDED, MISSING_END, MISSING_START
from casewatch.checks.sequence.counting import tally
from casewatch.checks.sequence.edits import HUGE, step_or_cut
from casewatch.checks.sequence.matrix import PAD, PLACE, UNKNOWN, load, mark_done
from casewatch.checks.sequence.memo import case_key, forget, values_place
from casewatch.checks.sequence.search import search
from casewatch.checks.sequence.tables import FAULTS, INSERT, MOVE, REPLACE, REWORK, SKIP, SWAP, VALUE
from casewatch.checks.sequence.workspace import (
    CaseArrays,
    FaultModel,
    Mixture,
    Row,
    Scratch,
    Weighed,
    Workspace,
)
from casewatch.kernels import lean_kernel, part, small

ROUNDS = 4  # the most repairs a case
HOT_ROWS = 3  # the most surprises that one round searches around
_AGAIN = 0.4  # the probability that a foreign step or a wrong value is followed by another
_ANOTHER = 0.1  # the probability of a further fault of any kind
_UNHEARD_OF = 1e-3  # in `surprise`, no step is less likely: one fault must not outweigh many normal cases
_WORTH_MENTIONING = 0.02
_WORTH_TRYING = 0.05  # a lighter repair cannot matter


@part
def _rank_rows(mixture: Mixture, workspace: Workspace, ranks: Floats, out: Row) -> float:
    """Score every cell and rank the rows. Returns the highest rank, which passes 1 if the case has a surprise."""
    variables = mixture.variables
    matrix, probabilities, state = workspace.matrix, workspace.probabilities, workspace.state
    worst_step, worst_value, highest, surprise, likelihood = 1.0, 0.0, 0.0, 0.0, 1.0
    out.novel_place = -1
    for row in range(PAD, state[0].stop + 1):
        step = probabilities[row, 0] = step_or_cut(mixture, workspace, matrix, row)
        slack, rank, place = 1.0, 0.0, values_place(mixture, workspace, matrix, row)
        for column in range(1, len(variables)):
            value = probabilities[row, column] = workspace.remembered[place, column]
            slack *= max(variables[column].usual / value, 1.0)
            rank = max(rank, variables[column].gate / value)
        for column in range(len(variables) if matrix[row, 0] < variables[0].known else 1):
            if matrix[row, column] >= variables[column].known and variables[column].closed and out.novel_place < 0:
                out.novel_place, out.novel_column = row - PAD, column
        likelihood *= max(step, _UNHEARD_OF)
        if likelihood < 1e-200:
            surprise, likelihood = surprise - np.log(likelihood), 1.0
        if step < worst_step or row == PAD:
            out.worst_place = row - PAD
        worst_step, worst_value = min(worst_step, step), max(worst_value, rank)
        workspace.heat[row], ranks[row] = 2 * slack, max(rank, variables[0].gate / step)
        highest = max(highest, ranks[row])
    out.worst_step, out.worst_value, out.end = worst_step, worst_value, probabilities[state[0].stop, 0]
    out.surprise = surprise - np.log(likelihood)
    return highest


@part
def _apply(variables: Records, workspace: Workspace, repair: Row) -> None:
    """Make the repair on the matrix."""
    matrix, trial, state = workspace.matrix, workspace.trial, workspace.state
    fault, start, middle, stop = repair.fault, repair.start, repair.middle, repair.stop
    width = len(variables)
    if fault == VALUE:
        matrix[start, middle] = repair.first
    elif fault == REPLACE:
        matrix[start, 0] = repair.first
    elif fault in (MOVE, SWAP):
        for row in range(start, stop):
            for column in range(matrix.shape[1]):
                trial[row - start, column] = matrix[row, column]
        for at in range(stop - start):
            source = (at + middle - start) % (stop - start)
            if fault == SWAP:
                source = middle - start if at == 0 else 0 if start + at == middle else at
            for column in range(matrix.shape[1]):
                matrix[start + at, column] = trial[source, column]
    else:
        shift = middle if fault == SKIP else start - stop
        for at in range(state[0].stop + 1 - stop):
            row = state[0].stop - at if shift > 0 else stop + at
            for column in range(matrix.shape[1]):
                matrix[row + shift, column] = matrix[row, column]
        for at in range(shift):
            for column in range(1, width):
                matrix[start + at, column] = UNKNOWN
            matrix[start + at, 0] = (repair.first, repair.second, repair.third)[at]
            matrix[start + at, width + PLACE] = matrix[start + shift, width + PLACE]
        state[0].stop += shift
    mark_done(variables, matrix, state[0].stop)


@small
def _copy(results: Records, repairs: Records, case: int, to_results: Records, to_repairs: Records, to: int) -> None:
    to_results[to] = results[case]
    for turn in range(results[case].repairs):
        to_repairs[to, turn] = repairs[case, turn]


@lean_kernel
def weigh(
    mixture: Mixture,
    faults: FaultModel,
    cases: CaseArrays,
    chosen: Ints,
    own: Floats,
    eager: bool,
    workspace: Workspace,
    scratch: Scratch,
    weighed: Weighed,
    results: Records,
    repairs: Records,
) -> None:
    """Fill `results` and `repairs` for the chosen cases. `eager` also searches those without a surprise.

    A case that is in the counts, with the weights `own`, is taken out while it is weighed.
    """
    variables = mixture.variables
    edges, fault_priors, cut, length = faults.edges, faults.priors, faults.cut, faults.length
    heat, ranks, found, priors = workspace.heat, scratch.ranks, scratch.found, scratch.priors
    matrix, state = workspace.matrix, workspace.state
    flags, width = cases.flags, len(variables)
    for at in range(len(chosen)):
        case, out = chosen[at], results[at]
        stop = state[0].stop = load(variables, edges, cases, case, matrix)
        key = case_key(matrix, stop, width, 2 * (flags[case] & (MISSING_START | MISSING_END | ENDED)) + eager)
        place = key & (len(weighed.keys) - 1)
        if weighed.keys[place] == key and not len(own):
            _copy(weighed.results, weighed.repairs, place, results, repairs, at)
            continue
        if len(own):
            tally(mixture, matrix, stop, -own[case, 0], -own[case, 1])
            forget(workspace.memo)
        state[0].cut = 0.0 if flags[case] & ENDED else cut
        state[0].places = max(stop - PAD, length if flags[case] & MISSING_END else 0.0) + 1.0
        lead = 1.0
        for fault in range(FAULTS):
            priors[fault] = fault_priors[fault]
        for turn in range(ROUNDS):
            highest = _rank_rows(mixture, workspace, ranks, scratch.spare[0] if turn else out)
            out.mended = highest <= 1
            if highest <= 1 and (turn or not eager):
                break
            for _ in range(HOT_ROWS):
                hottest = PAD
                for row in range(PAD, state[0].stop + 1):
                    hottest = row if ranks[row] > ranks[hottest] else hottest
                if ranks[hottest] >= min(highest, 0.5):
                    heat[hottest], ranks[hottest] = -abs(heat[hottest]), 0.0
            state[0].floor = _WORTH_MENTIONING if eager and not turn else _WORTH_TRYING
            search(mixture, workspace, faults, priors, found)
            best, total = 0, 0.0
            for fault in range(FAULTS):
                total += found[fault].mass
                best = fault if found[fault].mass > found[best].mass else best
                if not turn:
                    out.faults[fault] = min(found[fault].mass, HUGE)
            out.mass += lead * total
            if found[best].mass <= (3 * _ANOTHER if turn else _WORTH_MENTIONING):
                break
            lead *= min(found[best].mass, HUGE)
            repair = found[best]
            repairs[at, turn] = repair
            noted = repairs[at, turn]
            noted.start, noted.stop = matrix[repair.start, width + PLACE], matrix[repair.stop - 1, width + PLACE] + 1
            if best in (MOVE, SWAP, REWORK):
                noted.middle = matrix[repair.middle, width + PLACE]
            out.repairs = turn + 1
            _apply(variables, workspace, repair)
            if best != VALUE:
                noted.due = matrix[repair.start, 0]
            for fault in range(FAULTS):
                again = _AGAIN if fault == best and fault in (INSERT, VALUE, REPLACE) else 0.0
                priors[fault] = _ANOTHER * fault_priors[fault] + again
        worst = max(out.worst_value, variables[0].gate / out.worst_step)
        out.log_ratio = np.log(out.mass + _WORTH_TRYING * 0.2 * worst / (1 + worst))
        if len(own):
            load(variables, edges, cases, case, matrix)
            tally(mixture, matrix, stop, own[case, 0], own[case, 1])
            forget(workspace.memo)
        else:
            weighed.keys[place] = key
            _copy(results, repairs, at, weighed.results, weighed.repairs, place)
