"""Alerts read back from their JSON."""

from contextlib import suppress
from typing import Literal

import msgspec

from casewatch.verdicts.records import Alert, CaseAlertData, IncidentData, ProcessAlertData


class CaseAlert(Alert, kw_only=True):
    """An alert about one case."""

    type: Literal[
        "casewatch.case.deviating",
        "casewatch.case.stalled",
        "casewatch.case.anomalous",
        "casewatch.case.due",
        "casewatch.case.cleared",
    ]
    subject: str
    data: CaseAlertData


class ProcessAlert(Alert, kw_only=True):
    """An alert about the process or its input."""

    type: Literal["casewatch.process.drift", "casewatch.input.silent"]
    data: ProcessAlertData


class IncidentAlert(Alert, kw_only=True):
    """An alert about a trouble that hits many cases."""

    type: Literal[
        "casewatch.incident.opened",
        "casewatch.incident.updated",
        "casewatch.incident.resolved",
        "casewatch.incident.accepted",
    ]
    data: IncidentData


ALERTS = (CaseAlert, IncidentAlert, ProcessAlert)
_DECODERS = [msgspec.json.Decoder(kind) for kind in ALERTS]


def decode_alert(content: bytes) -> Alert:
    """Raises ValueError if it is not one."""
    for decoder in _DECODERS[:-1]:
        with suppress(msgspec.ValidationError):
            return decoder.decode(content)
    return _DECODERS[-1].decode(content)
