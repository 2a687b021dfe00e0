"""Parquet files and data frames, whose columns have types."""

import io
from collections.abc import Iterator
from sys import intern
from typing import IO, Any

import polars as pl

from casewatch.errors import InputError
from casewatch.events.files.opening import FREE_EXPANSION, MOST_EXPANSION, refuse_bomb
from casewatch.events.files.table import Table, check_width
from casewatch.settings import Settings

_ROWS_AT_ONCE = 50_000


def read_parquet(stream: IO[bytes], settings: Settings) -> Table:
    data = stream.read()
    try:
        scan = pl.scan_parquet(io.BytesIO(data))
        cells = scan.select(pl.len()).collect().item() * len(scan.collect_schema())
        if cells > FREE_EXPANSION + MOST_EXPANSION * len(data):
            raise InputError(f"it holds {cells:,} cells in {len(data):,} bytes, like a compression bomb")
        frame = scan.collect()
        # A repeated text is stored once, in the file and in Polars, but not on its way into Python.
        texts = [column for top in frame for column in _leaves(top) if column.dtype == pl.String]
        refuse_bomb(sum(int(column.str.len_bytes().cast(pl.Int64).sum()) for column in texts) // 16, len(data))
        return table_of(frame, settings)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"the Parquet file is truncated or damaged ({str(error).splitlines()[0]})") from None


def table_of(frame: pl.DataFrame, settings: Settings) -> Table:
    columns = {column.name: _plain(column) for top in frame for column in _leaves(top)}
    check_width(len(columns), settings)
    return Table(columns, range(1, frame.height + 1))


def _leaves(column: pl.Series) -> Iterator[pl.Series]:
    if column.dtype == pl.Struct:
        for inner in column.struct.unnest():
            yield from _leaves(inner.alias(f"{column.name}.{inner.name}"))
    elif not column.dtype.is_nested():
        yield column


def _plain(column: pl.Series) -> list[Any]:
    kind = column.dtype
    if isinstance(kind, pl.Datetime) and kind.time_zone:
        return column.dt.convert_time_zone("UTC").dt.to_string("%Y-%m-%dT%H:%M:%S%.6fZ").to_list()
    if kind == pl.Datetime:
        return column.dt.to_string("%Y-%m-%dT%H:%M:%S%.6f").to_list()
    if kind == pl.Duration:
        return (column.dt.total_microseconds() / 1e6).to_list()
    if kind == pl.Float32:  # through text, or 0.1 would become 0.10000000149
        return column.cast(pl.String).cast(pl.Float64).to_list()
    if kind == pl.Binary:
        return [None if value is None else value.decode(errors="backslashreplace") for value in column]
    if kind.is_integer() or kind in (pl.Float64, pl.Boolean, pl.Null):
        return column.to_list()
    if kind == pl.Object:
        return [None if value is None else str(value) for value in column]
    texts, cells = column.cast(pl.String).fill_null(""), list[str]()
    for start in range(0, len(texts), _ROWS_AT_ONCE):
        cells += map(intern, texts.slice(start, _ROWS_AT_ONCE).to_list())
    return cells
