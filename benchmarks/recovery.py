"""`python -m benchmarks.recovery`: what many open cases cost to hold and to restore, and how long a takeover takes."""

import argparse
import re
import signal
import tempfile
import time
from pathlib import Path
from random import Random

from confluent_kafka import murmur2

from tests.chaos.fleet import Fleet
from tests.chaos.stream import Sender, Stream
from tests.support.broker import Broker
from tests.support.daemon import Daemon, casewatch, sets
from tests.support.streams import claims, write_model
from tests.support.topics import Follower, create_topic, send, wait_until

STEPS = [f"step {letter} of the order" for letter in "ABCDEFGHIJKL"]
OPEN_STEPS = 10
START_MS = 1_767_603_600_000


def orders(cases, steps, spacing_ms):
    """Every case takes its first step, then every case its second, so that all are open at once."""
    for step in range(steps):
        for case in range(cases):
            yield (
                f"order-{case:08}",
                f'{{"case_id": "order-{case:08}", "activity": "{STEPS[step]}", '
                f'"timestamp": {START_MS + (step * cases + case) * spacing_ms}, "user": "clerk {case % 7 + step}", '
                f'"resource": "desk {step % 3}", "amount": {case % 997}.5, "end": {str(step == 11).lower()}}}',
            )


def megabytes(daemon, field):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{daemon.process.pid}/status").read_text())[1]) / 976.5625


def cpu(daemon):
    return daemon.metric("process_cpu_seconds_total")


def open_cases(broker, scratch, cases):
    log, model = scratch / "orders.jsonl", scratch / "orders.json"
    log.write_text("".join(value + "\n" for _, value in orders(2000, len(STEPS), cases // 2000)))
    assert casewatch("discover", log, "-o", model).returncode == 0
    topic = create_topic(broker.bootstrap, "orders")
    options = ["--model", model, *sets(cases__idle_timeout="1000d")]
    with Daemon(broker.bootstrap, "open", topic, *options) as daemon:
        # A few whole cases first, so that loading the compiled kernels counts as idle.
        send(
            broker.bootstrap,
            topic,
            ((f"warm-{key}", value.replace("order-", "warm-")) for key, value in orders(50, 12, 1)),
        )
        daemon.wait_for(lambda: daemon.metric("cases_closed_total") == 50, "the first cases")
        idle = megabytes(daemon, "VmRSS")
        assert daemon.stop() == 0
    send(broker.bootstrap, topic, orders(cases, OPEN_STEPS, 1), **{"compression.type": "lz4"})
    with Daemon(broker.bootstrap, "open", topic, *options) as daemon:
        began, cpu_before = daemon.wait_ready() and time.monotonic(), cpu(daemon)
        daemon.wait_for(lambda: daemon.metric("events_total") == cases * OPEN_STEPS, "the events", 3600)
        processing, processing_cpu = time.monotonic() - began, cpu(daemon) - cpu_before
        daemon.wait_for(lambda: daemon.metric("open_cases") == cases, "the gauge")
        time.sleep(6)  # freed memory goes back every 5 s
        held, peak = megabytes(daemon, "VmRSS") - idle, megabytes(daemon, "VmHWM") - idle
    with Daemon(broker.bootstrap, "open", topic, *options) as daemon:
        assert daemon.wait_ready().metric("open_cases") == cases
        restoring, restoring_cpu = daemon.metric("restore_duration_seconds_sum"), cpu(daemon) - cpu_before
        time.sleep(6)
        restored, restore_peak = megabytes(daemon, "VmRSS") - idle, megabytes(daemon, "VmHWM") - idle
    print(f"| {cases:,} open cases | Wall time | CPU time | Settled, above idle ({idle:.0f} MB) | At the peak |")
    print("|---|---|---|---|---|")
    print(f"| Processing | {processing:.1f} s | {processing_cpu:.1f} s | {held:.0f} MB | {peak:.0f} MB |")
    print(f"| Restoring | {restoring:.1f} s | {restoring_cpu:.1f} s | {restored:.0f} MB | {restore_peak:.0f} MB |")


def takeovers(broker, scratch, rounds):
    """The worst case: the replica dies with a transaction open, which only the broker's timeout ends."""
    partitions, seconds = 4, []
    topic, model = create_topic(broker.bootstrap, "claims", partitions), write_model(scratch / "claims.json")
    sender = Sender(broker.bootstrap, Stream(topic, claims(20_000, event_ids=True), seed=1))
    with (
        Fleet(broker.bootstrap, "takeover", [topic], partitions, ["--model", model], Random(1)) as fleet,
        Follower(broker.bootstrap, "takeover.cases") as verdicts,
    ):
        fleet.start().wait_ready()
        sender.start()
        for number in range(rounds):
            sender.released = 0.9 * (number + 1) / rounds
            fleet.scale_up()
            victim = fleet.frozen_in_transaction()
            lost, killed_ms = fleet.partitions_of(victim), time.time() * 1000
            fleet.end(victim, signal.SIGKILL)

            def scoring_again(lost=lost, killed_ms=killed_ms):
                recent = [each for each in verdicts.poll()[-5000:] if each.timestamp()[1] > killed_ms]
                return lost <= {murmur2(each.key(), partitions) for each in recent}

            wait_until(scoring_again, "verdicts from every partition of the dead replica")
            seconds.append(time.time() - killed_ms / 1000)
    print(f"\nFrom SIGKILL in mid-transaction to committed verdicts: {', '.join(f'{each:.1f}' for each in seconds)} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1_000_000)
    parser.add_argument("--takeovers", type=int, default=5)
    arguments = parser.parse_args()
    with Broker() as broker, tempfile.TemporaryDirectory() as scratch:
        if arguments.cases:
            open_cases(broker, Path(scratch), arguments.cases)
        if arguments.takeovers:
            takeovers(broker, Path(scratch), arguments.takeovers)


if __name__ == "__main__":
    main()
