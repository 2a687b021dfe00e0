"""The probability of one step or value: a weighted mean of what its context models predict, and of a blind pick."""

import numpy as np

from casewatch.arrays import Ints, Records
from casewatch.checks.sequence.matrix import ABSENT, CODE_MASK, ONCE, PAD, TWICE, UNKNOWN
from casewatch.checks.sequence.tables import ENTRY, KEEP, RECALL, SIBLING, SIBLING_KEPT
from casewatch.checks.sequence.workspace import (
    Hash,
    Mixture,
    Row,
    Single,
)
from casewatch.kernels import lean_kernel, part, small

# Taken from each symbol's count, so that what was seen once or twice does not vouch for itself.
_DISCOUNT = 0.5
_DOUBT = 0.3  # events' worth of blind picks in every context: n events cannot show a probability far below 1 / n
_SAME_NUMBER = 0.1  # counts predict an interval, and only by luck the very number that the event before had

_ODD = tuple(
    np.uint64(number)
    for number in (
        0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 0xD6E8FEB86659FD93,
        0xC2B2AE3D27D4EB4F, 0xA0761D6478BD642F, 0xE7037ED1A0B428DB, 0x8EBC6AF09C88C6E3,
    )
)  # fmt: skip
NO_KEY = np.uint64(0)
Surroundings = tuple[Hash, Hash, Hash, Hash, Hash, int]


