"""`casewatch run` on a backlog in real Kafka, beside its peers."""

import time
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient

from benchmarks.speed.measuring import QUIX_PYTHON, Cost, casewatch, family_usage, peer, table
from benchmarks.speed.shapes import CLAIMS, SHAPES
from casewatch.events.writing import event_messages, write_log
from tests.support.daemon import Daemon
from tests.support.topics import create_topic

_LONG_RUN = 10  # half a minute, so that its one rediscovery weighs a little more than in a long run
_SLOW_PEER_EVENTS = 200_000
FIXED_MODEL = ["--set", "model.refresh=false"]  # in a short run, one rediscovery would hide the differences
COSTS = ["CPU s", "Wall s", "Peak MB"]


@dataclass(frozen=True)
class Backlog:
    bootstrap: str
    topic: str
    events: int
    message_bytes: float
    model: Path


def model_for(shape, folder, suffix=".json", miner="csa"):
    write_log(shape.training(), log := folder / "training.parquet")
    casewatch("discover", log, "--miner", miner, "-o", model := folder / f"model{suffix}")
    return model


@contextmanager
def scratch_topic(bootstrap, partitions):
    """Its name begins the pipeline's, and all their topics go afterwards."""
    name = f"bench-{uuid.uuid4().hex[:8]}"
    try:
        yield create_topic(bootstrap, name, partitions)
    finally:
        admin = AdminClient({"bootstrap.servers": bootstrap})
        ours = [topic for topic in admin.list_topics(timeout=30).topics if topic.startswith(name)]
        for deletion in admin.delete_topics(ours).values():
            deletion.result()


@contextmanager
def backlog(bootstrap, shape, count, folder):
    model, events, size = model_for(shape, folder), shape.events(count, seed=2), 0
    with scratch_topic(bootstrap, shape.partitions) as topic:
        producer = Producer({"bootstrap.servers": bootstrap, "partitioner": "murmur2_random", "linger.ms": 50})
        for start in range(0, len(events), 50_000):
            for key, value in zip(*event_messages(events, start, start + 50_000), strict=True):
                producer.produce(topic, value, key)
                size += len(value)
            producer.flush()
        count = len(events)
        del events
        yield Backlog(bootstrap, topic, count, size / count, model)


@contextmanager
def started(backlog, *options):
    name, options = f"{backlog.topic}-{uuid.uuid4().hex[:4]}", ["--model", backlog.model, *options]
    with Daemon(backlog.bootstrap, name, backlog.topic, *options) as daemon:
        daemon.wait_for(lambda: daemon.metric("partitions_owned") and daemon.metric("ready"), "the daemon")
        yield daemon, name


def drain(backlog, *options):
    """From ready until every event is committed, and any rediscovery that they set off is over."""
    with started(backlog, *options) as (daemon, _):
        (cpu, _), wall, before = family_usage(daemon.process.pid), time.perf_counter(), daemon.metric("events_total")
        while daemon.metric("events_total") < backlog.events:
            assert daemon.process.poll() is None
            time.sleep(0.25)
        wall = time.perf_counter() - wall
        used, peak = _usage_at_rest(daemon.process.pid)
        return Cost(int(backlog.events - before), used - cpu, wall, peak), int(daemon.metric("discoveries_total"))


def _usage_at_rest(pid):
    cpu, peak = family_usage(pid)
    while True:
        time.sleep(1)
        later, peak = family_usage(pid)
        if later - cpu < 0.1:
            return later, peak
        cpu = later


def against_peers(bootstrap, count, folder):
    with backlog(bootstrap, CLAIMS, _LONG_RUN * count, folder) as claims:
        few = min(claims.events, _SLOW_PEER_EVENTS)
        ceiling = min(
            (peer("read_only", bootstrap, claims.topic, claims.events) for _ in range(3)), key=lambda cost: cost.cpu
        )
        warm, refreshes = drain(claims)
        costs = {
            f"`casewatch run --model` (rediscoveries: {refreshes})": warm,
            "Read-only loop, best of three": ceiling,
        }
        for miner, whose in (("csa", "CSA's"), ("split", "Split Miner's")):
            net = model_for(CLAIMS, folder, ".pnml", miner)
            costs[f"pm4py streaming token replay, {whose} net"] = peer(
                "pm4py_stream", bootstrap, claims.topic, few, net
            )
        if QUIX_PYTHON.exists():
            costs["Quix Streams, keyed append"] = peer("quix_append", bootstrap, claims.topic, few)
    table(
        f"Insurance claims, {claims.message_bytes:.0f} bytes an event",
        ["", "Events", *COSTS, "Events a CPU-second", "`run --model` is"],
        (
            [name, f"{cost.events:,}", *cost.cells(), f"{cost.rate:,.0f}", f"{warm.rate / cost.rate:.2f} ×"]
            for name, cost in costs.items()
        ),
    )


def across_shapes(bootstrap, count, folder):
    def rows():
        for shape in SHAPES:
            with backlog(bootstrap, shape, int(2 * count * shape.volume), folder) as filled:
                cost, refreshes = drain(filled)
            if shape == CLAIMS:
                base, base_bytes = cost.rate, filled.message_bytes
            share = cost.rate / base * max(filled.message_bytes / base_bytes, 1)
            sizes = [f"{filled.events:,}", f"{filled.message_bytes:.0f}", str(refreshes)]
            yield [shape.name, *sizes, *cost.cells(), f"{cost.rate:,.0f}", f"{share:.2f}"]

    table(
        "Other shapes",
        ["Stream", "Events", "Bytes", "Rediscoveries", *COSTS, "Events a CPU-second", "Of the first"],
        rows(),
    )
