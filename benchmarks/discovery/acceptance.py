"""How many unseen normal cases each miner's model allows, and how many faulty ones it refuses."""

import random
import signal
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.discovery.logs import (
    REAL_LOGS,
    cases_of,
    discovery,
    events_in,
    f_score,
    held_out,
    kinds_in,
    timed,
    traces_in,
    warm_up,
)
from benchmarks.discovery.trees import net_from, random_process, with_fault
from benchmarks.tables import header, row
from casewatch.offline.scoring import score_log
from casewatch.process.mining import THOROUGH_EFFORT
from casewatch.process.quality import measured
from casewatch.process.replay.replayer import FITS, Replayer
from casewatch.worker import Worker
from tests.support.cases import traces_from
from tests.support.nets import event_log

MINERS = ("CSA in `discover`", "CSA in the daemon", "Split Miner", "Inductive Miner", "with its filter at 0.2")
LABELLED = ("scenario1-10", "scenario2-10", "p2p-15", "medium-15", "gigantic-15")
FINES = {"Fines": "logs/Road_Traffic_Fine_Management_Process.xes.gz"}
FIRST_SEED = 100  # the miner was tuned on trees of the seeds below 20
_PATIENCE = 15  # CPU-seconds, for a peer to mine


@dataclass(frozen=True)
class Trial:
    training: list[list[str]]
    normal: list[list[str]]
    faulty: list[list[str]]


def labelled(name):
    traces = traces_in(f"{name}.csv.gz")
    cases, kinds = list(cases_of(traces)), kinds_in(name, traces)
    normal = [case for case, kind in zip(cases, kinds, strict=True) if kind == "normal"]
    seen = set(map(tuple, normal))
    faulty = [case for case, kind in zip(cases, kinds, strict=True) if kind != "attribute" and tuple(case) not in seen]
    if "scenario" in name:
        normal = list(cases_of(traces_in(f"{name[:-2]}00.csv.gz")))
    return Trial(cases, normal, faulty)


def of_tree(activities, seed):
    process = random_process(activities, seed)
    refused = ~fits(process.net, process.faulty)
    return Trial(process.training, process.fresh, [process.faulty[case] for case in np.flatnonzero(refused)])


def real(file):
    """A fault that gives a trace which the log has anyway is none."""
    traces, rng = traces_in(file), random.Random(0)
    training, test = (list(cases_of(traces.take(part))) for part in held_out(len(traces), 0))
    seen, names = set(map(tuple, training + test)), sorted(traces.vocabulary.activities)
    return Trial(training, test, [c for case in test if tuple(c := with_fault(case, names, rng)) not in seen])


def fits(net, cases):
    traces = traces_from(cases)
    return Replayer(net, traces.vocabulary, drawn=True).exits(traces) == FITS


def judged(net, trial, with_f):
    shares = [fits(net, trial.normal).mean(), 1 - fits(net, trial.faulty).mean()]
    graph = measured(net, "declared", traces_from(trial.normal)) if with_f else None
    return shares + ([f_score(graph.fitness, graph.precision)] if graph else [])


def by_peer(noise, trial, with_f):
    import pm4py

    log = event_log(trial.training)
    signal.setitimer(signal.ITIMER_PROF, _PATIENCE)  # it ends the worker's process
    try:
        if noise is None:
            net = pm4py.convert_to_petri_net(pm4py.discover_bpmn_split_miner(log))
        else:
            net = pm4py.discover_petri_net_inductive(log, noise_threshold=noise)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return judged(net_from(*net), trial, with_f)


def report(name, trials, worker, with_f=False):
    """Means over the trials. A peer's are over those that it finishes."""
    results, slowest = [[] for _ in MINERS], [0.0, 0.0]
    for trial in trials:
        for miner, effort in enumerate((THOROUGH_EFFORT, None)):
            graph, seconds = timed(traces_from(trial.training), discovery(**({"effort": effort} if effort else {})))
            results[miner].append(judged(graph.net, trial, with_f))
            slowest[miner] = max(slowest[miner], seconds)
        for miner, noise in enumerate((None, 0.0, 0.2), 2):
            worker.submit(by_peer, noise, trial, with_f, time_limit=40 * _PATIENCE)
            results[miner] += filter(None, [worker.wait().value])
    row(name, *(_cell(found, len(results[0])) for found in results), ", ".join(f"{s:.1f}" for s in slowest))


def _cell(found, trials):
    if not found:
        return "none in time"
    allows, refuses, *f = map(fmean, zip(*found, strict=True))
    finished = f", on {len(found)}" if len(found) < trials else ""
    return f"{allows:.1%} / {refuses:.1%}" + "".join(f" ({score:.2f})" for score in f) + finished


def bcd_area(name="labelled/scenario2-10"):
    scored = score_log(events_in(f"{name}.csv.gz"), discovery())
    faulty = ~np.isin(kinds_in(name, scored.traces), ("normal", "attribute"))
    return roc_auc_score(faulty, [-verdict.bcd for verdict in scored.verdicts])


def run():
    warm_up()
    header("Allows / refuses (alignment F)", *MINERS, "CSA's slowest, CPU s")
    with Worker() as worker:
        for name in (*(f"labelled/{name}" for name in LABELLED), "failures/purchases"):
            report(f"`{name.partition('/')[2]}`", [labelled(name)], worker)
        for name, file in (REAL_LOGS | FINES).items():
            report(name, [real(file)], worker, with_f=True)
        trees = (of_tree(10 + round(90 * n / 19), FIRST_SEED + n) for n in range(20))
        report("20 trees of 10 to 100 activities", trees, worker)
        report("3 trees of 150 to 250", (of_tree(150 + 50 * n, 2 * FIRST_SEED + n) for n in range(3)), worker)
    print(f"\nAUC of `bcd` alone on the control-flow faults of scenario2-10: {bcd_area():.3f}")
