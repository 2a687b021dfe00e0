"""What `check` has found, for a terminal or a program."""

import sys
from collections.abc import Iterable
from typing import Any, Literal

import msgspec

from casewatch.telemetry.logs import printable

# A warning loses events or speed. With a problem, the log or the daemon cannot be used at all.
Status = Literal["ok", "ignored", "warning", "problem"]
_STYLES = {"ok": "green", "ignored": "dim", "warning": "yellow", "problem": "bold red"}


class Finding(msgspec.Struct, omit_defaults=True):
    section: str
    status: Status
    subject: str
    message: str
    event: dict[str, Any] | None = None


def show(findings: Iterable[Finding]) -> int:
    """Prints findings as they come, so that those before an error are seen, and returns the number of problems."""
    problems, section = 0, ""
    for finding in findings:
        problems += finding.status == "problem"
        if sys.stdout.isatty():
            _print_row(finding, heading=finding.section != section)
        else:
            sys.stdout.buffer.write(msgspec.json.encode(finding) + b"\n")
        section = finding.section
    return problems


def _print_row(finding: Finding, heading: bool) -> None:
    from rich import get_console
    from rich.table import Column, Table
    from rich.text import Text

    console = get_console()
    if heading:
        console.print(Text(f"\n{finding.section.capitalize()}", "bold"))
    row = Table.grid(Column(width=9), Column(width=24, overflow="fold"), Column(overflow="fold"), padding=(0, 1))
    status = Text(f"  {finding.status}", _STYLES[finding.status])
    row.add_row(status, Text(printable(finding.subject)), Text(printable(finding.message)))
    console.print(row)
