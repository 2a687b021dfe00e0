"""What every wire format must do. To add one, give it an entry in `FORMATS`."""

import base64
import random
from datetime import UTC, date, datetime
from decimal import Decimal

import orjson
import pytest

from casewatch.events.wire.decoding import Decoder
from casewatch.events.wire.formats import WireError
from casewatch.events.wire.payloads import Messages, pieces_of
from tests.support.cases import settings_with
from tests.support.logs import listed
from tests.support.registry import StubRegistry, avro_encoder, proto_file, protobuf_encoder

MANY = {f"k{number}": "" for number in range(200)}


def some_event(chance):
    """Each format writes these values in its own types."""
    return {
        "case_id": chance.choice(["A", "é", f"c{chance.randrange(50)}", " b "]),
        "activity": chance.choice(["order", "pay"]),
        "timestamp": datetime.fromtimestamp(1_773_489_600 + chance.randrange(10**6) / 8, UTC),
        "count": chance.choice([0, -1, 300, -(2**40)] * 9 + [2**62]),
        "amount": Decimal(chance.randrange(-(10**7), 10**7)) / 100,
        "weight": chance.choice([0.1, 2.5, 123456.78, 0.0]),
        "due": date(2026, 3, chance.randrange(1, 29)),
        "urgent": chance.random() < 0.5,
        "note": chance.choice([None, "", "12", "x" * 200]),
        "customer": chance.choice([None, {"tier": "gold", "address": {"city": "Graz"}}]),
        "lines": ["a"] * chance.randrange(3),
        "tags": chance.choice([{}, {"colour": "red"}, {"size": "L", "colour": "blue"}] * 20 + [MANY]),
    }


def expected(event):
    attributes = {name: event[name] for name in ("count", "weight")}
    attributes |= {"amount": float(event["amount"]), "due": str(event["due"]), "urgent": str(event["urgent"]).lower()}
    attributes |= {"note": 12 if event["note"] == "12" else event["note"]} if event["note"] else {}
    attributes |= {"customer.tier": "gold", "customer.address.city": "Graz"} if event["customer"] else {}
    attributes |= {f"tags.{key}": value for key, value in event["tags"].items() if value}
    time = round(event["timestamp"].timestamp() * 10**6)
    return event["case_id"].strip(), event["activity"], time, False, None, attributes


def as_json(event):
    return orjson.dumps(event | {"amount": float(event["amount"])})


def json_format(_registry):
    return b"", as_json


def connect_json_format(_registry):
    amount = {"field": "amount", "type": "bytes", "name": "org.apache.kafka.connect.data.Decimal"}
    fields = [
        amount | {"parameters": {"scale": "2"}},
        {"field": "due", "type": "int32", "name": "io.debezium.time.Date"},
    ]

    def encode(event):
        unscaled = base64.b64encode(int(event["amount"] * 100).to_bytes(4, signed=True)).decode()
        payload = event | {"amount": unscaled, "due": (event["due"] - date(1970, 1, 1)).days}
        return orjson.dumps({"schema": {"fields": fields}, "payload": payload})

    return b"", encode


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": kind} for n, kind in fields.items()]}


