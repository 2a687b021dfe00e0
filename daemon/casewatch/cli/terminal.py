"""Notes and progress bars on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from casewatch.telemetry.logs import printable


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


def say(line: str) -> None:
    """One line on standard error, in which users' text stays text."""
    print(printable(line), file=sys.stderr)
