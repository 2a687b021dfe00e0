"""Alertmanager, fed as Prometheus feeds it: every replica gets every alert, again and again while it fires.

It keeps alerts in memory alone, and its replicas do not pass them on to each other.
"""

import math
import time
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from itertools import islice

import msgspec

from casewatch.consumers.destinations.contract import Destination, Options
from casewatch.consumers.notices import ends_incident, notice_of
from casewatch.consumers.receiver import Receiver, Rejected
from casewatch.verdicts.records import Alert, CaseAlertData, IncidentData

RESEND_SECONDS = 30.0
_PATH = "/api/v2/alerts"
_TIMEOUT = 5.0  # a replica that hangs holds up the others for so long
_REMEMBERED, _BATCH, _TRACE_STEPS = 50_000, 200, 50


@dataclass(frozen=True, slots=True)
class _Entry:
    """Times are by our clock."""

    labels: msgspec.Raw
    annotations: msgspec.Raw
    link: str
    starts: float
    ends: float  # an open incident has no end
    over: bool = False


@dataclass(slots=True)
class _Replica:
    receiver: Receiver
    owed: dict[str, None] = field(default_factory=dict)  # in order
    # Its clock less ours, rounded down. An alert ends only at a time that has passed by its own clock.
    ahead: float | None = None


class Alertmanager(Destination):
    help = "raise each alert in Alertmanager and resolve what clears; repeat it for each replica"
    resolves = replicated = True

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        urls = (target.rstrip("/").removesuffix(_PATH) + _PATH for target in options.targets)
        self.receivers = [Receiver(url, options.headers, options.stop, timeout=_TIMEOUT) for url in urls]
        self._replicas = list(map(_Replica, self.receivers))
        self._lifetime = options.expire or 86_400
        self.forget()

    def deliver(self, alert: Alert, content: bytes) -> bool:
        """One replica is enough to go on. The others get it when they are back."""
        if (key := self._note(alert, time.time())) is None:
            return False
        try:
            while all(key in replica.owed for replica in self._replicas):
                self._send(min(self._replicas, key=lambda replica: replica.receiver.ready_at))
            self._catch_up()
        except Rejected:
            self._drop(key)
            raise
        return True

    def recall(self, alert: Alert, written: float) -> None:
        key = self._note(alert, written)
        if key is not None and not self._entries[key].over:
            for replica in self._replicas:
                del replica.owed[key]  # `keep_up` sends those that still fire

    def forget(self) -> None:
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._resend_at = 0.0
        for replica in self._replicas:
            replica.owed.clear()

    def keep_up(self) -> None:
        if time.monotonic() >= self._resend_at:
            self._resend_at, now = time.monotonic() + RESEND_SECONDS, time.time()
            firing = dict.fromkeys(key for key, entry in self._entries.items() if not entry.over and entry.ends > now)
            for replica in self._replicas:
                replica.owed |= firing
                replica.ahead = None
        with suppress(Rejected):  # it has taken the rest of that batch
            self._catch_up()

    def _note(self, alert: Alert, now: float) -> str | None:
        """The key of the entry that it changes."""
        data, clears = alert.data, alert.data.clears if isinstance(alert.data, CaseAlertData) else None
        key = data.incident if isinstance(data, IncidentData) else clears or alert.id
        if clears or ends_incident(alert):
            if key not in self._entries:
                return None
            self._entries[key] = replace(self._entries[key], ends=now, over=True)
        else:
            # Not the event time: Alertmanager would take a replayed alert for long over.
            ends = math.inf if isinstance(data, IncidentData) else now + self._lifetime
            self._entries[key] = _Entry(*self._described(alert), now, ends)
        self._entries.move_to_end(key)
        if len(self._entries) > _REMEMBERED:
            self._drop(next(iter(self._entries)))
        for replica in self._replicas:
            replica.owed[key] = None
        return key

    def _drop(self, key: str) -> None:
        del self._entries[key]
        for replica in self._replicas:
            replica.owed.pop(key, None)

    def _catch_up(self) -> None:
        for replica in self._replicas:
            while replica.owed and replica.receiver.ready_at <= time.monotonic():
                self._send(replica)

    def _send(self, replica: _Replica) -> None:
        """One attempt at the next batch. An empty one asks for the time."""
        ahead = replica.ahead
        keys = [] if ahead is None else list(islice(replica.owed, _BATCH))
        body = msgspec.json.encode([self._posted(self._entries[key], ahead or 0) for key in keys])
        try:
            if not (reply := replica.receiver.attempt(body)):
                return
            replica.ahead = -1.0
            with suppress(KeyError, ValueError):
                replica.ahead = parsedate_to_datetime(reply.headers["date"]).timestamp() - time.time() - 1
        except Rejected:
            replica.ahead = replica.ahead or -1.0
            replica.owed = dict.fromkeys(islice(replica.owed, len(keys), None))
            raise
        for key in keys:
            del replica.owed[key]

    def _described(self, alert: Alert) -> tuple[msgspec.Raw, msgspec.Raw, str]:
        data, notice = alert.data, notice_of(alert, self.options.page)
        labels = {"alertname": alert.type.title().replace(".", ""), "alert_id": alert.id}
        labels |= {"pipeline": notice.pipeline, "severity": notice.severity}
        annotations = {"summary": data.summary, "event_time": alert.time}
        if isinstance(data, IncidentData):  # one alert from its opening to its end, so its labels may not change
            labels |= {"alertname": "CasewatchIncident", "alert_id": data.incident, "kind": data.kind}
            annotations["description"] = "\n".join(notice.details)
        if isinstance(data, CaseAlertData):
            labels |= {"case_id": data.case_id} | ({"rule": data.rule} if data.rule else {})
            for strongest in data.deviations[:1]:
                labels |= {"kind": strongest.kind, "activity": strongest.activity}
            annotations["description"] = "\n".join(deviation.summary for deviation in data.deviations)
            annotations["trace"] = " > ".join(["…"] * (len(data.trace) > _TRACE_STEPS) + data.trace[-_TRACE_STEPS:])
        return msgspec.Raw(msgspec.json.encode(labels)), msgspec.Raw(msgspec.json.encode(annotations)), notice.link

    def _posted(self, entry: _Entry, ahead: float) -> dict[str, object]:
        now = time.time()
        # `ahead` is up to 2 s short, which is the safe side only for what is over.
        ends = min(entry.ends, now) + ahead if entry.over else min(entry.ends, now + self._lifetime) + ahead + 2
        starts = min(entry.starts + ahead, ends)
        times = {"startsAt": datetime.fromtimestamp(starts, UTC), "endsAt": datetime.fromtimestamp(ends, UTC)}
        return {"labels": entry.labels, "annotations": entry.annotations, "generatorURL": entry.link, **times}
