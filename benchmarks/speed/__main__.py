"""Times every interface beside its peer, and prints the tables of docs/measurements.md. Needs Linux and Java."""

import argparse
import os
import platform
import tempfile
from contextlib import nullcontext
from pathlib import Path

from benchmarks.speed import files, first_run, latency, logs, targets, throughput
from benchmarks.speed.measuring import casewatch
from benchmarks.speed.shapes import CLAIMS
from casewatch.events.writing import write_log
from tests.support.broker import Broker

PARTS = {
    "peers": throughput.against_peers,
    "shapes": throughput.across_shapes,
    "streams": targets.against_the_loop,
    "incident": targets.during_an_incident,
    "workers": targets.with_two_workers,
    "latency": latency.alert_latency,
    "idle": latency.idle,
    "large": logs.large_logs,
    "small": logs.small_logs,
    "others": logs.other_interfaces,
    "first": first_run.first_run,
    "start": files.start_up,
    "growth": files.growth,
}
_WITHOUT_KAFKA = {"large", "small", "first", "start"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--events", type=int, default=1_000_000, help="events in a backlog")
    parser.add_argument("--logs", nargs="+", default=["*"], metavar="NAME", help="only these logs; * is a wildcard")
    arguments = parser.parse_args()
    parts, logs.patterns = arguments.parts or list(PARTS), arguments.logs
    if unknown := set(arguments.parts) - PARTS.keys():
        parser.error(f"no such part: {', '.join(unknown)}")
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, {platform.machine()}")
    with (
        tempfile.TemporaryDirectory() as name,
        nullcontext() if _WITHOUT_KAFKA.issuperset(parts) else Broker() as broker,
    ):
        write_log(CLAIMS.events(20_000, seed=3), log := Path(name) / "first-run.csv")
        casewatch("replay", log)  # a first run compiles the kernels
        for part in parts:
            PARTS[part](broker and broker.bootstrap, arguments.events, Path(name))


if __name__ == "__main__":
    main()
