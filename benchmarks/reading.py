"""The cost of decoding messages and of reading log files: `python -m benchmarks.reading`."""

import gc
import random
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import orjson

from casewatch.events.files.reading import read_log
from casewatch.events.wire.decoding import Decoder
from casewatch.events.writing import write_log
from casewatch.settings import Settings
from casewatch.settings.fields import FieldSettings
from tests.support.data import DATA
from tests.support.registry import StubRegistry, avro_encoder

MESSAGES, BATCHES, RUNS = 32_000, (200, 16_000), 5
LOGS = ("BPIC12", "Road_Traffic_Fine_Management_Process")
chance = random.Random(0)


def claim(number):
    return {
        "case_id": f"claim-{number // 8 + chance.randrange(500):08}",
        "activity": chance.choice(["register claim", "case handling", "assess damage", "pay claim"]),
        "timestamp": (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=number * 1.001)).isoformat(),
        "user": f"user-{chance.randrange(50)}",
        "resource": chance.choice(["staff", "client", "system"]),
        "amount": chance.randrange(100_000) / 100,
        "channel": chance.choice(["web form", "telephone"]),
        "region": chance.choice(["north-east", "south-west"]),
    }


def varied(number):
    fields, kind = list(claim(number).items()), chance.randrange(8)
    return dict(fields[:5]) | {f"{name}{kind}": value for name, value in fields[5:]}


def nested(number):
    event = claim(number)
    return dict(list(event.items())[:4]) | {
        "claim": {"amount": event["amount"], "channel": event["channel"]},
        "office": {"resource": event["resource"], "address": {"region": event["region"]}},
    }


def change(number):
    source = {"connector": "postgresql", "ts_ms": 1_767_225_600_000 + number, "table": "claims", "lsn": 10**7 + number}
    return {"before": None, "after": claim(number), "source": source, "op": "u", "ts_ms": source["ts_ms"]}


def with_schema(number):
    def described(value):
        if not isinstance(value, dict):
            return {"type": "string" if isinstance(value, str) else "int64", "optional": True}
        return {"type": "struct", "fields": [described(inner) | {"field": name} for name, inner in value.items()]}

    payload = change(number)
    return {"schema": described(payload | {"before": payload["after"]}), "payload": payload}


def avro_with_map(registry):
    fields = [{"name": name, "type": "string"} for name in ("case_id", "activity", "timestamp")]
    fields.append({"name": "more", "type": {"type": "map", "values": ["string", "double"]}})
    schema = {"type": "record", "name": "Event", "fields": fields}
    frame, encode = registry.register(schema), avro_encoder(schema)
    return lambda number: frame + encode((event := claim(number)) | {"more": dict(list(event.items())[3:])})


def cloud_event(number):
    event = claim(number)
    head = {"subject": event.pop("case_id"), "type": event.pop("activity"), "time": event.pop("timestamp")}
    return {"specversion": "1.0", "id": str(number), "source": "/claims", **head, "data": event}


def json_of(make):
    return lambda _: lambda number: orjson.dumps(make(number))


def framed(kind):
    def encoder(registry):
        encode = getattr(registry, kind)(claim(0))
        return lambda number: encode(claim(number))

    return encoder


# For each: a function from the registry to one that makes a message, and its preset.
SHAPES = {
    "Flat JSON, five attributes": (json_of(claim), None),
    "Five of 26 attributes each": (json_of(varied), None),
    "One in 200 is bad": (json_of(lambda n: claim(n) if n % 200 else chance.choice([[], {"a": 1}])), None),
    "Amounts as text": (json_of(lambda n: claim(n) | {"amount": str(chance.randrange(10**7) / 100)}), None),
    "Nested JSON": (json_of(nested), None),
    "Nested, with a list": (json_of(lambda n: nested(n) | {"parts": [{"kind": "door", "count": 2}] * 2}), None),
    "CloudEvents": (json_of(cloud_event), "cloudevents"),
    "Debezium": (json_of(change), "debezium"),
    "Debezium, with its schema": (json_of(with_schema), "debezium"),
    "Avro": (framed("avro"), None),
    "Avro, attributes in a map": (avro_with_map, None),
    "Protobuf": (framed("protobuf"), None),
}


def cpu_seconds(work, *arguments):
    began = time.process_time()
    work(*arguments)
    return time.process_time() - began


def microseconds_a_message(settings, values, size):
    def read_all():
        for start in range(0, len(values), size):
            decoder.decode(values[start : start + size])

    decoder = Decoder(settings)
    assert len(decoder.decode(values).events) > 0.99 * len(values)
    return min(cpu_seconds(read_all) for _ in range(RUNS)) / len(values) * 1e6


def decoding_table(registry):
    batches = " | ".join(f"In batches of {size:,}" for size in BATCHES)
    print(f"| Messages | Bytes | {batches} | Bytes a second, against flat JSON |")
    print("|---" + "|--:" * (2 + len(BATCHES)) + "|")
    flat_rate = None
    for name, (encoder, preset) in SHAPES.items():
        values = list(map(encoder(registry), range(MESSAGES)))
        url = registry.url if values[0][0] == 0 else None
        settings = Settings(fields=FieldSettings(preset=preset, schema_registry=url))
        costs = [microseconds_a_message(settings, values, size) for size in BATCHES]
        size = sum(map(len, values)) / MESSAGES
        flat_rate = flat_rate or size / costs[-1]
        cells = " | ".join(f"{cost:.2f}" for cost in costs)
        print(f"| {name} | {size:.0f} | {cells} | {size / costs[-1] / flat_rate:.2f} |")


def reading_table(directory):
    print("| Log | Events | XES, gzipped | CSV | JSON Lines | Parquet |\n|---|--:|--:|--:|--:|--:|")
    for name in LOGS:
        original = DATA / "logs" / f"{name}.xes.gz"
        events = read_log(original, Settings()).events
        copies = [directory / f"log.{suffix}" for suffix in ("csv", "jsonl", "parquet")]
        for path in copies:
            write_log(events, path)
        seconds = " | ".join(f"{cpu_seconds(read_log, path, Settings()):.2f}" for path in (original, *copies))
        print(f"| {name.replace('_', ' ')} | {len(events):,} | {seconds} |")


if __name__ == "__main__":
    gc.set_threshold(100_000)  # as in the daemon's loop
    with StubRegistry() as stub:
        decoding_table(stub)
    if (DATA / "logs").exists():
        print()
        with tempfile.TemporaryDirectory() as scratch:
            reading_table(Path(scratch))
