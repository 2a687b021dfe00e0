"""Wraps an alert's data as a CloudEvent whose id and source depend on nothing but what happened."""

import hashlib
from datetime import UTC, datetime, timedelta
from functools import lru_cache

import msgspec

from casewatch.verdicts.records import Alert, AlertType, CaseAlertData, IncidentData, ProcessAlertData

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LATEST = 253_402_214_400_000_000  # the end of year 9999, less a day for time zones
_EARLIEST = -62_135_510_400_000_000


def moment(microseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=min(max(microseconds, _EARLIEST), _LATEST))


def _written(microseconds: int) -> str:
    days, milliseconds = divmod(min(max(microseconds, _EARLIEST), _LATEST) // 1000, 86_400_000)
    minutes, milliseconds = divmod(milliseconds, 60_000)
    return _day(days) % (minutes // 60, minutes % 60, milliseconds // 1000, milliseconds % 1000)


@lru_cache(1024)
def _day(days: int) -> str:
    return (_EPOCH + timedelta(days)).isoformat()[:11] + "%02d:%02d:%02d.%03dZ"


def envelope(
    name: str, kind: AlertType, time: int, data: CaseAlertData | ProcessAlertData | IncidentData, *occasion: str | int
) -> Alert:
    """`occasion` tells this alert from every other of its type."""
    return Alert(
        id=hashlib.blake2b(ascii((kind, *occasion)).encode(), digest_size=16).hexdigest(),
        source=f"/casewatch/{name}",
        type=kind,
        subject=data.case_id if isinstance(data, CaseAlertData) else msgspec.UNSET,
        time=_written(time),
        data=data,
    )
