"""What the default rests on: each miner's time, model quality and detection, at the daemon's effort."""

from statistics import fmean

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.discovery.logs import (
    LABELLED_LOGS,
    REAL_LOGS,
    anomalous_in,
    discovery,
    events_in,
    f_score,
    header,
    held_out,
    row,
    timed,
    traces_in,
    warm_up,
)
from casewatch.discovery.mining import measured
from casewatch.offline.scoring import score_log

LARGE_LOGS = {"BPIC12": "logs/BPIC12.xes.gz", "BPIC15": "logs/BPIC15_1.xes.gz"}
MINERS = ("split", "sa", "csa")
WINDOW = 5000


def run() -> None:
    warm_up()
    header("Log", *(f"`{miner}`: F, CPU s" for miner in MINERS), "`csa` refresh, CPU s")
    for name, file in (REAL_LOGS | LARGE_LOGS).items():
        traces = traces_in(file)
        training, test = (traces.take(cases[:WINDOW]) for cases in held_out(len(traces), 0))
        cells = []
        for miner in MINERS:
            graph, seconds = timed(training, discovery(miner=miner, time_limit=30))
            judged = measured(graph.net, miner, test)
            failure = "out of time" if any("out of time" in note for note in graph.notes) else "unsound"
            result = f"{f_score(judged.fitness, judged.precision):.3f}" if graph.miner == miner else failure
            cells.append(f"{result}, {seconds:.1f}")
        row(name, *cells, f"{timed(training, discovery(), graph)[1]:.1f}")
    print()
    header("Miner", "F1 of the default verdict", "AUC of `bcd` alone", "Logs on which CSA stood in")
    for miner in MINERS:
        f1s, areas, replaced = [], [], 0
        for name in LABELLED_LOGS:
            scored = score_log(events_in(f"labelled/{name}.csv.gz"), discovery(miner=miner))
            truth = anomalous_in(name, scored.traces)
            flagged = np.array([verdict.anomalous for verdict in scored.verdicts])
            f1s.append(2 * (truth & flagged).sum() / (truth.sum() + flagged.sum()))
            areas.append(roc_auc_score(truth, [-verdict.bcd for verdict in scored.verdicts]))
            replaced += scored.model.graph.miner != miner
        row(f"`{miner}`", f"{fmean(f1s):.3f}", f"{fmean(areas):.3f}", f"{replaced} of {len(LABELLED_LOGS)}")
