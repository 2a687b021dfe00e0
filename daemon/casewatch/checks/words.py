"""Phrases that the perspectives' sentences share."""

from collections.abc import Sequence

MOST_EXPECTED = 5


def clock(minute: int) -> str:
    return f"{minute // 60:02}:{minute % 60:02}"


def series(items: Sequence[str], conjunction: str, most: int | None = None) -> str:
    """As in "a, b or c", or with `most`, "a, b or 3 more"."""
    shown = items if most is None or len(items) <= most else [*items[:most], f"{len(items) - most} more"]
    return f"{', '.join(shown[:-1])} {conjunction} {shown[-1]}" if len(shown) > 1 else "".join(shown)


def quoted(label: object) -> str:
    """Text as it was written, where `repr` would escape it."""
    return f"'{label}'" if isinstance(label, str) else f"{label:.10g}" if isinstance(label, float) else str(label)


def so_few(some: int, of: int) -> str:
    return f"only {some:,} of {of:,}" if some else f"none of {of:,}"
