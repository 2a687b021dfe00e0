"""Turns a batch's text into integer codes, once.

An attribute is stored as one 32-bit cell: 0 when missing, 1 when it has no code, 2 + its code otherwise. Once its
field has too many values, a number is stored in the cell itself, as a negative, to about six digits.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from casewatch.arrays import Codes, Ints
from casewatch.cases.inputs import Names
from casewatch.cases.vocabulary import Label, Vocabulary
from casewatch.events.batch import EventBatch, Value
from casewatch.events.packed import Numbers, Texts, coded_by
from casewatch.settings.cases import LimitSettings

REFUSED_ACTIVITY = -1
_NO_CELL, _UNCODED_CELL, FIRST_CELL = 0, 1, 2
_LARGEST_SINGLE = float(np.finfo(np.float32).max)


@dataclass(frozen=True, slots=True)
class CodedEvents:
    activities: Codes  # REFUSED_ACTIVITY past the limit
    cells: Codes  # [event, field]
    identities: Ints  # a hash of the event id, or 0. Empty when no event has one


class Coder:
    def __init__(self, limits: LimitSettings) -> None:
        self.vocabulary = Vocabulary()
        self.overflowed: set[int] = set()  # the fields with too many values
        # What declared rules name is coded past every limit, or an allowed value would look like a stranger.
        self.reserved: Mapping[str, Sequence[Label]] = {}
        self._limits = limits
        self._activities: dict[str, int] = {}
        self._columns: dict[str, int] = {}
        self._cells: list[dict[Value, int]] = []
        self._gained = Names([], [], {}, [])

    def gained(self) -> Names:
        """The names added since the last call."""
        gained, self._gained = self._gained, Names([], [], {}, [])
        return gained

    def everything(self) -> Names:
        vocabulary = self.vocabulary
        return Names(
            vocabulary.activities, vocabulary.fields, dict(enumerate(vocabulary.values)), sorted(self.overflowed)
        )

    def learn(self, names: Names) -> None:
        """Take over what another coder gained."""
        for activity in names.activities:
            self._add_activity(activity)
        for name in names.fields:
            self._add_field(name)
        for field, labels in names.values.items():
            for label in labels:
                self._add_value(field, label)
        self.overflowed.update(names.overflowed)
        self.gained()

    def _add_activity(self, name: str) -> None:
        self._activities[name] = len(self._activities)
        self.vocabulary.activities.append(name)
        self._gained.activities.append(name)

    def _add_field(self, name: str) -> None:
        self._columns[name] = len(self._columns)
        self.vocabulary.fields.append(name)
        self.vocabulary.values.append([])
        self._cells.append({None: _NO_CELL})
        self._gained.fields.append(name)

    def _add_value(self, field: int, label: Label) -> None:
        if isinstance(label, float) and label.is_integer() and abs(label) < 2**53:
            label = int(label)
        self._cells[field][label] = len(self.vocabulary.values[field]) + FIRST_CELL
        self.vocabulary.values[field].append(label)
        self._gained.values.setdefault(field, []).append(label)

    def code(self, batch: EventBatch) -> CodedEvents:
        self._admit_reserved()
        self._admit_fields(batch.attributes)
        cells = np.zeros((len(batch), len(self._columns)), np.int32)
        for name, column in batch.attributes.items():
            if name in self._columns:
                cells[:, self._columns[name]] = self._code_values(self._columns[name], column)
        return CodedEvents(self._code_activities(batch.activities), cells, _identities(batch.event_ids))

    def _code_activities(self, activities: Sequence[str]) -> Codes:
        codes = _looked_up(self._activities, activities)
        if codes.min(initial=0) >= 0:
            return codes
        for name in dict.fromkeys(activities):
            if name not in self._activities and len(self._activities) < self._limits.activities:
                self._add_activity(name)
        return _looked_up(self._activities, activities)

    def _admit_reserved(self) -> None:
        for name, labels in self.reserved.items():
            if name not in self._columns:
                self._add_field(name)
            for label in labels:
                if label not in self._cells[self._columns[name]]:
                    self._add_value(self._columns[name], label)

    def _admit_fields(self, attributes: Mapping[str, Sequence[Value]]) -> None:
        room = self._limits.attributes - len(self._columns)
        if room <= 0 or attributes.keys() <= self._columns.keys():
            return
        # In order of first use, so that the fields admitted do not depend on where batches are cut.
        first_uses = [
            (next((row for row, value in enumerate(column) if value is not None), -1), name)
            for name, column in attributes.items()
            if name not in self._columns and len(name) <= self._limits.text_length
        ]
        for _, name in sorted(use for use in first_uses if use[0] >= 0)[:room]:
            self._add_field(name)

    def _code_values(self, field: int, column: Sequence[Value]) -> Codes:
        if field in self.overflowed:
            return self._past_the_limit(field, column)
        known, labels = self._cells[field], self.vocabulary.values[field]
        cells = _looked_up(known, column)
        for row in np.flatnonzero(cells < 0).tolist():
            value: Any = column[row]
            if value not in known:
                if isinstance(value, str) and len(value) > self._limits.text_length:
                    cells[row] = _UNCODED_CELL
                    continue
                if len(labels) >= self._limits.values:
                    self.overflowed.add(field)
                    self._gained.overflowed.append(field)
                    cells[row:] = self._past_the_limit(field, column[row:])
                    break
                self._add_value(field, value)
            cells[row] = known[value]
        return cells

    def _past_the_limit(self, field: int, column: Sequence[Value]) -> Codes:
        cells = coded_by(column, _uncoded)
        if labels := self.reserved.get(self.vocabulary.fields[field]):
            kept = _looked_up({label: self._cells[field][label] for label in labels}, column)
            cells = np.where(kept < 0, cells, kept)
        return cells


def _looked_up(index: dict[Any, int], names: Sequence[Value]) -> Codes:
    return coded_by(names, lambda some: np.array(list(map(index.get, some, repeat(-1))), np.int32))


def _uncoded(column: Sequence[Value]) -> Codes:
    if not isinstance(column, Numbers) and str in set(map(type, column)):
        column = [np.inf if isinstance(value, str) else value for value in column]
    numbers = column.array if isinstance(column, Numbers) else np.array(column, np.float64)  # None becomes NaN
    bits = np.clip(numbers, -_LARGEST_SINGLE, _LARGEST_SINGLE).astype(np.float32).view(np.uint32)
    cells: Codes = ((bits >> 1) | 0x8000_0000).view(np.int32)
    cells[np.isnan(numbers)] = _NO_CELL
    cells[np.isinf(numbers)] = _UNCODED_CELL
    return cells


def _identities(event_ids: Sequence[Any] | None) -> Ints:
    if not event_ids:
        return np.zeros(0, np.int64)
    texts = Texts.of(event_ids if isinstance(event_ids, Texts) else [event_id or "" for event_id in event_ids])
    identities: Ints = texts.hashes[:, 1] * (texts.sizes > 0)
    return identities
