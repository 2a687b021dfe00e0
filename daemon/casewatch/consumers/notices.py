"""An alert as a person is told of it, and which alerts are news to them."""

import hashlib
import re
from collections import OrderedDict
from dataclasses import dataclass, field
from enum import Enum, auto
from urllib.parse import urlencode

from casewatch.verdicts.completion import is_declared
from casewatch.verdicts.records import Alert, CaseAlertData, IncidentData, short_type

SEVERITIES = ("info", "warning", "error", "critical")

_STATES = {"due": "is nearly due", "drift": "The process has changed", "silent": "The input is silent"}
_REMEMBERED = 100_000
_MOST_DETAILS = 5
# Where chat services start a mention, a link, a host name or a function.
_MARKUP = re.compile(r"@|<(?=\S)|\](?=\()|:(?=//)|\{(?=\{)|(?<=\w)\.(?=[^\W\d]{2})")


@dataclass(frozen=True, slots=True)
class Notice:
    """`title`, `summary` and `details` hold users' text."""

    key: str  # the same for every alert of one case or incident
    pipeline: str
    title: str
    summary: str
    details: list[str]
    severity: str
    link: str


def notice_of(alert: Alert, page: str) -> Notice:
    data, (what, name) = alert.data, subject_of(alert)
    if isinstance(data, CaseAlertData):
        title = f"Case {name} {_STATES.get(short_type(alert.type), 'is ' + short_type(alert.type))}"
        title += f": {data.rule}" if data.rule else ""
        details = [each.summary for each in data.deviations if each.summary != data.summary][: _MOST_DETAILS - 1]
        for cited in [each for each in data.deviations if each.summary == data.summary and each.attributes][:1]:
            details.append(f"'{cited.activity}' had " + ", ".join(f"{a} {b}" for a, b in cited.attributes.items()))
    elif isinstance(data, IncidentData):
        title = f"Incident {name}" + f" is {short_type(alert.type)}" * ends_incident(alert)
        details = [cause.summary for cause in data.causes if cause.summary not in data.summary]
    else:
        title, details = _STATES[short_type(alert.type)], data.new + data.gone
    key = hashlib.blake2b(ascii((alert.source, what, name)).encode(), digest_size=16).hexdigest()
    link = f"{page}#{urlencode({what: name})}"
    pipeline = alert.source.rpartition("/")[2]
    return Notice(key, pipeline, title, data.summary, details[:_MOST_DETAILS], severity_of(alert), link)


def subject_of(alert: Alert) -> tuple[str, str]:
    """What it is about, as the status page's address names it."""
    if isinstance(alert.data, CaseAlertData):
        return "case", alert.data.case_id
    return ("incident", alert.data.incident) if isinstance(alert.data, IncidentData) else ("alert", alert.id)


def severity_of(alert: Alert) -> str:
    if isinstance(alert.data, CaseAlertData) and alert.data.severity in SEVERITIES:
        return alert.data.severity
    return "error" if isinstance(alert.data, IncidentData) else "warning"


def ends_incident(alert: Alert) -> bool:
    return alert.type in ("casewatch.incident.resolved", "casewatch.incident.accepted")


def inert(text: str, most: int) -> str:
    """At most `most` characters that read the same, but that no service takes for a mention or a link."""
    text = _MARKUP.sub("\\g<0>\u200b", " ".join(text.split()))
    return text if len(text) <= most else text[: most - 1] + "…"


class News(Enum):
    FIRST = auto()  # of this case or incident, or graver than all before it
    AGAIN = auto()  # after everything about it had been cleared
    OVER = auto()


@dataclass(slots=True)
class _Story:
    gravest: int = -1
    standing: set[str] = field(default_factory=set)


class Stories:
    """What has been said of each recent case and incident."""

    def __init__(self) -> None:
        self._stories: OrderedDict[tuple[str, str], _Story] = OrderedDict()

    def take(self, alert: Alert) -> News | None:
        subject, data = subject_of(alert), alert.data
        if self._is_part_of_one(alert):
            return None
        story = self._stories.setdefault(subject, _Story())
        self._stories.move_to_end(subject)
        if len(self._stories) > _REMEMBERED:
            self._stories.popitem(last=False)
        if ends_incident(alert):
            story.standing.clear()
            return News.OVER
        if isinstance(data, CaseAlertData) and data.clears:
            story.standing.discard(data.clears)
            return None if story.standing else News.OVER
        # A warning that a deadline is near does not stand for the news that it has passed.
        gravity = 2 * SEVERITIES.index(severity_of(alert)) + (alert.type != "casewatch.case.due")
        was_over = not story.standing
        story.standing.add(alert.id)
        if gravity > story.gravest:
            story.gravest = gravity
            return News.FIRST
        return News.AGAIN if was_over else None

    def _is_part_of_one(self, alert: Alert) -> bool:
        """Of an incident that people have heard of. What was declared is news all the same."""
        data = alert.data
        if isinstance(data, CaseAlertData) and (data.clears or data.rule or any(map(is_declared, data.deviations))):
            return False
        return not isinstance(data, IncidentData) and ("incident", data.incident) in self._stories

    def drop(self, alert: Alert) -> None:
        self._stories.pop(subject_of(alert), None)
