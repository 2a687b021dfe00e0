"""What the user declares about activities."""

import re
from typing import Annotated

from msgspec import Meta, field

from casewatch.settings.base import Section

DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
DAY_MINUTES = 24 * 60
EVERY_ACTIVITY = "*"

Allowed = str | bool | int | float
_RANGE = r"\s*(?:-|–|\.\.|\bto\b)\s*"


class Bounds(Section):
    min: Annotated[float | None, Meta(description="The smallest allowed number.")] = None
    max: Annotated[float | None, Meta(description="The largest allowed number.")] = None

    def __post_init__(self) -> None:
        if self.min is None and self.max is None:
            raise ValueError("a range needs a min or a max")
        low, high = -1e308 if self.min is None else self.min, 1e308 if self.max is None else self.max
        if not low <= high:
            raise ValueError("a range's min must not be above its max")


class Rule(Section):
    activity: Annotated[str, Meta(min_length=1, description="The activity that the rule binds, or `*` for all.")]
    allow: Annotated[
        dict[str, Allowed | tuple[Allowed, ...]],
        Meta(description='The allowed values of each attribute, such as `{ user = ["manager"] }`.'),
    ] = field(default_factory=dict)
    range: Annotated[
        dict[str, Bounds], Meta(description="The allowed numbers of each attribute: `{ amount = { max = 500 } }`.")
    ] = field(default_factory=dict)
    require: Annotated[tuple[str, ...], Meta(description="Attributes that the event must have.")] = ()
    days: Annotated[
        str | tuple[str, ...], Meta(description='The allowed weekdays in `timezone`: `"Mon-Fri"` or `["Sat", "Sun"]`.')
    ] = ()
    hours: Annotated[
        str | tuple[str, ...], Meta(description='The allowed times of day in `timezone`, such as `"08:00-17:00"`.')
    ] = ()

    def __post_init__(self) -> None:
        if not any((self.weekdays(), self.minutes(), self.allow, self.range, self.require)):
            raise ValueError(f"the rule for {self.activity!r} needs allow, range, require, days or hours")
        for name, values in self.allowed().items():
            if not values:
                raise ValueError(f"the rule for {self.activity!r} allows no value of {name!r}")

    def allowed(self) -> dict[str, tuple[str | int | float, ...]]:
        """Each attribute's allowed values, in the form that events give them."""
        return {
            name: tuple(map(_as_in_events, values if isinstance(values, tuple) else (values,)))
            for name, values in self.allow.items()
        }

    def weekdays(self) -> tuple[int, ...]:
        """The allowed days, with Monday as 0. Empty allows all."""
        days: set[int] = set()
        for part in _parts(self.days):
            first, *rest = map(_weekday, re.split(_RANGE, part, maxsplit=1))
            days.update((first + step) % 7 for step in range((rest[0] - first) % 7 + 1 if rest else 1))
        return tuple(sorted(days))

    def minutes(self) -> tuple[tuple[int, int], ...]:
        """The allowed spans of the day, in minutes, each without its end. Empty allows all."""
        spans: list[tuple[int, int]] = []
        for part in _parts(self.hours):
            match = re.fullmatch(rf"(\d\d?)(?::([0-5]\d))?{_RANGE}(\d\d?)(?::([0-5]\d))?", part)
            start, end = (int(match[i]) * 60 + int(match[i + 1] or 0) for i in (1, 3)) if match else (0, 0)
            if start == end or start >= DAY_MINUTES or end > DAY_MINUTES:
                raise ValueError(f"hours must be a span such as '08:00-17:00', not {part!r}")
            spans += [(start, end)] if start < end else [(start, DAY_MINUTES), (0, end)]
        return tuple(span for span in spans if span[0] < span[1])


def _as_in_events(value: Allowed) -> str | int | float:
    return str(value).lower() if isinstance(value, bool) else value


def _parts(written: str | tuple[str, ...]) -> list[str]:
    text = written if isinstance(written, str) else ",".join(written)
    return [part.strip() for part in text.split(",") if part.strip()]


def _weekday(name: str) -> int:
    for number, day in enumerate(DAYS):
        if len(name) >= 2 and day.lower().startswith(name.lower()):
            return number
    raise ValueError(f"days must be weekdays such as 'Mon-Fri', not {name!r}")
