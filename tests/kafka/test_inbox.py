from confluent_kafka import Message

from casewatch.kafka.input.inbox import Inbox, taken_apart
from casewatch.kafka.outbox import Origin


def test_every_message_can_be_put_together_again():
    reads = [
        [(0, 5, b"a", b"{}"), (0, 6, None, None), (2, 0, b"", b""), (2, 3, b"\xff", b"\n,null,")],
        [(0, 9, b"b", b"[1]"), (1, 1, b"c", b"x")],
    ]
    messages = [[Message("in", *fields, timestamp=(1, fields[1])) for fields in read] for read in reads]
    inbox = Inbox("in", [run for read in messages for run in taken_apart(read, with_times=True)])
    expected = sorted((Origin("in", *fields) for read in reads for fields in read), key=lambda origin: origin[1:3])
    assert [inbox.origin(at) for at in range(len(inbox))] == expected
    assert inbox.times == [origin.offset for origin in expected]
    assert inbox.stretches() == {0: (0, 3, 10), 1: (3, 4, 2), 2: (4, 6, 4)}
