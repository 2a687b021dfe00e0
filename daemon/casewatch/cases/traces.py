"""Whole cases, and single steps with their recent past, as the arrays that scoring and learning read.

When either reaches a scorer, its vocabulary starts with the model's. A code past the end of the model's own list is
therefore a name that the model has never seen, and the columns past the model's fields are to be left alone.
Those codes and columns may differ from one set of cases to the next, so only their names last.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from casewatch.arrays import Bools, Codes, Flags, Floats, Ints
from casewatch.cases.vocabulary import MISSING, Name, Translation, Vocabulary

MISSING_START = 1  # the beginning may not have been seen: blame nothing for what should have come before
MISSING_END = 2  # the case is open or was cut off: blame nothing for what has not come yet
ENDED = 4  # an end flag or an end activity closed it, rather than silence
FORGOTTEN = 8  # the beginning is certainly gone. `Boundaries.settle` turns this into MISSING_START
STILL_OPEN = 32  # it has not closed: discovery is being shown it as it stands
DEVIATING = 64  # it has an alert standing

NO_ACTIVITY = -1

_RARE_FIELD = 0.001  # share of events
_MOST_RARE_FIELDS = 8


@dataclass(frozen=True, slots=True)
class Traces:
    """Case i holds the events `offsets[i]:offsets[i + 1]`, in order, and at least one."""

    case_ids: list[str]
    flags: Flags
    offsets: Ints
    activities: Codes
    times: Ints  # microseconds since 1970, UTC
    values: Codes  # [event, field]: a code, MISSING or UNTRACKED. Numbers have codes too
    numbers: Floats  # [event, field]: NaN unless the value is a number
    vocabulary: Vocabulary

    def __len__(self) -> int:
        return len(self.case_ids)

    @property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def owners(self) -> Ints:
        """The case of each event."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def names(self, case: int) -> list[str]:
        activities = self.vocabulary.activities
        return [activities[code] for code in self.activities[self.offsets[case] : self.offsets[case + 1]].tolist()]

    def take(self, cases: Ints | Bools) -> "Traces":
        cases = np.flatnonzero(cases) if cases.dtype == np.bool_ else cases.astype(np.int64)
        offsets, events = events_of(self.offsets, cases)
        return Traces(
            [self.case_ids[case] for case in cases.tolist()],
            self.flags[cases],
            offsets,
            self.activities[events],
            self.times[events],
            self.values.take(events, axis=0),
            self.numbers.take(events, axis=0),
            self.vocabulary,
        )

    def recoded(self, target: Vocabulary) -> "Traces":
        """The same cases in the codes of a copy of `target`, extended by the names that it lacks."""
        return concatenate([self], target.copy())

    def without_strays(self, keep: Collection[str] = ()) -> "Traces":
        """The same cases without the columns that `strays` picks, apart from those to `keep`."""
        old = self.vocabulary
        if len(old.fields) <= _MOST_RARE_FIELDS:
            return self
        dropped = strays(_uses([self]), len(self.activities)).difference(keep)
        if not dropped:
            return self
        columns = [column for column, name in enumerate(old.fields[: self.values.shape[1]]) if name not in dropped]
        vocabulary = Vocabulary(old.activities, [old.fields[at] for at in columns], [old.values[at] for at in columns])
        kept = np.array(columns, np.int64)
        values, numbers = self.values.take(kept, axis=1), self.numbers.take(kept, axis=1)
        return replace(self, values=values, numbers=numbers, vocabulary=vocabulary)

    def compacted(self) -> "Traces":
        """The same cases with a vocabulary of their own: only the names that they use, in a fixed order."""
        old = self.vocabulary
        columns = sorted(np.flatnonzero((self.values != MISSING).any(axis=0)).tolist(), key=old.fields.__getitem__)
        activities, names = _renumbered(self.activities, old.activities)
        values = np.empty((len(activities), len(columns)), np.int32)
        labels = []
        for to, column in enumerate(columns):
            values[:, to], used = _renumbered(self.values[:, column], old.values[column])
            labels.append(used)
        vocabulary = Vocabulary(names, [old.fields[column] for column in columns], labels)
        numbers = self.numbers.take(np.array(columns, np.int64), axis=1)
        return Traces(self.case_ids, self.flags, self.offsets, activities, self.times, values, numbers, vocabulary)


