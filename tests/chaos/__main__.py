"""`python -m tests.chaos`: replicas under seeded faults, on three brokers, lose nothing and double nothing."""

import argparse
import sys
import tempfile
from pathlib import Path

from tests.chaos import trial
from tests.support.broker import Cluster, missing_tool
from tests.support.streams import write_model

# With each one's share of the faults.
TRIALS = {
    "fixed": (trial.fixed_model_trial, 0.39),
    "topics": (trial.three_topics_trial, 0.12),
    "incidents": (trial.incidents_trial, 0.09),
    "refreshing": (trial.refreshing_trial, 0.21),
    "upgrade": (trial.upgrade_trial, 0.19),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=70_000, help="in each trial")
    parser.add_argument("--faults", type=int, default=200, help="in all")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=TRIALS, action="append")
    arguments = parser.parse_args()
    if reason := missing_tool():
        sys.exit(reason)
    chosen = {name: TRIALS[name] for name in arguments.only or TRIALS}
    print(
        f"| Trial | {' | '.join(trial.Result._fields).replace('_', ' ')} |\n{'|---' * (len(trial.Result._fields) + 1)}|"
    )
    with Cluster() as cluster, tempfile.TemporaryDirectory() as scratch:
        model = write_model(Path(scratch) / "model.json")
        for name, (run, share) in chosen.items():
            faults = max(round(arguments.faults * share / sum(each for _, each in chosen.values())), 2)
            result = run(cluster, name, trial.Plan(arguments.events, faults, arguments.seed), model)
            print(f"| {name} | {' | '.join(f'{figure:,}' for figure in result)} |", flush=True)


main()
