"""`casewatch run` against its targets: on real processes, during an incident, and with two workers."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import psutil
from confluent_kafka import ConsumerGroupTopicPartitions
from confluent_kafka.admin import AdminClient

from benchmarks.speed.latency import delays_beyond_the_grace
from benchmarks.speed.measuring import family_usage, peer, table
from benchmarks.speed.shapes import CLAIMS, PARALLEL, REAL_LOGS, TroubledClaims
from benchmarks.speed.throughput import FIXED_MODEL, backlog, started
from tests.support.data import DATA

_OF_THE_LOOP = {CLAIMS: 0.30, PARALLEL: 0.15} | dict.fromkeys(REAL_LOGS, 0.20)
_OF_THE_CALM_RATE, _LATEST_MS, _OF_ONE_WORKER = 0.5, 250, 1.5


class Progress(NamedTuple):
    """One entry a look at the daemon."""

    events: np.ndarray
    wall: np.ndarray
    cpu: np.ndarray
    own_cpu: np.ndarray  # without the child that rediscovers

    def rate(self, seconds, first=0, last=1):
        """Events a second, between the commits that passed these shares of the backlog."""
        start, stop = self.events.searchsorted(np.multiply((first, last), self.events[-1]))
        return (self.events[stop] - self.events[start]) / (seconds[stop] - seconds[start])


def progress_through(filled, *options, check=None):
    """By the group's offsets, since frequent requests for metrics would cost the daemon."""
    looks, admin = [], AdminClient({"bootstrap.servers": filled.bootstrap})
    with started(filled, *options) as (daemon, name):
        process = psutil.Process(daemon.process.pid)
        while not looks or looks[-1][0] < filled.events:
            assert daemon.process.poll() is None
            found = admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(name)])[name].result()
            events = sum(max(each.offset, 0) for each in found.topic_partitions if each.topic == filled.topic)
            looks.append((events, time.perf_counter(), family_usage(process.pid)[0], sum(process.cpu_times()[:2])))
            time.sleep(0.1)
        if check:
            check(daemon)
    return Progress(*np.array(looks).T)


def read_only(filled):
    return peer("read_only", filled.bootstrap, filled.topic, filled.events)


def against_the_loop(bootstrap, count, folder):
    """The loop runs before and after the daemon, and the quicker of the two counts."""
    rows = []
    for stream, target in _OF_THE_LOOP.items():
        if stream is not CLAIMS and not (DATA / stream.path).exists():
            continue
        with backlog(bootstrap, stream, count, folder) as filled:
            before, run = read_only(filled), progress_through(filled)
            loop = max(before.rate, read_only(filled).rate)
        whole, own = run.rate(run.cpu), run.rate(run.own_cpu)
        shares = (f"{share:.2f}" for share in (whole / loop, own / loop, target))
        rows.append((whole / loop / target, [stream.name, f"{loop:,.0f}", f"{whole:,.0f}", *shares]))
    table(
        f"`run --model` on {count:,} events, the widest gap first",
        ["Stream", "Loop, events a CPU-second", "`run`", "Of the loop", "Without rediscovery", "Target"],
        [cells for _, cells in sorted(rows)],
    )


def during_an_incident(bootstrap, count, folder):
    """Claims take weeks, so time must not accept their incident."""

    def was_an_incident(daemon):
        # One claim in 15 events of the second half is hit, and each would alert twice.
        assert daemon.metric("alerts_suppressed_total") > 0.1 * count, "no incident kept its cases quiet"

    with backlog(bootstrap, TroubledClaims(), 2 * count, folder) as filled:
        run = progress_through(filled, *FIXED_MODEL, "--set", "incidents.accept_after=0", check=was_an_incident)
    calm, troubled = run.rate(run.cpu, 0.1, 0.45), run.rate(run.cpu, 0.65, 1)
    delays, counts = delays_beyond_the_grace(bootstrap, seconds=20, troubled=True)
    table(
        "An incident that hits half of all cases",
        ["", "Measured", "Target"],
        [
            ["Events a CPU-second, calm and in its middle", f"{calm:,.0f} and {troubled:,.0f}", ""],
            ["Of the calm rate", f"{troubled / calm:.2f}", _OF_THE_CALM_RATE],
            [
                f"p99 ms beyond the grace, of {len(delays):,} alerts at {counts['events_total'] / 20:,.0f} events/s",
                f"{np.quantile(delays, 0.99):.0f}",
                _LATEST_MS,
            ],
        ],
    )


def with_two_workers(bootstrap, count, folder):
    """The broker shares the machine, so two read-only loops show how much a second process can gain on it."""
    with backlog(bootstrap, replace(CLAIMS, partitions=4), 3 * count, folder) as filled:
        runs = [progress_through(filled, *FIXED_MODEL, "--workers", workers) for workers in (1, 2)]
        alone = read_only(filled)
        with ThreadPoolExecutor() as threads:
            together = list(threads.map(read_only, [filled] * 2))
    rates = {
        "`run --workers`": [run.rate(run.wall, 0.2, 0.9) for run in runs],
        "Read-only loops": [sum(cost.events / cost.wall for cost in costs) for costs in ([alone], together)],
    }
    table(
        f"Events a second of wall time; the target is {_OF_ONE_WORKER} ×",
        ["", "One", "Two", "Gain"],
        [[name, f"{one:,.0f}", f"{two:,.0f}", f"{two / one:.2f} ×"] for name, (one, two) in rates.items()],
    )
