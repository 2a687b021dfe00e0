"""What was done to each case, for measuring detection."""

from typing import Any, NamedTuple

KINDS = ("skip", "insert", "rework", "early", "late", "attribute")
NORMAL, OUT_OF_HOURS, STALL = "normal", "out-of-hours", "stall"


class Label(NamedTuple):
    """Positions count from 0 in the altered case. A gap, left by a skip or a move, is the event after it."""

    case_id: str
    kind: str = NORMAL
    positions: tuple[int, ...] = ()
    shows_at: int | None = None  # the first event that differs from the unaltered case


def label_columns(labels: list[Label]) -> dict[str, list[Any]]:
    columns = {name: [label[at] for label in labels] for at, name in enumerate(Label._fields)}
    return columns | {"positions": [" ".join(map(str, label.positions)) for label in labels]}
