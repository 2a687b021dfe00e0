"""CSA against pm4py's Split Miner on held-out cases, both measured by pm4py's alignments."""

import tempfile
from pathlib import Path
from statistics import fmean

from benchmarks.discovery.logs import (
    REAL_LOGS,
    cases_of,
    discovery,
    f_score,
    header,
    held_out,
    row,
    timed,
    traces_in,
    warm_up,
)
from casewatch.process.formats.export import export_graph
from casewatch.process.mining import THOROUGH_EFFORT
from casewatch.worker import Worker
from tests.support.nets import event_log

SPLITS = 2
_PATIENCE = 900  # seconds; alignments on an unsound net need not end

Measures = tuple[float, float, int]  # fitness, precision, and places and transitions


def _measure(net: tuple, cases: list[list[str]]) -> Measures:
    import pm4py

    log = event_log(cases)
    fitness = pm4py.fitness_alignments(log, *net)["average_trace_fitness"]
    return fitness, pm4py.precision_alignments(log, *net), len(net[0].places) + len(net[0].transitions)


def of_split_miner(training: list[list[str]], cases: list[list[str]]) -> Measures:
    import pm4py

    return _measure(pm4py.convert_to_petri_net(pm4py.discover_bpmn_split_miner(event_log(training))), cases)


def of_file(path: str, cases: list[list[str]]) -> tuple[Measures, bool]:
    import pm4py
    from pm4py.algo.analysis.woflan import algorithm as woflan

    net = pm4py.read_pnml(path)
    return _measure(net, cases), bool(woflan.apply(*net, parameters={"print_diagnostics": False}))


def _cells(measures: Measures) -> str:
    return f"{f_score(*measures[:2]):.3f} ({measures[0]:.3f}, {measures[1]:.3f})"


def run() -> None:
    warm_up()
    header("Log", "Split", "Split Miner: F (fitness, precision)", "CSA", "Gap closed", "Sizes", "CSA sound", "CPU s")
    closed, ratios = [], []
    with Worker() as worker, tempfile.TemporaryDirectory() as folder:
        for name, file in REAL_LOGS.items():
            for split in range(SPLITS):
                traces = traces_in(file)
                training, test = map(traces.take, held_out(len(traces), split))
                graph, seconds = timed(training, discovery(effort=THOROUGH_EFFORT))
                export_graph(graph, path := Path(folder) / "model.pnml")
                worker.submit(of_file, str(path), list(cases_of(test)), time_limit=_PATIENCE)
                ours, sound = worker.wait().value
                worker.submit(of_split_miner, list(cases_of(training)), list(cases_of(test)), time_limit=_PATIENCE)
                outcome = worker.wait()
                if theirs := outcome.value:
                    closed.append(1 - (1 - f_score(*ours[:2])) / (1 - f_score(*theirs[:2])))
                    ratios.append(ours[2] / theirs[2])
                    cells = _cells(theirs), _cells(ours), f"{closed[-1]:.0%}", f"{theirs[2]}, {ours[2]}"
                else:
                    cells = (
                        "unsound; pm4py cannot align it" if "easy sound" in outcome.error else outcome.error,
                        _cells(ours),
                        "",
                        f"–, {ours[2]}",
                    )
                row(name, split + 1, *cells, "yes" if sound else "no", f"{seconds:.0f}")
    print(f"\nMean gap closed: {fmean(closed):.0%}; least: {min(closed):.0%}. Largest size ratio: {max(ratios):.2f}.")
