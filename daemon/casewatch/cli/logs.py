"""Reading a log for a command, and progress bars."""

import argparse
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from casewatch.discovery.helper import Helper
from casewatch.discovery.worker import Worker
from casewatch.events.files import Log, read_log
from casewatch.events.formats.opening import STANDARD_STREAM
from casewatch.settings import Settings
from casewatch.telemetry.logs import printable

_MOST_SHOWN = 20  # bad rows
_WORTH_A_HELPER = 1_000_000  # bytes of a log


def add_log_argument(parser: argparse.ArgumentParser, optional: bool = False) -> None:
    parser.add_argument(
        "log",
        type=Path,
        nargs="?" if optional else None,
        metavar="LOG",
        help="CSV, TSV, JSON Lines, XES, Parquet or xlsx, gzipped or not; - for standard input",
    )


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[[int], object]]:
    """A bar on standard error if that is a terminal. Call what it yields with each amount that has been done."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    # What is printed to the same terminal goes above the bar; piped output is left alone.
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(printable(description), total=total)
        yield lambda amount: bar.advance(task, amount)


@contextmanager
def helper_for(path: Path, learning: bool) -> Iterator[Helper]:
    """For a large log, a child process, which imports what learning needs while this one reads."""
    large = path != STANDARD_STREAM and path.stat().st_size >= _WORTH_A_HELPER
    with Worker() as worker:
        yield Helper(worker if learning and large and (os.cpu_count() or 1) > 1 else None)


def say(line: str) -> None:
    """One line on standard error, in which users' text stays text."""
    print(printable(line), file=sys.stderr)


def read_with_progress(path: Path, settings: Settings, keep_source: bool = False) -> Log:
    size = None if path == STANDARD_STREAM else path.stat().st_size
    with progress(f"Reading {path.name}", size or None) as advance:
        return read_log(path, settings, advance, keep_source)


def load_log(arguments: argparse.Namespace, settings: Settings, keep_source: bool = False) -> Log:
    """Reads `arguments.log`, and says on standard error how it was read and what could not be."""
    log = read_with_progress(arguments.log, settings, keep_source)
    say(f"Fields: {log.mapping.describe()}")
    for line in (*bad_rows(log), *(f"Note: {note}" for note in log.notes), counts(log)):
        say(line)
    return log


def counts(log: Log) -> str:
    events, cases, bad = len(log.events), len(set(log.events.case_ids)), len(log.refusals)
    read = f"Read {events:,} event{'s' * (events != 1)} in {cases:,} case{'s' * (cases != 1)}"
    return f"{read}; skipped {bad:,} bad row{'s' * (bad != 1)}" if bad else read


def bad_rows(log: Log, most: int = _MOST_SHOWN) -> list[str]:
    lines = [f"Skipped {log.unit} {refusal.index}: {refusal.reason}" for refusal in log.refusals[:most]]
    if len(log.refusals) > most:
        lines.append(f"Skipped {len(log.refusals) - most:,} more; `casewatch check` lists them all")
    return lines
