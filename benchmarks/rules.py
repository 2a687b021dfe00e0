"""What twenty rules cost the daemon, on a backlog in real Kafka: `python -m benchmarks.rules`."""

import argparse
import tempfile
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from benchmarks.speed.shapes import CLAIMS
from benchmarks.speed.throughput import FIXED_MODEL, backlog, drain
from benchmarks.tables import print_table
from tests.support.broker import Broker

# Every kind of key. Normal claims keep them all, and the simulator's faults break some.
RULES = """rules = [
  { activity = "case acceptance", after = "customer report", within = "30d" },
  { activity = "case acceptance", at_most = 1 },
  { activity = "check details", after = ["public assessment", "damage evaluation"] },
  { activity = "loss verification", after = "check details", different = ["user"] },
  { activity = "case handling", after = "loss verification", different = ["user"] },
  { activity = "case handling", allow = { user = ["manager-1", "manager-2"] } },
  { activity = "case handling", days = "Fri", hours = "8-17" },
  { activity = "case handling", followed_by = "payment", within = "40d", warn_at = 0.8 },
  { activity = "payment", when = { user = ["accountant-1"] }, after = "case handling" },
  { activity = "payment", not_after = "failed" },
  { activity = "payment", at_most = 1 },
  { activity = "payment", followed_by = "case closure" },
  { activity = "customer report", followed_by = "case acceptance", within = "80h", working = { hours = "8-17" } },
  { activity = "customer report", unique = ["amount", "channel"], within = "1d" },
  { activity = "case closure", after = "case acceptance", same = ["resource"] },
  { activity = "customer report", range = { amount = { min = 0 } } },
  { activity = "*", require = ["user"] },
  { declare = "Init[customer report]" },
  { declare = "Exclusive Choice[public assessment, damage evaluation]" },
  { declare = "Chain Response[check details, loss verification] | | |0,30,d" },
]
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--bootstrap", help="use this broker, and start none")
    arguments, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as name, nullcontext(arguments) if arguments.bootstrap else Broker() as broker:
        (config := Path(name, "rules.toml")).write_text(RULES)
        for shape in (replace(CLAIMS, anomaly_rate=0.01), CLAIMS):
            with backlog(broker.bootstrap, shape, arguments.events, Path(name)) as filled:
                rates = {False: 0, True: 0}
                for run, ruled in enumerate([False, True] * arguments.repeats):
                    options = ["--name", f"{filled.topic}-{run}", *FIXED_MODEL, *["--config", config] * ruled]
                    rates[ruled] = max(rates[ruled], drain(filled, *options)[0].rate)
            slower = f"{1 - rates[True] / rates[False]:.0%}"
            rows.append([f"{shape.anomaly_rate:.0%}", f"{rates[False]:,.0f}", f"{rates[True]:,.0f}", slower])
    print_table(["Faulty cases", "Events a CPU-second", "With twenty rules", "Slower by"], rows)


if __name__ == "__main__":
    main()
