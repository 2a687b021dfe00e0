"""Which alerts a consumer wants."""

from collections import OrderedDict
from dataclasses import dataclass, field, replace

from casewatch.consumers.notices import severity_of
from casewatch.verdicts.records import Alert, CaseAlertData, IncidentData, short_type

_REMEMBERED = 200_000


@dataclass(slots=True)
class Selection:
    """An alert must match one value of each filter that is given. Kind and activity must meet in one deviation."""

    types: frozenset[str] = frozenset()
    cases: frozenset[str] = frozenset()
    kinds: frozenset[str] = frozenset()
    activities: frozenset[str] = frozenset()
    min_score: float = 0
    severities: frozenset[str] = frozenset()
    _passed_over: OrderedDict[str, None] = field(default_factory=OrderedDict, repr=False)

    def wants(self, alert: Alert) -> bool:
        data, typed = alert.data, not self.types or short_type(alert.type) in self.types
        if not isinstance(data, CaseAlertData):
            step = data.activity if isinstance(data, IncidentData) else None
            placed = not self.activities or step in self.activities
            return typed and placed and self._is_grave(alert) and not (self.cases or self.kinds or self.min_score)
        if self.cases and data.case_id not in self.cases:
            return False
        if data.clears:
            # It follows the alert that it cites. If that is unknown, one too many beats an alert left standing.
            return typed and data.clears not in self._passed_over
        matches = self._matches(data) and self._is_grave(alert)
        if not matches or not (typed or self.types == {"cleared"}):
            self._passed_over[alert.id] = None
            if len(self._passed_over) > _REMEMBERED:
                self._passed_over.popitem(last=False)
        return typed and matches

    def fingerprint(self) -> str:
        lists = map(sorted, (self.types, self.cases, self.kinds, self.activities))
        return ascii([*lists, float(self.min_score), *sorted(self.severities)])

    def with_endings(self) -> "Selection":
        """With the alerts that end those which it wants."""
        endings = {"cleared", *(("resolved", "accepted") if self.types & {"opened", "updated"} else ())}
        return replace(self, types=self.types | endings) if self.types else self

    def _is_grave(self, alert: Alert) -> bool:
        return not self.severities or severity_of(alert) in self.severities

    def _matches(self, data: CaseAlertData) -> bool:
        if max([data.score or 0, *(deviation.score for deviation in data.deviations)]) < self.min_score:
            return False
        return not (self.kinds or self.activities) or any(
            (not self.kinds or deviation.kind in self.kinds)
            and (not self.activities or deviation.activity in self.activities)
            for deviation in data.deviations
        )
