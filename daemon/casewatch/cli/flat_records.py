"""Verdicts and alerts as rows, with their strongest deviation spelt out in columns."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter
from typing import Any, Literal

import numpy as np

from casewatch.events.times import iso_texts

Kind = Literal["text", "texts", "whole", "number", "flag", "time"]


@dataclass(frozen=True, slots=True)
class Column:
    kind: Kind
    value: Callable[[Any], Any]  # a time is in milliseconds since 1970

    def texts(self, records: Sequence[Any]) -> list[Any]:
        """The cells of a CSV file."""
        values = list(map(self.value, records))
        if self.kind == "texts":
            return [" > ".join(value or ()) for value in values]
        return iso_texts(np.array(values, np.int64) * 1000) if self.kind == "time" else values


def _own(kind: Kind, *names: str) -> dict[str, Column]:
    return {name: Column(kind, attrgetter(name)) for name in names}


def _strongest(kind: Kind, part: Callable[[Any], Any]) -> Column:
    return Column(kind, lambda verdict: part(verdict.deviations[0]) if verdict.deviations else None)


def _of_case(column: Column) -> Column:
    return Column(column.kind, lambda alert: column.value(alert.data) if alert.subject else None)


_DEVIATION_COLUMNS = {
    "kind": _strongest("text", attrgetter("kind")),
    "position": _strongest("whole", attrgetter("position")),
    "activity": _strongest("text", attrgetter("activity")),
    "field": _strongest("text", attrgetter("field")),
    "observed": _strongest("text", lambda deviation: None if deviation.observed is None else str(deviation.observed)),
    "expected": _strongest("text", lambda deviation: ", ".join(map(str, deviation.expected))),
}
VERDICT_COLUMNS = {
    **_own("text", "case_id"),
    **_own("whole", "revision"),
    **_own("flag", "anomalous"),
    **_own("number", "score"),
    **_DEVIATION_COLUMNS,
    "summary": Column("text", lambda verdict: " ".join(deviation.summary for deviation in verdict.deviations) or None),
    **_own("texts", "trace"),
    **_own("time", "started", "ended"),
    **_own("text", "closed_by"),
    **_own("flag", "partial", "suppressed"),
    **_own("number", "bcd", "acd", "icd"),
    **_own("text", "model", "detector"),
}
ALERT_COLUMNS = {
    "time": Column("time", lambda alert: round(datetime.fromisoformat(alert.time).timestamp() * 1000)),
    **_own("text", "type"),
    "case_id": Column("text", lambda alert: alert.subject or None),
    "summary": Column("text", attrgetter("data.summary")),
    **{name: _of_case(VERDICT_COLUMNS[name]) for name in ("score", *_DEVIATION_COLUMNS, "trace", "revision")},
    "model": Column("text", attrgetter("data.model")),
    **_own("text", "id", "source"),
    "clears": _of_case(Column("text", attrgetter("clears"))),
}


def parquet_bytes(columns: dict[str, Column], records: Sequence[Any]) -> bytes:
    import polars as pl

    types: dict[Kind, Any] = {
        "text": pl.String,
        "texts": pl.List(pl.String),
        "whole": pl.Int64,
        "number": pl.Float64,
        "flag": pl.Boolean,
        "time": pl.Datetime("ms", "UTC"),
    }
    series = [pl.Series(name, list(map(column.value, records)), types[column.kind]) for name, column in columns.items()]
    buffer = io.BytesIO()
    pl.DataFrame(series).write_parquet(buffer)
    return buffer.getvalue()
