"""Reading a log for a command."""

import argparse
from pathlib import Path

from casewatch.cli.terminal import progress, say
from casewatch.events.files.opening import STANDARD_STREAM
from casewatch.events.files.reading import Log, read_log
from casewatch.settings import Settings

_MOST_SHOWN = 20  # bad rows


def add_log_argument(parser: argparse.ArgumentParser, optional: bool = False) -> None:
    parser.add_argument(
        "log",
        type=Path,
        nargs="?" if optional else None,
        metavar="LOG",
        help="CSV, TSV, JSON Lines, XES, Parquet or xlsx, gzipped or not; - for standard input",
    )


def read_with_progress(path: Path, settings: Settings, keep_source: bool = False) -> Log:
    size = 0 if path == STANDARD_STREAM else path.stat().st_size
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
