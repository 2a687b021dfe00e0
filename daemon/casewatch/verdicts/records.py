"""The records that users consume. docs/records.md describes them."""

from typing import Literal

import msgspec

from casewatch.cases.vocabulary import Label
from casewatch.checks.contract import Deviation

AlertType = Literal[
    "casewatch.case.deviating",
    "casewatch.case.stalled",
    "casewatch.case.anomalous",
    "casewatch.case.due",
    "casewatch.case.cleared",
    "casewatch.incident.opened",
    "casewatch.incident.updated",
    "casewatch.incident.resolved",
    "casewatch.incident.accepted",
    "casewatch.process.drift",
    "casewatch.input.silent",
]
IncidentKind = Literal["deviation", "waiting", "slower", "faster", "outcome", "fewer-arrivals", "more-arrivals"]
ClosedBy = Literal["end", "end-activity", "timeout", "end-of-log", "event-limit", "case-limit"]


class Verdict(msgspec.Struct, gc=False):
    """What is known of one closed case. A case that reopens gets another, with the next revision."""

    case_id: str
    revision: int
    trace: list[str]
    closed_by: ClosedBy | None  # None inside an alert on an open case
    partial: bool  # its beginning was never seen, or was forgotten
    started: int  # the first and the last event's time, in milliseconds since 1970
    ended: int
    model: str | None
    detector: str | None
    score: float | None
    anomalous: bool
    bcd: float | None
    acd: float | None
    icd: float | None
    deviations: list[Deviation]
    suppressed: bool = False  # the settings accept its deviations, so it raised no alert
    omitted_events: int = 0  # cut from the end of `trace` to keep the record under Kafka's size limit
    incident: str | None = None  # the id of the incident that it belongs to


class CaseAlertData(Verdict, kw_only=True, gc=False):
    """The verdict so far."""

    summary: str
    times: list[int]  # of each event in `trace`, in milliseconds since 1970
    clears: str | None = None  # the id of the alert that no longer holds
    rule: str | None = None  # the declared rule that it is about
    severity: str = "warning"  # that rule's


class ProcessAlertData(msgspec.Struct, kw_only=True):
    summary: str
    model: str | None = None
    new: list[str] = []  # drift: the behaviour that has appeared, in words
    gone: list[str] = []  # drift: the behaviour that has stopped
    incident: str | None = None  # drift: the incident that is the same change


class Condition(msgspec.Struct, frozen=True):
    field: str
    value: Label  # or, of a number, words such as "at least 1,000"


class Cause(Condition, frozen=True):
    """What sets an incident's cases apart from the others at that time."""

    share: float  # of its cases have it
    others: float  # of the other cases
    summary: str
    also: Condition | None = None  # for a pair of values, the second


class IncidentData(msgspec.Struct, kw_only=True):
    incident: str
    kind: IncidentKind
    activity: str | None  # the step that its cases had reached, or that they begin with
    summary: str
    since: int  # in milliseconds since 1970
    cases: int
    examples: list[str]  # case ids
    causes: list[Cause]  # the likeliest first
    accepted_by: str | None = None  # a person, or "time"
    accepted_at: int | None = None  # by a person: in milliseconds since 1970
    note: str = ""


class Alert(msgspec.Struct, kw_only=True):
    """A CloudEvents 1.0 event in structured JSON. Only a case's alert has a subject, the case id."""

    specversion: Literal["1.0"] = "1.0"
    id: str
    source: str
    type: AlertType
    subject: str | msgspec.UnsetType = msgspec.UNSET
    time: str  # RFC 3339, in event time
    datacontenttype: Literal["application/json"] = "application/json"
    data: CaseAlertData | ProcessAlertData | IncidentData


_encoder = msgspec.json.Encoder()
encode_record, encode_lines = _encoder.encode, _encoder.encode_lines


def short_type(alert_type: str) -> str:
    return alert_type.rpartition(".")[2]
