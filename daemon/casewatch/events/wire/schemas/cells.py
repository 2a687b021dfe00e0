"""What a kernel finds in a batch of binary messages, and the columns that are made of it.

A slot is one field of a schema. Its cell holds a number, or says where the field's bytes are.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from casewatch.arrays import Bools, Codes, Floats, Ints
from casewatch.events.packed import Coded, Numbers, Texts
from casewatch.events.rows import EXACT
from casewatch.events.times import Instants
from casewatch.events.wire.logical_types import SHORTENED, Timestamp, decimal

ABSENT = 0
READ, LEFT, DAMAGED, TOO_DEEP = range(4)  # what a kernel says of a message. The library reads one that is LEFT
MOST_ENTRIES = 128  # in the maps of a message that is READ
_SHORT_DECIMAL = 6  # bytes; a float holds any such number, and 10 to the power of 22


class Cells(NamedTuple):
    numbers: Ints  # [slot, row]: the number, or where the bytes start
    sizes: Codes  # [slot, row]: ABSENT, or one more than the number of bytes
    outcomes: Codes  # [row]. The row of a map's entry has one more than its message's here

    @classmethod
    def empty(cls, slots: int, rows: int) -> "Cells":
        return cls(np.zeros((slots, rows), np.int64), np.zeros((slots, rows), np.int32), np.zeros(rows, np.int32))


class Found:
    """Some rows of cells. Where a field is absent, it is 0 or has no bytes."""

    def __init__(self, content: bytes, cells: Cells, rows: Ints) -> None:
        self._content, self._cells = np.frombuffer(content, np.uint8), cells
        self._wanted = np.s_[: len(rows)] if rows[-1] == len(rows) - 1 else rows
        self.invalid = np.zeros(len(rows), np.bool_)  # those that have turned out to hold no proper text

    def has(self, slot: int) -> Bools:
        found: Bools = self._cells.sizes[slot, self._wanted] != ABSENT
        return found

    def numbers(self, slot: int) -> Ints:
        return self._cells.numbers[slot, self._wanted]

    def texts(self, slot: int) -> Texts:
        texts = Texts.gathered(self._content, self.numbers(slot), self._sizes(slot))
        if not texts.content.isascii() and not _is_utf8(texts.content):
            self.invalid |= [not _is_utf8(raw) for raw in self.raw(slot)]
            return Texts.gathered(self._content, self.numbers(slot), self._sizes(slot) * ~self.invalid)
        return texts

    def raw(self, slot: int) -> list[bytes]:
        content, starts = self._content.data, self.numbers(slot)
        return [
            bytes(content[a:b]) for a, b in zip(starts.tolist(), (starts + self._sizes(slot)).tolist(), strict=True)
        ]

    def decimals(self, slot: int, scale: int) -> Sequence[Any]:
        starts, sizes = self.numbers(slot), self._sizes(slot)
        if sizes.max() > _SHORT_DECIMAL or not 0 <= scale <= 22:
            return each(self.raw(slot), self.has(slot), lambda raw: decimal(raw, scale))
        unscaled = self._content.take(starts, mode="clip").view(np.int8) * (sizes > 0).astype(np.int64)
        for at in range(1, sizes.max()):
            unscaled = np.where(sizes > at, unscaled << 8 | self._content.take(starts + at, mode="clip"), unscaled)
        return floats(unscaled / float(10**scale), self.has(slot))

    def _sizes(self, slot: int) -> Codes:
        return np.maximum(self._cells.sizes[slot, self._wanted] - 1, 0)


def _is_utf8(raw: bytes) -> bool:
    try:
        raw.decode()
    except UnicodeDecodeError:
        return False
    return True


def each(values: Sequence[Any], has: Bools, convert: Callable[[Any], Any]) -> list[Any]:
    return [convert(value) if there else None for value, there in zip(values, has.tolist(), strict=True)]


def integers(numbers: Any, has: Bools) -> Sequence[Any]:
    exact = numbers.min() > -EXACT and numbers.max() < EXACT
    return Numbers(np.where(has, numbers, np.nan)) if exact else each(numbers.tolist(), has, int)


def floats(numbers: Floats, has: Bools) -> Numbers:
    return Numbers(np.where(has & np.isfinite(numbers), numbers, np.nan))


def singles(bits: Ints, has: Bools) -> Numbers:
    """`logical_types.single`, for a column: the fewest digits that give the same 32 bits."""
    with np.errstate(all="ignore"):
        narrow = bits.astype(np.int32).view(np.float32)
        numbers = exact = narrow.astype(np.float64)
        magnitudes = np.floor(np.log10(np.abs(exact)))
        is_usual = (np.abs(exact) > SHORTENED[0]) & (np.abs(exact) < SHORTENED[1])
        for digits in (9, 8, 7, 6):
            up, down = (10.0 ** np.maximum(sign * (digits - 1 - magnitudes), 0) for sign in (1, -1))
            rounded = np.rint(exact * up / down) / up * down
            numbers = np.where(is_usual & (rounded.astype(np.float32) == narrow), rounded, numbers)
    return floats(numbers, has)


def by_value(numbers: Ints, has: Bools, convert: Callable[[int], Any]) -> Coded[Any]:
    """For a field with few values, such as a flag, an enum or a date."""
    if numbers.min() >= 0 and numbers.max() < 64:
        values, codes = np.arange(numbers.max() + 1), numbers
    else:
        values, codes = np.unique(numbers, return_inverse=True)
    listed = [*map(convert, values.tolist()), *[None] * (not has.all())]
    return Coded(listed, np.where(has, codes, len(values)).astype(np.int32))


def instants(counts: Ints, has: Bools, kind: Timestamp) -> Instants:
    if kind.nanoseconds < 1000:
        return Instants(np.where(has, counts // 1000, Instants.NONE), kind.is_local)
    scale = kind.nanoseconds // 1000
    fits = has & (np.abs(counts.astype(np.float64)) * scale < Instants.NONE)
    return Instants(np.where(fits, counts * scale, Instants.NONE), kind.is_local)
