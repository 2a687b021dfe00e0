import tracemalloc

import orjson
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from casewatch.events.wire.decoding import Decoder
from tests.support.cases import settings_with
from tests.support.logs import NOON, decode, event, listed

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)


def nested(levels, container=dict):
    return "x" if not levels else {"a": nested(levels - 1)} if container is dict else [nested(levels - 1, list)]


def attributes(count, prefix="a"):
    return {f"{prefix}{number}": number for number in range(count)}


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        *((None, "empty"), (b"", "empty"), (b"{", "not-json"), (b"\xff\xfe", "not-json"), (b"\0\0\0\0\1x", "not-json")),
        *((b"[1]", "not-an-object"), (b"null", "not-an-object"), ({}, "mapping"), (event(case="2"), "mapping")),
        *(
            (event(case_id=None), "missing-field"),
            (event(activity=" "), "missing-field"),
            (event(case_id=[1]), "mapping"),
        ),
        (event(note="x" * 1_000_000), "message-size"),
        (event(case_id="x" * 513), "text-length"),
        (event(activity="x" * 510, lifecycle="start"), "text-length"),
        (event(deep=nested(16)), "nesting"),
        (event(deep=nested(16, list)), "nesting"),
        (b"[" * 100_000, "not-json"),
        *((event(**attributes(count)), "attributes") for count in (129, 700, 20_000)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_refused_and_the_rest_carry_on(message, cause):
    decoded = decode([event(user="a"), message, event(user="b")])
    assert [(refusal.index, refusal.cause) for refusal in decoded.refusals] == [(1, cause)]
    assert decoded.indexes.tolist() == [0, 2] and decoded.events.attributes["user"] == ["a", "b"]
    assert [refusal.cause for refusal in decode([message]).refusals] == [cause]


def test_a_message_at_each_limit_is_read():
    messages = [
        event(case_id="x" * 512),
        event(deep=nested(15)),
        event(deep=nested(15, list)),
        event(**attributes(128)),
    ]
    messages += [orjson.dumps(event()).ljust(1_000_000), b"\xef\xbb\xbf" + orjson.dumps(event())]
    assert decode(messages).indexes.tolist() == list(range(6))


def test_an_include_list_makes_wide_messages_usable():
    messages = [event(**attributes(600), late=1), event(**attributes(599), late=2)]
    assert decode(messages, fields__include="late").events.attributes == {"late": [1, 2]}


def test_a_flood_of_fresh_names_takes_bounded_memory_and_spares_the_usual_attributes():
    messages = [event(**attributes(100, f"m{number}-"), user="ann") for number in range(300)]
    decoded = decode(messages)
    assert len(decoded.events) == 300 and len(decoded.events.attributes) <= 4 * 128
    assert decoded.events.attributes["user"] == ["ann"] * 300


def peak_megabytes(messages):
    decoder = Decoder(settings_with())
    decoder.decode(messages[:300])
    tracemalloc.start()
    decoded = decoder.decode(messages)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(decoded.events) == len(messages)
    return peak / 1e6


def test_rare_fields_cost_their_uses_and_not_a_cell_in_every_row():
    usual = [orjson.dumps(event(user="ann"))] * 16_000
    wide = [orjson.dumps(event(**attributes(128, f"m{number}-"))) for number in range(10)]
    assert peak_megabytes(usual + wide) < peak_megabytes(usual) + 3
    assert peak_megabytes([orjson.dumps(event(**{f"m{number}": 1})) for number in range(16_000)]) < 25


def test_what_is_left_out_of_a_message_is_not_kept():
    assert peak_megabytes([orjson.dumps(event(lines=[{}] * 8000))] * 40) < 10


def test_memory_stays_flat_on_fresh_values():
    decoder = Decoder(settings_with())
    rounds = [
        [orjson.dumps(event(**{k: f"{k}{turn}-{n}" for k in "abcdefghij"})) for n in range(500)] for turn in range(36)
    ]
    decoder.decode(rounds[0])
    tracemalloc.start()
    held = []
    for messages in rounds:
        decoder.decode(messages)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(held[24:]) < 1.2 * max(held[:12])


def test_a_reason_quotes_nothing_of_the_message():
    secret = "s3cret"
    messages = [event(timestamp=secret), event(end=secret), {secret: secret}, f'{{"a": {secret}}}'.encode()]
    refusals = decode(messages).refusals
    assert len(refusals) == 4 and not any(secret in refusal.reason for refusal in refusals)


def test_payloads_are_withheld_whenever_an_attribute_can_be_left_out():
    choices = ({}, {"fields__exclude": "email"}, {"fields__include": "user"})
    assert [Decoder(settings_with(**choice)).withholds_payloads for choice in choices] == [False, True, True]


SCALARS = st.sampled_from(
    [
        None,
        True,
        False,
        0,
        1,
        1.0,
        2.5,
        2**64 - 1,
        1773489600,
        "",
        " a",
        "a",
        "1",
        "1,5",
        "1,234",
        "start",
        NOON,
        "14/03/2026",
    ]
) | st.text(max_size=4)
NAMES = st.sampled_from(
    [
        *(
            "case_id",
            "Case ID",
            "case:concept:name",
            "trace",
            "activity",
            "concept:name",
            "task",
            "status",
            "timestamp",
        ),
        *(
            "time:timestamp",
            "time",
            "start_time",
            "end_time",
            "start",
            "end",
            "End",
            "lifecycle",
            "lifecycle:transition",
        ),
        *("event_id", "EventID", "variant", "variant index", "user", " user", "a", "a.a", "op", "after", "data", "id"),
        *("specversion", "subject", "type", "source", "$key"),
    ]
)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=3), max_leaves=4
)
BASES = st.sampled_from(
    [
        event(),
        event(),
        {"case:concept:name": 1, "concept:name": "a", "time:timestamp": NOON},
        {"trace": 1, "task": "a"},
        {"specversion": "1.0", "id": "1", "subject": "A", "type": "paid", "time": NOON, "data": {"user": "a"}},
        {"op": "u", "after": {"case": 1, "status": "a"}, "source": {"ts_ms": 1773489600000, "lsn": 4}},
        {},
    ]
)
MESSAGES = st.one_of(
    *[st.builds(lambda base, more: orjson.dumps(base | more), BASES, st.dictionaries(NAMES, VALUES, max_size=3))] * 4,
    VALUES.map(orjson.dumps) | st.binary(max_size=12) | st.none(),
)
CHOICES = st.sampled_from(
    [
        *({}, {}, {"limits__attributes": 2, "limits__nesting": 2}, {"fields__preset": "cloudevents"}),
        *({"fields__keep__user": "a"}, {"fields__drop__a": "*", "fields__preset": "cloudevents"}),
        *({"fields__preset": "debezium"}, {"fields__activity": '["activity", "user"]', "fields__lifecycle": "end"}),
    ]
)


