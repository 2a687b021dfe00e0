"""Finds the fields of many Avro messages. Unlike fastavro, it bounds the work and the depth that one can ask for."""

from typing import NamedTuple

from casewatch.arrays import Codes, Ints
from casewatch.events.wire.schemas.cells import DAMAGED, LEFT, MOST_ENTRIES, READ, TOO_DEEP, Cells
from casewatch.events.wire.schemas.varints import little_endian, zigzag
from casewatch.kernels import lean_kernel, small

NULL, LONG, ENUM, BYTES, FIXED, BITS, UNION, RECORD = range(8)
ITEMS, ENTRIES = 8, 9  # of an array or a map that is passed over, and of a map that is read
NONE = -1
_STEPS_A_BYTE = 16  # only items that take no bytes can need more


class Nodes(NamedTuple):
    """A schema's types. The first is the message's."""

    kinds: Codes
    slots: Codes  # or NONE. A RECORD or ITEMS with any other leaves a message that has it to the library
    counts: Codes  # of an ENUM's symbols, a UNION's branches, or the bytes of FIXED and BITS
    firsts: Codes  # the first branch, field or part of an item. Branches are numbered one after another
    nexts: Codes  # the field after this one, or NONE


class Stack(NamedTuple):
    """The records and lists that are open."""

    nodes: Ints
    afters: Ints  # the node that follows each
    left: Ints  # the items that remain in its block


@lean_kernel
def walk(content: bytes, starts: Ints, stops: Ints, nodes: Nodes, stack: Stack, cells: Cells, entries: Cells) -> None:
    used = 0
    for row in range(len(starts)):
        cells.outcomes[row], used = _message(content, starts[row], stops[row], nodes, stack, cells, row, entries, used)


@small
def _message(
    content: bytes, at: int, stop: int, nodes: Nodes, stack: Stack, cells: Cells, row: int, entries: Cells, used: int
) -> tuple[int, int]:
    """Its outcome, and how many rows of `entries` are used after it."""
    node, depth, outcome = 0, 0, READ
    entry, most = NONE, used + min(stop - at + 1, MOST_ENTRIES)
    for _ in range(_STEPS_A_BYTE * (stop - at) + 4 * len(nodes.kinds)):
        if at > stop:
            return DAMAGED, used
        if node == NONE:  # the end of a record or of an item
            if depth == 0:
                return outcome if at == stop else DAMAGED, used
            owner, entry = stack.nodes[depth - 1], NONE
            if nodes.kinds[owner] >= ITEMS and stack.left[depth - 1] == 0:
                count, at = zigzag(content, at, stop)
                if count < 0:  # the block's size follows
                    at = zigzag(content, at, stop)[1]
                stack.left[depth - 1] = abs(max(count, -stop))
            if stack.left[depth - 1]:
                stack.left[depth - 1] -= 1
                node, outcome = nodes.firsts[owner], LEFT if nodes.slots[owner] != NONE else outcome
                if nodes.kinds[owner] == ENTRIES:
                    if used == most:
                        outcome = LEFT
                    else:
                        entry, used = used, used + 1
                        entries.outcomes[entry] = row + 1
            else:
                depth -= 1
                node = stack.afters[depth]
            continue
        after = nodes.nexts[node]
        if nodes.kinds[node] == UNION:
            branch, at = zigzag(content, at, stop)
            if not 0 <= branch < nodes.counts[node]:
                return DAMAGED, used
            node = nodes.firsts[node] + branch
        kind, slot = nodes.kinds[node], nodes.slots[node]
        if kind >= RECORD:
            if depth == len(stack.nodes):
                return TOO_DEEP, used
            stack.nodes[depth], stack.afters[depth], stack.left[depth] = node, after, 0
            depth += 1
            after = nodes.firsts[node] if kind == RECORD else NONE
            outcome = LEFT if kind == RECORD and slot != NONE else outcome
        elif kind != NULL:
            number, size, at = _value(content, at, stop, kind, nodes.counts[node])
            if slot != NONE and at <= stop and entry != NONE:
                entries.numbers[slot, entry], entries.sizes[slot, entry] = number, size + 1
            elif slot != NONE and at <= stop and outcome == READ:
                cells.numbers[slot, row], cells.sizes[slot, row] = number, size + 1
        node = after
    return DAMAGED, used


@small
def _value(content: bytes, at: int, stop: int, kind: int, count: int) -> tuple[int, int, int]:
    """A cell's number and size, and the position after the value."""
    if kind == BITS:
        number, at = little_endian(content, at, stop, count)
        return number, 0, at
    if kind == FIXED:
        return at, count, at + count
    number, at = zigzag(content, at, stop)
    if kind == BYTES:
        return (at, number, at + number) if 0 <= number <= stop - at else (0, 0, stop + 1)
    return number, 0, at if kind == LONG or 0 <= number < count else stop + 1