def hash_table(entries: Records, room: int = 0) -> Records:
    """The entries, placed for `find`, with room for more."""
    table = np.zeros(1 << (5 * len(entries) // 2 + 2 * room + 16).bit_length(), ENTRY)
    _place(entries, table)
    return table


@lean_kernel
def _place(entries: Records, table: Records) -> None:
    for at in range(len(entries)):
        table[find(table, entries[at].key)] = entries[at]


@small
def scattered(key: Hash) -> Hash:
    return key * _ODD[0] >> np.uint64(36)


@small
def find(table: Records, key: Hash) -> int:
    """The key's slot, or the empty one where it would go, whose counts are 0."""
    mask = np.uint64(len(table) - 1)
    slot = scattered(key) & mask
    while table[slot].key != key and table[slot].key != NO_KEY:
        slot = (slot + np.uint64(1)) & mask
    return slot  # type: ignore[no-any-return]


@small
def surroundings(variables: Records, matrix: Ints, row: int, column: int) -> Surroundings:
    """A hash of each thing that the cell's models may look at, in the order of their bits, and the unknown ones."""
    if column == 0:
        first, second, third = matrix[row - 1, 0], matrix[row - 2, 0], matrix[row - 3, 0]
        once, twice = matrix[row, len(variables) + ONCE], matrix[row, len(variables) + TWICE]
    else:
        first, second, third = matrix[row, 0], matrix[row - 1, 0], matrix[row - 1, column]
        third = third & variables[column].mask if third >= 0 else third
        once = twice = 0
    unknown = (first == UNKNOWN) | (second == UNKNOWN) << 1 | (third == UNKNOWN) << 2 | (once == UNKNOWN) * 24
    return (
        np.uint64(first) * _ODD[1],
        np.uint64(second) * _ODD[2],
        np.uint64(third) * _ODD[3],
        np.uint64(once ^ once >> 29) * _ODD[4],
        np.uint64(twice ^ twice >> 29) * _ODD[5],
        unknown,
    )


@small
def seen_through(uses: int, around: Surroundings) -> Hash:
    """One hash of those `surroundings` that are used."""
    first, second, third, once, twice, _ = around
    key = (first if uses & 1 else NO_KEY) + (second if uses & 2 else NO_KEY) + (third if uses & 4 else NO_KEY)
    return key + (once if uses & 8 else NO_KEY) + (twice if uses & 16 else NO_KEY)


@small
def held(matrix: Ints, row: int, column: int) -> int:
    """The value before this row. A step whose value is unknown, such as a skipped one, is taken to have kept it."""
    back = 1
    while matrix[row - back, column] == UNKNOWN and back < PAD:
        back += 1
    value: int = matrix[row - back, column]
    return value


@small
def context_of(variables: Records, model: Row, around: Surroundings, matrix: Ints, row: int) -> Hash:
    """The key of the context model's context, or NO_KEY if part of it is unknown."""
    uses = model.uses
    if uses & around[5]:
        return NO_KEY
    key = model.seed + seen_through(uses, around)
    if uses & (SIBLING | SIBLING_KEPT):
        sibling, before = matrix[row, model.sibling], held(matrix, row, model.sibling)
        if sibling == UNKNOWN or (uses & SIBLING_KEPT and before == UNKNOWN):
            return NO_KEY
        key += np.uint64(sibling & variables[model.sibling].mask if uses & SIBLING else sibling == before) * _ODD[6]
    return key


@small
def pair_of(context: Hash, counted: int) -> Hash:
    return context + np.uint64(counted + 8) * _ODD[7]


@small
def echo_of(uses: int, matrix: Ints, row: int, column: int) -> float:
    """The share of the values which a KEEP or RECALL model predicts that equal the cell's; -1 if it has none."""
    symbol, previous = matrix[row, column], held(matrix, row, column)
    if uses & KEEP:
        return 1.0 * (symbol == previous) if previous > ABSENT else -1.0
    others = equal = 0
    for back in range(2, PAD + 1):
        earlier = matrix[row - back, column]
        others += (earlier > ABSENT) & (earlier != previous)
        equal += (earlier == symbol) & (earlier > ABSENT) & (earlier != previous)
    return equal / others if others else -1.0


@small
def rough_log2(number: float) -> Single:
    # Exact at powers of 2 and straight between them. Weights need no more, and this costs a tenth of the real one.
    return np.float32(np.float32(number).view(np.int32)) * np.float32(2.0**-23) - np.float32(127)


@small
def _exp2(power: Single) -> Single:
    bounded = min(max(power, np.float32(-40)), np.float32(40))
    return np.int32((bounded + np.float32(127)) * np.float32(2.0**23)).view(np.float32)


@small
def prediction(
    mixture: Mixture, model: Row, around: Surroundings, matrix: Ints, row: int, column: int
) -> tuple[Single, Single, Single, Single, Single]:
    """The model's probability of the cell, how present it is (0 to 1), and the logarithms that weigh it."""
    variables, table = mixture.variables, mixture.table
    zero, one = np.float32(0), np.float32(1)
    key = context_of(variables, model, around, matrix, row)
    context = table[find(table, key)]
    if context.count <= zero:
        return zero, zero, zero, zero, zero
    if model.uses & (KEEP | RECALL):
        share = np.float32(echo_of(model.uses, matrix, row, column))
        if share < zero:
            return zero, zero, zero, zero, zero
    else:
        count = table[find(table, pair_of(key, matrix[row, column] & variables[column].mask))].count
        discount = np.float32(_DISCOUNT)
        share = (count - discount * min(count, one)) / (context.count - discount * context.kinds)
        doubt = np.float32(_DOUBT) / (context.count + one)
        share += doubt * (variables[column].uniform - share)
        if variables[column].mask != CODE_MASK and matrix[row, column] == matrix[row - 1, column] > ABSENT:
            share *= np.float32(_SAME_NUMBER)
    presence = min(context.count, one)
    return (
        share,
        presence,
        rough_log2(context.count + one),
        rough_log2(context.kinds + one),
        rough_log2(context.rare + one),
    )


@part
def probability(mixture: Mixture, matrix: Ints, row: int, column: int) -> float:
    return quick_probability(mixture, matrix, row, column)


@small
def quick_probability(mixture: Mixture, matrix: Ints, row: int, column: int) -> float:
    """For the loops over every event. A call would cost a third as much again, and each copy costs time to compile."""
    variables, models, settled = mixture.variables, mixture.models, mixture.settled
    symbol, variable, activity = matrix[row, column], variables[column], matrix[row, 0]
    if symbol == UNKNOWN or (0 <= activity < len(settled) and symbol == settled[activity, column]):
        return 1.0
    around = surroundings(variables, matrix, row, column)
    weighted, total = variable.uniform, np.float32(1)
    for at in range(variable.first_model, variable.model_stop):
        model = models[at]
        share, presence, count, kinds, rare = prediction(mixture, model, around, matrix, row, column)
        power = model.bias + model.by_count * count + model.by_kinds * kinds + model.by_rare * rare
        weight = presence * _exp2(power)
        weighted += weight * share
        total += weight
    newcomer = variable.turnover * variable.uniform if symbol >= variable.known else np.float32(0)
    if column and activity >= variables[0].known:
        newcomer = variable.uniform  # nothing is known about the values of a step never seen
    return min(np.float64(weighted / total + newcomer), 1.0)
