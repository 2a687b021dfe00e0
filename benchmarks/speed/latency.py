"""From producing a deviating event to reading its committed alert, and the cost of a daemon with nothing to do."""

import multiprocessing
import time
from contextlib import closing
from itertools import count

import numpy as np
import orjson
import psutil
from confluent_kafka import Consumer, Producer

from benchmarks.speed.measuring import family_usage, table
from benchmarks.speed.shapes import CLAIMS
from benchmarks.speed.throughput import model_for, scratch_topic
from casewatch.settings import Settings
from tests.support.daemon import Daemon, sets

RATE = 20_000
_STEPS = ("order", "check", "approve", "pay", "pack", "ship", "deliver", "close")
_CASES_A_BEAT, _BEATS_A_STEP = 25, 50
_FAULTY_EVERY = 100  # cases
_READER = {"group.id": "latency", "isolation.level": "read_committed", "fetch.wait.max.ms": 10}


def _step(case, position):
    """Faults differ, since one common fault would be learned as normal."""
    fault, rest = divmod(case, _FAULTY_EVERY)
    is_wrong = not rest and position == 1 + fault % 6
    return _STEPS[(position + is_wrong * (1 + fault // 6 % 7)) % len(_STEPS)]


def _produce(bootstrap, topic, seconds, trouble):
    """Stamps each event with the moment at which it is produced. In `trouble`, every other case skips its payment."""
    producer, start = Producer({"bootstrap.servers": bootstrap, "partitioner": "murmur2_random"}), time.time()
    for beat in count():
        time.sleep(max(start + beat * _CASES_A_BEAT * len(_STEPS) / RATE - time.time(), 0))
        if time.time() > start + seconds:
            break
        for position, activity in enumerate(_STEPS):
            skipping = activity == "pay" and trouble.is_set()
            first = (beat - position * _BEATS_A_STEP) * _CASES_A_BEAT
            for case in range(max(first, 0), first + _CASES_A_BEAT):
                if skipping and case % 2:
                    continue
                event = {
                    "case_id": f"order-{case}",
                    "activity": _step(case, position),
                    "event_id": f"{case}.{position}",
                }
                event |= {"timestamp": time.time_ns() // 1_000_000, "user": f"{activity}-{case % 7}"}
                event |= {"amount": case % 997, "end": activity == _STEPS[-1]}
                producer.produce(topic, orjson.dumps(event), event["case_id"])
        producer.poll(0)
    producer.flush()


def delays_beyond_the_grace(bootstrap, seconds, *options, troubled=False):
    """Each early alert's, in milliseconds, and how far some metrics rose meanwhile."""
    spawning = multiprocessing.get_context("spawn")
    trouble = spawning.Event()
    with (
        scratch_topic(bootstrap, 1) as topic,
        Daemon(bootstrap, f"{topic}-0", topic, *options) as daemon,
        closing(Consumer({"bootstrap.servers": bootstrap, **_READER})) as alerts,
    ):
        daemon.wait_ready()
        alerts.subscribe([f"{topic}-0.alerts"])
        source = spawning.Process(target=_produce, args=(bootstrap, topic, seconds + 120, trouble))
        source.start()
        try:
            daemon.wait_for(lambda: daemon.metric("model_version"), "the first model")
            time.sleep(5)  # for the cases that closed before it
            if troubled:
                trouble.set()
                daemon.wait_for(lambda: daemon.metric("incidents_open"), "the incident")
            before = {name: daemon.metric(name) for name in ("events_total", "model_changes_total", "snapshots_total")}
            start, delays = time.time(), []
            while time.time() < start + seconds:
                for message in alerts.consume(1000, 0.005):
                    alert = orjson.loads(message.value())
                    sent = alert["data"].get("ended", 0) / 1000
                    if alert["type"] == "casewatch.case.deviating" and sent > start:
                        delays.append(time.time() - sent)
            counts = {name: daemon.metric(name) - value for name, value in before.items()}
            counts["state_bytes"] = daemon.metric("state_bytes")
            assert not troubled or daemon.metric("incidents_open"), "the incident ended"
        finally:
            source.kill()
    return (np.array(delays) - Settings().cases.reorder_grace) * 1000, counts


def alert_latency(bootstrap, _count, _folder, seconds=330):
    # Frequent model swaps, and long enough for closed cases to fill their memory, which makes the largest snapshots.
    delays, rises = delays_beyond_the_grace(bootstrap, seconds, *sets(model__refresh_interval="10s"))
    events, swaps, snapshots, state = rises.values()
    counts = (events / seconds, len(delays), swaps, snapshots, state / 1e6, *np.quantile(delays, [0.5, 0.99, 1]))
    heading = ["Events/s", "Alerts", "Model swaps", "Snapshots", "State MB", "Median ms", "p99 ms", "Longest ms"]
    table("Alert latency beyond the reorder grace", heading, [[f"{value:,.0f}" for value in counts]])


def idle(bootstrap, _count, folder, seconds=30):
    model = model_for(CLAIMS, folder)
    with scratch_topic(bootstrap, 4) as topic:
        start = time.perf_counter()
        with Daemon(bootstrap, f"{topic}-0", topic, "--model", model) as daemon:
            daemon.wait_ready()
            ready = time.perf_counter() - start
            time.sleep(5)
            cpu, _ = family_usage(daemon.process.pid)
            time.sleep(seconds)
            share = (family_usage(daemon.process.pid)[0] - cpu) / seconds
            parent = psutil.Process(daemon.process.pid)
            resident = sum(process.memory_info().rss for process in (parent, *parent.children(recursive=True)))
    cells = [f"{ready:.1f}", f"{share:.1%}", f"{resident / 1e6:.0f}"]
    table("`run --model` on an empty topic", ["Seconds to ready", "Idle CPU, of a core", "Resident MB"], [cells])
