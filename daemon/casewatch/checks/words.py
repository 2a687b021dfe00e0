"""Phrases that the perspectives' sentences share."""

from collections.abc import Sequence

MOST_EXPECTED = 5


def clock(minute: int) -> str:
    return f"{minute // 60:02}:{minute % 60:02}"


def series(items: Sequence[str], conjunction: str, most: int | None = None) -> str:
    """As in "a, b or c", or with `most`, "a, b or 3 more"."""
    shown = items if most is None or len(items) <= most else [*items[:most], f"{len(items) - most} more"]
    return f"{', '.join(shown[:-1])} {conjunction} {shown[-1]}" if len(shown) > 1 else "".join(shown)
