"""`python -m tests.chaos`: replicas under seeded faults must publish what an undisturbed one does."""

import argparse
import sys
import tempfile
from pathlib import Path

from tests.chaos.trial import Plan, fixed_model_trial, refreshing_trial
from tests.support.broker import Broker, missing_tool
from tests.support.streams import write_model


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--faults", type=int, default=50, help="in each of the two trials")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=["fixed", "refreshing"])
    arguments = parser.parse_args()
    if reason := missing_tool():
        sys.exit(reason)
    plan = Plan(arguments.events, arguments.faults, arguments.seed)
    with Broker() as broker, tempfile.TemporaryDirectory() as scratch:
        results = []
        if arguments.only != "refreshing":
            results.append(fixed_model_trial(broker, "fixed", plan, write_model(Path(scratch) / "model.json")))
        if arguments.only != "fixed":
            results.append(refreshing_trial(broker, "refreshing", plan))
    print("| Trial | Events | Faults | Verdicts | Alerts | Aborted verdicts skipped | Models |")
    print("|---|---|---|---|---|---|---|")
    for result in results:
        print(f"| {' | '.join(map(str, result))} |")


main()
