"""A file's rows as named columns, before any has a role."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from casewatch.errors import InputError
from casewatch.events.batch import Refusal
from casewatch.events.columns import Columns, most_fields
from casewatch.events.mapping import roles_named
from casewatch.settings import Settings

HEADER_SEARCH = 50  # rows


@dataclass(frozen=True, slots=True)
class Table:
    columns: Columns
    lines: Sequence[int]  # of each row, as the user's editor counts
    refusals: list[Refusal] = field(default_factory=list)  # by line: what did not even make a row
    notes: list[str] = field(default_factory=list)
    is_timed: bool = True


def header_fitness(cells: Sequence[str], settings: Settings) -> tuple[int, int]:
    """The header is the first row with the greatest fitness; what is above it is a title."""
    names = [cell for cell in cells if cell.strip()]
    return roles_named([name for name in names if len(name) < 200], settings.fields), min(len(names), 3)


def column_names(header: Iterable[str], settings: Settings) -> list[str]:
    """The header's names. A column without one gets the name that pandas would give it."""
    names = [name.strip() or f"Unnamed: {number}" for number, name in enumerate(header)]
    check_width(len(names) - sum(name.startswith("Unnamed: ") for name in names), settings)
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise InputError(f"{count} columns are called {name!r}; rename all but one")
    return names


def check_width(columns: int, settings: Settings) -> None:
    most = most_fields(settings)
    if columns > most:
        raise InputError(f"it has more than {most} columns; remove some, or raise limits.attributes")
