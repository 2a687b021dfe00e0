"""One case as a matrix of symbols: a row an event, a column a variable.

PAD rows stand before the first event and one after the last, so that no look-up needs a bounds check. The last
three columns hold the activities done before the row, once and twice, as bit sets, and the row's place in the case.
"""

import numpy as np

from casewatch.arrays import Floats, Ints, Records
from casewatch.cases.traces import MISSING_END, MISSING_START
from casewatch.cases.vocabulary import MISSING
from casewatch.checks.sequence.workspace import (
    CaseArrays,
    Row,
)
from casewatch.kernels import part, small, wide

PAD = 8
EXTRA_COLUMNS = 3
ONCE, TWICE, PLACE = range(EXTRA_COLUMNS)  # past the variables

UNKNOWN, START, END = -1, -2, -3
ABSENT = 0  # a value's symbol is its code plus 1
# A number's symbol has its interval in the low bits and a hash above, which tells whether it has changed.
NOT_A_NUMBER, FIRST_INTERVAL, INTERVAL_MASK = 1, 2, 0xFF
CODE_MASK = 0x7FFF_FFFF


def new_matrix(events: int, variables: int) -> Ints:
    return np.zeros((PAD + events + 1, variables + EXTRA_COLUMNS), np.int64)


@small
def symbol_of(variable: Row, edges: Floats, code: int, number: float) -> int:
    if code == MISSING:
        return ABSENT
    if variable.mask == CODE_MASK:
        return code + 1 if code >= 0 else UNKNOWN
    if np.isnan(number):
        return NOT_A_NUMBER
    interval = FIRST_INTERVAL
    for at in range(variable.first_edge, variable.edge_stop):
        interval += number > edges[at]
    # To the precision at which the engine stores the numbers of a field with too many values.
    digits = wide(np.float32(number).view(np.uint32)) >> 1
    return digits << 8 | interval


@small
def is_far_out(variable: Row, symbol: int) -> bool:
    """Whether it is a number in one of the three highest intervals, or the three lowest."""
    interval, edges = (symbol & INTERVAL_MASK) - FIRST_INTERVAL, variable.edge_stop - variable.first_edge
    return bool(edges > 0 and interval >= 0 and (interval < 3 or interval > edges - 3))


@small
def after(activity: int, known: int, once: int, twice: int) -> tuple[int, int]:
    """The bit sets once `activity` is done. UNKNOWN has every bit set, so it stays UNKNOWN."""
    if activity == UNKNOWN:
        return UNKNOWN, UNKNOWN
    bit = 1 << activity % 61 if 0 <= activity < known else 0
    return once | bit, twice | (once & bit)


@part
def load(variables: Records, edges: Floats, cases: CaseArrays, case: int, matrix: Ints) -> int:
    """Write a case to the matrix, and return the row after its last event."""
    flags, offsets, activities, values, numbers = (
        cases.flags,
        cases.offsets,
        cases.activities,
        cases.values,
        cases.numbers,
    )
    width, first = len(variables), offsets[case]
    stop: int = PAD + offsets[case + 1] - first
    before = UNKNOWN if flags[case] & MISSING_START else START
    for row in range(PAD):
        for column in range(width):
            matrix[row, column] = before
    for row in range(PAD, stop):
        event = first + row - PAD
        matrix[row, 0], matrix[row, width + PLACE] = activities[event], row - PAD
        for column in range(1, width):
            field = variables[column].field
            matrix[row, column] = symbol_of(variables[column], edges, values[event, field], numbers[event, field])
    for column in range(width):
        matrix[stop, column] = UNKNOWN
    matrix[stop, 0], matrix[stop, width + PLACE] = UNKNOWN if flags[case] & MISSING_END else END, stop - PAD
    mark_done(variables, matrix, stop)
    return stop


@small
def mark_done(variables: Records, matrix: Ints, stop: int) -> None:
    width = len(variables)
    once = twice = UNKNOWN if matrix[0, 0] == UNKNOWN else 0
    for row in range(PAD, stop + 1):
        matrix[row, width + ONCE], matrix[row, width + TWICE] = once, twice
        once, twice = after(matrix[row, 0], variables[0].known, once, twice)
