"""Finds the fields of many Protobuf messages."""

from typing import NamedTuple

from casewatch.arrays import Codes, Ints
from casewatch.events.wire.schemas.cells import ABSENT, LEFT, MOST_ENTRIES, READ, Cells
from casewatch.events.wire.schemas.varints import little_endian, varint
from casewatch.kernels import lean_kernel, small

VARINT, EIGHT_BYTES, SIZED, FOUR_BYTES = 0, 1, 2, 5  # the wire types
NONE = -1


class Fields(NamedTuple):
    """The fields that are read. Those of one message are numbered one after another; the first stands for the root."""

    tags: Ints  # the field's number and wire type, as they are written
    slots: Codes  # NONE leaves a message that has the field to the library
    choices: Codes  # the slot that says whether its oneof is taken, or NONE
    firsts: Codes  # the fields of the message that it holds, or NONE
    ends: Codes
    are_maps: Codes  # then it and the fields inside it have slots among the entries


class Stack(NamedTuple):
    """The messages that are open around the innermost."""

    fields: Codes
    stops: Ints


@lean_kernel
def walk(content: bytes, starts: Ints, stops: Ints, fields: Fields, stack: Stack, cells: Cells, entries: Cells) -> None:
    used = 0
    for row in range(len(starts)):
        cells.outcomes[row], used = _message(content, starts[row], stops[row], fields, stack, cells, row, entries, used)


@small
def _message(
    content: bytes, at: int, stop: int, fields: Fields, stack: Stack, cells: Cells, row: int, entries: Cells, used: int
) -> tuple[int, int]:
    """Its outcome, and how many rows of `entries` are used after it. Whatever is unusual or damaged is LEFT."""
    owner, depth, field, most = 0, 0, 0, used + min(stop - at + 1, MOST_ENTRIES)
    while at < stop or (at == stop and depth):
        if at == stop:
            depth -= 1
            field, owner, stop = owner, stack.fields[depth], stack.stops[depth]
            continue
        tag, at = varint(content, at, stop)
        kind, size = tag & 7, 0
        if kind in (VARINT, SIZED):
            number, at = varint(content, at, stop)
            if kind == SIZED:
                if not 0 <= number <= stop - at:
                    return LEFT, used
                number, size, at = at, number, at + number
        elif kind in (EIGHT_BYTES, FOUR_BYTES):
            number, at = little_endian(content, at, stop, 8 if kind == EIGHT_BYTES else 4)
        else:
            return LEFT, used
        if at > stop or not 8 <= tag < 1 << 32:
            return LEFT, used
        found = _field(fields, owner, field + 1, tag)
        if found == NONE:
            if fields.are_maps[owner]:
                return LEFT, used
            continue
        field, slot, choice = found, fields.slots[found], fields.choices[found]
        if slot == NONE or (choice != NONE and cells.sizes[choice, row] != ABSENT):
            return LEFT, used
        if fields.are_maps[field]:
            if used == most:
                return LEFT, used
            entries.outcomes[used] = row + 1
            used += 1
        if fields.are_maps[field] or fields.are_maps[owner]:
            entries.numbers[slot, used - 1], entries.sizes[slot, used - 1] = number, size + 1
        else:
            cells.numbers[slot, row], cells.sizes[slot, row] = number, size + 1
        if choice != NONE:
            cells.sizes[choice, row] = 1
        if fields.firsts[field] != NONE:
            stack.fields[depth], stack.stops[depth] = owner, stop
            owner, depth, at, stop = field, depth + 1, number, at
            field = fields.firsts[owner] - 1
    return READ if at == stop else LEFT, used


@small
def _field(fields: Fields, owner: int, likeliest: int, tag: int) -> int:
    first, end = fields.firsts[owner], fields.ends[owner]
    for field in range(max(likeliest, first), end):
        if fields.tags[field] == tag:
            return field
    for field in range(first, min(likeliest, end)):
        if fields.tags[field] == tag:
            return field
    return NONE
