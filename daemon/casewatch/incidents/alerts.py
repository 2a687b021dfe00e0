"""Alerts about the process and its input, rather than about a case."""

from datetime import timedelta

from casewatch.incidents.drift import Drift
from casewatch.verdicts.envelope import envelope, moment
from casewatch.verdicts.records import Alert, ProcessAlertData


def silent_alert(name: str, since: int, seconds: float) -> Alert:
    summary = (
        f"No event has arrived for {timedelta(seconds=round(seconds))}, "
        f"since {moment(since):%Y-%m-%d %H:%M:%S} UTC; check the producers of the input topic."
    )
    return envelope(name, "casewatch.input.silent", since, ProcessAlertData(summary=summary), since)


def drift_alert(name: str, drift: Drift, model: str | None) -> Alert:
    data = ProcessAlertData(summary=drift.summary, model=model, new=list(drift.new), gone=list(drift.gone))
    return envelope(name, "casewatch.process.drift", drift.time, data, drift.case_id, drift.time)
