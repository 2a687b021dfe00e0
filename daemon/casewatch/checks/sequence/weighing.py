"""Weighs whole cases: finds their surprises, and repairs those one after another."""

from typing import Any

import numpy as np

from casewatch.arrays import Ints
from casewatch.cases.traces import ENDED, MISSING_END
from casewatch.checks.sequence.counting import tally
from casewatch.checks.sequence.edits import HUGE, step_or_cut
from casewatch.checks.sequence.memo import forget, step_chance
from casewatch.checks.sequence.mixture import quick_chance, rough_log2
from casewatch.checks.sequence.search import search
from casewatch.checks.sequence.sheet import PAD, PLACE, UNKNOWN, load, mark_done
from casewatch.checks.sequence.tables import FAULTS, FEATURES, INSERT, MOVE, REPLACE, REWORK, SKIP, SWAP, VALUE
from casewatch.kernels import lean_kernel, part, small

ROUNDS = 4  # the most repairs a case
HOT_ROWS = 3  # the most surprises that one round searches around
_AGAIN = 0.4  # the chance that a foreign step or a wrong value is followed by another
_ANOTHER = 0.1  # the chance of a further fault of any kind
_UNHEARD_OF = 1e-3  # in `surprise`, no step is less likely: one fault must not outweigh many normal cases
_WORTH_MENTIONING = 0.02
_WORTH_TRYING = 0.05  # a lighter repair cannot matter

WEIGHING = np.dtype(
    [
        ("mass", "f8"),  # of all repairs; 0 if the case had no surprise to repair
        ("log_ratio", "f8"),  # its logarithm, with a trace of the worst surprise to rank the cases that have none
        ("features", "f4", FEATURES),
        ("faults", "f4", FAULTS),  # the first round's mass by kind
        ("repairs", "i4"),
        ("worst_step", "f4"),  # the lowest chance
        ("worst_place", "i4"),  # of that step
        ("worst_value", "f4"),  # the highest ratio of a variable's gate to its chance
        ("surprise", "f4"),  # of all steps, in nats
        ("novel_place", "i4"),  # of the first symbol that is new in a closed variable, or -1
        ("novel_column", "i4"),
        ("mended", "i4"),  # 1 if the repairs left no surprise
        ("end", "f4"),  # the chance that a case ends here
    ]
)


@part
def _survey(mixture: Any, desk: Any, heat: Any, ranks: Any, out: Any) -> float:
    """Score every cell and rank the rows. Returns the highest rank, which passes 1 if the case has a surprise."""
    variables = mixture[0]
    sheet, chances, _, _, state, _ = desk
    worst_step, worst_value, highest, surprise, likelihood = 1.0, 0.0, 0.0, 0.0, 1.0
    out.novel_place = -1
    for row in range(PAD, state[0].stop + 1):
        step = chances[row, 0] = step_or_cut(mixture, desk, sheet, row)
        slack, rank = 1.0, 0.0
        for column in range(1, len(variables)):
            value = chances[row, column] = quick_chance(mixture, sheet, row, column)
            slack *= max(variables[column].usual / value, 1.0)
            rank = max(rank, variables[column].gate / value)
        for column in range(len(variables) if sheet[row, 0] < variables[0].known else 1):
            if sheet[row, column] >= variables[column].known and variables[column].closed and out.novel_place < 0:
                out.novel_place, out.novel_column = row - PAD, column
        likelihood *= max(step, _UNHEARD_OF)
        if likelihood < 1e-200:
            surprise, likelihood = surprise - np.log(likelihood), 1.0
        if step < worst_step or row == PAD:
            out.worst_place = row - PAD
        worst_step, worst_value = min(worst_step, step), max(worst_value, rank)
        heat[row], ranks[row] = 2 * slack, max(rank, variables[0].gate / step)
        highest = max(highest, ranks[row])
    out.worst_step, out.worst_value, out.end = worst_step, worst_value, chances[state[0].stop, 0]
    out.surprise = surprise - np.log(likelihood)
    return highest


