import json
import threading
from datetime import UTC, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient, SchemaRegistryError
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from casewatch.errors import InputError
from casewatch.events.wire.decoding import Decoder, RegistryUnavailable
from casewatch.settings import Settings
from casewatch.settings.fields import FieldSettings
from tests.support.broker import free_port
from tests.support.cases import settings_with
from tests.support.daemon import Daemon, sets
from tests.support.logs import NOON, decode, event, listed
from tests.support.topics import Follower, create_topic, send

CUSTOMER = {"type": "record", "name": "Customer", "fields": [{"name": "tier", "type": "string"}]}
FIELDS = [
    {"name": "case_id", "type": "long"},
    {"name": "activity", "type": {"type": "enum", "name": "Step", "symbols": ["order", "pay"]}},
    {"name": "timestamp", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    {"name": "amount", "type": ["null", {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}]},
    {"name": "customer", "type": "Customer"},
]
ORDER = event(
    case_id=1, timestamp=datetime(2026, 3, 14, 12, tzinfo=UTC), amount=Decimal("12.50"), customer={"tier": "a"}
)
AS_JSON = event(amount=12.5, customer={"tier": "a"}, timestamp=NOON)


@pytest.fixture
def registry(monkeypatch):
    """The client's own mock. Each has a store of its own, so the decoder is handed this one."""
    client = SchemaRegistryClient.new_client({"url": "mock://registry"})
    monkeypatch.setattr(SchemaRegistryClient, "new_client", lambda _: client)
    return client


@pytest.fixture
def message(registry):
    registry.register_schema("customer", Schema(json.dumps(CUSTOMER), "AVRO"))
    text = json.dumps({"type": "record", "name": "Event", "fields": FIELDS})
    serialize = AvroSerializer(registry, Schema(text, "AVRO", [SchemaReference("Customer", "customer", 1)]))
    return serialize(ORDER, SerializationContext("orders", MessageField.VALUE))


def new_decoder(**settings):
    return Decoder(settings_with(**{"fields__schema_registry": "mock://registry"} | settings))


def test_avro_reads_as_the_same_event_in_json_does(message):
    decoded = new_decoder().decode([message, json.dumps(AS_JSON).encode()])
    assert listed(decoded.events) == listed(decode([AS_JSON] * 2).events)


def test_an_avro_key_can_hold_the_case_id(registry, message):
    key = AvroSerializer(registry, '"string"')("A-7", SerializationContext("orders", MessageField.KEY))
    assert new_decoder(fields__case_id="$key").decode([message], [key]).events.case_ids == ["A-7"]


def test_damage_and_an_unknown_schema_are_dead_letters(registry, message):
    bad = [message[:-2], message + b"x", b"\0\0", b"\0\0\0\1\0" + message[5:], b"\1" * 20]
    decoded = new_decoder().decode([*bad, message])
    assert [refusal.cause for refusal in decoded.refusals] == ["avro"] * 5 and len(decoded.events) == 1


@pytest.mark.parametrize("status", [(500, 50001), (401, 40101), (404, -1)])
def test_an_outage_refuses_nothing_and_a_retry_succeeds(registry, message, monkeypatch, status):
    def fail(*_):
        raise SchemaRegistryError(*status, "no")

    decoder = new_decoder()
    with monkeypatch.context() as outage:
        outage.setattr(registry, "get_schema", fail)
        with pytest.raises(RegistryUnavailable):
            decoder.decode([message])
    assert len(decoder.decode([message]).events) == 1
    monkeypatch.setattr(registry, "get_schema", fail)
    assert len(decoder.decode([message]).events) == 1  # a known schema needs no registry


def test_the_real_client_reports_a_closed_port_without_its_password():
    decoder = new_decoder(fields__schema_registry=f"http://ann:hunter2@127.0.0.1:{free_port()}")
    with pytest.raises(RegistryUnavailable) as outage:
        decoder.decode([b"\0\0\0\0\1x"])
    with pytest.raises(InputError) as mistake:
        new_decoder(fields__schema_registry="ftp://ann:hunter2@127.0.0.1")
    assert "hunter2" not in f"{outage.value} {mistake.value}"


def test_the_daemon_waits_out_an_outage_and_loses_nothing(bootstrap, name):
    schema = json.dumps(
        {"type": "record", "name": "Event", "fields": [*FIELDS[:3], {"name": "end", "type": "boolean"}]}
    )
    serialize = AvroSerializer(SchemaRegistryClient.new_client({"url": "mock://registry"}), schema)
    context = SerializationContext(name, MessageField.VALUE)
    steps = [{**ORDER, "activity": activity, "end": activity == "pay"} for activity in ("order", "pay")]
    send(bootstrap, create_topic(bootstrap, name), [("1", serialize(step, context)) for step in steps])
    is_up = threading.Event()

    class Registry(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if is_up.is_set() else 503)
            self.end_headers()
            self.wfile.write(json.dumps({"schema": schema} if is_up.is_set() else {"error_code": 50301}).encode())

    with HTTPServer(("127.0.0.1", 0), Registry) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        options = sets(fields__schema_registry=f"http://127.0.0.1:{server.server_port}")
        with Daemon(bootstrap, name, name, *options) as daemon, Follower(bootstrap, f"{name}.cases") as cases:
            daemon.wait_for(lambda: "Schema Registry is unavailable" in daemon.log(), "the pause")
            is_up.set()
            assert daemon.wait_for(cases.records, "the verdict")[0]["trace"] == ["order", "pay"]
        server.shutdown()
    with Follower(bootstrap, f"{name}.dead-letters") as letters:
        assert not letters.drain().messages


def test_a_secret_file_that_cannot_be_read_is_named(tmp_path):
    (tmp_path / "secret").write_bytes(b"\xff\xfe")
    properties = {"basic.auth.user.info.file": str(tmp_path / "secret")}
    settings = Settings(
        fields=FieldSettings(schema_registry="http://127.0.0.1:1", schema_registry_properties=properties)
    )
    with pytest.raises(InputError, match=r"basic\.auth\.user\.info\.file names: it is not UTF-8"):
        Decoder(settings)
