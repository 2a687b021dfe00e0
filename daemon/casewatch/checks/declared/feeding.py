"""Puts events into the form that the kernel reads."""

from collections.abc import Callable, Sequence

import numpy as np

from casewatch.arrays import Codes, Ints
from casewatch.cases.traces import Traces
from casewatch.cases.vocabulary import MISSING
from casewatch.checks.declared.clauses import MINUTE, WEEKDAY
from casewatch.checks.declared.program import Compiled
from casewatch.checks.declared.records import UNKNOWN, Events
from casewatch.checks.timing.calendar import week_minutes
from casewatch.events.fingerprints import LARGEST_EXACT, NO_VALUE, fingerprints
from casewatch.kernels import lean_kernel
from casewatch.process.names import comparable
from casewatch.settings.rules import DAY_MINUTES


def events_of(compiled: Compiled, traces: Traces) -> Events:
    vocabulary, columns = traces.vocabulary, compiled.columns
    values = np.full((len(traces.times), max(compiled.width, 1)), np.nan)
    codes, numbers = np.ascontiguousarray(traces.values), np.ascontiguousarray(traces.numbers).view(np.int64)
    for field, name in enumerate(vocabulary.fields):
        if name in columns:
            labels = vocabulary.values[field]
            named = np.zeros(len(labels), np.int64)
            if _fill(codes, numbers, field, named, values.view(np.int64), columns[name]):
                used = np.flatnonzero(named)
                named[used] = fingerprints(list(map(labels.__getitem__, used.tolist()))).view(np.int64)
                _fill(codes, numbers, field, named, values.view(np.int64), columns[name])
    if WEEKDAY in columns or MINUTE in columns:
        in_week = np.divmod(week_minutes(traces.times, compiled.settings.timezone), DAY_MINUTES)
        for name, part in zip((WEEKDAY, MINUTE), in_week, strict=True):
            if name in columns:
                values[:, columns[name]] = part
    rows = by_name(traces.activities, vocabulary.activities, lambda name: compiled.activities.get(comparable(name), 0))
    return Events(rows, np.ascontiguousarray(traces.times), values)


def by_name(codes: Codes, names: Sequence[str], convert: Callable[[str], int]) -> Codes:
    """Converts only the names in use, each once. Codes may mean something else in the next call."""
    used, table = np.flatnonzero(np.bincount(codes)), np.zeros(len(names), np.int32)
    table[used] = [convert(names[code]) for code in used.tolist()]
    return table.take(codes)


@lean_kernel
def _fill(codes: Codes, numbers: Ints, field: int, named: Ints, prints: Ints, column: int) -> bool:
    """All values are bits. `named` has those of the labels; says whether one was missing there, and marks it."""
    lacks = False
    for event in range(len(codes)):
        code, bits = codes[event, field], numbers[event, field]
        size = abs(np.int64(bits).view(np.float64))
        if code == MISSING:
            bits = NO_VALUE
        elif code >= 0 and not size < LARGEST_EXACT:
            if not named[code]:
                named[code], lacks = 1, True
            bits = named[code]
        elif bits == NO_VALUE:
            bits = UNKNOWN
        prints[event, column] = 0 if size == 0 and code != MISSING else bits
    return lacks
