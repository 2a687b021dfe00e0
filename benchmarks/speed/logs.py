"""Each command and the library on the public logs, beside pm4py, ranked by how far each is from its target."""

import gzip
import sys
from functools import cache
from typing import NamedTuple

from benchmarks.speed.measuring import casewatch, peer, table, timed
from benchmarks.speed.throughput import scratch_topic
from casewatch.events.files.reading import read_log
from casewatch.events.writing import write_log
from casewatch.settings import Settings
from tests.support.data import DATA

LARGE = 40_000  # events
TARGETS = {"check": 3, "score": 2, "replay": 1}  # times as fast as pm4py
PEER_SECONDS = 60  # of CPU. Its replay of BPIC15 takes many minutes
_LIBRARY = "import sys, casewatch, pandas; casewatch.score(pandas.read_csv(sys.argv[1], keep_default_na=False))"

patterns = ["*"]  # of the logs' names


class Row(NamedTuple):
    log: str
    events: int
    work: str
    ours: float
    theirs: float
    target: float = 1

    @property
    def gap(self):
        return self.target * self.ours / self.theirs

    def cells(self):
        more = "> " * (self.theirs >= PEER_SECONDS)
        times = f"{self.ours:.2f}", f"{more}{self.theirs:.2f}", f"{more}{self.theirs / self.ours:.2f} ×"
        return [f"`{self.log}`", f"{self.events:,}", self.work, *times, f"{self.target} ×", f"{self.gap:.2f}"]


def large_logs(_bootstrap, _count, _folder):
    def rows(log):
        theirs = peer("pm4py_score", log, PEER_SECONDS).cpu
        return [_row(log, f"`{name}`", casewatch(name, log), theirs, target) for name, target in TARGETS.items()]

    title = "Large logs, beside pm4py starting, reading, mining with its heuristics miner and replaying tokens"
    _ranked(title, "pm4py", (rows(log) for log in _logs() if _events(log) > LARGE))


def small_logs(_bootstrap, _count, _folder):
    if not (large := [log for log in _logs(["*"]) if _events(log) > LARGE]):
        return
    yardstick = min(large, key=_events)
    limits = {name: casewatch(name, yardstick).cpu for name in TARGETS}

    def rows(log):
        return [_row(log, f"`{name}`", casewatch(name, log), limit) for name, limit in limits.items()]

    title = f"Small logs, beside the same command on `{_name(yardstick)}`, which has {_events(yardstick):,} events"
    _ranked(title, "That log", (rows(log) for log in _logs() if _events(log) <= LARGE))


def other_interfaces(bootstrap, _count, folder):
    def rows(log):
        write_log(read_log(log, Settings()).events, flat := folder / "flat.csv")
        library = timed(sys.executable, "-c", _LIBRARY, flat)[0]
        discover = casewatch("discover", log, "-o", folder / "mined.pnml")
        with scratch_topic(bootstrap, 1) as topic:
            produce = casewatch("produce", log, "--bootstrap", bootstrap, "--topic", topic)
            loop = peer("pm4py_produce", log, bootstrap, topic)
        return [
            _row(log, "`casewatch.score`", library, peer("pm4py_score", flat, PEER_SECONDS).cpu),
            _row(log, "`discover`", discover, peer("pm4py_discover", log).cpu),
            _row(log, "`produce`", produce, loop.cpu),
        ]

    title = "The library, `discover` and `produce`, beside pm4py: scoring, its heuristics miner, and a plain producer"
    _ranked(title, "pm4py", map(rows, _logs()))


def _row(log, work, cost, theirs, target=1):
    return Row(_name(log), _events(log), work, cost.cpu, theirs, target)


def _ranked(title, other, rows_by_log):
    """A gap above 1 is a missed target."""
    rows = []
    for own in rows_by_log:
        print(f"{own[0].log}:", *(f"{row.ours:.2f}/{row.theirs:.2f}" for row in own), file=sys.stderr, flush=True)
        rows += own
    heading = ["Log", "Events", "Work", "CPU s", f"{other}, CPU s", "As fast", "Target", "Gap"]
    table(title, heading, (row.cells() for row in sorted(rows, key=lambda row: -row.gap)))


def _logs(wanted=None):
    found = {log for pattern in wanted or patterns for log in DATA.glob(f"*/{pattern}.*") if ".labels" not in log.name}
    if not found:
        print("\nNo such log is under CASEWATCH_DATA.")
    return sorted(found)


def _name(log):
    return log.name.split(".")[0]


@cache
def _events(log):
    with log.open("rb") if log.suffix != ".gz" else gzip.open(log) as file:
        content = file.read()
    return content.count(b"<event>") if ".xes" in log.name else content.count(b"\n") - 1
