"""What the user declares about activities."""

import re
from datetime import date
from typing import Annotated, Literal

from msgspec import Meta, field, structs

from casewatch.settings.base import Seconds, Section, clean_text
from casewatch.settings.declare import parse_constraint

DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
DAY_MINUTES = 24 * 60
EVERY_ACTIVITY = "*"

Allowed = str | bool | int | float
Names = str | tuple[str, ...]
Severity = Literal["info", "warning", "error", "critical"]

_PAIRS = ("after", "not_after", "followed_by")
_DEMANDS = ("allow", "range", "require", "days", "hours", *_PAIRS, "at_most", "unique")
_NEEDS = (
    ("same", _PAIRS),
    ("different", _PAIRS),
    ("within", (*_PAIRS, "unique")),
    ("working", ("within",)),
    ("warn_at", ("within",)),
    ("warn_at", ("followed_by",)),
)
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


class WorkingTime(Section):
    days: Names = "Mon-Fri"
    hours: Names = "00:00-24:00"
    holidays: tuple[date, ...] = ()

    def __post_init__(self) -> None:
        if not (weekdays_of(self.days) and spans_of(self.hours)):
            raise ValueError("working needs some days and hours")


class Rule(Section):
    """Models store their rules, so a new field needs a default and a plain type."""

    activity: Annotated[str, Meta(description="The activity that the rule binds, or `*` for all.")] = ""
    allow: Annotated[
        dict[str, Allowed | tuple[Allowed, ...]],
        Meta(description='The allowed values of each attribute, such as `{ user = ["manager"] }`.'),
    ] = field(default_factory=dict)
    range: Annotated[
        dict[str, Bounds], Meta(description="The allowed numbers of each attribute: `{ amount = { max = 500 } }`.")
    ] = field(default_factory=dict)
    require: Annotated[Names, Meta(description="Attributes that the event must have.")] = ()
    days: Annotated[
        Names, Meta(description='The allowed weekdays in `timezone`: `"Mon-Fri"` or `["Sat", "Sun"]`.')
    ] = ()
    hours: Annotated[Names, Meta(description='The allowed times of day in `timezone`, such as `"08:00-17:00"`.')] = ()
    name: Annotated[
        str, Meta(max_length=500, description="Its name in alerts and metrics. Unset, it is made from the rule.")
    ] = ""
    severity: Annotated[Severity, Meta(description="The severity of its alerts.")] = "warning"
    when: Annotated[
        dict[str, Allowed | tuple[Allowed, ...] | Bounds],
        Meta(description="It applies only to events with such a value, one of a list, or a number in a range."),
    ] = field(default_factory=dict)
    after: Annotated[Names, Meta(description="This activity, or one of these, must have come earlier.")] = ()
    not_after: Annotated[Names, Meta(description="None of these activities may have come earlier.")] = ()
    followed_by: Annotated[Names, Meta(description="This activity, or one of these, must come later.")] = ()
    same: Annotated[Names, Meta(description="Attributes that must equal those of that other event.")] = ()
    different: Annotated[Names, Meta(description="Attributes that must differ from those of that other event.")] = ()
    within: Annotated[
        str | float | None, Meta(description="Bounds `after`, `not_after`, `followed_by` and `unique` in time.")
    ] = None
    working: Annotated[
        WorkingTime | None,
        Meta(description='`within` counts only this time: `{ days = "Mon-Fri", hours = "9-17", holidays = [] }`.'),
    ] = None
    warn_at: Annotated[
        float | None, Meta(description="Warn when this share of a deadline has passed, such as 0.8.")
    ] = None
    at_most: Annotated[int | None, Meta(description="How often a case may have the activity.")] = None
    unique: Annotated[
        Names, Meta(description="No earlier case may have had the activity with the same values of these attributes.")
    ] = ()
    declare: Annotated[
        str, Meta(description='A Declare constraint, in place of `activity` and its keys: `"Chain Response[a, b]"`.')
    ] = ""

    def __post_init__(self) -> None:
        for key in ("activity", "name"):
            structs.force_setattr(self, key, clean_text(getattr(self, key)))
        for key in ("allow", "range", "when"):
            structs.force_setattr(self, key, {clean_text(name): value for name, value in getattr(self, key).items()})
        for key in ("require", "after", "not_after", "followed_by", "same", "different", "unique"):
            structs.force_setattr(self, key, tuple(map(clean_text, listed(getattr(self, key)))))
            if not all(getattr(self, key)):
                raise ValueError(f"{key} has an empty name; fill it in")
        if self.declare:
            self._check_constraint()
        else:
            self._check_keys()
        if self.warn_at is not None and not 0 < self.warn_at < 1:
            raise ValueError(f"warn_at is a share between 0 and 1, such as 0.8, not {self.warn_at:g}")

    def _check_constraint(self) -> None:
        if extra := [key for key in ("activity", "when", "same", "different", "within", *_DEMANDS) if self._has(key)]:
            raise ValueError(f"declare says it all; move {extra[0]} to a rule of its own")
        if parse_constraint(self.declare).window is None and (self.working or self.warn_at):
            raise ValueError("working and warn_at need a time condition, such as | | |0,30,d")

    def _check_keys(self) -> None:
        if not self.activity:
            raise ValueError('it needs an activity, or "*" for all')
        for key, needs in _NEEDS:
            if self._has(key) and not any(map(self._has, needs)):
                raise ValueError(f"{key} needs {' or '.join(needs)}; add that, or remove {key}")
        if not any(map(self._has, _DEMANDS)):
            raise ValueError(f"it demands nothing: it needs {', '.join(_DEMANDS[:-1])} or {_DEMANDS[-1]}")
        for key in ("allow", "when"):
            if empty := [name for name, values in getattr(self, key).items() if values == ()]:
                raise ValueError(f"{key} lists no value of {empty[0]!r}; add one")
        if both := set(self.same) & set(self.different):
            raise ValueError(f"{min(both)!r} cannot be both same and different; remove one")
        if not 0 <= (self.at_most or 0) <= 10**9:
            raise ValueError(f"at_most is a count from 0 up, not {self.at_most}")
        if self.unique and self.working:
            raise ValueError("unique counts plain time; move it to a rule without working")
        weekdays_of(self.days), spans_of(self.hours), self.within_us()

    def _has(self, key: str) -> bool:
        return getattr(self, key) not in (None, "", (), {})

    def within_us(self) -> int | None:
        try:
            return None if self.within is None else Seconds.parse(self.within).microseconds
        except ValueError as error:
            raise ValueError(f"within: {error}") from None

    def title(self) -> str:
        """Its name, or else a short account of it."""
        if self.name or self.declare:
            return self.name or " ".join(self.declare.split()).rstrip(" |")
        demands = []
        for key in filter(self._has, (*_DEMANDS, "same", "different", "within", "when")):
            value = getattr(self, key)
            demands.append(f"{key} {', '.join(value) if isinstance(value, tuple | dict) else value}")
        return f"{self.activity}: {'; '.join(demands)}"


