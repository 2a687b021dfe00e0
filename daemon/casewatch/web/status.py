"""The state of a whole pipeline, from its replicas' replies."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import cast

from casewatch.checks.declared.tables import Compliance
from casewatch.kafka.questions import Reply, unheard
from casewatch.settings import Settings
from casewatch.settings.rules import Severity
from casewatch.telemetry.series import HIGHEST_GAUGES
from casewatch.telemetry.tally import Key
from casewatch.web.view import Refusals, Status

_OUTCOMES = ("kept", "broken", "pending")


def status_of(replies: list[Reply], reasons: Mapping[str, str], settings: Settings) -> Status:
    """`reasons` gives the latest for each cause of refusal."""
    scoring = [dict(reply.metrics) for reply in replies if reply.shards]
    by_name: defaultdict[str, Counter[Key]] = defaultdict(Counter)
    for metrics in scoring:
        for (name, *labels), value in metrics.items():
            series, at = by_name[name], tuple(labels)
            series[at] = max(series[at], round(value)) if name in HIGHEST_GAUGES else series[at] + round(value)
    cases = by_name["rule_cases"]
    controls = [
        Compliance(rule, cast(Severity, severity), *(cases[rule, severity, outcome] for outcome in _OUTCOMES))
        for rule, severity in dict.fromkeys(key[:2] for key in cases)
    ]
    # A replica that has only just been given a model must not hide it.
    newest = max(scoring, key=lambda metrics: metrics.get(("model_version",), 0), default={})
    # Rules alone make a model too, of no cases.
    learning = not newest.get(("model_training_cases",)) and newest.get(("model_refreshing",), 1)
    return Status(
        replicas=len(scoring),
        unheard=unheard(replies),
        events=by_name["events"].total(),
        filtered=by_name["filtered_messages"].total(),
        open_cases=by_name["open_cases"].total(),
        closed_cases=by_name["cases_closed"].total(),
        lag=by_name["lag_messages"].total(),
        refusals=[
            Refusals(cause, count, reasons.get(cause)) for (cause,), count in (+by_name["dead_letters"]).most_common()
        ],
        model=next((key[1] for key in newest if key[0] == "model_info"), None),
        version=by_name["model_version"].total(),
        warmup_cases=settings.model.warmup_cases if learning else None,
        silent=by_name["input_silent"].total() > 0,
        controls=controls,
        unmatched=[
            f"The {kind} '{name}' names something that no event has had, so it cannot apply."
            for kind, name in by_name["unmatched_names"]
            if all(metrics.get(("unmatched_names", kind, name)) for metrics in scoring)
        ],
        incidents=next((reply.incidents for reply in replies if reply.incidents), []),
    )
