"""Durations in words."""

_UNITS = ((86_400, "days"), (3_600, "hours"), (60, "minutes"), (0, "seconds"))


def spoken(seconds: float) -> str:
    """In the largest unit of which it has two."""
    length, unit = next((length or 1, unit) for length, unit in _UNITS if seconds >= 2 * length)
    amount = f"{seconds / length:.0f}" if seconds >= 10 * length else f"{seconds / length:.2g}"
    return f"{amount} {unit.removesuffix('s') if amount == '1' else unit}"
