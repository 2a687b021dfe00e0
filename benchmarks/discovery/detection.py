"""How much the miner matters to detection."""

from statistics import fmean

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.discovery.logs import anomalous_in, discovery, events_in
from benchmarks.discovery.miners import MINERS
from benchmarks.tables import header, row
from casewatch.offline.scoring import score_log

LOGS = ("sepsis-05", "p2p-05", "paper-05", "scenario1-10")


def run() -> None:
    header("Miner", "F1 of the default verdict", "AUC of `bcd` alone", "Logs on which CSA stood in")
    for miner in MINERS:
        f1s, areas, replaced = [], [], 0
        for name in LOGS:
            scored = score_log(events_in(f"labelled/{name}.csv.gz"), discovery(miner=miner))
            truth = anomalous_in(name, scored.traces)
            flagged = np.array([verdict.anomalous for verdict in scored.verdicts])
            f1s.append(2 * (truth & flagged).sum() / (truth.sum() + flagged.sum()))
            areas.append(roc_auc_score(truth, [-verdict.bcd for verdict in scored.verdicts]))
            replaced += scored.model.graph.miner != miner
        row(f"`{miner}`", f"{fmean(f1s):.3f}", f"{fmean(areas):.3f}", f"{replaced} of {len(LOGS)}")
