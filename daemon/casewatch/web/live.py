"""The live page's view, from the output topics and the replicas' replies, which is how it covers every replica.

It shares the interpreter with scoring. So it reads only when asked, only the topics' newest records, and no more often
than keeps it to a small share of a core, however many people have the page open.
"""

import threading
import time
import uuid
from contextlib import ExitStack, closing
from itertools import takewhile

import msgspec
from confluent_kafka import KafkaException

from casewatch.errors import CasewatchError
from casewatch.kafka.answers import LiveTriage
from casewatch.kafka.clients import connect
from casewatch.kafka.questions import Asker
from casewatch.kafka.reader import Record
from casewatch.kafka.topics import Topics
from casewatch.settings import Settings
from casewatch.verdicts.decoding import decode_alert
from casewatch.verdicts.records import Alert, Verdict
from casewatch.verdicts.triage import Answer
from casewatch.web.status import status_of
from casewatch.web.tail import Entry, Tail
from casewatch.web.traffic import TrafficMap
from casewatch.web.view import Access, Status, View, maps_of, overview_of

_ALERTS, _VERDICTS, _REFUSALS = 2000, 2000, 100
_CORE_SHARE = 0.01  # for each of the topics
_PATIENCE = 3.0  # for the replicas' replies
_WAIT = 1.5  # for a fresh view, before the last one is given
_STALE_SECONDS = 6.0
_IDLE_SECONDS = 30.0  # without a reader, after which the clients are closed


class _Pace:
    """When a recurring piece of work may next be done."""

    def __init__(self) -> None:
        self._next = self._began = self.done_at = 0.0

    def begin(self) -> bool:
        self._began = time.thread_time()
        return time.monotonic() >= self._next

    def rest(self, at_least: float) -> None:
        cost = time.thread_time() - self._began if self.done_at else 0  # the first time fills the page, and is free
        self.done_at = time.monotonic()
        self._next = self.done_at + max(at_least, cost / _CORE_SHARE)


class LiveView:
    """One thread does all the reading, so a request is answered on time whatever Kafka does."""

    def __init__(self, settings: Settings) -> None:
        topics, verdict = Topics.of(settings.name), msgspec.json.Decoder(Verdict).decode
        self._settings = settings
        self._alerts = Tail(settings, topics.alerts, lambda record: decode_alert(record.value() or b""), _ALERTS)
        self._verdicts = Tail(settings, topics.cases, lambda record: verdict(record.value() or b""), _VERDICTS)
        self._refusals = Tail(settings, topics.dead_letters, _refusal_in, _REFUSALS)
        self._paces = {"alerts": _Pace(), "verdicts": _Pace(), "refusals": _Pace()}
        # The thread replaces each of these whole.
        self._listed: tuple[Entry[Alert], ...] = ()
        self._traffic = 0, overview_of([]), list[TrafficMap]()  # first, the verdicts taken by then
        self._answers: list[Answer] = []
        self._status: Status | None = None
        self._problem: str | None = None
        self._reading_since: float | None = None
        self._life = uuid.uuid4().hex[:8]  # so that a page left open through a restart starts afresh
        self._wanted, self._fresh, self._closed = threading.Event(), threading.Event(), threading.Event()
        threading.Thread(target=self._serve, name="status page reader", daemon=True).start()

    def after(self, cursor: str, access: Access) -> bytes:
        """The view as JSON, without what came with that cursor and before it."""
        life, *seen = cursor.split("-")
        known = life == self._life and len(seen) == 2 and all(n.isdecimal() and len(n) < 19 for n in seen)
        alerts_seen, mapped_seen = map(int, seen) if known else (0, -1)
        self._fresh.clear()
        self._wanted.set()
        self._fresh.wait(_WAIT)
        listed, (mapped, overview, maps), since = self._listed, self._traffic, self._reading_since
        read_at = self._paces["alerts"].done_at
        slow = since is not None and time.monotonic() - since > _STALE_SECONDS
        return msgspec.json.encode(
            View(
                title=self._settings.name,
                timezone=self._settings.timezone,
                overview=overview,
                maps=None if mapped == mapped_seen else maps,
                alerts=[entry.value for entry in takewhile(lambda e: e.number > alerts_seen, reversed(listed))][::-1],
                kept=len(listed),
                status=self._status,
                answers=self._answers,
                alerts_age=read_at and time.monotonic() - read_at,
                access=access,
                cursor=f"{self._life}-{listed[-1].number if listed else 0}-{mapped}",
                problem=self._problem or ("Kafka is slow to answer" if slow else None),
            )
        )

    def close(self) -> None:
        self._closed.set()
        self._wanted.set()

    def _serve(self) -> None:
        while self._wanted.wait() and not self._closed.is_set():
            try:
                with ExitStack() as clients:
                    self._follow(clients)
            except (CasewatchError, KafkaException) as error:
                self._problem, self._reading_since = str(error), None
                self._fresh.set()
                self._closed.wait(2)

    def _follow(self, clients: ExitStack) -> None:
        self._reading_since = time.monotonic()
        admin = connect(self._settings)
        asker = clients.enter_context(closing(Asker(self._settings, admin)))
        answers = clients.enter_context(closing(LiveTriage(self._settings, admin)))
        while self._wanted.wait(_IDLE_SECONDS) and not self._closed.is_set():
            self._wanted.clear()
            self._reading_since = time.monotonic()
            if (pace := self._paces["alerts"]).begin():
                self._alerts.refresh(admin)
                self._listed = tuple(self._alerts.entries)
                pace.rest(0)
            if (pace := self._paces["verdicts"]).begin():
                self._verdicts.refresh(admin)
                self._map()
                pace.rest(10 if self._traffic[1].scored else 0)
            if (pace := self._paces["refusals"]).begin():
                self._refusals.refresh(admin)
                pace.rest(0)
            answers.refresh()
            given = answers.triage.answers
            self._answers = [given[entry.value.id] for entry in self._listed if entry.value.id in given]
            reasons = dict(entry.value for entry in self._refusals.entries)
            self._status = status_of(asker.ask(None, _PATIENCE), reasons, self._settings)
            self._problem = self._reading_since = None
            self._fresh.set()
            self._closed.wait(0.5)
        self._status = None  # it would be out of date for whoever comes next

    def _map(self) -> None:
        if self._verdicts.taken != self._traffic[0]:
            latest = list({entry.value.case_id: entry.value for entry in self._verdicts.entries}.values())
            self._traffic = self._verdicts.taken, overview_of(latest), maps_of(latest)


def _refusal_in(record: Record) -> tuple[str, str]:
    headers = {name: (value or b"").decode(errors="replace") for name, value in record.headers() or ()}
    return headers.get("casewatch.cause", ""), headers.get("casewatch.reason", "")
