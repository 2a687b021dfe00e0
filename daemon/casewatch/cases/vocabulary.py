"""The names behind integer codes, and translation from one set of codes to another."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from casewatch.arrays import Codes

MISSING = -1  # the event does not have the attribute
UNTRACKED = -2  # it has a value without a code, because the field has too many; a number is still known

Name = TypeVar("Name", bound=Hashable)
Label = str | int | float


@dataclass(frozen=True, slots=True)
class Vocabulary:
    """A code is an index into one of these lists. They only ever grow, so a code keeps its meaning."""

    activities: list[str] = field(default_factory=list)
    fields: list[str] = field(default_factory=list)
    values: list[list[Label]] = field(default_factory=list)  # one list a field

    def copy(self) -> "Vocabulary":
        return Vocabulary(self.activities[:], self.fields[:], [labels[:] for labels in self.values])


def index_of(names: Sequence[Name]) -> dict[Name, int]:
    return {name: code for code, name in enumerate(names)}


def codes_in(target: list[Name], index: dict[Name, int], names: Sequence[Name]) -> Codes:
    """The code of each name in `target`, which gains the names that it lacks, as does its `index`."""
    for name in names:
        if name not in index:
            index[name] = len(target)
            target.append(name)
    return np.fromiter(map(index.__getitem__, names), np.int32, len(names))


class Translation:
    """Maps the codes of a growing `source` to those of `target`, which gains the names that it lacks.

    The fields that are `dropped` map to MISSING.
    """

    def __init__(self, source: Vocabulary, target: Vocabulary, dropped: Collection[str] = ()) -> None:
        self.source, self.target = source, target
        self.activities: Codes = np.zeros(0, np.int32)
        self.fields: Codes = np.zeros(0, np.int32)
        self.values: list[Codes] = []
        self._activity_index = index_of(target.activities)
        self._field_index = index_of(target.fields) | dict.fromkeys(dropped, MISSING)
        self._value_indexes = [index_of(labels) for labels in target.values]
        self.update()

    def update(self) -> bool:
        """Take in what the source has gained, and say whether it had gained anything."""
        source, target = self.source, self.target
        changed = False
        if gained := source.activities[len(self.activities) :]:
            self.activities = np.append(self.activities, codes_in(target.activities, self._activity_index, gained))
            changed = True
        if gained := source.fields[len(self.fields) :]:
            self.fields = np.append(self.fields, codes_in(target.fields, self._field_index, gained))
            self.values += [np.zeros(0, np.int32) for _ in gained]
            for _ in range(len(target.values), len(target.fields)):
                target.values.append([])
                self._value_indexes.append({})
            changed = True
        for column, labels in enumerate(source.values):
            if len(labels) > len(self.values[column]) and (to := self.fields[column]) != MISSING:
                codes = codes_in(target.values[to], self._value_indexes[to], labels[len(self.values[column]) :])
                self.values[column] = np.append(self.values[column], codes)
                changed = True
        return changed
