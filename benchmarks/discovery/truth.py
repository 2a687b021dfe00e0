"""How often a search from a random matrix finds the true model of the annealing paper's log."""

import tempfile
from pathlib import Path

import pm4py

from benchmarks.discovery.logs import TABLE_1, discovery, timed, traces_in, warm_up
from benchmarks.tables import header, row
from casewatch.process.formats.export import export_graph
from casewatch.process.mining import THOROUGH_EFFORT
from tests.support.nets import REQUESTS, complete_traces

SEEDS, STEPS = 10, 13


def run() -> None:
    warm_up()
    traces, truth = traces_in(TABLE_1), complete_traces(REQUESTS, STEPS)
    header("Miner", f"Seeds with the true model's traces, up to {STEPS} steps", "Slowest run, CPU s")
    for miner in ("sa", "csa"):
        found, slowest = 0, 0.0
        for seed in range(SEEDS):
            graph, seconds = timed(traces, discovery(miner=miner, seed=seed, start="random", effort=THOROUGH_EFFORT))
            with tempfile.TemporaryDirectory() as folder:
                export_graph(graph, path := Path(folder) / "model.pnml")
                net = pm4py.read_pnml(str(path))
            # A net that allows far too much differs early, and has too many long traces to list.
            found += complete_traces(net, 5) <= truth and complete_traces(net, STEPS) == truth
            slowest = max(slowest, seconds)
        row(miner.upper(), f"{found} of {SEEDS}", f"{slowest:.1f}")
