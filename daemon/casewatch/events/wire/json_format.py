"""JSON. It has no schema, so the layout for its short cut is learned from the messages."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import orjson

from casewatch.events.nesting import Record
from casewatch.events.reader import Block
from casewatch.events.records import most_levels
from casewatch.events.wire.formats import WireError
from casewatch.events.wire.json_layout import Layout, usual_fields
from casewatch.events.wire.payloads import Messages
from casewatch.settings import Settings

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_SAMPLE, _LARGEST_SAMPLED = 200, 20_000  # messages, bytes
_MOST_PATIENCE = 50_000


class JsonFormat:
    def __init__(self, settings: Settings, expanded: Callable[[Record], Record]) -> None:
        """A record that `expanded` changes needs more than the short cut does."""
        self._limits, self._levels, self._expanded = settings.limits, most_levels(settings), expanded
        self.largest = settings.limits.message_bytes
        self._layout: Layout | None = None
        self._missed: deque[bytes] = deque(maxlen=_SAMPLE)  # the latest that the short cut left
        self._misses, self._patience = 0, _SAMPLE

    def record(self, payload: bytes) -> object:
        if not payload:
            raise WireError("empty", "the message has no value")
        self.note_miss(payload)
        try:
            return orjson.loads(payload.removeprefix(_BYTE_ORDER_MARK))
        except orjson.JSONDecodeError as error:
            if payload[:1] in (b"\0", b"\1"):
                reason = "it is not JSON; if it is Avro or Protobuf, set fields.schema_registry"
                raise WireError("not-json", reason) from None
            raise WireError("not-json", f"it is not JSON: {error.msg} at character {error.pos}") from None

    def note_miss(self, payload: bytes) -> None:
        self._misses += 1
        if len(payload) < _LARGEST_SAMPLED:
            self._missed.append(payload)

    def columns(self, messages: Messages) -> Block | None:
        if self._misses + (0 if self._layout else len(messages)) >= self._patience:
            self._learn(messages)
        return self._layout.columns(messages.pieces) if self._layout else None

    def _learn(self, messages: Messages) -> None:
        """Learning that changes nothing is put off for ever longer."""
        rows = np.random.default_rng(0).permutation(len(messages))[:_SAMPLE]
        sample = []
        for payload in (*self._missed, *messages.at(rows)):
            with suppress(ValueError, RecursionError):
                record = orjson.loads(payload) if len(payload) < _LARGEST_SAMPLED else None
                if type(record) is dict and self._expanded(record) is record:
                    sample.append(record)
        fields = usual_fields(sample, 2 * self._limits.attributes, self._levels)
        if fields == (self._layout.fields if self._layout else {}):
            self._patience = min(4 * self._patience, _MOST_PATIENCE)
        else:
            self._layout = Layout(fields, self.largest) if fields else None
            self._patience = max(self._patience // 2, 4 * _SAMPLE)
        self._misses = 0
