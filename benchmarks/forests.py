"""What the forests add to the default verdict on the labelled logs, and what they cost in time.

python -m benchmarks.forests [score] [replay] [speed]

The commands run in this process, to see each case's log-odds before the forests add their term.
"""

import sys
import time
from collections import defaultdict
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
from sklearn.metrics import f1_score

from benchmarks.accuracy.measures import FAMILIES, best_f1, logs_of, run
from benchmarks.tables import print_table
from casewatch.cases.whole_log import traces_of
from casewatch.detectors.forests import Forests
from casewatch.detectors.learning import learn_detectors
from casewatch.incidents.drift import DriftMonitor
from casewatch.settings import Settings
from casewatch.simulation.simulator import simulate
from tests.support.measures import made_up_measures, part_of
from tests.support.orders import closing_order


def verdicts_of(command: str, log: Path) -> tuple[dict[str, dict], dict[str, float]]:
    """Each case's last verdict, and its log-odds without the forests."""
    decide, before = Forests.decide, {}

    def noting(forests, measures, log_odds):
        before.update(zip(measures.traces.case_ids, log_odds.tolist(), strict=True))
        return decide(forests, measures, log_odds)

    with mock.patch.object(Forests, "decide", noting):
        return run(command, log)[0], before


def accuracy(command: str) -> None:
    """`replay` is measured on the later half of the cases, at the rates 5% to 15%."""
    found: dict[tuple[str, str], list[float]] = defaultdict(list)
    for family in FAMILIES:
        for log in logs_of(family, (5, 10, 15) if command == "replay" else range(100)):
            labels = pl.read_csv(str(log).replace(".csv", ".labels.csv"), infer_schema=False)
            labels = labels[len(labels) // 2 :] if command == "replay" else labels
            truth = (labels["kind"] != "normal").to_numpy()
            verdicts, before = (list(map(part.__getitem__, labels["case_id"])) for part in verdicts_of(command, log))
            after = [verdict["score"] for verdict in verdicts], [verdict["anomalous"] for verdict in verdicts]
            for name, (scores, flagged) in (("without", (before, np.array(before) > 0)), ("with", after)):
                found[f"F1 at the best threshold, {name} forests", family].append(best_f1(np.array(scores), truth))
                found[f"F1 at the default threshold, {name} forests", family].append(f1_score(truth, flagged))
    measures = sorted({measure for measure, _ in found})
    rows = [[measure, *(f"{np.mean(found[measure, family]):.3f}" for family in FAMILIES)] for measure in measures]
    print_table([f"`{command}`", *FAMILIES], rows)


def speed() -> None:
    settings, measures, rows = Settings(), made_up_measures(100_000), []
    tables = learn_detectors(measures, settings)
    claims = closing_order(simulate(150_000)[0])
    for size in (10, 1000):
        batches = [part_of(measures, start, start + size) for start in range(0, min(100_000, 2000 * size), size)]
        for name, online in (("Half-space trees", True), ("Isolation forest", False)):
            forests = Forests(settings, online)
            forests.adopt(tables)
            forests.decide(measures, measures.log_odds)  # compiles, and warms the trees
            started = time.process_time()
            for batch in batches:
                forests.decide(batch, batch.log_odds)
            rows.append([name, f"{size:,}", f"{(time.process_time() - started) * 1e6 / (len(batches) * size):.2f}"])
        DriftMonitor(settings).observe(traces_of(simulate(100)[0], settings))
        monitor, closings = DriftMonitor(settings), map(claims.take, np.arange(len(claims)).reshape(-1, size))
        closed = list(closings)
        started = time.process_time()
        for traces in closed:
            monitor.observe(traces)
        rows.append(["Drift", f"{size:,}", f"{(time.process_time() - started) * 1e6 / len(claims):.2f}"])
    print_table(["Part", "Cases a call", "CPU µs a case"], sorted(rows, key=lambda row: row[0]))


if __name__ == "__main__":
    for part in sys.argv[1:] or ["score", "replay", "speed"]:
        speed() if part == "speed" else accuracy(part)
