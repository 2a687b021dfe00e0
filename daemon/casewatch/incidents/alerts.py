"""Alerts about the process and its input, rather than about a case."""

from datetime import timedelta

from casewatch.incidents.board import START, Incident
from casewatch.incidents.drift import Drift
from casewatch.verdicts.envelope import envelope, moment
from casewatch.verdicts.records import Alert, AlertType, IncidentData, ProcessAlertData

_EXAMPLES = 5


def silent_alert(name: str, since: int, seconds: float) -> Alert:
    summary = (
        f"No event has arrived for {timedelta(seconds=round(seconds))}, "
        f"since {moment(since):%Y-%m-%d %H:%M:%S} UTC; check the producers of the input topic."
    )
    return envelope(name, "casewatch.input.silent", since, ProcessAlertData(summary=summary), since)


def drift_alert(name: str, drift: Drift, model: str | None, incident: str | None = None) -> Alert:
    data = ProcessAlertData(
        summary=drift.summary, model=model, new=list(drift.new), gone=list(drift.gone), incident=incident
    )
    return envelope(name, "casewatch.process.drift", drift.time, data, drift.case_id, drift.time)


def incident_data(incident: Incident) -> IncidentData:
    symptom = incident.symptoms[0]
    step = symptom.place.name if symptom.place.step == START else symptom.place.step
    return IncidentData(
        incident=incident.id,
        kind=incident.kind,
        activity=step or None,
        summary=incident.summary,
        since=incident.since // 1000,
        cases=incident.cases,
        examples=incident.examples[:_EXAMPLES],
        causes=incident.causes,
        accepted_by=incident.accepted_by,
        accepted_at=incident.accepted_at and incident.accepted_at // 1000,
        note=incident.note,
    )


def incident_alert(name: str, kind: AlertType, incident: Incident, time: int, number: int = 0) -> Alert:
    """`number` counts the incident's records."""
    return envelope(name, kind, time, incident_data(incident), incident.id, incident.since, number)
