"""PagerDuty's Events API v2: one page for a case or an incident, resolved when that clears."""

import hashlib
import re

import msgspec

from casewatch.consumers.destinations.contract import Options, ToPeople
from casewatch.consumers.notices import News, inert, notice_of
from casewatch.consumers.receiver import Receiver
from casewatch.errors import InputError
from casewatch.verdicts.records import Alert

_URL = "https://events.pagerduty.com/v2/enqueue"


class PagerDuty(ToPeople):
    """It takes 120 events a minute for a key, and 1,024 characters in a summary."""

    metavar = "KEY"
    help = "page with this Events API v2 integration key, and resolve what clears"
    resolves = True

    def __init__(self, options: Options) -> None:
        self._key = options.targets[0]
        if not re.fullmatch(r"\w{32}", self._key, re.ASCII):
            raise InputError("--pagerduty takes an integration key of the Events API v2, which has 32 characters")
        super().__init__(options, Receiver(options.pagerduty_url or _URL, options.headers, options.stop, gap=0.5))
        self.route = (hashlib.blake2b(self._key.encode()).hexdigest(),)

    def message(self, alert: Alert, news: News) -> bytes:
        notice = notice_of(alert, self.options.page)
        event: dict[str, object] = {"routing_key": self._key, "dedup_key": notice.key, "event_action": "resolve"}
        if news is not News.OVER:
            payload = {
                "summary": inert(f"{notice.title}: {notice.summary}", 1024),
                "source": alert.source[:255],
                "severity": notice.severity,
                "timestamp": alert.time,
                "class": alert.type,
                "custom_details": {"alert": alert.id, "details": [inert(line, 1024) for line in notice.details]},
            }
            links = [{"href": notice.link, "text": "Open in casewatch"}]
            event |= {"event_action": "trigger", "payload": payload, "client": "casewatch", "links": links}
        return msgspec.json.encode(event)
