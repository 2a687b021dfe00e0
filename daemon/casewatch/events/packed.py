"""Columns that read like lists, but hold no Python object for each row.

A pass over a batch of strings costs more in cache misses than parsing them did.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeVar, overload

import numpy as np

from casewatch.arrays import Codes, Flags, Floats, Ints
from casewatch.events.hashing import by_first_use, hashes_of
from casewatch.kernels import AHEAD, lean_kernel, prefetch

Item = TypeVar("Item")

SEPARATOR = "\0"
# It ends the last text, and lets any text be read eight bytes at a time. With one byte less, an empty column would be a
# single such word, which Numba types differently and would compile for again.
_PADDING = SEPARATOR * 9


class Packed(Sequence[Item]):
    """It equals the list of its items."""

    @overload
    def __getitem__(self, at: int) -> Item: ...
    @overload
    def __getitem__(self, at: slice) -> Sequence[Item]: ...
    def __getitem__(self, at: int | slice) -> Item | Sequence[Item]:
        rows = range(len(self))[at]
        return self._item(rows) if isinstance(rows, int) else self.take(np.arange(rows.start, rows.stop, rows.step))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | Packed) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))

    @abstractmethod
    def take(self, rows: Ints | Codes) -> Sequence[Item]: ...

    @abstractmethod
    def _item(self, row: int) -> Item: ...


class Texts(Packed[str]):
    """Text i is the UTF-8 from `starts[i]` up to the separator before `starts[i + 1]`."""

    def __init__(self, content: bytes, starts: Ints) -> None:
        self.content, self.starts = content, starts

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Texts":
        """Raises TypeError if one is not text."""
        if isinstance(texts, Texts):
            return texts
        packed = cls.split(SEPARATOR.join(texts))
        if len(packed) != len(texts):  # some hold a separator of their own
            packed.starts = np.cumsum([0, *(len(_encoded(text)) + 1 for text in texts)])
        return packed

    @classmethod
    def split(cls, joined: str) -> "Texts":
        content = _encoded(joined + _PADDING)
        separators = np.flatnonzero(np.frombuffer(content, np.uint8)[: 1 - len(_PADDING)] == 0)
        return cls(content, np.concatenate(([0], separators + 1)))

    @classmethod
    def chained(cls, parts: Sequence["Texts"]) -> "Texts":
        content = b"".join([*(memoryview(part.content)[: part.starts[-1]] for part in parts), _encoded(_PADDING)])
        return cls(content, np.concatenate(([0], np.cumsum(np.concatenate([part.sizes for part in parts]) + 1))))

    @classmethod
    def gathered(cls, content: Flags, starts: Ints, sizes: Ints | Codes) -> "Texts":
        places = np.concatenate(([0], np.cumsum(sizes + 1)))
        copy = np.zeros(places[-1] + len(_PADDING), np.uint8)
        _copy(content, starts, copy, places)
        return cls(copy.tobytes(), places)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __iter__(self) -> Iterator[str]:
        texts = _decoded(self.content[: self.starts[-1]]).split(SEPARATOR)[:-1]
        return iter(texts) if len(texts) == len(self) else map(self._item, range(len(self)))

    def take(self, rows: Ints | Codes) -> "Texts":
        starts = self.starts.take(rows)
        return self.gathered(np.frombuffer(self.content, np.uint8), starts, self.starts.take(rows + 1) - starts - 1)

    @property
    def sizes(self) -> Ints:
        return self.starts[1:] - self.starts[:-1] - 1

    @property
    def is_plain(self) -> bool:
        """All are ASCII, and begin and end with a visible character."""
        content = np.frombuffer(self.content, np.uint8)
        edges = np.minimum(content[self.starts[:-1]], content[self.starts[1:] - 2])
        return self.content.isascii() and bool(edges.min(initial=255) > ord(" "))

    @cached_property
    def hashes(self) -> Ints:
        """[text, 2]: 128 bits for each, the same in every release and on every machine."""
        return hashes_of(self.content, self.starts)

    def coded(self) -> "Coded[str]":
        """The values are distinct."""
        codes, firsts = by_first_use(self.hashes)
        return Coded(list(self.take(firsts)), codes)

    def _item(self, row: int) -> str:
        return _decoded(self.content[self.starts[row] : self.starts[row + 1] - 1])


class Coded(Packed[Item]):
    """Row i is `values[codes[i]]`. A value may be listed twice, or be unused."""

    def __init__(self, values: Sequence[Item], codes: Codes) -> None:
        self.values, self.codes = values, codes

    def __len__(self) -> int:
        return len(self.codes)

    def __iter__(self) -> Iterator[Item]:
        return map(self.values.__getitem__, self.codes.tolist())

    def take(self, rows: Ints | Codes) -> "Coded[Item]":
        return Coded(self.values, self.codes.take(rows))

    def _item(self, row: int) -> Item:
        return self.values[int(self.codes[row])]


class Numbers(Packed[float | None]):
    """NaN stands for None. Whole numbers come back as floats, so only those that a float holds exactly belong here."""

    def __init__(self, array: Floats) -> None:
        self.array = array

    def __len__(self) -> int:
        return len(self.array)

    def __iter__(self) -> Iterator[float | None]:
        listed: list[float | None] = np.where(np.isnan(self.array), np.array(None), self.array).tolist()
        return iter(listed)

    def take(self, rows: Ints | Codes) -> "Numbers":
        return Numbers(self.array.take(rows))

    def _item(self, row: int) -> float | None:
        return None if math.isnan(number := self.array.item(row)) else number


class Sparse(Packed[Item | None]):
    """Row `rows[i]` is `values[i]`, and every other row is None. The rows ascend."""

    def __init__(self, length: int, rows: Ints, values: Sequence[Item | None]) -> None:
        self._length, self.rows, self.values = length, rows, values

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Item | None]:
        listed: list[Item | None] = [None] * self._length
        for row, value in zip(self.rows.tolist(), self.values, strict=True):
            listed[row] = value
        return iter(listed)

    def take(self, rows: Ints | Codes) -> "Sparse[Item]":
        found = np.flatnonzero(np.isin(rows, self.rows))
        places = np.searchsorted(self.rows, rows[found]).tolist()
        return Sparse(len(rows), found, list(map(self.values.__getitem__, places)))

    def _item(self, row: int) -> Item | None:
        at = int(np.searchsorted(self.rows, row))
        return self.values[at] if at < len(self.rows) and self.rows[at] == row else None


def converted(column: Sequence[Any], convert: Callable[[Sequence[Any]], Sequence[Item]]) -> Sequence[Item]:
    """`convert(column)`, which for packed text is given each distinct value only once."""
    coded = column.coded() if isinstance(column, Texts) else column
    return Coded(convert(coded.values), coded.codes) if isinstance(coded, Coded) else convert(column)


def coded_by(column: Sequence[Any], code: Callable[[Sequence[Any]], Codes]) -> Codes:
    """`code(column)`, which for a coded column is given only its values."""
    if isinstance(column, Sparse):
        found = code([None, *column.values])
        codes = np.full(len(column), found[0], found.dtype)
        codes[column.rows] = found[1:]
        return codes
    if isinstance(column, Coded) and len(column.values) <= len(column):
        return code(column.values).take(column.codes)
    return code(column)


def values_of(column: Sequence[Any]) -> Sequence[Any]:
    """All that the column holds, though perhaps not once for each row."""
    if isinstance(column, Sparse) and len(column.rows) < len(column):
        return [None, *column.values]
    return column.values if isinstance(column, Coded) else column


def all_filled(column: Sequence[str]) -> bool:
    return bool(column.sizes.all()) if isinstance(column, Texts) else all(values_of(column))


def all_missing(column: Sequence[Any]) -> bool:
    if isinstance(column, Numbers):
        return bool(np.isnan(column.array).all())
    return not any(values := values_of(column)) and values.count(None) == len(values)


def longest(texts: Sequence[str]) -> int:
    """None of the texts has more characters."""
    return int(texts.sizes.max(initial=0)) if isinstance(texts, Texts) else max(map(len, values_of(texts)), default=0)


@lean_kernel
def _copy(content: Flags, starts: Ints, copy: Flags, places: Ints) -> None:
    for text in range(len(starts)):
        prefetch(content, starts[min(text + AHEAD, len(starts) - 1)])
        for at in range(places[text + 1] - places[text] - 1):
            copy[places[text] + at] = content[starts[text] + at]


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _decoded(content: bytes) -> str:
    return content.decode(errors="surrogatepass")