def listed(written: Names) -> tuple[str, ...]:
    return written if isinstance(written, tuple) else (written,)


def weekdays_of(written: Names) -> tuple[int, ...]:
    """With Monday as 0."""
    days: set[int] = set()
    for part in _parts(written):
        first, *rest = map(_weekday, re.split(_RANGE, part, maxsplit=1))
        days.update((first + step) % 7 for step in range((rest[0] - first) % 7 + 1 if rest else 1))
    return tuple(sorted(days))


def spans_of(written: Names) -> tuple[tuple[int, int], ...]:
    """Spans of the day in minutes, each without its end. They are in order, and do not touch."""
    minutes: set[int] = set()
    for part in _parts(written):
        match = re.fullmatch(rf"(\d\d?)(?::([0-5]\d))?{_RANGE}(\d\d?)(?::([0-5]\d))?", part)
        start, end = (int(match[i]) * 60 + int(match[i + 1] or 0) for i in (1, 3)) if match else (0, 0)
        if start == end or start >= DAY_MINUTES or end > DAY_MINUTES:
            raise ValueError(f"hours must be a span such as '08:00-17:00', not {part!r}")
        minutes.update(range(start, end) if start < end else (*range(start, DAY_MINUTES), *range(end)))
    edges = sorted(minutes ^ {minute + 1 for minute in minutes})
    return tuple(zip(edges[::2], edges[1::2], strict=True))


def _parts(written: Names) -> list[str]:
    return [part.strip() for part in ",".join(listed(written)).split(",") if part.strip()]


def _weekday(name: str) -> int:
    for number, day in enumerate(DAYS):
        if len(name) >= 2 and day.lower().startswith(name.lower()):
            return number
    raise ValueError(f"days must be weekdays such as 'Mon-Fri', not {name!r}")
