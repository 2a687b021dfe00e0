"""`python -m tests.chaos`: replicas under seeded faults must publish what an undisturbed one does."""

import argparse
import sys
import tempfile
from pathlib import Path

from tests.chaos.trial import Plan, fixed_model_trial, refreshing_trial, unkeyed_trial
from tests.support.broker import Broker, missing_tool
from tests.support.streams import write_model


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--faults", type=int, default=50, help="in each trial")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=["fixed", "refreshing", "unkeyed"])
    arguments = parser.parse_args()
    if reason := missing_tool():
        sys.exit(reason)
    plan = Plan(arguments.events, arguments.faults, arguments.seed)
    with Broker() as broker, tempfile.TemporaryDirectory() as scratch:
        model = write_model(Path(scratch) / "model.json")
        trials = {
            "fixed": lambda: fixed_model_trial(broker, "fixed", plan, model),
            "refreshing": lambda: refreshing_trial(broker, "refreshing", plan),
            "unkeyed": lambda: unkeyed_trial(broker, "unkeyed", plan, model),
        }
        results = [trial() for name, trial in trials.items() if arguments.only in (None, name)]
    print("| Trial | Events | Faults | Verdicts | Alerts | Aborted verdicts skipped | Models |")
    print("|---|---|---|---|---|---|---|")
    for result in results:
        print(f"| {' | '.join(map(str, result))} |")


main()
