"""All that is known of one case, as `casewatch case` and the status page give it. docs/alerts.md describes it."""

from typing import Any

import msgspec

from casewatch.cases.vocabulary import Label
from casewatch.verdicts.records import Verdict
from casewatch.verdicts.triage import Answer


class Event(msgspec.Struct):
    activity: str
    time: int | None  # milliseconds since 1970. None if no replica holds the case any more, and it had no alert
    attributes: dict[str, Label] = {}


class Deadline(msgspec.Struct):
    time: int
    summary: str
    rule: str | None = None


class CaseRecord(Verdict, kw_only=True):
    """The verdict so far."""

    open: bool
    held: bool  # by a replica, which is where attributes and deadlines come from
    events: list[Event]
    deadlines: list[Deadline] = msgspec.field(default_factory=list)
    alerts: list[Any] = msgspec.field(default_factory=list)  # each an Alert, which only `decode_alert` can read
    answers: list[Answer] = msgspec.field(default_factory=list)