@dataclass(frozen=True, slots=True)
class Steps:
    """Events of many cases, interleaved, each with the past that a constant-time scorer needs.

    The steps of one slot come in order, starting at position 0. A scorer that keeps sums for a slot resets them
    there: slots are reused, and a case is fed again after a late event, a new model or a restore.
    """

    slots: Codes  # small numbers that stand for the cases
    positions: Codes
    missing_start: Bools
    activities: Codes  # [step, i]: the activity i steps back, or NO_ACTIVITY before the start. At least 6 columns
    times: Ints  # [step, 2]: this event's and the one before's, which at position 0 is the same
    values: Codes  # [step, 2, field]: this event's and the one before's, which at position 0 is MISSING
    numbers: Floats  # [step, field]
    previous_numbers: Floats  # [step, field]: the event before's, which at position 0 is NaN

    def __len__(self) -> int:
        return len(self.slots)


def no_traces(vocabulary: Vocabulary | None = None) -> Traces:
    vocabulary = vocabulary or Vocabulary()
    nothing, shape = np.zeros(0, np.int64), (0, len(vocabulary.fields))
    flags, activities, values = nothing.astype(np.uint8), nothing.astype(np.int32), np.zeros(shape, np.int32)
    return Traces([], flags, offsets_of(nothing), activities, nothing, values, np.zeros(shape), vocabulary)


def offsets_of(lengths: Ints | Codes) -> Ints:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets


def events_of(offsets: Ints, cases: Ints) -> tuple[Ints, Ints]:
    """The offsets that some cases have by themselves, and their events."""
    firsts = offsets[cases]
    lengths = offsets[cases + 1] - firsts
    own = offsets_of(lengths)
    return own, (firsts - own[:-1]).repeat(lengths) + np.arange(own[-1])


def strays(uses: Mapping[str, int], events: int) -> set[str]:
    """The fields that get no column, given how many events have each: of the rare ones, all but the commonest few.

    A column costs every event, so one event with a hundred fields of its own would multiply the size of them all.
    """
    rare = sorted((count for count in uses.values() if count < _RARE_FIELD * events), reverse=True)
    cut = rare[_MOST_RARE_FIELDS] if len(rare) > _MOST_RARE_FIELDS else -1
    return {name for name, count in uses.items() if count <= cut}


def _uses(parts: Sequence[Traces]) -> Counter[str]:
    uses: Counter[str] = Counter()
    for part in parts:
        counts = np.count_nonzero(part.values != MISSING, axis=0).tolist()
        uses.update(dict(zip(part.vocabulary.fields, counts, strict=False)))
    return uses


def concatenate(parts: Sequence[Traces], target: Vocabulary | None = None) -> Traces:
    """One or more sets of cases as one. `target` gives the codes, and gains the names that it lacks.

    Without one, stray fields are left out.
    """
    offsets = offsets_of(np.concatenate([part.lengths for part in parts]))
    distinct = {id(part.vocabulary): part.vocabulary for part in parts}
    dropped: set[str] = set()
    if target is None and len({name for each in distinct.values() for name in each.fields}) > _MOST_RARE_FIELDS:
        dropped = strays(_uses(parts), offsets[-1])
    target = Vocabulary() if target is None else target
    translations = {key: Translation(vocabulary, target, dropped) for key, vocabulary in distinct.items()}
    activities = np.empty(offsets[-1], np.int32)
    values = np.full((offsets[-1], len(target.fields)), MISSING, np.int32)
    numbers = np.full(values.shape, np.nan)
    start = 0
    for part in parts:
        translation = translations[id(part.vocabulary)]
        events = np.s_[start : start + len(part.activities)]
        activities[events] = translation.activities[part.activities]
        for column in range(part.values.shape[1]):
            if (to := translation.fields[column]) != MISSING:
                values[events, to] = _looked_up(part.values[:, column], translation.values[column])
                numbers[events, to] = part.numbers[:, column]
        start += len(part.activities)
    case_ids = [case_id for part in parts for case_id in part.case_ids]
    flags = np.concatenate([part.flags for part in parts])
    times = np.concatenate([part.times for part in parts])
    return Traces(case_ids, flags, offsets, activities, times, values, numbers, target)


def _looked_up(codes: Codes, table: Codes) -> Codes:
    # The two negative codes index from the end, where they find themselves.
    return np.append(table, np.array([-2, -1], np.int32))[codes]


def _renumbered(codes: Codes, names: Sequence[Name]) -> tuple[Codes, list[Name]]:
    used = sorted(np.flatnonzero(np.bincount(codes[codes >= 0])).tolist(), key=lambda code: repr(names[code]))
    table = np.zeros(len(names), np.int32)
    table[used] = np.arange(len(used))
    return _looked_up(codes, table), [names[code] for code in used]
