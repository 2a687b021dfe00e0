"""The values of a few hundred messages, joined, so that no object has to be kept for each."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np

from casewatch.arrays import Ints

PIECE = 400  # messages; few enough to be made, read and freed within the processor's cache
# Only a list that takes nulls can hold this, so a broken message cannot join its neighbour and go unnoticed.
_BETWEEN = b"\n,null,"


class Payloads:
    """`listed` is a JSON array with a null between every two values, if each of them is JSON."""

    def __init__(self, values: Sequence[Any]) -> None:
        self._nulls = [] if all(values) else [at for at, value in enumerate(values) if value is None]
        values = [value or b"" for value in values] if self._nulls else list(values)
        self.sizes = list(map(len, values))
        values[0] = b"[" + values[0]
        values[-1] += b"]"
        self.listed = _BETWEEN.join(values)

    def __len__(self) -> int:
        return len(self.sizes)

    def __iter__(self) -> Iterator[bytes | None]:
        starts = accumulate((size + len(_BETWEEN) for size in self.sizes), initial=1)
        values: list[bytes | None] = [self.listed[at : at + size] for size, at in zip(self.sizes, starts, strict=False)]
        for at in self._nulls:
            values[at] = None
        return iter(values)


def pieces_of(values: Sequence[Any]) -> list[Payloads]:
    return [Payloads(values[start : start + PIECE]) for start in range(0, len(values), PIECE)]


class Spans(NamedTuple):
    """Message i is `content[starts[i] : stops[i]]`."""

    content: bytes
    starts: Ints
    stops: Ints


class Messages:
    """A batch's values, in both forms that formats read. The other is made when it is first asked for."""

    def __init__(self, source: Sequence[Payloads] | Spans) -> None:
        self._source = source
        self._count = len(source.starts) if isinstance(source, Spans) else sum(map(len, source))

    def __len__(self) -> int:
        return self._count

    @property
    def pieces(self) -> Sequence[Payloads]:
        return pieces_of(list(self.at(np.arange(len(self))))) if isinstance(self._source, Spans) else self._source

    @cached_property
    def spans(self) -> Spans:
        if isinstance(self._source, Spans):
            return self._source
        sizes = np.fromiter(chain.from_iterable(piece.sizes for piece in self._source), np.int64, len(self))
        stops = np.cumsum(sizes + len(_BETWEEN)) - len(_BETWEEN)
        return Spans(_BETWEEN.join([memoryview(piece.listed)[1:-1] for piece in self._source]), stops - sizes, stops)

    @cached_property
    def sizes(self) -> Ints:
        return self.spans.stops - self.spans.starts

    def at(self, rows: Ints) -> Iterator[bytes]:
        content, starts, stops = self.spans
        return map(content.__getitem__, map(slice, starts[rows].tolist(), stops[rows].tolist()))

    def take(self, rows: Ints, skipped: int = 0) -> "Messages":
        """`rows` ascend. Each message is without so many of its first bytes."""
        if len(rows) == len(self) and not skipped:
            return self
        content, starts, stops = self.spans
        return Messages(Spans(content, starts[rows] + skipped, stops[rows]))
