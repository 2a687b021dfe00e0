"""Counts weighted cases, and reports what each expert would have said about a case without it."""

from typing import Any

import numpy as np

from casewatch.arrays import Floats, Ints, Records, Singles
from casewatch.checks.sequence.counting import tally
from casewatch.checks.sequence.mixture import hash_table, opinion, surroundings
from casewatch.checks.sequence.sheet import PAD, UNKNOWN, load, new_sheet
from casewatch.checks.sequence.tables import ENTRY
from casewatch.kernels import lean_kernel

NONE_SETTLED = np.zeros((0, 0), np.int32)
OPINION = 5  # the numbers that `opinion` returns
# A cell's doubt is the log count of the surest expert that gave it a chance below _WRONG.
CELL = np.dtype([("weight", "f4"), ("copies", "f4"), ("doubt", "f4")])
_WRONG = 0.02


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
        if weights[case, 0] == 0:
            continue
        stop = load(variables, edges, cases, case, sheet)
        if used + 2 * (stop - PAD + 1) * len(experts) > len(table) // 2:
            return case
        used += tally(mixture, sheet, stop, weights[case, 0], weights[case, 1])
    return len(weights)


def narrowed(variables: Records, experts: Records, columns: list[int]) -> tuple[Records, Records]:
    """Only these variables, since a narrow sheet is quicker to fill. The experts are those of the last."""
    variables, experts = variables[columns], experts.copy()
    variables["first_expert"] = variables["expert_stop"] = 0
    variables["expert_stop"][-1] = len(experts)
    experts["sibling"] = np.searchsorted(columns, experts["sibling"])
    return variables, experts


def left_out(
    variables: Records, experts: Records, table: Records, edges: Floats, cases: Any, weights: Floats, copies: Ints
) -> tuple[Singles, Records]:
    """For a `narrowed` variable, in the cases that have copies: opinions as [cell, expert, OPINION], and each CELL."""
    lengths = np.diff(cases[1])[copies > 0]
    most = int(lengths.sum()) + len(lengths)
    opinions, cells = np.empty((most, len(experts), OPINION), np.float32), np.empty(most, CELL)
    mixture, sheet = (variables, experts, table, NONE_SETTLED), new_sheet(int(lengths.max()), len(variables))
    filled = _left_out(mixture, edges, cases, weights, copies, sheet, opinions, cells)
    return opinions[:filled], cells[:filled]


@lean_kernel
def _left_out(
    mixture: Any, edges: Floats, cases: Any, weights: Floats, copies: Ints, sheet: Ints, out: Singles, cells: Records
) -> int:
    variables, experts, _, _ = mixture
    column, cell = len(variables) - 1, 0
    for case in range(len(weights)):
        if weights[case, 0] == 0 or copies[case] == 0:
            continue
        stop = load(variables, edges, cases, case, sheet)
        tally(mixture, sheet, stop, -weights[case, 0], -weights[case, 1])
        for row in range(PAD, stop + 1):
            if sheet[row, column] == UNKNOWN:
                continue
            around, doubt = surroundings(variables, sheet, row, column), np.float32(0)
            for at in range(len(experts)):
                said = opinion(mixture, experts[at], around, sheet, row, column)
                doubt = max(doubt, said[2] * np.float32(said[0] < np.float32(_WRONG)))
                for part in range(OPINION):
                    out[cell, at, part] = said[part]
            noted = cells[cell]
            noted.weight, noted.copies, noted.doubt = weights[case, 0 if row < stop else 1], copies[case], doubt
            cell += 1
        tally(mixture, sheet, stop, weights[case, 0], weights[case, 1])
    return cell
