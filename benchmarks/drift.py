"""Drift on the public logs, through `casewatch replay` with default settings.

python -m benchmarks.drift [drift] [labelled] [logs]
"""

import subprocess
import sys
import tempfile
from bisect import bisect_right
from datetime import datetime
from pathlib import Path
from typing import Any

import orjson

from benchmarks.accuracy.measures import CASE_ALERTS
from tests.support.data import DATA

CHANGES = range(500, 5000, 500)  # the numbers of the first cases of each new version
RECOVERY_CASES = 300

Record = dict[str, Any]


def replay(log: Path) -> tuple[list[Record], list[Record]]:
    """The alerts, and the verdicts in closing order."""
    with tempfile.TemporaryDirectory() as folder:
        cases = Path(folder, "cases.jsonl")
        command = [sys.executable, "-m", "casewatch", "replay", str(log), "--cases", str(cases)]
        finished = subprocess.run(command, capture_output=True, check=False)
        if finished.returncode:
            sys.exit(finished.stderr.decode())
        return [*map(orjson.loads, finished.stdout.splitlines())], [*map(orjson.loads, cases.read_bytes().splitlines())]


def drift_alerts(alerts: list[Record]) -> list[Record]:
    return [alert for alert in alerts if alert["type"] == "casewatch.process.drift"]


def changing_row(log: Path) -> str:
    """A delay is the closings from the first case of the new version to the case that set off the alert."""
    alerts, verdicts = replay(log)
    numbers = [int(verdict["case_id"][1:]) for verdict in verdicts]
    begun = [next(place for place, number in enumerate(numbers) if number >= change) for change in CHANGES]
    places = {verdict["ended"]: place for place, verdict in enumerate(verdicts)}  # an alert has its case's last time
    times = [round(datetime.fromisoformat(alert["time"]).timestamp() * 1000) for alert in drift_alerts(alerts)]
    delays: dict[int, int] = {}
    for place in (places[time] for time in times):
        if change := bisect_right(begun, place):
            delays.setdefault(change, place - begun[change - 1])
    alerted = {int(alert["subject"][1:]) for alert in alerts if alert["type"] in CASE_ALERTS}
    settled = [range(change + RECOVERY_CASES, change + CHANGES.step) for change in CHANGES]
    shares = [len(alerted.intersection(cases)) / len(cases) for cases in settled]
    cells = (
        f"`{log.name.split('.')[0]}`",
        f"{len(delays)} of {len(CHANGES)}",
        len(times) - len(delays),
        delays.get(1, "missed"),
        max(delays.values(), default="-"),
        f"{max(shares):.1%}",
        round(sum(case >= CHANGES.start for case in alerted) / len(CHANGES)),
    )
    return "| " + " | ".join(map(str, cells)) + " |"


def main(groups: list[str]) -> None:
    if "drift" in groups:
        print("| Log | Changes reported | Other drift alerts | First delay | Longest delay ", end="")
        print("| Cases alerting after 300, at worst | Cases alerting for each change |\n" + "|---" * 7 + "|")
        for log in sorted(DATA.glob("drift/*.csv.gz")):
            print(changing_row(log), flush=True)
    if "labelled" in groups:
        logs = sorted(DATA.glob("labelled/*[0-9].csv.gz"))
        drifting = [log.name for log in logs if drift_alerts(replay(log)[0])]
        print(f"\nLabelled logs with a drift alert: {len(drifting)} of {len(logs)}", *drifting, flush=True)
    if "logs" in groups:
        print("\n| Real log | Cases | Drift alerts |\n|---|---|---|")
        for log in sorted(DATA.glob("logs/*.xes.gz")):
            alerts, verdicts = replay(log)
            cases = len({verdict["case_id"] for verdict in verdicts})
            print(f"| `{log.name.split('.')[0]}` | {cases:,} | {len(drift_alerts(alerts))} |", flush=True)


if __name__ == "__main__":
    if not DATA.is_dir():
        sys.exit("set CASEWATCH_DATA to the folder of public logs")
    main(sys.argv[1:] or ["drift", "labelled", "logs"])
