"""The values of a few hundred messages, joined, so that no object has to be kept for each."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

PIECE = 400  # messages; few enough to be made, read and freed within the processor's cache
# No JSON string or flat object can hold this, so a broken message cannot join its neighbour and go unnoticed.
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
