"""The records of NAME.reports. A stored format."""

from collections.abc import Iterator

import msgspec
import numpy as np

from casewatch.incidents.inquiry import Testimony
from casewatch.incidents.reports import Report
from casewatch.kafka.clients import RECORD_BYTES
from casewatch.storage import seal, unseal

_KIND, _VERSION = "report", 1


class Dispatch(msgspec.Struct):
    """With only its shard, it says that the shard has read all its input and has nothing to report."""

    shard: int
    report: Report | None = None
    testimony: Testimony | None = None
    token: str = ""  # of the question that is being answered
    last: bool = True  # piece of that answer


def read_dispatch(sealed: bytes) -> Dispatch:
    return unseal(_KIND, _VERSION, sealed, Dispatch)


def sealed_pieces(dispatch: Dispatch) -> Iterator[bytes]:
    """Halved until each fits a record."""
    sealed, report, testimony = seal(_KIND, _VERSION, dispatch), dispatch.report, dispatch.testimony
    if len(sealed) <= RECORD_BYTES:
        yield sealed
    elif report:
        for half in report.split(len(report) // 2):
            yield from sealed_pieces(Dispatch(dispatch.shard, half.compacted()))
    elif testimony:
        count = len(testimony.traces)
        # One case that fills a record is left out.
        for last, cases in enumerate(np.array_split(np.arange(count if count > 1 else 0), 2)):
            places = {to: testimony.places[case] for to, case in enumerate(cases.tolist()) if case in testimony.places}
            some = Testimony(testimony.traces.take(cases).compacted(), places)
            yield from sealed_pieces(Dispatch(dispatch.shard, None, some, dispatch.token, dispatch.last and last == 1))
