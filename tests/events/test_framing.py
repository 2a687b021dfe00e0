"""Confluent's framing, as its own serializers write it, and schemas that ask for too much."""

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pool, message_factory

from tests.support.logs import decode, event, listed
from tests.support.registry import StubRegistry, avro_encoder, proto_file, protobuf_encoder

STEP = """syntax: "proto3" package: "shop" dependency: "user.proto"
message_type { name: "Other" }
message_type { name: "Order" nested_type {
  name: "Step"
  field { name: "case_id" number: 1 type: TYPE_UINT64 }
  field { name: "activity" number: 2 type: TYPE_STRING }
  field { name: "timestamp" number: 3 type: TYPE_STRING }
  field { name: "user" number: 4 type: TYPE_MESSAGE type_name: ".User" }
} }"""
USER = 'name: "user.proto" message_type { name: "User" field { name: "name" number: 1 type: TYPE_STRING } }'


@pytest.fixture
def registry():
    with StubRegistry() as stub:
        stub.decode = lambda *given, **settings: decode(*given, fields__schema_registry=stub.url, **settings)
        yield stub


@pytest.mark.parametrize("in_header", [False, True])
def test_protobuf_from_confluents_serializer_with_a_nested_type_and_an_import(in_header, monkeypatch):
    client = SchemaRegistryClient.new_client({"url": "mock://registry"})
    monkeypatch.setattr(SchemaRegistryClient, "new_client", lambda _: client)
    pool = descriptor_pool.DescriptorPool()
    for text in (USER, STEP):
        pool.Add(proto_file(text))
    kind = message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.Order.Step"))
    options = {"schema.id.serializer": header_schema_id_serializer} if in_header else {}
    context = SerializationContext("orders", MessageField.VALUE, headers := [])
    value = ProtobufSerializer(kind, client, options)(kind(**event(case_id=2**64 - 1), user={"name": "ann"}), context)
    decoded = decode([value], headers=[headers], fields__schema_registry="mock://registry")
    assert bool(headers) == in_header
    assert listed(decoded.events) == listed(decode([event(case_id=str(2**64 - 1), user={"name": "ann"})]).events)


def test_all_framings_can_share_a_batch(registry):
    encoders = [make(event(), by_guid=by) for make in (registry.avro, registry.protobuf) for by in (False, True)]
    frame = registry.register({"type": "object"}, "JSON")
    values = [encode(event(case_id=str(n))) for n, encode in enumerate(encoders)]
    values += [
        values[1][17:],
        values[3][18:],
        event(case_id="6"),
        frame + b'{"case": 7, "task": "a", "ts": 1773489600}',
    ]
    headers = [None] * 4 + [[("__value_schema_id", frame)] for frame in (values[1][:17], values[3][:18])] + [None] * 2
    decoded = registry.decode(values * 50, None, None, headers * 50)
    assert decoded.events.case_ids == list("01231367") * 50


def test_a_context_has_ids_and_references_of_its_own(registry):
    registry.avro({"other": 1})
    registry.register(user := proto_file(USER), "PROTOBUF", ":.eu:user")
    frame = registry.register(step := proto_file(STEP), "PROTOBUF", ":.eu:orders-value", [("user.proto", "user")])
    value = frame + b"\4\2\0" + protobuf_encoder("shop.Order.Step", user, step)(event())
    assert len(registry.decode([value], topic="orders", fields__schema_context="eu").events) == 1
    assert "no schema 2" in registry.decode([value], topic="orders").refusals[0].reason


def test_a_message_type_that_the_schema_lacks_is_a_dead_letter(registry):
    value = registry.protobuf(event())(event())
    decoded = registry.decode(
        [value[:5] + indexes + value[6:] for indexes in (b"\2\x08", b"\x80" * 40, b"\1", b"\2\0")]
    )
    assert [refusal.cause for refusal in decoded.refusals] == ["protobuf"] * 3 and len(decoded.events) == 1


@pytest.mark.parametrize(("subject", "ambiguous"), [("other-key", str(0x01044142)), ("orders-key", "AB")])
def test_a_java_number_is_no_avro_key(registry, subject, ambiguous):
    frame = registry.register("string", subject=subject)
    numbers = [
        (7).to_bytes(4),
        (20_000_000).to_bytes(4),
        (7).to_bytes(8),
        (20_000_000).to_bytes(8),
        (2**40).to_bytes(8),
    ]
    keys = [*numbers, frame + b"\x04AB", frame + b"\x08long"]
    decoded = registry.decode([event()] * 7, keys, topic="orders", fields__case_id="$key")
    assert decoded.events.case_ids == ["7", "20000000", "7", "20000000", str(2**40), ambiguous, "long"]


def test_a_keys_schema_can_be_named_in_a_header(registry):
    key = registry.avro({"id": 1}, by_guid=True)({"id": 12})
    decoded = registry.decode([event()], [key[17:]], None, [[("__key_schema_id", key[:17])]], fields__case_id="$key.id")
    assert decoded.events.case_ids == ["12"]


def with_field(kind):
    fields = [{"name": name, "type": "string"} for name in event()]
    return {"type": "record", "name": "Event", "fields": [*fields, {"name": "more", "type": kind}]}


def test_avro_that_would_take_for_ever_or_overflow_the_stack_is_refused(registry):
    head = avro_encoder(with_field("null"))(event(more=None))
    endless = registry.register(with_field({"type": "array", "items": "null"})) + head + b"\xfe" * 8 + b"\1\0"
    link = {
        "type": "record",
        "name": "Link",
        "fields": [{"name": "a", "type": "int"}, {"name": "b", "type": ["null", "Link"]}],
    }
    chain = registry.register(with_field(link)) + head
    decoded = registry.decode([endless, chain + b"\2\2" * 400_000 + b"\2\0", chain + b"\2\2\4\0"])
    assert [refusal.cause for refusal in decoded.refusals] == ["avro", "nesting"]
    assert decoded.events.attributes == {"more.a": [1], "more.b.a": [2]}
