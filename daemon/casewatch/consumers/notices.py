"""An alert as a person is told of it, and which alerts are news to them."""

import hashlib
import re
from collections import OrderedDict
from dataclasses import dataclass, field
from enum import Enum, auto
from urllib.parse import urlencode

from casewatch.verdicts.records import Alert, CaseAlertData, short_type

SEVERITIES = ("info", "warning", "error", "critical")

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
    details = []
    if isinstance(data, CaseAlertData):
        title = f"Case {name} is {short_type(alert.type)}"
        details = [each.summary for each in data.deviations if each.summary != data.summary]
    else:
        title, details = "The process has changed" if data.new or data.gone else "The input", data.new + data.gone
    key = hashlib.blake2b(ascii((alert.source, what, name)).encode(), digest_size=16).hexdigest()
    link = f"{page}#{urlencode({what: name})}"
    pipeline = alert.source.rpartition("/")[2]
    return Notice(key, pipeline, title, data.summary, details[:_MOST_DETAILS], severity_of(alert), link)


def subject_of(alert: Alert) -> tuple[str, str]:
    """What it is about, as the status page's address names it."""
    return ("case", alert.data.case_id) if isinstance(alert.data, CaseAlertData) else ("alert", alert.id)


def severity_of(alert: Alert) -> str:
    return "warning"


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
        story = self._stories.setdefault(subject, _Story())
        self._stories.move_to_end(subject)
        if len(self._stories) > _REMEMBERED:
            self._stories.popitem(last=False)
        if isinstance(data, CaseAlertData) and data.clears:
            story.standing.discard(data.clears)
            return None if story.standing else News.OVER
        gravity, was_over = SEVERITIES.index(severity_of(alert)), not story.standing
        story.standing.add(alert.id)
        if gravity > story.gravest:
            story.gravest = gravity
            return News.FIRST
        return News.AGAIN if was_over else None

    def drop(self, alert: Alert) -> None:
        self._stories.pop(subject_of(alert), None)
