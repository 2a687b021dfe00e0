"""Sorts a batch's messages by the schemas that their frames name."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from casewatch.arrays import Ints
from casewatch.events.batch import Refusal
from casewatch.events.wire.formats import WireError, WireFormat
from casewatch.events.wire.payloads import Messages
from casewatch.events.wire.schemas.registry import FRAME_SIZES, Registry

_FRAMES_IN_BULK = 32  # each takes a pass over the batch


class Framed:
    def __init__(
        self, registry: Registry, batch: Messages, rows: Ints, header_frames: list[bytes | None] | None, largest: int
    ) -> None:
        self._registry, self._batch = registry, batch
        self._content = np.frombuffer(batch.spans.content, np.uint8)
        self._groups: dict[tuple[WireFormat, int], list[Ints]] = defaultdict(list)
        self.refusals: list[Refusal] = []
        is_other = np.ones(len(batch), np.bool_)
        usable = rows[(batch.sizes[rows] > 0) & (batch.sizes[rows] <= largest)]
        by_header: dict[bytes, list[int]] = defaultdict(list)
        if header_frames and any(header_frames):
            for row in usable.tolist():
                if frame := header_frames[row]:
                    by_header[frame].append(row)
        for frame, listed in by_header.items():
            self._add_by_header(frame, listed)
            is_other[listed] = False
        prefixed = usable[is_other[usable] & (self._content[batch.spans.starts[usable]] <= max(FRAME_SIZES))]
        self._add_by_prefix(prefixed)
        is_other[prefixed] = False
        self.others = rows[is_other[rows]]  # that have no frame

    def groups(self) -> Iterator[tuple[WireFormat, int, Ints]]:
        """A format, the size of the frame before the payloads, and the rows."""
        for (wire_format, skipped), parts in self._groups.items():
            yield wire_format, skipped, parts[0] if len(parts) == 1 else np.sort(np.concatenate(parts))

    def _add_by_header(self, frame: bytes, rows: list[int]) -> None:
        try:
            self._groups[self._registry.format_of(frame)[0], 0].append(np.array(rows))
        except WireError as error:
            self.refusals += [Refusal(row, *error.problem) for row in rows]

    def _add_by_prefix(self, rows: Ints) -> None:
        passes = 0
        while len(rows):
            first, message, rows = rows[:1], next(self._batch.at(rows[:1])), rows[1:]
            try:
                wire_format, size = self._registry.format_of(message)
            except WireError as error:
                self.refusals.append(Refusal(int(first[0]), *error.problem))
                continue
            if (passes := passes + 1) <= _FRAMES_IN_BULK:
                starts, same = self._batch.spans.starts[rows], self._batch.sizes[rows] >= size
                for at, byte in enumerate(message[:size]):
                    same &= self._content[at:].take(starts, mode="clip") == byte
                first, rows = np.concatenate((first, rows[same])), rows[~same]
            self._groups[wire_format, size].append(first)
