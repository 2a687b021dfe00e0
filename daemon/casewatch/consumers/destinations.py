"""What an alert becomes at a webhook and in Alertmanager."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Protocol

import msgspec

from casewatch.consumers.receiver import Receiver
from casewatch.errors import CasewatchError
from casewatch.verdicts.records import Alert, CaseAlertData

_TRACE_STEPS = 50


class Destination(Protocol):
    receiver: Receiver

    def deliver(self, alert: Alert, content: bytes) -> None:
        """Returns once the receiver has it. `content` is the record as it is in the topic."""


@dataclass(slots=True)
class Webhook:
    """CloudEvents' HTTP binding, in structured mode: one POST an alert."""

    receiver: Receiver
    content_type: str

    def deliver(self, alert: Alert, content: bytes) -> None:
        self.receiver.request("POST", self.receiver.url, data=content, headers={"Content-Type": self.content_type})


class _Standing(msgspec.Struct, rename="camel"):
    labels: dict[str, str]
    annotations: dict[str, str]
    starts_at: str


@dataclass(slots=True)
class Alertmanager:
    """An alert fires until it is cleared or `lifetime` seconds have passed. Sending it again changes nothing."""

    receiver: Receiver
    lifetime: float

    def deliver(self, alert: Alert, content: bytes) -> None:
        url = self.receiver.url.rstrip("/").removesuffix("/api/v2/alerts") + "/api/v2/alerts"
        now = datetime.now(UTC)  # not the event time: Alertmanager would take a replayed alert for long over
        if isinstance(alert.data, CaseAlertData) and alert.data.clears:
            posted = [
                msgspec.to_builtins(standing) | {"endsAt": now.isoformat()}
                for standing in self._standing(url, alert.data.clears)
            ]
        else:
            ends = now + timedelta(seconds=self.lifetime)
            posted = [_firing(alert) | {"startsAt": now.isoformat(), "endsAt": ends.isoformat()}]
        if posted:
            self.receiver.request("POST", url, json=posted)

    def _standing(self, url: str, alert_id: str) -> list[_Standing]:
        """Alertmanager knows an alert by all its labels. Asking for them spares the forwarder any state of its own."""
        answer = self.receiver.request("GET", url, params={"filter": f"alert_id={json.dumps(alert_id)}"})
        try:
            return msgspec.json.decode(answer.content, type=list[_Standing])
        except ValueError:
            raise CasewatchError(f"{self.receiver.host} does not answer as Alertmanager does; check the URL") from None


def _firing(alert: Alert) -> dict[str, Any]:
    data = alert.data
    labels = {
        "alertname": alert.type.title().replace(".", ""),
        "alert_id": alert.id,
        "pipeline": alert.source.rpartition("/")[2],
        "severity": "warning",
    }
    annotations = {"summary": data.summary, "event_time": alert.time}
    if isinstance(data, CaseAlertData):
        labels["case_id"] = data.case_id
        for strongest in data.deviations[:1]:
            labels |= {"kind": strongest.kind, "activity": strongest.activity}
        annotations["description"] = "\n".join(deviation.summary for deviation in data.deviations)
        annotations["trace"] = " > ".join(["…"] * (len(data.trace) > _TRACE_STEPS) + data.trace[-_TRACE_STEPS:])
    return {"labels": labels, "annotations": annotations}
