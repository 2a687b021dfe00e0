"""Parquet files and data frames, whose columns have types."""

import io
from collections.abc import Iterator, Mapping
from sys import intern
from typing import IO, Any

import polars as pl

from casewatch.errors import InputError
from casewatch.events.files.opening import refuse_bomb
from casewatch.events.files.parquet_footer import unpacked_size
from casewatch.events.files.table import Table, check_width
from casewatch.settings import Settings

_ROWS_AT_ONCE = 50_000
_CELL_BYTES = 8
_REPEATS = 8  # dictionaries and runs pack a real log so much more tightly than gzip does


def read_parquet(stream: IO[bytes], settings: Settings) -> Table:
    data = stream.read()
    try:
        refuse_bomb(unpacked_size(data), len(data))
        scan = pl.scan_parquet(io.BytesIO(data))
        leaves = list(_leaves(scan.collect_schema()))
        check_width(len(leaves), settings)
        height = scan.select(pl.len()).collect().item()
        refuse_bomb(_CELL_BYTES * height * len(leaves) // _REPEATS, len(data))
        # A text can be stored as "the same again", so its size shows only as ever more rows are read.
        for power in reversed(range(max(height.bit_length() // 3, 1))):
            frame = scan.select(leaves).head(height >> 3 * power).collect()
            refuse_bomb(sum(map(_text_bytes, frame)) // _REPEATS, len(data))
        return table_of(frame, settings)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, ValueError) as error:
        raise InputError(f"the Parquet file is truncated or damaged ({str(error).splitlines()[0]})") from None


def table_of(frame: pl.DataFrame, settings: Settings) -> Table:
    leaves = list(_leaves(frame.schema))
    check_width(len(leaves), settings)
    return Table({column.name: _plain(column) for column in frame.select(leaves)}, range(1, frame.height + 1))


def _leaves(schema: Mapping[str, Any], parent: pl.Expr | None = None, path: str = "") -> Iterator[pl.Expr]:
    """Lists are left out, and so never unpacked."""
    for at, (name, kind) in enumerate(schema.items()):
        column = pl.nth(at) if parent is None else parent.struct[at]  # by position, since a name can read as a pattern
        if isinstance(kind, pl.Struct):
            yield from _leaves(kind.to_schema(), column, f"{path}{name}.")
        elif not kind.is_nested():
            yield column.alias(path + name)


def _text_bytes(column: pl.Series) -> int:
    if column.dtype not in (pl.String, pl.Binary, pl.Categorical, pl.Enum):
        return 0
    sizes = column.bin.size() if column.dtype == pl.Binary else column.cast(pl.String).str.len_bytes()
    return int(sizes.cast(pl.Int64).sum())


def _plain(column: pl.Series) -> list[Any]:
    kind = column.dtype
    if isinstance(kind, pl.Datetime) and kind.time_zone:
        return column.dt.convert_time_zone("UTC").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ").to_list()
    if kind == pl.Datetime:
        return column.dt.to_string("%Y-%m-%dT%H:%M:%S%.f").to_list()
    if kind == pl.Duration:
        return (column.dt.total_microseconds() / 1e6).to_list()
    if kind == pl.Float32:  # through text, or 0.1 would become 0.10000000149
        return column.cast(pl.String).cast(pl.Float64).to_list()
    if kind == pl.Binary:
        return [None if value is None else intern(value.decode(errors="backslashreplace")) for value in column]
    if kind.is_integer() or kind in (pl.Float64, pl.Boolean, pl.Null):
        return column.to_list()
    if kind == pl.Object:
        return [None if value is None else str(value) for value in column]
    texts, cells = column.cast(pl.String).fill_null(""), list[str]()
    for start in range(0, len(texts), _ROWS_AT_ONCE):
        cells += map(intern, texts.slice(start, _ROWS_AT_ONCE).to_list())
    return cells
