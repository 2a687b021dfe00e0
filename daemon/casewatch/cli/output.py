"""Verdicts and alerts for programs, spreadsheets and terminals."""

import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from casewatch.cli.flat_records import ALERT_COLUMNS, VERDICT_COLUMNS, Column, parquet_bytes
from casewatch.events.files.opening import STANDARD_STREAM
from casewatch.events.files.writers import created, format_of, write_delimited
from casewatch.telemetry.logs import printable
from casewatch.verdicts.records import Alert, IncidentData, Verdict, encode_lines, short_type

Record = TypeVar("Record", Verdict, Alert)
FORMATS = ("jsonl", "csv", "tsv", "parquet")


@dataclass(frozen=True, slots=True)
class Sink(Generic[Record]):
    write: Callable[[Sequence[Record]], object]


def open_verdicts(path: Path | None) -> AbstractContextManager[Sink[Verdict]]:
    """None is standard output: a table on a terminal, and JSON Lines otherwise. A path's suffix picks the format."""
    heading = f"{'CASE':<20} {'EVENTS':>6} {'SCORE':>6}  {'VERDICT':<9}  WHY"
    return _open(path, VERDICT_COLUMNS, heading, _verdict_line)


def open_alerts(path: Path | None) -> AbstractContextManager[Sink[Alert]]:
    """As `open_verdicts`. Each write is flushed, so that alerts show as they come."""
    return _open(path, ALERT_COLUMNS, f"{'TIME':<19}  {'ID':<12}  {'ALERT':<9}  {'CASE':<14} WHY", _alert_line)


@contextmanager
def _open(
    path: Path | None, columns: dict[str, Column], heading: str, line: Callable[[Any], tuple[str, str]]
) -> Iterator[Sink[Any]]:
    path = path or STANDARD_STREAM
    if path == STANDARD_STREAM and sys.stdout.isatty():
        yield Sink(_TerminalTable(heading, line).write)
        return
    file_format = format_of(path, FORMATS)
    separator = "\t" if file_format == "tsv" else ","
    held: list[Any] = []
    with created(path) as file:

        def write(records: Sequence[Any]) -> None:
            if not records:
                return
            if file_format == "parquet":
                held.extend(records)
            elif file_format == "jsonl":
                file.write(encode_lines(records))
            else:
                cells = {name: column.texts(records) for name, column in columns.items()}
                write_delimited(cells, file, separator, header=False)
            if path.suffix != ".gz":
                file.flush()

        if file_format in ("csv", "tsv"):
            write_delimited({name: [] for name in columns}, file, separator)
        try:
            yield Sink(write)
        finally:  # also after Ctrl-C, since a Parquet file without its end is unreadable
            if file_format == "parquet":
                file.write(parquet_bytes(columns, held))


class _TerminalTable:
    """Fixed columns, so that rows can be printed as they come. The last column wraps."""

    def __init__(self, heading: str, line: Callable[[Any], tuple[str, str]]) -> None:
        self._heading, self._line = heading, line
        self._indent = heading.rindex(" ") + 1

    def write(self, records: Sequence[Any]) -> None:
        if not records:
            return
        width = shutil.get_terminal_size().columns
        lines = [self._heading] if self._heading else []
        for fixed, why in map(self._line, records):
            if len(fixed) + len(why) <= width:
                lines.append((fixed + why).rstrip())
            elif width - self._indent >= 30:
                lines.append(textwrap.fill(why, width, initial_indent=fixed, subsequent_indent=" " * self._indent))
            else:
                lines += [fixed.rstrip(), textwrap.fill(why, width, initial_indent="    ", subsequent_indent="    ")]
        self._heading = ""
        print("\n".join(lines), flush=True)


def _verdict_line(verdict: Verdict) -> tuple[str, str]:
    score = "" if verdict.score is None else f"{verdict.score:.3f}"
    word = "anomalous" if verdict.anomalous else "unscored" if verdict.score is None else "normal"
    why = verdict.deviations[0].summary if verdict.anomalous and verdict.deviations else ""
    return f"{printable(verdict.case_id):<20} {len(verdict.trace):>6} {score:>6}  {word:<9}  ", printable(why)


def _alert_line(alert: Alert) -> tuple[str, str]:
    time, kind = printable(alert.time[:19]).replace("T", " "), short_type(alert.type)
    about = f"incident {alert.data.incident}" if isinstance(alert.data, IncidentData) else alert.subject or ""
    return f"{time:<19}  {printable(alert.id[:12])}  {kind:<9}  {printable(about):<14} ", printable(alert.data.summary)
