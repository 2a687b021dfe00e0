"""What was done to each case, for measuring detection."""

from collections.abc import Iterable
from typing import NamedTuple

KINDS = ("skip", "insert", "rework", "early", "late", "attribute")
NORMAL, OUT_OF_HOURS, STALL = "normal", "out-of-hours", "stall"


class Label(NamedTuple):
    """Positions count from 0 in the altered case. A gap, left by a skip or a move, is the event after it."""

    case_id: str
    kind: str = NORMAL
    positions: tuple[int, ...] = ()
    shows_at: int | None = None  # the first event that differs from the unaltered case


def label_rows(labels: Iterable[Label]) -> Iterable[tuple[object, ...]]:
    """A header, then one row a case."""
    yield Label._fields
    for label in labels:
        yield label.case_id, label.kind, " ".join(map(str, label.positions)), label.shows_at
