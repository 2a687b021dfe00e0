"""Turns a batch's text into integer codes, once."""

from collections.abc import Collection, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

import msgspec
import numpy as np
import xxhash
from numpy.typing import NDArray

from casewatch.arrays import Codes, Flags, Ints
from casewatch.cases import state
from casewatch.cases.admission import Probe, Roster, RosterChanges
from casewatch.cases.values import FIRST_CELL, LABEL_BYTES, NO_CELL, ValueCoder, looked_up
from casewatch.cases.vocabulary import Label, Vocabulary
from casewatch.events.batch import EventBatch, Value
from casewatch.events.fingerprints import fingerprints
from casewatch.events.packed import Coded, Texts, coded_by
from casewatch.settings import Settings

REFUSED_ACTIVITY = -1

Columns = dict[str, Sequence[Value]]


class CodedEvents(NamedTuple):
    """As in `Arrivals`."""

    activities: Codes  # REFUSED_ACTIVITY past the limit
    flags: Flags
    fields: NDArray[np.uint16]
    cells: Codes
    identities: Ints


class Names(msgspec.Struct):
    """What a coder has gained, and how its limits now stand. Part of the stored state format."""

    activities: list[str] = []
    fields: list[str] = []
    values: dict[int, list[Label]] = {}
    overflowed: list[int] = []
    counted: list[int] = []  # by field
    events: int = 0
    mapping: int = 0  # a hash of the settings that chose the fields
    activity_roster: RosterChanges | None = None
    field_roster: RosterChanges | None = None


