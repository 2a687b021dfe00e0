"""Run while the image is built: takes every path that compiles a kernel, so that Numba's cache is full."""

import subprocess
import sys
import tempfile
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

from casewatch.cases.duplicates import SEARCHED_EVENTS
from casewatch.engine.partition import Engine
from casewatch.model.file import read_model
from casewatch.settings import load_settings
from casewatch.simulation.simulator import simulate

CASEWATCH = [sys.executable, "-m", "casewatch"]
COMMANDS = """
simulate --cases 600 --stall-rate 0.02 --out-of-hours-rate 0.02 --event-ids -o log.csv
discover log.csv --effort 0.2 --time-limit 1h -o model.json -o model.bpmn
discover log.csv --effort 0.2 --time-limit 1h --set discovery.objective=paper -o other.json
discover log.csv --miner split --time-limit 1h -o other.json
score log.csv
score log.csv --model model.json
replay log.csv
replay log.csv --model model.json
replay log.csv --model model.bpmn
simulate --process orders --cases 3000 --trouble bug:200 -o orders.csv
score orders.csv --config rules.toml --report report.html
replay orders.csv --config rules.toml
"""
RULES = """
rules = [
    {activity = "take payment", followed_by = "ship", within = "2s"},
    {activity = "take payment", unique = ["amount"], within = "1m"},
]
"""


def restore_and_compact() -> None:
    """What a daemon does only after a restart, on a long case, or once its memory has filled."""
    settings, model = load_settings(assignments=[("limits.dormant_bytes", 1)]), read_model(Path("model.json"))
    engine = Engine(settings)
    engine.adopt(model)
    events, _ = simulate(SEARCHED_EVENTS, end_markers=False, event_ids=True)
    engine.process(replace(events, case_ids=["long"] * len(events)))
    engine.held("long")
    for round_number in range(3):
        engine.changes()
        engine = Engine.restore(settings, 1, list(engine.snapshot()))
        engine.adopt(model)
        engine.process(simulate(1000, event_ids=True, prefix=f"{round_number}-", start=int(events.times[-1]))[0])
        engine.tick(60)


def run_the_daemon_until_it_alerts() -> None:
    with subprocess.Popen([*CASEWATCH, "demo", "--seconds", "900"], stdout=subprocess.PIPE) as demo:
        alert = demo.stdout and demo.stdout.readline()
        demo.terminate()
        demo.communicate()
    if not alert:
        sys.exit("the demo raised no alert")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("rules.toml").write_text(RULES)
        for command in COMMANDS.strip().splitlines():
            subprocess.run([*CASEWATCH, *command.split()], check=True, stdout=subprocess.DEVNULL)
        restore_and_compact()
        run_the_daemon_until_it_alerts()
