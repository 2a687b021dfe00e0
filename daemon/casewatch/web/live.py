"""The live page's view, read from the output topics, which is how it covers every replica.

It shares the interpreter with scoring. So it reads only when asked, only the topics' newest records, and no more often
than keeps it to a small share of a core, however many people have the page open.
"""

import threading
import time
import uuid

import msgspec
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from casewatch.errors import CasewatchError
from casewatch.kafka.clients import connect
from casewatch.kafka.topics import Topics
from casewatch.settings import Settings
from casewatch.verdicts.decoding import decode_alert
from casewatch.verdicts.records import Verdict
from casewatch.web.tail import Tail
from casewatch.web.traffic import TrafficMap
from casewatch.web.view import View, maps_of, overview_of

_ALERTS, _VERDICTS = 2000, 2000
_CORE_SHARE = 0.01  # for each of the two topics


class _Pace:
    """When a recurring piece of work may next be done."""

    def __init__(self) -> None:
        self._next = self._began = 0.0

    def begin(self) -> bool:
        self._began = time.thread_time()
        return time.monotonic() >= self._next

    def rest(self, at_least: float) -> None:
        self._next = time.monotonic() + max(at_least, (time.thread_time() - self._began) / _CORE_SHARE)


class LiveView:
    def __init__(self, settings: Settings) -> None:
        topics = Topics.of(settings.name)
        self._settings = settings
        self._alerts = Tail(settings, topics.alerts, decode_alert, _ALERTS)
        self._verdicts = Tail(settings, topics.cases, msgspec.json.Decoder(Verdict).decode, _VERDICTS)
        self._alert_pace, self._verdict_pace = _Pace(), _Pace()
        self._overview = overview_of([])
        self._maps: list[TrafficMap] = []
        self._mapped = 0  # the verdicts taken when those two were made
        self._problem: str | None = None
        self._admin: AdminClient | None = None
        self._life = uuid.uuid4().hex[:8]  # so that a page left open through a restart starts afresh
        self._lock = threading.Lock()

    def after(self, cursor: str) -> bytes:
        """The view as JSON, without what came with that cursor and before it."""
        life, *seen = cursor.split("-")
        known = life == self._life and len(seen) == 2 and all(n.isdecimal() and len(n) < 19 for n in seen)
        alerts_seen, mapped = map(int, seen) if known else (0, -1)
        with self._lock:
            self._refresh()
            return msgspec.json.encode(
                View(
                    title=self._settings.name,
                    timezone=self._settings.timezone,
                    overview=self._overview,
                    maps=None if mapped == self._mapped else self._maps,
                    alerts=self._alerts.after(alerts_seen),
                    kept=len(self._alerts.entries),
                    cursor=f"{self._life}-{self._alerts.taken}-{self._mapped}",
                    problem=self._problem,
                )
            )

    def close(self) -> None:
        self._admin = None

    def _refresh(self) -> None:
        if not self._alert_pace.begin():
            return
        try:
            if self._admin is None:
                self._admin = connect(self._settings)
            admin = self._admin
            self._alerts.refresh(admin)
            self._alert_pace.rest(1)
            if self._verdict_pace.begin():
                self._refresh_traffic(admin)
                self._verdict_pace.rest(10 if self._overview.scored else 1)
            self._problem = None
        except (CasewatchError, KafkaException) as error:
            self._problem, self._admin = str(error), None
            self._alert_pace.rest(5)

    def _refresh_traffic(self, admin: AdminClient) -> None:
        self._verdicts.refresh(admin)
        if self._verdicts.taken != self._mapped:
            latest = list({verdict.case_id: verdict for verdict in self._verdicts.after(0)}.values())
            self._overview, self._maps, self._mapped = overview_of(latest), maps_of(latest), self._verdicts.taken
