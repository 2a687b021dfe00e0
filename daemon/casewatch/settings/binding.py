"""What the rules that name an activity, or every activity, demand together."""

import math
from collections.abc import Sequence

from casewatch.settings.rules import EVERY_ACTIVITY, Rule


class Binding:
    """Where no rule speaks of something, its answer is None."""

    def __init__(self, rules: Sequence[Rule], activity: str) -> None:
        self.rules = [rule for rule in rules if rule.activity in (activity, EVERY_ACTIVITY)]

    def requires(self, field: str) -> bool:
        return any(field in rule.require for rule in self.rules)

    def values(self, field: str) -> list[str | int | float] | None:
        lists = [rule.allowed()[field] for rule in self.rules if field in rule.allow]
        return [value for value in lists[0] if all(value in other for other in lists[1:])] if lists else None

    def range(self, field: str) -> tuple[float, float] | None:
        ranges = [rule.range[field] for rule in self.rules if field in rule.range]
        low = max((bounds.min for bounds in ranges if bounds.min is not None), default=-math.inf)
        high = min((bounds.max for bounds in ranges if bounds.max is not None), default=math.inf)
        return (low, high) if ranges else None

    def days(self) -> list[int] | None:
        return _in_all([set(rule.weekdays()) for rule in self.rules])

    def minutes(self) -> list[int] | None:
        return _in_all([{minute for span in rule.minutes() for minute in range(*span)} for rule in self.rules])


def _in_all(given: list[set[int]]) -> list[int] | None:
    """An empty set is a rule that allows all."""
    return sorted(set.intersection(*filter(None, given))) if any(given) else None
