"""The cost of decoding messages and of reading log files: `python -m benchmarks.reading`."""

import gc
import random
import tempfile
import time
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

import orjson

from casewatch.events.files.reading import read_log
from casewatch.events.wire.decoding import Decoder
from casewatch.events.writing import write_log
from casewatch.settings import Settings
from tests.support.data import DATA

MESSAGES, BATCHES, RUNS = 40_000, (20, 200, 2000), 5
LOGS = ("Sepsis", "BPIC12", "Road_Traffic_Fine_Management_Process")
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


SHAPES = {
    "The same five attributes": claim,
    "With `end` on every eighth": lambda n: claim(n) | ({"end": True} if n % 8 == 7 else {}),
    "With `event_id`": lambda n: claim(n) | {"event_id": str(uuid.UUID(int=chance.getrandbits(128)))},
    "Five of 26 attributes each": varied,
    "One in 200 is bad": lambda n: (
        claim(n) if n % 200 else chance.choice([[], {"a": 1}, claim(n) | {"timestamp": "?"}])
    ),
    "A nested object": lambda n: claim(n) | {"region": {"name": "north", "code": 1}},
    "Amounts as text": lambda n: claim(n) | {"amount": str(chance.randrange(10**7) / 100)},
}


def cpu_seconds(work, *arguments):
    began = time.process_time()
    work(*arguments)
    return time.process_time() - began


def microseconds_an_event(make_reader, values, size):
    def read_all(read):
        for start in range(0, len(values), size):
            read(values[start : start + size])

    return min(cpu_seconds(read_all, make_reader()) for _ in range(RUNS)) / len(values) * 1e6


def only_parse(values):
    return list(map(orjson.loads, values))


def decoding_table():
    print(
        "| Messages | Bytes | `orjson.loads` | " + " | ".join(f"More, in batches of {size}" for size in BATCHES) + " |"
    )
    print("|---" + "|--:" * (2 + len(BATCHES)) + "|")
    for name, make in SHAPES.items():
        values = [orjson.dumps(make(number)) for number in range(MESSAGES)]
        parsing = [microseconds_an_event(lambda: only_parse, values, size) for size in BATCHES]
        whole = [microseconds_an_event(lambda: Decoder(Settings()).decode, values, size) for size in BATCHES]
        more = " | ".join(f"{all_of_it - part:.2f}" for all_of_it, part in zip(whole, parsing, strict=True))
        print(f"| {name} | {sum(map(len, values)) // MESSAGES} | {parsing[-1]:.2f} | {more} |")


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
    decoding_table()
    if (DATA / "logs").exists():
        print()
        with tempfile.TemporaryDirectory() as scratch:
            reading_table(Path(scratch))
