"""Topics, filters, keys, headers, and CloudEvents in binary mode."""

from datetime import datetime

import orjson
import pytest
from cloudevents.core.bindings.kafka import to_binary_event, to_structured_event
from cloudevents.core.v1.event import CloudEvent

from casewatch.errors import InputError
from casewatch.events.wire.decoding import Decoder
from casewatch.settings import load_settings
from tests.support.logs import NOON, decode, event, listed, microseconds, read

TOPICS = """
[fields]
activity = "$topic"
exclude = ["email"]
[fields.topics."shop.payments"]
case_id = "order.id"
exclude = ["card"]
[fields.topics."shop.*"]
case_id = "order_no"
timestamp = "at"
"""


def test_each_topic_has_its_own_mapping_and_its_name_can_be_the_activity(tmp_path):
    (tmp_path / "settings.toml").write_text(TOPICS)
    settings = load_settings(tmp_path / "settings.toml")
    messages = {
        "shop.payments": {"order": {"id": 7}, "at": NOON, "card": "4", "email": "a"},
        "shop.orders": {"order_no": 7, "at": NOON, "card": "gift"},
        "parcels": {"case": 7, "time": NOON},
    }
    found = [listed(Decoder(settings, topic).decode([orjson.dumps(m)]).events) for topic, m in messages.items()]
    assert [(case, activity, attributes) for [(case, activity, *_, attributes)] in found] == [
        ("7", "shop.payments", {}),
        ("7", "shop.orders", {"card": "gift"}),
        ("7", "parcels", {}),
    ]


SHARED = [event(process="claims"), event(process="loans"), {"type": "heartbeat"}, event(process="claims-eu", test=True)]


@pytest.mark.parametrize("times", [1, 100])
@pytest.mark.parametrize(
    ("settings", "kept", "refused"),
    [
        ({"fields__keep__process": "claims"}, [0], []),
        ({"fields__keep__Process": "claims*", "fields__drop__test": "true"}, [0], []),
        ({"fields__drop__type": "heartbeat"}, [0, 1, 3], []),
        ({"fields__drop__type": "*"}, [0, 1, 3], []),
        ({"fields__drop__process": ""}, [0, 1, 3], []),
        ({"fields__keep__case_id": "1", "fields__exclude": "process", "fields__drop__process": "loans"}, [0, 3], []),
        ({"fields__drop__process": "loans"}, [0, 3], [2]),
    ],
)
def test_what_a_filter_drops_is_counted_and_is_no_dead_letter(settings, kept, refused, times):
    decoded = decode(SHARED * times, **settings)
    assert decoded.indexes.tolist() == [4 * turn + row for turn in range(times) for row in kept]
    assert [refusal.index for refusal in decoded.refusals] == [
        4 * turn + row for turn in range(times) for row in refused
    ]
    assert decoded.filtered == times * (4 - len(kept) - len(refused))


def test_a_filter_on_a_header_drops_what_cannot_even_be_read():
    headers = [[("kind", b"ping")], [("kind", b"order")], None]
    decoded = decode([b"ping", event(), None], headers=headers, **{"fields__drop__$header.kind": "ping"})
    assert (decoded.filtered, decoded.indexes.tolist(), [r.cause for r in decoded.refusals]) == (1, [1], ["empty"])


def test_a_filter_applies_to_files_and_says_what_it_dropped(tmp_path):
    content = f"case_id,activity,timestamp,process\n1,order,{NOON},claims\n,,never,loans\n"
    log = read(tmp_path, content, fields__keep__process="claims")
    assert (len(log.events), log.refusals, log.notes) == (1, [], ["lines that were filtered out: 1"])
    with pytest.raises(InputError, match=r"every line is filtered out.*did you mean 'process'"):
        read(tmp_path, content, fields__keep__proces="claims")


def test_headers_are_fields():
    headers = [[("order", b"old"), ("order", b"A"), ("tenant", b"acme"), ("tries", (3).to_bytes(4)), ("x", None)], None]
    settings = {"fields__case_id": "$header.order", "fields__headers": "tenant,tries"}
    decoded = decode([event()] * 2, headers=headers, **settings)
    assert listed(decoded.events) == [
        ("A", "order", microseconds(NOON), False, None, {"case_id": 1, "tenant": "acme", "tries": 3})
    ]
    assert [refusal.cause for refusal in decoded.refusals] == ["missing-field"]


@pytest.mark.parametrize("size", [4, 8])
@pytest.mark.parametrize("number", [0, 7, 20_000_000, 0x0A414243, 0x7FFFFFFF, -5])
def test_a_java_integer_or_long_is_its_number(number, size):
    key = number.to_bytes(size, signed=True)
    assert decode([event()], [key], fields__case_id="$key").events.case_ids == [str(number)]


def test_a_key_that_prints_is_text_unless_the_setting_says_otherwise():
    keys = [b"A123", "Zoë".encode(), b'"ab"', b"12345678"]
    assert decode([event()] * 4, keys, fields__case_id="$key").events.case_ids == ["A123", "Zoë", "ab", "12345678"]
    decoded = decode([event()], keys[:1], fields__case_id="$key", fields__key_format="integer")
    assert decoded.events.case_ids == [str(0x41313233)]


def test_a_cloud_event_reads_the_same_in_both_modes():
    attributes = {"id": "9", "source": "/shop", "type": "paid", "subject": "A", "time": datetime.fromisoformat(NOON)}
    events = [
        CloudEvent(attributes | {"datacontenttype": "application/json"}, {"amount": 3}),
        CloudEvent(dict(attributes), None),
        CloudEvent(attributes | {"datacontenttype": "text/plain"}, "hello"),
        CloudEvent({k: v for k, v in attributes.items() if k != "subject"}, {"trace_id": "B"}),
        CloudEvent(attributes | {"tenant": "test"}, None),
    ]
    sent = [write(one) for one in events for write in (to_binary_event, to_structured_event)]
    values, headers = [message.value for message in sent], [list(message.headers.items()) for message in sent]
    decoded = decode(values, headers=headers, fields__preset="cloudevents", fields__drop__tenant="test")
    rows = [("A", {"amount": 3}), ("A", {}), ("A", {}), ("B", {})]
    assert listed(decoded.events) == [
        (case, "paid", microseconds(NOON), False, "/shop 9", data) for case, data in rows for _ in "12"
    ]
    assert decoded.filtered == 2


def test_binary_mode_without_the_preset_names_it():
    decoder = Decoder(load_settings())
    decoder.decode([b'{"amount": 3}'], headers=[[("ce_specversion", b"1.0")]])
    assert "fields.preset=cloudevents" in str(decoder.mapping_error)
