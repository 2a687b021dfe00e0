"""Which deviations the user's settings accept."""

from collections.abc import Sequence
from zoneinfo import ZoneInfo

from casewatch.cases.traces import Traces
from casewatch.cases.vocabulary import MISSING, Label
from casewatch.checks.contract import Deviation
from casewatch.settings import Settings
from casewatch.settings.alerts import Suppression
from casewatch.verdicts.envelope import moment


def is_telling(deviation: Deviation) -> bool:
    """A weaker one is context, and would not have raised an alert by itself."""
    return deviation.score >= 0.5


def unaccepted(
    deviations: Sequence[Deviation], traces: Traces, case: int, time: int, settings: Settings
) -> list[Deviation]:
    """The deviations that still call for an alert at `time`, strongest first."""
    if not settings.suppress:
        return list(deviations)
    today = moment(time).astimezone(ZoneInfo(settings.timezone)).date()
    rules = [rule for rule in settings.suppress if rule.until is None or today <= rule.until]
    return [
        deviation
        for rank, deviation in enumerate(deviations)
        if (rank == 0 or deviation.rule is not None or is_telling(deviation))
        and not any(_accepts(rule, deviation, traces, case) for rule in rules)
    ]


def _accepts(rule: Suppression, deviation: Deviation, traces: Traces, case: int) -> bool:
    if rule.kind not in (None, deviation.kind):
        return False
    skipped = deviation.expected if deviation.kind == "skip" else []
    if rule.activity not in (None, deviation.activity, *skipped):
        return False
    if rule.field is None or rule.value is None:
        return rule.field in (None, deviation.field)
    return _same(rule.value, _value_at(traces, case, deviation.position, rule.field))


def _value_at(traces: Traces, case: int, position: int, field: str) -> Label | None:
    """The case's latest value up to that event, since many attributes are only sent when they change."""
    if field not in traces.vocabulary.fields:
        return None
    column = traces.vocabulary.fields.index(field)
    first, end = traces.offsets[case], traces.offsets[case + 1]
    for event in range(min(first + position, end - 1), first - 1, -1):
        code = traces.values[event, column]
        if code != MISSING:
            return traces.vocabulary.values[column][code] if code >= 0 else float(traces.numbers[event, column])
    return None


def _same(wanted: Label, found: Label | None) -> bool:
    return found is not None and (wanted == found or str(wanted) == str(found))
