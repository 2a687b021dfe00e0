"""Alerts read back from their JSON."""

from typing import Literal

import msgspec

from casewatch.verdicts.records import Alert, CaseAlertData, ProcessAlertData


class CaseAlert(Alert, kw_only=True):
    """An alert about one case."""

    type: Literal[
        "casewatch.case.deviating", "casewatch.case.stalled", "casewatch.case.anomalous", "casewatch.case.cleared"
    ]
    subject: str
    data: CaseAlertData


class ProcessAlert(Alert, kw_only=True):
    """An alert about the process or its input."""

    type: Literal["casewatch.process.drift", "casewatch.input.silent"]
    data: ProcessAlertData


_decode_case, _decode_process = (msgspec.json.Decoder(kind).decode for kind in (CaseAlert, ProcessAlert))


def decode_alert(content: bytes) -> Alert:
    """Raises ValueError if it is not one."""
    try:
        return _decode_case(content)
    except msgspec.ValidationError:
        return _decode_process(content)
