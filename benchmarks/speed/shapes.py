"""The streams that are timed. The simulator cannot vary steps, activities, attributes or open cases, so
those shapes come from a made-up process, without event ids.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from casewatch.events.batch import EventBatch
from casewatch.events.files.reading import read_log
from casewatch.events.rows import concatenate, in_time_order, take
from casewatch.settings import Settings
from casewatch.simulation.injection import inject
from casewatch.simulation.simulator import START, simulate
from tests.support.data import DATA

GAP_SECONDS = 600
_WEEK = 7 * 86_400 * 10**6


@dataclass(frozen=True)
class Shape:
    name: str
    anomaly_rate: float = 0.05
    partitions: int = 1
    end_markers: bool = True
    # With none of these set, the events are the simulator's insurance claims.
    steps: int = 0
    activities: int = 0
    attributes: int | None = None
    open_cases: int = 0
    volume: float = 1  # events, as a multiple of the run's

    def events(self, count, seed):
        if self.steps or self.activities or self.attributes is not None or self.open_cases:
            return _generic(self, count, seed)
        cases = count // 8
        options = {"end_markers": self.end_markers, "event_ids": True, "cases_per_day": max(cases / 365, 20)}
        return simulate(cases, self.anomaly_rate, seed, **options)[0]

    def training(self):
        """Other cases of the same process, for the model that the daemon starts with."""
        return replace(self, open_cases=min(self.open_cases, 200)).events(max(40_000, 150 * self.steps), seed=1)


@dataclass(frozen=True)
class RepeatedLog:
    """A log again and again with new case ids. Each copy begins whole weeks later, once the one before has ended."""

    name: str
    path: str
    partitions: int = 1

    def events(self, count, seed):
        log = _log_in(self.path)
        period = (int(np.ptp(log.times)) // _WEEK + 1) * _WEEK
        copies = [
            replace(
                log,
                case_ids=[f"{case_id}-{copy}" for case_id in log.case_ids],
                times=log.times + copy * period,
                event_ids=log.event_ids and [event_id and f"{event_id}-{copy}" for event_id in log.event_ids],
            )
            for copy in range(-(-count // len(log)))
        ]
        return concatenate(copies).slice(0, count)

    def training(self):
        return _log_in(self.path)


class TroubledClaims:
    """From the middle of the stream on, every other claim skips its acceptance."""

    partitions = 1

    def events(self, count, seed):
        events = CLAIMS.events(count, seed)
        accepting = np.flatnonzero(np.array(events.activities) == "case acceptance")
        return take(events, np.delete(np.arange(len(events)), accepting[accepting > len(events) // 2][::2]))

    def training(self):
        return CLAIMS.training()


@lru_cache(1)
def _log_in(path):
    return in_time_order(read_log(DATA / path, Settings()).events)


REAL_LOGS = [
    RepeatedLog("Sepsis", "logs/Sepsis.xes.gz"),
    RepeatedLog("Helpdesk", "logs/Helpdesk.xes.gz"),
    RepeatedLog("BPIC13 closed", "logs/BPIC13_closed_problems.xes.gz"),
    RepeatedLog("Prepaid", "logs/BPIC20_PrepaidTravelCost.xes.gz"),
    RepeatedLog("Receipt", "logs/Receipt.xes.gz"),
    RepeatedLog("BPIC12", "logs/BPIC12.xes.gz"),
    RepeatedLog("BPIC15_1", "logs/BPIC15_1.xes.gz"),
    RepeatedLog("Road fines", "logs/Road_Traffic_Fine_Management_Process.xes.gz"),
    RepeatedLog("HDFS", "failures/hdfs.csv.gz"),
]
PARALLEL = RepeatedLog("scenario2-10", "labelled/scenario2-10.csv.gz")
CLAIMS = Shape("Insurance claims")
SHAPES = [
    CLAIMS,
    Shape("3-step cases", steps=3),
    Shape("1,000-step cases", steps=1000, open_cases=100),
    Shape("10 activities", activities=10),
    Shape("400 activities", activities=400),
    Shape("No attributes", attributes=0),
    Shape("20 attributes", attributes=20, volume=0.5),
    Shape("100 open cases", open_cases=100),
    Shape("A million open cases", open_cases=1_000_000, volume=2),
    Shape("64 partitions", partitions=64),
    Shape("1% anomalies", anomaly_rate=0.01),
    Shape("45% anomalies", anomaly_rate=0.45),
    Shape("No end markers", end_markers=False),
]


def _generic(shape, count, seed):
    """A process in which each activity has two successors, and a few usual values of each attribute."""
    steps, activities = shape.steps or 8, shape.activities or 20
    cases, open_cases = max(count // steps, 1), shape.open_cases or 5000
    process, chance = np.random.default_rng(0), np.random.default_rng(seed)
    successors = np.stack((process.permutation(activities), process.permutation(activities)), axis=1)
    walk = np.empty((cases, steps), np.int64)
    walk[:, 0] = chance.integers(0, max(activities // 10, 1), cases)
    for step in range(1, steps):
        walk[:, step] = successors[walk[:, step - 1], (chance.random(cases) < 0.3).astype(int)]
    walk[:, -1] = activities
    begins = np.arange(cases) * (steps - 1) * GAP_SECONDS / open_cases
    seconds = begins[:, None] + np.cumsum(chance.uniform(0.5, 1.5, walk.shape), axis=1) * GAP_SECONDS
    walk = walk.ravel()

    def named(prefix, codes):
        return np.array([f"{prefix}-{code:04}" for code in range(codes.max() + 1)], object)[codes].tolist()

    attributes = {
        f"attribute_{field}": np.round(chance.lognormal(5, 0.5, len(walk)), 2).tolist()
        if field % 4 == 3
        else named("value", (walk * (field + 1) + chance.integers(0, 3, len(walk))) % 50)
        for field in range(4 if shape.attributes is None else shape.attributes)
    }
    ends = (walk == activities) & shape.end_markers
    times = START + (seconds.ravel() * 1000).astype(np.int64) * 1000
    case_ids = named("case", np.repeat(np.arange(cases), steps))
    events = in_time_order(EventBatch(case_ids, named("activity", walk), times, ends, attributes))
    return inject(events, shape.anomaly_rate, seed)[0]
