"""Times every interface beside its peer, and prints the tables of docs/measurements.md. Needs Linux and Java."""

import argparse
import os
import platform
import tempfile
from pathlib import Path

from benchmarks.speed import files, latency, throughput
from benchmarks.speed.measuring import casewatch
from benchmarks.speed.shapes import CLAIMS
from casewatch.events.writing import write_log
from tests.support.broker import Broker

PARTS = {
    "peers": throughput.against_peers,
    "shapes": throughput.across_shapes,
    "latency": latency.alert_latency,
    "idle": latency.idle,
    "logs": files.against_pm4py,
    "start": files.start_up,
    "growth": files.growth,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--events", type=int, default=1_000_000, help="events in a backlog")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - PARTS.keys():
        parser.error(f"no such part: {', '.join(unknown)}")
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, {platform.machine()}")
    with tempfile.TemporaryDirectory() as name, Broker() as broker:
        write_log(CLAIMS.events(20_000, seed=3), log := Path(name) / "first-run.csv")
        casewatch("replay", log)  # a first run compiles the kernels
        for part in arguments.parts or PARTS:
            PARTS[part](broker.bootstrap, arguments.events, Path(name))


if __name__ == "__main__":
    main()