@part
def _apply(variables: Any, desk: Any, repair: Any) -> None:
    """Make the repair on the sheet."""
    sheet, _, trial, _, state, _ = desk
    fault, start, middle, stop = repair.fault, repair.start, repair.middle, repair.stop
    width = len(variables)
    if fault == VALUE:
        sheet[start, middle] = repair.first
    elif fault == REPLACE:
        sheet[start, 0] = repair.first
    elif fault in (MOVE, SWAP):
        for row in range(start, stop):
            for column in range(sheet.shape[1]):
                trial[row - start, column] = sheet[row, column]
        for at in range(stop - start):
            source = (at + middle - start) % (stop - start)
            if fault == SWAP:
                source = middle - start if at == 0 else 0 if start + at == middle else at
            for column in range(sheet.shape[1]):
                sheet[start + at, column] = trial[source, column]
    else:
        shift = middle if fault == SKIP else start - stop
        for at in range(state[0].stop + 1 - stop):
            row = state[0].stop - at if shift > 0 else stop + at
            for column in range(sheet.shape[1]):
                sheet[row + shift, column] = sheet[row, column]
        for at in range(shift):
            for column in range(1, width):
                sheet[start + at, column] = UNKNOWN
            sheet[start + at, 0] = (repair.first, repair.second, repair.third)[at]
            sheet[start + at, width + PLACE] = sheet[start + shift, width + PLACE]
        state[0].stop += shift
    mark_done(variables, sheet, state[0].stop)


@small
def _summarise(variables: Any, out: Any, events: int) -> None:
    worst = max(out.worst_value, variables[0].gate / out.worst_step)
    out.log_ratio = np.log(out.mass + _WORTH_TRYING * 0.2 * worst / (1 + worst))
    steps = 0.0
    for fault in range(VALUE):
        steps += out.faults[fault]
    features = out.features
    features[0], features[1] = rough_log2(1 + steps), rough_log2(1.0 + out.faults[VALUE])
    features[2], features[3] = -rough_log2(out.worst_step * 1.0), out.surprise / (events + 1)
    features[4], features[5] = rough_log2(1.0 + out.worst_value), rough_log2(1 + min(out.mass, HUGE))


@lean_kernel
def weigh(
    mixture: Any, model: Any, cases: Any, chosen: Ints, own: Any, eager: bool, work: Any, results: Any, repairs: Any
) -> None:
    """Fill `results` and `repairs` for the chosen cases. `eager` also searches those without a surprise.

    A case that is in the counts, with the weights `own`, is taken out while it is weighed.
    """
    variables = mixture[0]
    edges, successors, fault_priors, cut, length = model
    desk, heat, ranks, found, priors, spare = work
    sheet, _, _, _, state, _ = desk
    flags, width = cases[0], len(variables)
    for at in range(len(chosen)):
        case, out = chosen[at], results[at]
        stop = state[0].stop = load(variables, edges, cases, case, sheet)
        if len(own):
            tally(mixture, sheet, stop, -own[case, 0], -own[case, 1])
            forget(desk[5])
        state[0].cut = 0.0 if flags[case] & ENDED else cut
        state[0].places = max(stop - PAD, length if flags[case] & MISSING_END else 0.0) + 1.0
        lead = 1.0
        for fault in range(FAULTS):
            priors[fault] = fault_priors[fault]
        for turn in range(ROUNDS):
            highest = _survey(mixture, desk, heat, ranks, spare[0] if turn else out)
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
            search(mixture, desk, successors, priors, heat, found)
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
            noted.start, noted.stop = sheet[repair.start, width + PLACE], sheet[repair.stop - 1, width + PLACE] + 1
            if best in (MOVE, SWAP, REWORK):
                noted.middle = sheet[repair.middle, width + PLACE]
            out.repairs = turn + 1
            _apply(variables, desk, repair)
            if best != VALUE:
                noted.due = sheet[repair.start, 0]
                noted.share = step_chance(mixture, desk[5], sheet, repair.start)
            for fault in range(FAULTS):
                again = _AGAIN if fault == best and fault in (INSERT, VALUE, REPLACE) else 0.0
                priors[fault] = _ANOTHER * fault_priors[fault] + again
        _summarise(variables, out, stop - PAD)
        if len(own):
            load(variables, edges, cases, case, sheet)
            tally(mixture, sheet, stop, own[case, 0], own[case, 1])
            forget(desk[5])
