"""The steps of opening an envelope, in their order. Here each does nothing."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from casewatch.arrays import Bools
from casewatch.events.mapping import Mapping
from casewatch.events.nesting import Record
from casewatch.settings.fields import FieldSettings

OpenColumns = dict[str, Sequence[Any]]


class Envelope:
    marker = ""  # the field that every opened message has

    def __init__(self, fields: FieldSettings) -> None:
        self._fields = fields

    def expanded(self, record: Record) -> Record:
        """With what was encoded inside it written out. The same object, if there was nothing."""
        return record

    def names(self, names: Collection[str]) -> dict[str, str] | None:
        """From each field's name once opened to its path in the message. None if there is no envelope."""
        return None

    def complete(self, columns: OpenColumns) -> dict[int, str]:
        """Works out the fields that depend on others, and says why a row holds no event."""
        return {}

    def changes(self, columns: OpenColumns, mapping: Mapping, count: int) -> tuple[Bools, Bools | None]:
        """The rows that are known to be no new step, and those that may be none (`EventBatch.restates`)."""
        return np.zeros(count, np.bool_), None


def lifted(names: Collection[str], payload: str) -> dict[str, str]:
    """The fields under `payload` by their own names, and the envelope's with a `$`."""
    outer = {"$" + name: name for name in names if not name.startswith(payload)}
    return outer | {name.removeprefix(payload): name for name in names if name.startswith(payload)}
