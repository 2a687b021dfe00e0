"""Counts weighted cases, and reports what each expert would have said about a case without it."""

from typing import Any

import numpy as np

from casewatch.arrays import Floats, Ints, Records, Singles, lean_kernel
from casewatch.model.evidence import ENTRY
from casewatch.scoring.evidence.counting import tally
from casewatch.scoring.evidence.mixture import hash_table, opinion, surroundings
from casewatch.scoring.evidence.sheet import PAD, UNKNOWN, load, new_sheet

NONE_SETTLED = np.zeros((0, 0), np.int32)
OPINION = 5  # the numbers that `opinion` returns


def count(variables: Records, experts: Records, edges: Floats, cases: Any, weights: Floats) -> Records:
    """The hash table of the cases. `weights` holds each one's weight, and the weight of its end."""
    longest = int(np.diff(cases[1]).max())
    sheet, table = new_sheet(longest, len(variables)), np.zeros(0, ENTRY)
    case = 0
    while case < len(weights):
        entries = table[table["key"] != 0]
        table = hash_table(entries, max(2 * (longest + 1) * len(experts), len(entries), 8_000))
        case = _count((variables, experts, table, NONE_SETTLED), edges, cases, weights, case, len(entries), sheet)
    return table


@lean_kernel
def _count(mixture: Any, edges: Floats, cases: Any, weights: Floats, first: int, used: int, sheet: Ints) -> int:
    """Returns the first case for which the table may have no room."""
    variables, experts, table, _ = mixture
    for case in range(first, len(weights)):
        stop = load(variables, edges, cases, case, sheet)
        if used + 2 * (stop - PAD + 1) * len(experts) > len(table) // 2:
            return case
        used += tally(mixture, sheet, stop, weights[case, 0], weights[case, 1])
    return len(weights)


def left_out(mixture: Any, edges: Floats, cases: Any, weights: Floats, column: int) -> tuple[Singles, Singles]:
    """For one variable: its experts' opinions of each cell, as [cell, expert, OPINION], and each cell's weight."""
    variable, offsets = mixture[0][column], cases[1]
    cells = offsets[-1] + len(weights)
    opinions = np.empty((cells, variable["expert_stop"] - variable["first_expert"], OPINION), np.float32)
    cell_weights = np.empty(cells, np.float32)
    sheet = new_sheet(int(np.diff(offsets).max()), len(mixture[0]))
    cells = _left_out(mixture, edges, cases, weights, column, sheet, opinions, cell_weights)
    return opinions[:cells], cell_weights[:cells]


@lean_kernel
def _left_out(
    mixture: Any, edges: Floats, cases: Any, weights: Floats, column: int, sheet: Ints, out: Singles, shares: Singles
) -> int:
    variables, experts, _, _ = mixture
    first, cell = variables[column].first_expert, 0
    for case in range(len(weights)):
        if weights[case, 0] == 0:
            continue
        stop = load(variables, edges, cases, case, sheet)
        tally(mixture, sheet, stop, -weights[case, 0], -weights[case, 1])
        for row in range(PAD, stop + 1):
            if sheet[row, column] == UNKNOWN:
                continue
            around = surroundings(variables, sheet, row, column)
            for at in range(out.shape[1]):
                said = opinion(mixture, experts[first + at], around, sheet, row, column)
                for part in range(OPINION):
                    out[cell, at, part] = said[part]
            shares[cell] = weights[case, 0 if row < stop else 1]
            cell += 1
        tally(mixture, sheet, stop, weights[case, 0], weights[case, 1])
    return cell
