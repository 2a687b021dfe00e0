"""Logs that are already in memory, as data frames."""

from dataclasses import replace
from typing import Any

import numpy as np

from casewatch.collector import without_collector
from casewatch.errors import InputError
from casewatch.events.files.log import Log, log_of_table
from casewatch.events.files.table import Table, column_names
from casewatch.events.nesting import CONTAINERS, PLAIN_TYPES, plain_value
from casewatch.settings import Settings


def events_from_frame(frame: Any, settings: Settings) -> Log:
    """From a pandas or Polars data frame."""
    library = type(frame).__module__.partition(".")[0]
    with without_collector():
        if library == "polars":
            from casewatch.events.files.typed import table_of

            table = table_of(frame.lazy().collect(), settings)
        elif hasattr(frame, "iloc") and hasattr(frame, "columns"):
            table = _pandas_table(frame, settings)
        else:
            raise InputError(f"expected a pandas or Polars data frame, not {type(frame).__name__}")
        return replace(log_of_table(table, settings, "row"), source=None, rows=None)


def _pandas_table(frame: Any, settings: Settings) -> Table:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    columns: dict[str, list[Any]] = {}
    for number, name in enumerate(column_names(map(str, frame.columns), settings)):
        series = frame.iloc[:, number]
        if series.dtype.kind == "M":
            is_aware = series.dt.tz is not None
            times = (series.dt.tz_convert(None) if is_aware else series).to_numpy()
            unit: Any = "ns" if times.dtype == "M8[ns]" else "us"
            cells = np.datetime_as_string(times, unit, "UTC" if is_aware else "naive").astype(object)
        elif series.dtype == np.float32:
            cells = series.to_numpy().astype(str).astype(np.float64).astype(object)
        else:
            cells = series.to_numpy(object, copy=True)
        cells[series.isna().to_numpy()] = None
        values = cells.tolist()
        if not set(map(type, values)) <= PLAIN_TYPES:
            columns |= _leaves(name, [plain_value(value, settings.limits.nesting) for value in values])
        else:
            columns[name] = values
    return Table(columns, range(1, len(frame) + 1))


def _leaves(name: str, values: list[Any]) -> dict[str, list[Any]]:
    columns = {name: [None if type(value) in CONTAINERS else value for value in values]}
    for key in dict.fromkeys(key for value in values if type(value) is dict for key in value):
        columns |= _leaves(f"{name}.{key}", [value.get(key) if type(value) is dict else None for value in values])
    return columns
