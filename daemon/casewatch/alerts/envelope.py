"""Wraps an alert's data as a CloudEvent whose id and source depend on nothing but what happened."""

import hashlib
from datetime import UTC, datetime, timedelta

import msgspec

from casewatch.alerts.records import Alert, AlertType, CaseAlertData, ProcessAlertData

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LATEST = 253_402_214_400_000_000  # the end of year 9999, less a day for time zones
_EARLIEST = -62_135_510_400_000_000


def moment(microseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=min(max(microseconds, _EARLIEST), _LATEST))


def envelope(
    name: str, kind: AlertType, time: int, data: CaseAlertData | ProcessAlertData, *occasion: str | int
) -> Alert:
    """`occasion` tells this alert from every other of its type."""
    return Alert(
        id=hashlib.blake2b(ascii((kind, *occasion)).encode(), digest_size=16).hexdigest(),
        source=f"/casewatch/{name}",
        type=kind,
        subject=data.case_id if isinstance(data, CaseAlertData) else msgspec.UNSET,
        time=moment(time).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        data=data,
    )
