import random

import orjson

from casewatch.events.decoding import Decoder
from casewatch.settings import Settings

USUAL = {
    "case_id": "1",
    "activity": "pay",
    "timestamp": "2027-01-08T09:30:00Z",
    "user": "a",
    "end": True,
    "event_id": "e",
}
ODD = [
    b"null",
    b"0",
    b"-0.0",
    b"7",
    b"1.0",
    b"1e3",
    b"1e999",
    b"true",
    b'""',
    b'" b "',
    b'"\\ud800"',
    b'"\xff"',
    b"[]",
    b"{}",
]
ODD += [str(2**63).encode(), str(2**70).encode(), b"1772442000", b"0.1234567890123456789"]


def outcome(decoder, message):
    decoded = decoder.decode([message])
    events = decoded.events
    return repr((events.case_ids, events.activities, events.times, events.ends, events.event_ids, decoded.refusals)), {
        name: repr(column) for name, column in events.attributes.items()
    }


def test_a_known_layout_reads_each_message_as_the_general_reader_does():
    taught, general, chance = Decoder(Settings()), Decoder(Settings()), random.Random(0)
    taught.decode([orjson.dumps(USUAL)] * 200)
    quick = 0
    for _ in range(1500):
        values = {
            name: chance.choice(ODD) if chance.random() < 0.15 else orjson.dumps(value) for name, value in USUAL.items()
        }
        pairs = [b'"%s":%s' % (name.encode(), value) for name, value in values.items() if chance.random() < 0.92]
        message = b"{" + b",".join(pairs + [b'"other":1'] * (chance.random() < 0.05)) + b"}"
        quick += taught._records.read_known([message]) is not None
        assert outcome(taught, message) == outcome(general, message), message
    assert 500 < quick < 1400
