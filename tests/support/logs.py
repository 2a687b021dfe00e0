"""Small logs and messages, and a view of events that is easy to compare."""

from datetime import datetime

import orjson

from casewatch.events.files.reading import read_log
from casewatch.events.wire.decoding import Decoder
from tests.support.cases import settings_with

NOON = "2026-03-14T12:00:00Z"


def microseconds(text):
    time = datetime.fromisoformat(text)
    return int(time.replace(microsecond=0).timestamp()) * 10**6 + time.microsecond


def listed(events):
    """(case id, activity, time, end, event id, the attributes that are present) for each event."""
    return [
        (
            events.case_ids[row],
            events.activities[row],
            int(events.times[row]),
            bool(events.ends[row]),
            events.event_ids[row] if events.event_ids else None,
            {name: column[row] for name, column in events.attributes.items() if column[row] is not None},
        )
        for row in range(len(events))
    ]


def read(directory, content, name="log.csv", **settings):
    path = directory / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_log(path, settings_with(**settings))


def event(**fields):
    return {"case_id": "1", "activity": "order", "timestamp": NOON} | fields


def decode(messages, keys=None, record_times_ms=None, headers=None, topic=None, **settings):
    """A message that is not bytes or None goes as JSON."""
    values = [message if message is None or type(message) is bytes else orjson.dumps(message) for message in messages]
    return Decoder(settings_with(**settings), topic).decode(values, keys, record_times_ms, headers)
