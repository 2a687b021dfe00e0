"""The six kinds of anomaly, applied to cases as rows of integer codes. Times are left to the caller."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

import numpy as np

from casewatch.arrays import Bools, Codes, Ints
from casewatch.cases.traces import offsets_of
from casewatch.simulation.labels import KINDS, Label

FOREIGN_ACTIVITIES = tuple(f"unplanned step {number}" for number in range(1, 13))
_FARTHEST_MOVE = 5
_ATTEMPTS = 20


@dataclass(frozen=True, slots=True)
class CodedCases:
    case_ids: list[str]
    offsets: Ints
    activities: Codes  # a negative code is FOREIGN_ACTIVITIES[code]
    values: Codes  # [event, field]: the attributes that an anomaly may set wrongly; negative when missing


@dataclass(frozen=True, slots=True)
class Altered:
    cases: CodedCases
    sources: Ints  # the original event that each one is, or is a copy of
    inserted: Bools  # a copy of an event of any case
    labels: list[Label]


@dataclass(slots=True)
class _Edit:
    rows: list[int]  # the case's new events; ~row is an inserted copy of that event
    positions: list[int]
    wrong_values: Sequence[tuple[int, int, int]] = ()  # position, field, value
    foreign: Sequence[tuple[int, int]] = ()  # position, activity


def alter(cases: CodedCases, rate: float, random: Random, foreign_share: float = 0.5) -> Altered:
    """Give each case one anomaly with probability `rate`. Its first and last events keep their places."""
    editor = _Editor(cases, random, foreign_share)
    labels = [Label(case_id) for case_id in cases.case_ids]
    lengths = np.diff(cases.offsets)
    edits: dict[int, _Edit] = {}
    for case in range(len(labels)):
        if random.random() < rate and (found := editor.edit(case)):
            kind, edits[case], shows_at = found
            labels[case] = Label(cases.case_ids[case], kind, tuple(sorted(edits[case].positions)), shows_at)
            lengths[case] = len(edits[case].rows)
    offsets = offsets_of(lengths)
    rows = np.repeat(cases.offsets[:-1] - offsets[:-1], lengths) + np.arange(offsets[-1])
    for case, edit in edits.items():
        rows[offsets[case] : offsets[case + 1]] = edit.rows
    sources = np.where(rows < 0, ~rows, rows)
    activities, values = cases.activities[sources], cases.values[sources]
    for case, edit in edits.items():
        for position, field, value in edit.wrong_values:
            values[offsets[case] + position, field] = value
        for position, activity in edit.foreign:
            activities[offsets[case] + position] = activity
    return Altered(CodedCases(cases.case_ids, offsets, activities, values), sources, rows < 0, labels)


class _Editor:
    """Each kind's method takes a case's rows, and gives None if the case is too short for it."""

    def __init__(self, cases: CodedCases, random: Random, foreign_share: float) -> None:
        self._cases, self._random, self._foreign_share = cases, random, foreign_share
        self._unseen: dict[tuple[int, int], list[int]] = {}

    def edit(self, case: int) -> tuple[str, _Edit, int] | None:
        """The kind, the edit and where it first shows. An edit that changes nothing is drawn again."""
        rows = list(range(self._cases.offsets[case], self._cases.offsets[case + 1]))
        before = self._cases.activities[rows].tolist()
        for _ in range(_ATTEMPTS):
            kind = self._random.choice(KINDS)
            method: Callable[[list[int]], _Edit | None] = getattr(self, f"_{kind}")
            if (edit := method(rows)) is None:
                continue
            if edit.wrong_values:
                return kind, edit, min(edit.positions)
            after = self._cases.activities[[~row if row < 0 else row for row in edit.rows]].tolist()
            for position, activity in edit.foreign:
                after[position] = activity
            if after != before:
                differences = (at for at, (old, new) in enumerate(zip(before, after, strict=False)) if old != new)
                return kind, edit, next(differences, min(len(before), len(after) - 1))
        return None

    def _size(self, most: int, room: int) -> int:
        return self._random.randint(1, min(most, room))

    def _skip(self, rows: list[int]) -> _Edit | None:
        if len(rows) < 3:
            return None
        size = self._size(3, len(rows) - 2)
        start = self._random.randint(1, len(rows) - 1 - size)
        return _Edit(rows[:start] + rows[start + size :], [start])

    def _insert(self, rows: list[int]) -> _Edit | None:
        if len(rows) < 2:
            return None
        random, size = self._random, self._size(3, len(rows) - 1)
        gaps = sorted(random.sample(range(1, len(rows)), size))
        positions = [gap + earlier for earlier, gap in enumerate(gaps)]
        edited, foreign = rows[:], []
        for gap, position in zip(gaps, positions, strict=True):
            copied = random.randrange(len(self._cases.activities))
            neighbours = self._cases.activities[rows[gap - 1 : gap + 1]]
            # Beside its own activity, a copy would be rework.
            if random.random() < self._foreign_share or self._cases.activities[copied] in neighbours:
                foreign.append((position, ~random.randrange(len(FOREIGN_ACTIVITIES))))
            edited.insert(position, ~copied)
        return _Edit(edited, positions, foreign=foreign)

    def _rework(self, rows: list[int]) -> _Edit | None:
        if len(rows) < 2:
            return None
        size = self._size(3, len(rows) - 1)
        stop = self._random.randint(size, len(rows) - 1)
        return _Edit(rows[:stop] + rows[stop - size :], list(range(stop, stop + size)))

    def _move(self, rows: list[int]) -> tuple[int, int, int] | None:
        """Where a move begins, how many events move, and how many they pass."""
        if len(rows) < 4:
            return None
        size = self._size(2, (len(rows) - 2) // 2)
        distance = self._random.randint(size, min(_FARTHEST_MOVE, len(rows) - 2 - size))
        start = self._random.randint(1, len(rows) - 1 - size - distance)
        return start, size, distance

    def _early(self, rows: list[int]) -> _Edit | None:
        if (found := self._move(rows)) is None:
            return None
        start, size, distance = found
        middle, stop = start + distance, start + distance + size
        moved = rows[:start] + rows[middle:stop] + rows[start:middle] + rows[stop:]
        return _Edit(moved, [*range(start, start + size), stop])

    def _late(self, rows: list[int]) -> _Edit | None:
        if (found := self._move(rows)) is None:
            return None
        start, size, distance = found
        middle, stop = start + size, start + size + distance
        moved = rows[:start] + rows[middle:stop] + rows[start:middle] + rows[stop:]
        return _Edit(moved, [start, *range(stop - size, stop)])

    def _attribute(self, rows: list[int]) -> _Edit | None:
        fields = self._cases.values.shape[1]
        if not fields:
            return None
        wrong = []
        for position in self._random.sample(range(len(rows)), self._size(3, len(rows))):
            field = self._random.randrange(fields)
            current = self._cases.values[rows[position], field]
            choices = [value for value in self._wrong_values(rows[position], field) if value != current]
            if choices:
                wrong.append((position, field, self._random.choice(choices)))
        return _Edit(rows, [position for position, _, _ in wrong], wrong) if wrong else None

    def _wrong_values(self, row: int, field: int) -> list[int]:
        """The values of the field that this event's activity never has, or else all of them."""
        key = int(self._cases.activities[row]), field
        if key not in self._unseen:
            column = self._cases.values[:, field]
            values = np.unique(column[column >= 0])
            unseen = np.setdiff1d(values, column[self._cases.activities == key[0]])
            self._unseen[key] = (unseen if len(unseen) else values).tolist()
        return self._unseen[key]
