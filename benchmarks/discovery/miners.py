"""What the default rests on: each miner's time and model quality, at the daemon's effort."""

from benchmarks.discovery.logs import REAL_LOGS, discovery, held_out, timed, traces_in, warm_up
from benchmarks.tables import header, row
from casewatch.process.quality import measured

LARGE_LOGS = {"BPIC12": "logs/BPIC12.xes.gz", "BPIC15": "logs/BPIC15_1.xes.gz"}
MINERS = ("split", "sa", "csa")
WINDOW = 5000


def run() -> None:
    warm_up()
    header("Log", *(f"`{miner}`: cases that fit, CPU s" for miner in MINERS), "`csa` refresh, CPU s")
    for name, file in (REAL_LOGS | LARGE_LOGS).items():
        traces = traces_in(file)
        training, test = (traces.take(cases[:WINDOW]) for cases in held_out(len(traces), 0))
        cells = []
        for miner in MINERS:
            graph, seconds = timed(training, discovery(miner=miner, time_limit=30))
            judged = measured(graph.net, miner, test)
            failure = "out of time" if any("out of time" in note for note in graph.notes) else "unsound"
            result = f"{judged.fitting:.0%}" if graph.miner == miner else failure
            cells.append(f"{result}, {seconds:.1f}")
        row(name, *cells, f"{timed(training, discovery(), graph)[1]:.1f}")
