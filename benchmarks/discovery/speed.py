"""Candidates evaluated in a CPU-second, by annealing and by pm4py's genetic miner, on the same cases."""

import io
import random
import time
from contextlib import redirect_stderr

import numpy as np
import pandas as pd
from pm4py.algo.discovery.genetic.variants import classic

from benchmarks.discovery.logs import REAL_LOGS, TABLE_1, discovery, traces_in, warm_up
from benchmarks.tables import header, row
from casewatch.cases.traces import Traces
from casewatch.process.miners.annealing.search import Generation
from casewatch.process.mining import mine

CASES, POPULATION = 300, 40


def genetic_rate(traces: Traces) -> float:
    """Of its tournament alone, which is where it evaluates a population."""
    names = pd.Series(traces.vocabulary.activities)
    frame = pd.DataFrame(
        {
            "case:concept:name": pd.Series(traces.case_ids).repeat(traces.lengths).to_numpy(),
            "concept:name": names[traces.activities].to_numpy(),
            "time:timestamp": pd.to_datetime(range(len(traces.activities)), unit="s", utc=True),
        }
    )
    random.seed(0)
    activities = tuple(frame["concept:name"].unique())
    with np.errstate(invalid="ignore"), redirect_stderr(io.StringIO()):
        population = classic.individuals(frame, POPULATION, activities)
    began = time.process_time()
    classic.tournament(population, frame, activities)
    return POPULATION / (time.process_time() - began)


def annealing_rate(traces: Traces) -> float:
    """Of the whole of mining, with its moves, its preparation and its conversion to a net."""
    history: list[Generation] = []
    began = time.process_time()
    mine(traces, discovery(effort=2), report=history.append)
    return history[-1].candidates / (time.process_time() - began)


def run() -> None:
    warm_up()
    header("Log", "Cases", "pm4py's genetic miner", "CSA", "Ratio")
    logs = [("Table 1", traces_in(TABLE_1))]
    for name, file in (("Table 1", TABLE_1), *REAL_LOGS.items()):
        traces = traces_in(file)
        logs.append((name, traces.take(np.sort(np.random.default_rng(0).permutation(len(traces))[:CASES]))))
    for name, traces in logs:
        theirs, ours = genetic_rate(traces), annealing_rate(traces)
        row(name, f"{len(traces):,}", f"{theirs:.1f}", f"{ours:,.0f}", f"{ours / theirs:,.0f}")