class Coder:
    def __init__(self, settings: Settings) -> None:
        # What declared rules name is coded past every limit, or an allowed value would look like a stranger.
        self.reserved: Mapping[str, Sequence[Label]] = {}
        self.reserved_activities: Collection[str] = ()
        self.known = Vocabulary()  # the model's, whose activities and fields no flood of others may push out
        self.most_bytes = state.NEVER
        self.activity_roster = Roster(settings.limits.activities, probation=False)
        self.field_roster = Roster(settings.limits.attributes, probation=True)
        self._limits, self._end_activities = settings.limits, frozenset(settings.cases.end_activities)
        self._mapping = self._stored_mapping = xxhash.xxh32_intdigest(repr(settings.fields).encode())
        self._events = 0
        self.start_over()

    def start_over(self) -> None:
        """With no names. Whoever holds codes can tell, since the vocabulary is another object."""
        self.vocabulary = Vocabulary()
        self.value_coders: list[ValueCoder] = []
        self._activities: dict[str, int] = {}
        self._fields: dict[str, int] = {}
        self._row_flags: Flags = np.zeros(1, np.uint8)  # by activity, and last for a refused one
        self._told: list[int] = [0]  # the activities, and each field's values, that `changes` has given

    @property
    def overflowed(self) -> list[int]:
        """The fields with too many values."""
        return [field for field, coder in enumerate(self.value_coders) if coder.probe]

    @property
    def nbytes(self) -> int:
        names = len(self._activities) + len(self._fields)
        return 2 * LABEL_BYTES * names + sum(coder.nbytes for coder in self.value_coders)

    def changes(self, everything: bool = False) -> Names:
        known, (activities, *values) = self.vocabulary, [0] if everything else self._told
        told = dict(enumerate(values))
        self.count_as_told()
        return Names(
            known.activities[activities:],
            known.fields[len(values) :],
            {field: gained for field, labels in enumerate(known.values) if (gained := labels[told.get(field, 0) :])},
            self.overflowed,
            [coder.counted for coder in self.value_coders],
            self._events,
            self._stored_mapping,
            self.activity_roster.changes(everything),
            self.field_roster.changes(everything),
        )

    def count_as_told(self) -> None:
        self._told = [len(self._activities), *map(len, self.vocabulary.values)]

    def apply(self, names: Names) -> None:
        self.add(names.activities, names.fields, names.values)
        for coder, counted in zip(self.value_coders, names.counted, strict=False):
            coder.counted = counted
        for field, coder in enumerate(self.value_coders):
            coder.probe = coder.probe or Probe() if field in names.overflowed else None
        if names.activity_roster and names.field_roster:
            self.activity_roster.apply(names.activity_roster)
            self.field_roster.apply(names.field_roster)
        self._events, self._stored_mapping = names.events, names.mapping
        self.count_as_told()

    def add(self, activities: Sequence[str], fields: Sequence[str], values: Mapping[int, Sequence[Label]]) -> None:
        """Those that it lacks."""
        for name in activities:
            if self._activities.setdefault(name, len(self._activities)) == len(self.vocabulary.activities):
                self.vocabulary.activities.append(name)
        for name in fields:
            if self._fields.setdefault(name, len(self._fields)) == len(self.value_coders):
                self.value_coders.append(ValueCoder(self._limits))
                self.vocabulary.fields.append(name)
                self.vocabulary.values.append(self.value_coders[-1].labels)
        for field, labels in values.items():
            for label in labels:
                self.value_coders[field].add(label)

    def tell_rosters(self) -> None:
        self.activity_roster.exempt = {*self.reserved_activities, *self.known.activities}
        self.field_roster.exempt = {*self.reserved, *self.known.fields}

    def code(self, batch: EventBatch) -> CodedEvents:
        if self._stored_mapping != self._mapping:  # the names so far came from other fields
            self.activity_roster.clear()
            self.field_roster.clear()
            self._stored_mapping = self._mapping
        self.tell_rosters()
        activities = self._code_activities(batch.activities)
        if len(self._row_flags) <= len(self._activities):
            ending = [name in self._end_activities for name in self._activities]
            self._row_flags = np.array([*ending, False], np.uint8) * np.uint8(state.END_ACTIVITY)
        flags = self._row_flags[activities] | batch.ends
        if batch.restates is not None:
            flags |= batch.restates * np.uint8(state.RESTATES)
        columns = self._code_attributes(batch.attributes)
        self._events += len(batch)
        cells = np.array(list(columns.values()), np.int32).reshape(len(columns), len(batch))
        return CodedEvents(activities, flags, np.array(list(columns), np.uint16), cells, _identities(batch.event_ids))

    def _code_activities(self, names: Sequence[str]) -> Codes:
        codes, roster = looked_up(self._activities, names), self.activity_roster
        if all_known := codes.min(initial=0) >= 0:
            rows = np.full(len(self._activities), -1)
            rows[codes] = np.arange(len(codes))
            used = np.flatnonzero(rows >= 0)
            known = map(self.vocabulary.activities.__getitem__, used.tolist())
            last_uses = dict(zip(known, (rows[used] + self._events).tolist(), strict=True))
        else:
            last_uses = dict(zip(names, count(self._events)))
        if roster.fits(last_uses):
            for name, at in last_uses.items():
                roster.admit(name, at)
            if all_known:
                return codes
            self.add(list(last_uses), (), {})
            return looked_up(self._activities, names)
        admitted = list(map(roster.admit, names, count(self._events)))
        self.add([name for name, is_admitted in zip(names, admitted, strict=True) if is_admitted], (), {})
        return np.where(admitted, looked_up(self._activities, names), np.int32(REFUSED_ACTIVITY))

    def _code_attributes(self, attributes: Mapping[str, Sequence[Value]]) -> dict[int, Codes]:
        self.add((), list(self.reserved), {})
        self.add((), (), {self._fields[name]: labels for name, labels in self.reserved.items()})
        columns, others_bytes = {}, self.nbytes
        settled, newcomers = self._admitted(attributes)
        for name, column in (settled | newcomers).items():
            coder = self.value_coders[field := self._fields[name]]
            coder.reserved, others_bytes = self.reserved.get(name, ()), others_bytes - coder.nbytes
            cells = coder.code(column, self._events, self.most_bytes - others_bytes)
            others_bytes += coder.nbytes
            if not cells.any():
                continue
            columns[field] = cells
            if name in settled:
                unused = 0 if cells[-1] else int(np.argmax(cells[::-1] != NO_CELL))
                self.field_roster.admit(name, self._events + len(cells) - 1 - unused)
            if name in self.reserved and (uncoded := (cells != NO_CELL) & (cells < FIRST_CELL)).any():
                bits = fingerprints(column).view(np.int64) * uncoded
                columns[field | state.HIGH_HALF] = (bits >> 32).astype(np.int32)
                columns[field | state.LOW_HALF] = bits.astype(np.int32)
        return columns

    def _admitted(self, attributes: Mapping[str, Sequence[Value]]) -> tuple[Columns, Columns]:
        """The columns that keep their place, and the others, whose uses the roster has been told.

        Those lack the values that came while their field was not admitted.
        """
        roster, has_codes = self.field_roster, len(self._fields) + len(attributes) <= state.FIELD_BITS
        settled = {
            name: column
            for name, column in attributes.items()
            if name in self._fields and (name in roster.used_at or name in roster.exempt)
        }
        uses = {
            name: rows
            for name, column in attributes.items()
            if name not in settled and len(name) <= self._limits.text_length and (has_codes or name in self._fields)
            if (rows := _filled_rows(column))
        }
        if roster.fits(uses):
            for name, rows in uses.items():
                for row in rows[:1] + rows[1:][-1:]:
                    roster.admit(name, self._events + row)
            newcomers = {name: attributes[name] for name in uses}
        else:
            asked, settled, uses = uses | {name: _filled_rows(column) for name, column in settled.items()}, {}, {}
            for row, names in _by_row(asked):
                # The fields that have a place go first, so that none is replaced by another of its own event.
                for name in sorted(names, key=lambda name: name not in roster.used_at):
                    if roster.admit(name, self._events + row):
                        uses.setdefault(name, []).append(row)
            newcomers = {name: _only(attributes[name], rows) for name, rows in uses.items()}
        # In order of first use, so that codes do not depend on where batches are cut.
        self.add((), sorted(uses, key=lambda name: (uses[name][0], name)), {})
        return settled, newcomers


def _filled_rows(column: Sequence[Value]) -> list[int]:
    filled = coded_by(column, lambda some: np.array([value is not None for value in some], np.int32))
    rows: list[int] = np.flatnonzero(filled).tolist()
    return rows


def _by_row(uses: Mapping[str, list[int]]) -> list[tuple[int, list[str]]]:
    names: dict[int, list[str]] = {}
    for name in sorted(uses):
        for row in uses[name]:
            names.setdefault(row, []).append(name)
    return sorted(names.items())


def _only(column: Sequence[Value], rows: list[int]) -> Sequence[Value]:
    codes = np.zeros(len(column), np.int32)
    codes[rows] = np.arange(1, len(rows) + 1)
    return Coded([None, *map(column.__getitem__, rows)], codes)


def _identities(event_ids: Sequence[Any] | None) -> Ints:
    if not event_ids:
        return np.zeros(0, np.int64)
    texts = Texts.of(event_ids if isinstance(event_ids, Texts) else [event_id or "" for event_id in event_ids])
    identities: Ints = texts.hashes[:, 1] * (texts.sizes > 0)
    return identities
