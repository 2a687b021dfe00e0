"""Whether removing the cases that `score` flags improves the mined model, judged on held-out normal cases."""

import numpy as np

from benchmarks.discovery.logs import LABELLED_LOGS, discovery, events_in, f_score, held_out, kinds_in, traces_in
from benchmarks.tables import header, row
from casewatch.cases.traces import Traces
from casewatch.events.rows import take
from casewatch.offline.scoring import score_log
from casewatch.process.mining import mine
from casewatch.process.quality import measured


def _judged(miner: str, training: Traces, test: Traces) -> str:
    graph = mine(training, discovery(miner=miner))
    if graph.miner != miner:
        return "unsound"
    judged = measured(graph.net, miner, test)
    return f"{f_score(judged.fitness, judged.precision):.3f} ({graph.size})"


def run() -> None:
    header("Log", "Removed", "Split Miner: F (size)", "after removal", "CSA", "after removal")
    for name in LABELLED_LOGS:
        file = f"labelled/{name}.csv.gz"
        events, traces = events_in(file), traces_in(file)
        learned, judged = held_out(len(traces), 0)
        test = traces.take(judged[np.array(kinds_in(f"labelled/{name}", traces))[judged] == "normal"])
        case_ids = {traces.case_ids[case] for case in learned}
        scored = score_log(take(events, np.flatnonzero([case in case_ids for case in events.case_ids])), discovery())
        flagged = np.array([verdict.anomalous for verdict in scored.verdicts])
        logs = scored.traces, scored.traces.take(~flagged)
        row(name, f"{flagged.mean():.0%}", *(_judged(miner, log, test) for miner in ("split", "csa") for log in logs))
