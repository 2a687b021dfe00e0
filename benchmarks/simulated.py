"""Detection on simulated claims, through `casewatch simulate` and `casewatch replay`, from a cold start.

python -m benchmarks.simulated [--cases N] [--seeds N]
"""

import argparse
import csv
import json
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

TROUBLE = ["--anomaly-rate", "0.05", "--out-of-hours-rate", "0.03", "--stall-rate", "0.03"]
STREAMS = {  # options, and a multiple of the cases: a busy stream has more under way before its first model
    "End markers": ([], 1),
    "No end markers": (["--no-end-markers"], 1),
    "200 cases a day": (["--cases-per-day", "200"], 4),
}
MEASURES = {
    "clean": "Clean stream: cases that alert",
    "caught": "The six kinds: caught",
    "prompt": "Of those caught: first alert within one event of where it first shows",
    "out-of-hours": "Out-of-hours steps: caught",
    "stall": "Stalls: caught",
    "silent": "Stalls: reported while the case is still silent",
    "normal": "Normal cases among all these: alert",
}
STALLED = "casewatch.case.stalled"


def casewatch(*arguments):
    done = subprocess.run([sys.executable, "-m", "casewatch", *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def alerts_by_case(log, *options):
    """Every alert counts, even one that is cleared later."""
    alerts = defaultdict(list)
    for alert in map(json.loads, casewatch("replay", log, *options).splitlines()):
        if "subject" in alert and alert["type"] != "casewatch.case.cleared":
            alerts[alert["subject"]].append(alert)
    return alerts


def is_timing(alert):
    return any(deviation["kind"] == "timing" for deviation in alert["data"]["deviations"])


def replayed(folder, options):
    """Each simulated case's label, with its alerts."""
    casewatch("simulate", "-o", folder / "claims.csv", "--labels", folder / "labels.csv", *options)
    alerts = alerts_by_case(folder / "claims.csv")
    with (folder / "labels.csv").open() as labels:
        return [(label, alerts[label["case_id"]]) for label in csv.DictReader(labels)]


def outcomes(folder, options):
    """(measure, whether the case counts towards it)"""
    for _, alerts in replayed(folder, [*options, "--anomaly-rate", "0"]):
        yield "clean", bool(alerts)
    for label, alerts in replayed(folder, [*options, *TROUBLE]):
        kind = label["kind"]
        if kind == "normal":
            yield kind, bool(alerts)
        elif kind in ("out-of-hours", "stall"):
            yield kind, any(map(is_timing, alerts))
            if kind == "stall":
                yield "silent", any(alert["type"] == STALLED for alert in alerts)
        else:
            yield "caught", bool(alerts)
            if alerts:
                yield "prompt", abs(len(alerts[0]["data"]["trace"]) - 1 - int(label["shows_at"])) <= 1


def simulator_table(folder, cases, seeds):
    tallies = [Counter() for _ in STREAMS]
    for tally, (options, multiple) in zip(tallies, STREAMS.values(), strict=True):
        for seed in range(1, seeds + 1):
            tally.update(outcomes(folder, ["--cases", cases * multiple, "--seed", seed, *options]))
    print("| |", " | ".join(STREAMS), "|\n|---|" + "---|" * len(STREAMS))
    for measure, words in MEASURES.items():
        counts = [(tally[measure, True], tally[measure, True] + tally[measure, False]) for tally in tallies]
        print(f"| {words} |", " | ".join(f"{hits / max(total, 1):.2%} of {total:,}" for hits, total in counts), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=5_000)
    parser.add_argument("--seeds", type=int, default=2)
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        simulator_table(Path(folder), arguments.cases, arguments.seeds)


if __name__ == "__main__":
    main()
