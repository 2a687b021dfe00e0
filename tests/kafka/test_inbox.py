from types import SimpleNamespace

from confluent_kafka import Message

from casewatch.kafka.input.inbox import Inbox, Run
from casewatch.kafka.outbox import Origin
from casewatch.kafka.reader import SOURCES_A_TOPIC


def test_every_message_can_be_put_together_again():
    runs = [
        [(0, 5, b"a", b"{}", [("h", b"1")]), (0, 6, None, None, None)],
        [(2, 0, b"", b"", None), (2, 3, b"\xff", b"\n,null,", None)],
        [(0, 9, b"b", b"[1]", None)],
        [(1, 1, b"c", b"x", None)],
    ]
    decoder = SimpleNamespace(needs_metadata=True, needs_headers=True, decode_pieces=lambda *given: given)
    messages = [[Message("in", *fields, timestamp=(1, fields[1])) for fields in run] for run in runs]
    inbox = Inbox("in", [Run.of(SOURCES_A_TOPIC + run[0].partition(), run, decoder) for run in messages])
    expected = sorted((Origin("in", *fields) for run in runs for fields in run), key=lambda origin: origin[1:3])
    assert [inbox.origin(at) for at in range(6)] == expected
    assert inbox.decoded(decoder)[2] == [origin.offset for origin in expected]
    assert [(source - SOURCES_A_TOPIC, *span) for source, *span in inbox.stretches()] == [
        (0, 0, 3),
        (1, 3, 4),
        (2, 4, 6),
    ]
