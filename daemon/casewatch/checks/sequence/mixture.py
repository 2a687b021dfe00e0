"""The chance of one step or value: a weighted mean of what its experts predict, and of a blind pick."""

from typing import Any

import numpy as np

from casewatch.arrays import Ints, Records
from casewatch.checks.sequence.sheet import ABSENT, CODE_MASK, ONCE, PAD, TWICE, UNKNOWN
from casewatch.checks.sequence.tables import ENTRY, KEEP, RECALL, SIBLING, SIBLING_KEPT
from casewatch.kernels import lean_kernel, part, small

# Taken from each symbol's count, so that what was seen once or twice does not vouch for itself.
_DISCOUNT = 0.5
_DOUBT = 0.3  # events' worth of blind picks in every context: n events cannot show a chance far below 1 / n
_SAME_NUMBER = 0.1  # counts predict an interval, and only by luck the very number that the event before had

_ODD = tuple(
    np.uint64(number)
    for number in (
        0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 0xD6E8FEB86659FD93,
        0xC2B2AE3D27D4EB4F, 0xA0761D6478BD642F, 0xE7037ED1A0B428DB, 0x8EBC6AF09C88C6E3,
    )
)  # fmt: skip
NO_KEY = np.uint64(0)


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
def scattered(key: Any) -> Any:
    return key * _ODD[0] >> np.uint64(36)


@small
def find(table: Records, key: Any) -> Any:
    """The key's slot, or the empty one where it would go, whose counts are 0."""
    mask = np.uint64(len(table) - 1)
    slot = scattered(key) & mask
    while table[slot].key != key and table[slot].key != NO_KEY:
        slot = (slot + np.uint64(1)) & mask
    return slot


@small
def surroundings(variables: Records, sheet: Ints, row: int, column: int) -> Any:
    """A hash of each thing that the cell's experts may look at, in the order of their bits, and the unknown ones."""
    if column == 0:
        first, second, third = sheet[row - 1, 0], sheet[row - 2, 0], sheet[row - 3, 0]
        once, twice = sheet[row, len(variables) + ONCE], sheet[row, len(variables) + TWICE]
    else:
        first, second, third = sheet[row, 0], sheet[row - 1, 0], sheet[row - 1, column]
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
def seen_through(uses: int, around: Any) -> Any:
    """One hash of those `surroundings` that are used."""
    first, second, third, once, twice, _ = around
    key = (first if uses & 1 else NO_KEY) + (second if uses & 2 else NO_KEY) + (third if uses & 4 else NO_KEY)
    return key + (once if uses & 8 else NO_KEY) + (twice if uses & 16 else NO_KEY)


@small
def _held(sheet: Ints, row: int, column: int) -> int:
    """The value before this row. A step whose value is unknown, such as a skipped one, is taken to have kept it."""
    back = 1
    while sheet[row - back, column] == UNKNOWN and back < PAD:
        back += 1
    held: int = sheet[row - back, column]
    return held


@small
def context_of(variables: Records, expert: Any, around: Any, sheet: Ints, row: int) -> Any:
    """The key of the expert's context, or NO_KEY if part of it is unknown."""
    uses = expert.uses
    if uses & around[5]:
        return NO_KEY
    key = expert.seed + seen_through(uses, around)
    if uses & (SIBLING | SIBLING_KEPT):
        sibling, before = sheet[row, expert.sibling], _held(sheet, row, expert.sibling)
        if sibling == UNKNOWN or (uses & SIBLING_KEPT and before == UNKNOWN):
            return NO_KEY
        key += np.uint64(sibling & variables[expert.sibling].mask if uses & SIBLING else sibling == before) * _ODD[6]
    return key


@small
def pair_of(context: Any, counted: int) -> Any:
    return context + np.uint64(counted + 8) * _ODD[7]


@small
def echo_of(uses: int, sheet: Ints, row: int, column: int) -> float:
    """The share of the values which a KEEP or RECALL expert predicts that equal the cell's; -1 if it has none."""
    symbol, previous = sheet[row, column], _held(sheet, row, column)
    if uses & KEEP:
        return 1.0 * (symbol == previous) if previous > ABSENT else -1.0
    others = equal = 0
    for back in range(2, PAD + 1):
        earlier = sheet[row - back, column]
        others += (earlier > ABSENT) & (earlier != previous)
        equal += (earlier == symbol) & (earlier > ABSENT) & (earlier != previous)
    return equal / others if others else -1.0


@small
def rough_log2(number: float) -> Any:
    # Exact at powers of 2 and straight between them. Weights need no more, and this costs a tenth of the real one.
    return np.float32(np.float32(number).view(np.int32)) * np.float32(2.0**-23) - np.float32(127)


@small
def _exp2(power: Any) -> Any:
    bounded = min(max(power, np.float32(-40)), np.float32(40))
    return np.int32((bounded + np.float32(127)) * np.float32(2.0**23)).view(np.float32)


@small
def opinion(mixture: Any, expert: Any, around: Any, sheet: Ints, row: int, column: int) -> Any:
    """The chance that the expert gives the cell, how present it is (0 to 1), and the logarithms that weigh it."""
    variables, _, table, _ = mixture
    zero, one = np.float32(0), np.float32(1)
    key = context_of(variables, expert, around, sheet, row)
    context = table[find(table, key)]
    if context.count <= zero:
        return zero, zero, zero, zero, zero
    if expert.uses & (KEEP | RECALL):
        share = np.float32(echo_of(expert.uses, sheet, row, column))
        if share < zero:
            return zero, zero, zero, zero, zero
    else:
        count = table[find(table, pair_of(key, sheet[row, column] & variables[column].mask))].count
        discount = np.float32(_DISCOUNT)
        share = (count - discount * min(count, one)) / (context.count - discount * context.kinds)
        doubt = np.float32(_DOUBT) / (context.count + one)
        share += doubt * (variables[column].uniform - share)
        if variables[column].mask != CODE_MASK and sheet[row, column] == sheet[row - 1, column] > ABSENT:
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
def chance(mixture: Any, sheet: Ints, row: int, column: int) -> float:
    return quick_chance(mixture, sheet, row, column)


@small
def quick_chance(mixture: Any, sheet: Ints, row: int, column: int) -> float:
    """For the loops over every event. A call would cost a third as much again, and each copy costs time to compile."""
    variables, experts, _, settled = mixture
    symbol, variable, activity = sheet[row, column], variables[column], sheet[row, 0]
    if symbol == UNKNOWN or (0 <= activity < len(settled) and symbol == settled[activity, column]):
        return 1.0
    around = surroundings(variables, sheet, row, column)
    weighted, total = variable.uniform, np.float32(1)
    for at in range(variable.first_expert, variable.expert_stop):
        expert = experts[at]
        share, presence, count, kinds, rare = opinion(mixture, expert, around, sheet, row, column)
        power = expert.bias + expert.by_count * count + expert.by_kinds * kinds + expert.by_rare * rare
        weight = presence * _exp2(power)
        weighted += weight * share
        total += weight
    newcomer = variable.turnover * variable.uniform if symbol >= variable.known else np.float32(0)
    if column and activity >= variables[0].known:
        newcomer = variable.uniform  # nothing is known about the values of a step never seen
    return min(np.float64(weighted / total + newcomer), 1.0)
