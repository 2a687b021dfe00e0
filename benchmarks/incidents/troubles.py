"""Troubles among ten orders a second, from a cold start with default settings."""

import csv
import gzip
import os
import time
import uuid
from functools import partial
from typing import NamedTuple

from benchmarks.tables import header, row
from casewatch.events.files.reading import read_log
from casewatch.events.rows import in_time_order
from casewatch.settings import Settings
from casewatch.simulation.orders import Trouble, order_events
from tests.support.data import DATA
from tests.support.incidents import replayed, seconds_of, two_replicas

START, SECONDS = 900, 1500
SEEDS = (11, 12)
SPEED = 20  # on Kafka, times the pace of the timestamps


class Trial(NamedTuple):
    name: str
    make: object  # given a seed: the events, and each case's kind
    starts: tuple = (START,)
    cause: tuple | None = None
    seeds: tuple = SEEDS


def simulated(*troubles):
    def make(seed):
        events, labels = order_events(SECONDS, troubles, seed)
        return events, {label.case_id: label.kind for label in labels}

    return make


def public(name, _seed):
    with gzip.open(DATA / "failures" / f"{name}.labels.csv.gz", "rt") as lines:
        kinds = {label["case_id"]: label["kind"] for label in csv.DictReader(lines)}
    return in_time_order(read_log(DATA / "failures" / f"{name}.csv.gz", Settings()).events), kinds


def trials():
    beta = ("app", "beta")
    if DATA.is_dir():
        yield Trial("`orders-bug`", partial(public, "orders-bug"), cause=beta, seeds=(0,))
        yield Trial("`orders-outage`", partial(public, "orders-outage"), (START, START + 540), seeds=(0,))
    for share in (0.03, 0.08, 0.5):
        yield Trial(f"Bug at {share:.0%}", simulated(Trouble("bug", START, size=share)), cause=beta)
    yield Trial("Two outages", simulated(Trouble("outage", START, 120, every=330)), (START, START + 330))
    yield Trial("Declines at one provider", simulated(Trouble("declines", START)), cause=("provider", "birch"))
    yield Trial("A step twice as slow", simulated(Trouble("slow", START)))
    yield Trial("Traffic halves", simulated(Trouble("quiet", START)))


def measure(trial, events, kinds, found):
    opened, origin = found.incidents(), events.times[0] / 1e6
    delays = [seconds_of(alert) - origin - start for alert, start in zip(opened, trial.starts, strict=False)]
    causes = [[(each["field"], each["value"]) for each in alert["data"]["causes"][:1]] for alert in opened]
    faulty = [case for case, kind in kinds.items() if kind.startswith(("bug", "outage"))]
    return (
        len(opened),
        len(found.incidents("resolved")),
        max(delays, default=float("inf")),
        bool(causes) and all(first == ([trial.cause] if trial.cause else []) for first in causes),
        sum(found.verdicts[case]["anomalous"] for case in faulty) / len(faulty) if faulty else None,
        sum(seconds_of(alert) >= origin + START for alert in found.alerts),
    )


def table(run, most_seeds):
    header("Trouble", "Opened", "Resolved", "Opens within", "First cause right", "Stay anomalous", "Alert records")
    for trial in trials():
        runs = []
        for seed in trial.seeds[:most_seeds]:
            events, kinds = trial.make(seed)
            runs.append(measure(trial, events, kinds, run(events)))
        opened, resolved, delays, right, anomalous, records = zip(*runs, strict=True)
        counts = ("/".join(map(str, each)) for each in (opened, resolved))
        kept = "" if anomalous[0] is None else f"{min(anomalous):.1%}"
        row(trial.name, *counts, f"{max(delays):.0f} s", f"{sum(right)} of {len(right)}", kept, max(records))


def in_replay():
    table(replayed, len(SEEDS))


def on_kafka():
    """CASEWATCH_TEST_BOOTSTRAP names the broker."""

    def speed(pipeline):
        """Discovery takes real seconds, which must not pass for minutes of the stream."""
        return SPEED if all(one.metric("model_training_cases") for one in pipeline.replicas) else 1

    def run(events):
        with two_replicas(os.environ["CASEWATCH_TEST_BOOTSTRAP"], f"incidents-{uuid.uuid4().hex[:8]}") as pipeline:
            history = int(events.times.searchsorted(events.times[0] + 400_000_000))
            pipeline.send(events.slice(0, history))
            pipeline.send(events.slice(history, len(events)), partial(speed, pipeline))
            pipeline.wait_for(
                lambda: sum(one.metric("events_total") for one in pipeline.replicas) == len(events), "all"
            )
            pipeline.wait_for(lambda: not any(one.metric("open_cases") for one in pipeline.replicas), "the closings")
            time.sleep(3)
            return pipeline.published()

    table(run, 1)