@seeded
@given(st.lists(MESSAGES, max_size=8), CHOICES)
def test_every_message_is_an_event_or_a_refusal_whatever_its_neighbours(messages, choice):
    together = decode(messages, **choice)
    refused = [refusal.index for refusal in together.refusals]
    assert len({*together.indexes.tolist(), *refused}) + together.filtered == len(messages)
    assert set(refused).isdisjoint(together.indexes.tolist())
    taught = Decoder(settings_with(**choice))
    taught.decode(messages * (200 // max(len(messages), 1) + 3))
    quick = taught.decode(messages)
    assert (listed(quick.events), quick.refusals) == (listed(together.events), together.refusals)
    decoder = Decoder(settings_with(**choice))
    alone = [decoder.decode([message]) for message in messages]
    assert listed(together.events) == [row for one in alone for row in listed(one.events)]
    assert together.indexes.tolist() == [at for at, one in enumerate(alone) for _ in one.indexes]
    assert [refusal.cause for refusal in together.refusals] == [r.cause for one in alone for r in one.refusals]


@seeded
@given(st.binary(min_size=1, max_size=4), st.integers(0, 120), st.integers(0, 4))
def test_damaged_bytes_never_raise(damage, place, lost):
    whole = orjson.dumps(event(amount="12.5", due="2026-03-14T13:00:00+01:00"))
    decoded = decode([whole[:place] + damage + whole[place + lost :]])
    assert len(decoded.events) + len(decoded.refusals) == 1
