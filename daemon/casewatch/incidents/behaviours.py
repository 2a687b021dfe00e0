"""What a case shows, as small numbers that mean the same under every vocabulary, and back in words.

A behaviour is hashed to one of SLOTS slots, which bounds memory whatever the stream holds. Few behaviours are common,
so two common ones rarely share a slot.
"""

import math
from collections.abc import Sequence

import numpy as np
import xxhash

from casewatch.arrays import Codes, Floats, Ints
from casewatch.cases.traces import Traces, offsets_of
from casewatch.cases.vocabulary import Label, Vocabulary
from casewatch.checks.words import quoted
from casewatch.events.hashing import mix
from casewatch.kernels import kernel, small

_KEY_BITS = 13
SLOTS = 8 << _KEY_BITS  # the top three bits are the kind
ORDER = -1

# Kinds. Those from VALUE on concern a field.
STEP, REPEAT, FOLLOWS, START, END, VALUE, SIZE, STEP_VALUE = range(8)

_KEPT_VOCABULARIES = 256  # one a partition


class Behaviours:
    """Finds the behaviours of cases. It remembers only the hashes of names."""

    def __init__(self) -> None:
        self._hashes: dict[int, _NameHashes] = {}
        self._stamps = np.zeros(SLOTS, np.int32)

    def shown_by(self, traces: Traces) -> Codes:
        """[row, 5]: case, slot, aspect, event and column, once for each slot that a case shows.

        The aspect is ORDER, or a hash of the field.
        """
        hashes = self._hashes.pop(id(traces.vocabulary), None) or _NameHashes(traces.vocabulary)
        self._hashes[id(traces.vocabulary)] = hashes
        if len(self._hashes) > _KEPT_VOCABULARIES:
            del self._hashes[next(iter(self._hashes))]
        hashes.update()
        events = traces.offsets, traces.activities, traces.values, traces.numbers
        return _shown(*events, hashes.all, hashes.starts, self._stamps)

    def describe(self, traces: Traces, slot: int) -> list[str]:
        """What each case that shows this slot has done."""
        shown = self.shown_by(traces)
        return [_in_words(traces, slot >> _KEY_BITS, *row) for row in shown[shown[:, 1] == slot, 3:].tolist()]


class _NameHashes:
    """Activities, then fields, then each field's values, in one array. `starts` says where each list begins."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._lists: list[Ints] = []
        self.all: Ints = np.zeros(0, np.int64)
        self.starts: Ints = np.zeros(0, np.int64)

    def update(self) -> None:
        vocabulary = self._vocabulary
        lists: list[Sequence[Label]] = [vocabulary.activities, vocabulary.fields, *vocabulary.values]
        if sum(map(len, lists)) == len(self.all):
            return
        self._lists += [np.zeros(0, np.int64)] * (len(lists) - len(self._lists))
        for index, names in enumerate(lists):
            if gained := names[len(self._lists[index]) :]:
                hashes = [xxhash.xxh3_64_intdigest(repr(name).encode()) >> 1 for name in gained]
                self._lists[index] = np.append(self._lists[index], hashes)
        self.all = np.concatenate(self._lists)
        self.starts = offsets_of(np.array([len(names) for names in lists]))


def _in_words(traces: Traces, kind: int, event: int, column: int) -> str:
    vocabulary = traces.vocabulary
    step = quoted(vocabulary.activities[traces.activities[event]])
    if kind == FOLLOWS:
        before = quoted(vocabulary.activities[traces.activities[event - 1]])
        return f"{step} directly after {before}"
    if kind < VALUE:
        lead = {STEP: "the step", REPEAT: "a repeat of", START: "starting with", END: "ending with"}[kind]
        return f"{lead} {step}"
    field = vocabulary.fields[column]
    if kind == SIZE:
        number = float(traces.numbers[event, column])
        ends = sorted(math.copysign(10.0 ** (math.floor(math.log10(abs(number))) + up), number) for up in (0, 1))
        return f"{field} between {ends[0]:g} and {ends[1]:g}"
    code = traces.values[event, column]
    value = f"{field} {quoted(vocabulary.values[column][code])}"
    return value if kind == VALUE else f"{step} with {value}"


@small
def _mixed(key: int, more: int) -> int:
    return mix(key ^ more)


@small
def _put(table: Ints | Codes, row: int, first: int, second: int, third: int) -> None:
    """Assigning a tuple to the row would take seconds to compile."""
    table[row, 0], table[row, 1], table[row, 2] = first, second, third


@kernel
def _shown(
    offsets: Ints, activities: Codes, values: Codes, numbers: Floats, hashes: Ints, starts: Ints, stamps: Codes
) -> Codes:
    """`stamps` holds, for each slot, the last case (from 1) that showed it. It is all 0 before and after."""
    fields = values.shape[1]
    shown = np.empty((min(len(activities) * (3 + 3 * fields), (len(offsets) - 1) * SLOTS), 5), np.int32)
    found = np.empty((3 + 3 * fields, 3), np.int64)  # one event's kinds, keys and fields
    rows = 0
    for case in range(len(offsets) - 1):
        for event in range(offsets[case], offsets[case + 1]):
            step = hashes[activities[event]]
            repeated = stamps[_slot(STEP, step)] == case + 1
            _put(found, 0, REPEAT if repeated else STEP, step, 0)
            if event == offsets[case]:
                _put(found, 1, START, step, 0)
            else:
                _put(found, 1, FOLLOWS, _mixed(_mixed(0, hashes[activities[event - 1]]), step), 0)
            _put(found, 2, END, step, 0)
            count = 3 if event == offsets[case + 1] - 1 else 2
            for column in range(fields):
                field = _mixed(0, hashes[starts[1] + column])
                if values[event, column] >= 0:
                    value = _mixed(field, hashes[starts[2 + column] + values[event, column]])
                    _put(found, count, VALUE, value, column)
                    _put(found, count + 1, STEP_VALUE, _mixed(value, step), column)
                    count += 2
                number = numbers[event, column]
                if 0 < abs(number) < 1e300:
                    size = 2 * math.floor(math.log10(abs(number))) + (number < 0)
                    _put(found, count, SIZE, _mixed(field, size), column)
                    count += 1
            for index in range(count):
                slot = _slot(found[index, 0], found[index, 1])
                if stamps[slot] != case + 1:
                    stamps[slot] = case + 1
                    column = found[index, 2]
                    aspect = hashes[starts[1] + column] & 0x7FFFFFFF if found[index, 0] >= VALUE else ORDER
                    _put(shown, rows, case, slot, aspect)
                    shown[rows, 3], shown[rows, 4] = event, column
                    rows += 1
    for row in range(rows):
        stamps[shown[row, 1]] = 0
    return shown[:rows]


@small
def _slot(kind: int, key: int) -> int:
    return (kind << _KEY_BITS) | (_mixed(key, kind) & (SLOTS // 8 - 1))


def kinds_of(slots: Ints | Codes) -> Ints | Codes:
    return slots >> _KEY_BITS
