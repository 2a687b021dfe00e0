"""Reads a batch of flat JSON objects straight into columns, when their field names are already known.

It builds no dictionaries, which makes parsing cheaper. Any other batch is left to the general reader.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Annotated, Any

import msgspec

from casewatch.events.columns import Columns

_Scalar: Any = str | Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)] | float | bool | None


class Layout:
    def __init__(self, names: tuple[str, ...]) -> None:
        """Raises ValueError for a name that JSON would have to escape."""
        self.names = names
        slots = {f"field_{at}": name for at, name in enumerate(names)}
        fields = [(slot, _Scalar, None) for slot in slots]
        row = msgspec.defstruct("Row", fields, rename=slots, forbid_unknown_fields=True, gc=False)
        self._decode = msgspec.json.Decoder(row).decode

    def columns(self, messages: Sequence[Any]) -> Columns | None:
        try:
            values = list(chain.from_iterable(map(msgspec.structs.astuple, map(self._decode, messages))))
        except (ValueError, msgspec.DecodeError):
            return None
        return {name: values[at :: len(self.names)] for at, name in enumerate(self.names)}
