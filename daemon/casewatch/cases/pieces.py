"""Cuts transitions into pieces whose traces stay small, however long or wide some of the cases are."""

from collections.abc import Iterator

import numpy as np

from casewatch.arrays import Records
from casewatch.cases import state
from casewatch.cases.state import Arrays

_MOST_CELLS = 8_000_000
_WIDE = 32  # cells, beyond twice a case's usual share
_FEWEST_A_PIECE = 64  # transitions, on average


def pieces(arrays: Arrays, transitions: Records, fields: int) -> Iterator[Records]:
    for run in _wide_apart(arrays, transitions) if fields > _WIDE else [transitions]:
        lengths, most, start = run["length"], _MOST_CELLS // (fields + 4), 0
        if 0 < len(run) * int(lengths.max(initial=0)) <= most:
            yield run
            continue
        sizes = lengths.cumsum(dtype=np.int64)
        while start < len(run):
            stop = int(sizes.searchsorted(sizes[start] + most, "right"))
            stop += stop < len(run) and run[stop]["kind"] == state.CLOSE  # it stays with its last step
            yield run[start:stop]
            start = stop


def _wide_apart(arrays: Arrays, transitions: Records) -> list[Records]:
    """A piece's traces have a column for every field that one of them uses, so the odd wide case goes by itself."""
    counters, slots = arrays.counters[0], transitions["slot"]
    usual = counters["live_cells"] / max(counters["live_rows"], 1)
    is_wide = arrays.cases["cells"][slots] > 2 * usual * arrays.cases["events"][slots] + _WIDE
    cuts = np.flatnonzero(is_wide[1:] != is_wide[:-1]) + 1
    return np.split(transitions, cuts) if len(cuts) * _FEWEST_A_PIECE <= len(transitions) else [transitions]