def avro_format(registry):
    schema = record(
        "Event",
        case_id="string",
        activity={"type": "enum", "name": "Step", "symbols": ["order", "pay"]},
        timestamp={"type": "long", "logicalType": "timestamp-millis"},
        count="long",
        amount={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        weight="float",
        due={"type": "int", "logicalType": "date"},
        urgent="boolean",
        note=["null", "long", "string"],
        customer=["null", record("Customer", tier="string", address=record("Address", city="string"))],
        lines={"type": "array", "items": "string"},
        tags={"type": "map", "values": ["null", "string", "double"]},
    )
    return registry.register(schema), avro_encoder(schema)


PROTO = """syntax: "proto3" package: "shop"
dependency: ["google/protobuf/timestamp.proto", "google/protobuf/wrappers.proto"]
message_type {
  name: "Event"
  field { name: "case_id" number: 1 type: TYPE_STRING }
  field { name: "activity" number: 2 type: TYPE_ENUM type_name: "Step" }
  field { name: "timestamp" number: 3 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
  field { name: "count" number: 400 type: TYPE_SINT64 }
  field { name: "amount" number: 5 type: TYPE_DOUBLE }
  field { name: "weight" number: 6 type: TYPE_FLOAT }
  field { name: "due" number: 7 type: TYPE_STRING oneof_index: 0 }
  field { name: "days" number: 8 type: TYPE_INT32 oneof_index: 0 }
  field { name: "urgent" number: 9 type: TYPE_BOOL }
  field { name: "note" number: 10 type: TYPE_MESSAGE type_name: ".google.protobuf.StringValue" }
  field { name: "customer" number: 11 type: TYPE_MESSAGE type_name: "Customer" }
  field { name: "lines" number: 12 type: TYPE_STRING label: LABEL_REPEATED }
  field { name: "tags" number: 13 type: TYPE_MESSAGE type_name: "TagsEntry" label: LABEL_REPEATED }
  oneof_decl { name: "term" }
  nested_type {
    name: "TagsEntry" options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_STRING } field { name: "value" number: 2 type: TYPE_STRING }
  }
}
message_type {
  name: "Customer"
  field { name: "tier" number: 1 type: TYPE_STRING }
  field { name: "address" number: 2 type: TYPE_MESSAGE type_name: "Address" }
}
message_type { name: "Address" field { name: "city" number: 1 type: TYPE_STRING } }
enum_type { name: "Step" value { name: "order" number: 0 } value { name: "pay" number: 1 } }
"""


def protobuf_format(registry):
    encode = protobuf_encoder("shop.Event", file := proto_file(PROTO))
    return registry.register(file, "PROTOBUF") + b"\0", lambda event: encode(orjson.loads(as_json(event)))


FORMATS = [json_format, connect_json_format, avro_format, protobuf_format]


class Subject:
    def __init__(self, make, registry):
        self.frame, self.encode = make(registry)
        preset = "debezium" if make is connect_json_format else None
        self.settings = settings_with(fields__schema_registry=registry.url, fields__preset=preset)
        chance = random.Random(0)
        self.events = [some_event(chance) for _ in range(600)]
        self.payloads = list(map(self.encode, self.events))

    def decoder(self, short_cut=True):
        decoder = Decoder(self.settings)
        wire_format = decoder._registry.format_of(self.frame)[0] if self.frame else decoder._json
        if not short_cut:
            wire_format.columns = lambda _: None
        return decoder, wire_format

    def damaged(self):
        chance = random.Random(1)
        for payload in self.payloads:
            at = chance.randrange(len(payload))
            yield payload[:at] + chance.randbytes(chance.randrange(3)) + payload[at + chance.choice([0, 1, 1, 500]) :]


@pytest.fixture(scope="module", params=FORMATS)
def subject(request):
    with StubRegistry() as registry:
        yield Subject(request.param, registry)


@pytest.mark.parametrize("short_cut", [True, False])
def test_a_message_gives_its_event(subject, short_cut):
    decoded = subject.decoder(short_cut)[0].decode([subject.frame + payload for payload in subject.payloads])
    assert listed(decoded.events) == list(map(expected, subject.events))


def test_the_short_cut_takes_the_usual_messages(subject):
    usual = [payload for payload, event in zip(subject.payloads, subject.events, strict=True) if event["tags"] != MANY]
    assert len(subject.decoder()[1].columns(Messages(pieces_of(usual))).rows) == len(usual)


def test_damage_is_a_wire_error_that_quotes_nothing(subject):
    wire_format, errors = subject.decoder()[1], []
    for payload in subject.damaged():
        try:
            wire_format.record(payload)
        except WireError as error:
            errors.append(str(error))
    assert len(errors) > 100 and not any("Graz" in error or "xxx" in error for error in errors)


def test_the_short_cut_changes_no_event_even_among_damaged_ones(subject):
    messages = [subject.frame + one for pair in zip(subject.payloads, subject.damaged(), strict=True) for one in pair]
    quick, slow = (subject.decoder(short_cut)[0].decode(messages) for short_cut in (True, False))
    found = dict(zip(quick.indexes.tolist(), listed(quick.events), strict=True))
    for index, event in zip(slow.indexes.tolist(), listed(slow.events), strict=True):
        assert found.pop(index) == event
    assert len(found) < 20  # damage inside a list, which the short cut passes over
    assert set(quick.refusals) <= set(slow.refusals)
    assert len(quick.events) + len(quick.refusals) == len(messages)


def test_no_result_depends_on_the_rest_of_the_batch(subject):
    messages = [subject.frame + payload for payload in subject.damaged()]
    decoder = subject.decoder()[0]
    together, alone = decoder.decode(messages), [decoder.decode([message]) for message in messages[:200]]
    events = [event for one in alone for event in listed(one.events)]
    assert listed(together.events)[: len(events)] == events
    assert [r.cause for r in together.refusals if r.index < 200] == [r.cause for one in alone for r in one.refusals]
