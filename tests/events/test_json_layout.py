import random

import orjson
import pytest

from casewatch.events.wire.decoding import Decoder
from casewatch.settings import Settings
from tests.support.cases import settings_with

USUAL = {
    "case_id": "1",
    "activity": "pay",
    "timestamp": "2027-01-08T09:30:00Z",
    "user": "a",
    "amount": 2.5,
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
ODD += [b'{"name":null}', b'{"team":7}', b'{"team":{}}', b"[" * 15 + b"]" * 15, b"[" * 16 + b"]" * 16]
ODD += [str(2**63).encode(), str(2**70).encode(), b"1772442000", b"0.1234567890123456789"]
ODD += [str(2**53 + 1).encode(), b'"a\\u0000b"', b'"a\\nb"', '"e\u0301"'.encode(), b'"12"', b'"yes"']


def outcome(decoder, messages):
    decoded = decoder.decode(messages)
    events = decoded.events
    attributes = {name: column for name, column in events.attributes.items() if set(column) != {None}}
    labels = events.case_ids, events.activities, events.event_ids or [None] * len(events)
    return labels, events.times.tolist(), events.ends.tolist(), attributes, decoded.refusals


def taught(usual=USUAL, settings=None):
    decoder = Decoder(settings or Settings())
    decoder.decode([orjson.dumps(usual)] * 200)
    return decoder


@pytest.mark.parametrize(
    "usual",
    [
        USUAL,
        USUAL | {"case_id": 1, "timestamp": 1772442000000, "end": "no", "user": 3},
        USUAL | {"user": {"name": "a", "team": {"size": 3}}, "amount": [1, {"a": []}]},
    ],
)
def test_a_known_layout_reads_each_message_as_the_general_reader_does(usual):
    def message():
        values = {name: chance.choice(ODD) if chance.random() < 0.08 else orjson.dumps(usual[name]) for name in usual}
        pairs = [b'"%s":%s' % (name.encode(), value) for name, value in values.items() if chance.random() < 0.96]
        return b"{" + b",".join(pairs + [b'"other":1'] * (chance.random() < 0.03)) + b"}"

    knowing, general, chance = taught(usual), Decoder(Settings()), random.Random(0)
    knowing._json._patience, general._json.columns, quick = 10**9, lambda _: None, 0
    for _ in range(1000):
        messages = [message() for _ in range(chance.choice((1, 1, 3)))]
        misses = knowing._json._misses
        assert outcome(knowing, messages) == outcome(general, messages), messages
        quick += knowing._json._misses == misses
    assert 300 < quick < 900


def test_pieces_of_different_kinds_join_up():
    records = [USUAL | {"case_id": f"c{row}", "amount": row} for row in range(1000)]
    records[450] |= {"user": None, "amount": "unknown"}
    records[900] |= {"amount": True}
    messages, general = list(map(orjson.dumps, records)), Decoder(Settings())
    general._json.columns = lambda _: None
    assert outcome(taught(), messages) == outcome(general, messages)


WHOLE = orjson.dumps(USUAL)
HEAD, _, TAIL = WHOLE.partition(b',"user"')


@pytest.mark.parametrize(
    "broken",
    [
        [WHOLE + b"," + WHOLE],
        [WHOLE + b",null," + WHOLE],
        [HEAD, b'"user"' + TAIL, WHOLE + b",null," + WHOLE],
        [HEAD + b',"user":"a', b'b"}', WHOLE + b",null," + WHOLE],
        [WHOLE[:-1] + b',"lines":[1', b"2]}", WHOLE + b",null," + WHOLE],
        [b"null"],
        [None, b"", b" "],
        [WHOLE[:-1] + b" " * 2000 + b"}"],
    ],
)
def test_broken_messages_cannot_make_up_for_each_other(broken):
    decoded = taught(USUAL | {"lines": [1, None]}, settings_with(limits__message_bytes=1500)).decode(
        [WHOLE, *broken, WHOLE]
    )
    assert [refusal.index for refusal in decoded.refusals] == list(range(1, len(broken) + 1))
    assert decoded.indexes.tolist() == [0, len(broken) + 1]


@pytest.mark.parametrize("amount", [7, 2.5, 2**53 + 1])
def test_a_field_of_numbers_takes_the_short_cut_whether_or_not_it_is_there(amount, monkeypatch):
    decoder, without = taught(USUAL | {"amount": amount}), {name: USUAL[name] for name in USUAL if name != "amount"}
    monkeypatch.delattr("casewatch.events.wire.json_format.JsonFormat.record")
    events = decoder.decode([orjson.dumps(without | {"amount": amount}), orjson.dumps(without)]).events
    assert list(events.attributes["amount"]) == [amount, None]
