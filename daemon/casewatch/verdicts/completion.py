"""Gives an anomalous verdict its deviations, and decides which of them call for an alert."""

from collections.abc import Callable

from casewatch.cases.traces import Traces
from casewatch.checks.contract import Deviation
from casewatch.settings import Settings
from casewatch.verdicts.records import Verdict
from casewatch.verdicts.suppression import unaccepted

_MOST_DEVIATIONS = 10
_MOST_DECLARED = 100  # keeps the record within Kafka's size limit


def is_declared(deviation: Deviation) -> bool:
    return deviation.check == "declared"


def complete(
    verdict: Verdict,
    deviations: list[Deviation],
    traces: Traces,
    case: int,
    time: int,
    settings: Settings,
    unrejected: Callable[[list[Deviation]], list[Deviation]] | None = None,
) -> list[Deviation]:
    """Returns those that call for an alert at `time`. The cut comes last, so an accepted one never hides another."""
    remaining = unaccepted(deviations, traces, case, time, settings)
    remaining = unrejected(remaining) if unrejected else remaining
    verdict.suppressed = bool(deviations) and not remaining
    verdict.deviations = deviations
    if len(deviations) > _MOST_DEVIATIONS:
        alerting = set(map(id, remaining))
        ranked = sorted(deviations, key=lambda each: (id(each) not in alerting, not is_declared(each)))
        kept = {*map(id, ranked[:_MOST_DEVIATIONS]), *map(id, [*filter(is_declared, ranked)][:_MOST_DECLARED])}
        verdict.deviations = [each for each in deviations if id(each) in kept]
        remaining = [each for each in remaining if id(each) in kept]
    return remaining
