"""Lets go of the names that no longer count against a limit, and that no stored row uses."""

import msgspec
import numpy as np

from casewatch.arrays import Bools, Codes, Ints
from casewatch.cases import allocation, state
from casewatch.cases.admission import Roster
from casewatch.cases.coding import Coder
from casewatch.cases.state import Arrays
from casewatch.cases.values import FIRST_CELL

_FEWEST_SURPLUS = 64
_AT_A_TIME = 1 << 18  # so that no temporary is as large as the state


class KeptNames(msgspec.Struct):
    """Part of the stored state format. The names that stay keep their order, and are numbered anew."""

    activities: Bools
    fields: Bools
    values: Bools  # of all fields, end to end


def names_to_keep(arrays: Arrays, coder: Coder) -> KeptNames | None:
    """None if too few could go to be worth a pass over every row."""
    coder.tell_rosters()
    vocabulary, starts = coder.vocabulary, _starts(coder)
    activities = _placed(vocabulary.activities, coder.activity_roster)
    kept = KeptNames(activities, _placed(vocabulary.fields, coder.field_roster), np.zeros(starts[-1], np.bool_))
    is_roomy = coder.nbytes < coder.most_bytes // 2  # then an identifier's first values are not worth a pass
    for field in np.flatnonzero(kept.fields).tolist():
        own = coder.value_coders[field]
        newest = len(own.labels) if own.probe and is_roomy and len(own.labels) <= own.most else own.counted
        kept.values[starts[field + 1] - newest : starts[field + 1]] = True
    if not any(_has_surplus(each) for each in (kept.activities, kept.fields, kept.values)):
        return None
    for part in _parts(arrays, "rows"):
        kept.activities[arrays.activities[part]] = True
    for part in _parts(arrays, "cells"):
        kept.fields[arrays.cell_fields[part] & state.FIELD_BITS] = True
        kept.values[_coded(arrays, part, starts)[1]] = True
    return None if kept.activities.all() and kept.fields.all() and kept.values.all() else kept


def keep_names(arrays: Arrays, coder: Coder, kept: KeptNames) -> None:
    old, coders, starts = coder.vocabulary, coder.value_coders, _starts(coder)
    activities, fields = _numbers(kept.activities), _numbers(kept.fields).astype(np.uint16)
    kept_before = np.concatenate(([0], kept.values.cumsum()))
    for part in _parts(arrays, "rows"):
        arrays.activities[part] = activities[arrays.activities[part]]
    for part in _parts(arrays, "cells"):
        cell_fields = arrays.cell_fields[part]
        coded, values = _coded(arrays, part, starts)
        arrays.cells[part][coded] = kept_before[values] - kept_before[starts[cell_fields[coded]]] + FIRST_CELL
        cell_fields[:] = fields[cell_fields & state.FIELD_BITS] | cell_fields & (state.HIGH_HALF | state.LOW_HALF)
    count = np.count_nonzero(kept.activities)
    arrays.timeouts[:count] = arrays.timeouts[kept.activities]
    arrays.gaps[1 : count + 1] = arrays.gaps[1:][kept.activities]
    allocation.with_activities(arrays, int(count))

    coder.start_over()
    coder.add([old.activities[code] for code in np.flatnonzero(kept.activities).tolist()], (), {})
    for to, field in enumerate(np.flatnonzero(kept.fields).tolist()):
        codes = np.flatnonzero(kept.values[starts[field] : starts[field + 1]]).tolist()
        coder.add((), [old.fields[field]], {to: [old.values[field][code] for code in codes]})
        new = coder.value_coders[to]
        new.counted, new.probe = min(coders[field].counted, len(codes)), coders[field].probe
    coder.count_as_told()


def _placed(names: list[str], roster: Roster) -> Bools:
    return np.array([name in roster.used_at or name in roster.exempt for name in names], np.bool_)


def _has_surplus(kept: Bools) -> bool:
    return bool(np.count_nonzero(~kept) >= max(len(kept) // 4, _FEWEST_SURPLUS))


def _starts(coder: Coder) -> Ints:
    return np.cumsum([0, *map(len, coder.vocabulary.values)])


def _parts(arrays: Arrays, counter: str) -> list[slice]:
    used = int(arrays.counters[0][counter])
    return [slice(start, min(start + _AT_A_TIME, used)) for start in range(0, used, _AT_A_TIME)]


def _coded(arrays: Arrays, part: slice, starts: Ints) -> tuple[Bools, Ints]:
    """Which of these cells hold a code, and the place of each one's value among those of all fields."""
    fields, cells = arrays.cell_fields[part], arrays.cells[part]
    coded = (fields <= state.FIELD_BITS) & (cells >= FIRST_CELL)
    return coded, starts[fields[coded]] + cells[coded] - FIRST_CELL


def _numbers(kept: Bools) -> Codes:
    numbers: Codes = kept.cumsum(dtype=np.int32) - kept
    return numbers
