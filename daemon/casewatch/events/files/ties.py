"""The order of a file's events that share a microsecond: by their finer digits, then by a column of ranks."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from casewatch.arrays import Floats, Ints
from casewatch.errors import InputError
from casewatch.events import names as known
from casewatch.events.labels import START, texts_of
from casewatch.events.looks import sample_rows
from casewatch.events.mapping import Mapping
from casewatch.events.names import folded
from casewatch.events.rows import Decoded, take
from casewatch.events.times import NO_TIME
from casewatch.settings.fields import FieldSettings

Cells = Callable[[str, Ints], Sequence[Any]]  # a field's values in some rows, as they were written
_FINER = re.compile(r"(?P<number>^\d{18,20}$|^\d{1,16}\.\d{7,18}$)|:\d\d[.,]\d{6}(?P<digits>\d{1,9})")


def with_ties_ordered(
    decoded: Decoded, mapping: Mapping, cells: Cells, fields: FieldSettings
) -> tuple[Decoded, str | None]:
    """Only ties change places. Also gives the column of ranks, if one was used."""
    by_time = np.argsort(decoded.events.times, kind="stable")
    same = np.diff(decoded.events.times[by_time]) == 0
    tied = by_time[np.append(same, False) | np.insert(same, 0, False)]
    name, ranks = _ranks(mapping, cells, decoded.indexes[tied], fields)
    keys: list[Any] = [key for key in (ranks, _finer_times(decoded, tied, mapping, cells)) if key is not None]
    if not keys:
        return decoded, name
    order = np.arange(len(by_time))
    order[tied] = tied[np.lexsort((*keys, decoded.events.times[tied]))]
    return Decoded(take(decoded.events, order), decoded.indexes[order], decoded.refusals, decoded.filtered), name


def _ranks(mapping: Mapping, cells: Cells, rows: Ints, fields: FieldSettings) -> tuple[str | None, Floats | None]:
    names = [*mapping.attributes, *mapping.ignored]
    for wanted in known.ORDERS if fields.order is None else [{folded(fields.order)}] * bool(fields.order):
        for name in [name for name in names if folded(name) in wanted][:1]:
            try:
                return name, np.array([0 if text in NO_TIME else text for text in texts_of(cells(name, rows))], float)
            except ValueError:
                if fields.order or name.upper() == "_SORTING":
                    advice = 'so it must hold numbers; if it does not, set fields.order=""'
                    raise InputError(f"{name!r} orders events that tie on time, {advice}") from None
    if fields.order:
        raise InputError(f"there is no field {fields.order!r}, which fields.order names")
    return None, None


def _finer_times(decoded: Decoded, tied: Ints, mapping: Mapping, cells: Cells) -> Ints | None:
    """A rank for each, from the digits that a microsecond cannot hold."""
    rows = decoded.indexes[tied]
    names = [mapping.roles[role][-1] for role in ("timestamp", "start_timestamp") if role in mapping.roles]
    sample = rows[sample_rows(len(rows))]
    if not any(any(map(_FINER.search, texts_of(cells(name, sample)))) for name in names):
        return None
    written = [texts_of(cells(name, rows)) for name in names]
    starts = [decoded.events.activities[at].endswith(START) for at in tied.tolist()]
    finer = [_finer(written[-is_start][at]) for at, is_start in enumerate(starts)]
    ranks: Ints = np.unique(np.array(finer, object), return_inverse=True)[1]
    return ranks


def _finer(text: str) -> Decimal:
    match = _FINER.search(text)
    return Decimal(match["number"] or "0." + match["digits"]) if match else Decimal(0)
