"""The logs and settings that the parts share."""

import csv
import gzip
import os
from collections.abc import Iterable
from functools import cache

import numpy as np

from casewatch.arrays import Ints
from casewatch.cases.traces import Traces
from casewatch.cases.whole_log import traces_of
from casewatch.events.batch import EventBatch
from casewatch.events.files.reading import read_log
from casewatch.model.boundaries import Boundaries
from casewatch.process.mining import mine
from casewatch.process.net import ProcessGraph
from casewatch.settings import Settings, load_settings
from tests.support.data import DATA

TABLE_1 = "logs/table-1.csv"
REAL_LOGS = {
    "Sepsis": "logs/Sepsis.xes.gz",
    "Helpdesk": "logs/Helpdesk.xes.gz",
    "BPIC13 closed": "logs/BPIC13_closed_problems.xes.gz",
    "Prepaid": "logs/BPIC20_PrepaidTravelCost.xes.gz",
    "Receipt": "logs/Receipt.xes.gz",
}
LABELLED_LOGS = ("sepsis-30", "bpic13closed-30", "prepaid-10", "p2p-35")


@cache
def events_in(name: str) -> EventBatch:
    return read_log(DATA / name, Settings()).events


def traces_in(name: str) -> Traces:
    traces = traces_of(events_in(name), Settings())
    return Boundaries.of(traces).settle(traces)


def kinds_in(name: str, traces: Traces) -> list[str]:
    with gzip.open(DATA / f"{name}.labels.csv.gz", "rt") as file:
        kinds = {row["case_id"]: row["kind"] for row in csv.DictReader(file)}
    return [kinds[case_id].lower() for case_id in traces.case_ids]


def held_out(cases: int, seed: int) -> tuple[Ints, Ints]:
    """70% to learn from, and 30% to judge by."""
    order = np.random.default_rng(seed).permutation(cases)
    return np.sort(order[: cases * 7 // 10]), np.sort(order[cases * 7 // 10 :])


def discovery(**options: object) -> Settings:
    """With a time limit that a busy machine does not reach, so that only the counted work ends a search."""
    return load_settings(
        assignments=[(f"discovery.{k}", value) for k, value in ({"time_limit": 900} | options).items()]
    )


def timed(traces: Traces, settings: Settings, previous: ProcessGraph | None = None) -> tuple[ProcessGraph, float]:
    """The graph, and the CPU-seconds of this process and its children."""
    before = sum(os.times()[:4])
    graph = mine(traces, settings, previous)
    return graph, sum(os.times()[:4]) - before


def warm_up() -> None:
    """Compile or load the kernels."""
    mine(traces_in(TABLE_1), discovery(effort=0.001))


def f_score(fitness: float, precision: float) -> float:
    return 2 * fitness * precision / (fitness + precision or 1)


def cases_of(traces: Traces) -> Iterable[list[str]]:
    return map(traces.names, range(len(traces)))
