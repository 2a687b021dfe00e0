"""A seeded stream of insurance claims, with labelled anomalies."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, count
from random import Random
from typing import Any

import numpy as np

from casewatch.arrays import Bools, Ints, Records
from casewatch.checks.timing.calendar import DAY
from casewatch.events.batch import EventBatch
from casewatch.simulation import claims
from casewatch.simulation.anomalies import alter
from casewatch.simulation.labels import NORMAL, OUT_OF_HOURS, STALL, Label
from casewatch.simulation.scheduling import NOWHERE, schedule

START = 1_767_571_200_000_000  # Monday 2026-01-05, 00:00 UTC
_CASES_A_DAY = 20
_LONGEST_LOG_DAYS = 2_000
_BLOCK_CASES = 2_000  # drawn at a time, or a week's if that is more
_EVENT = np.dtype(
    [("time", "i8"), ("case", "O"), ("amount", "f8")]
    + [(name, "i1") for name in ("position", "activity", "user", "resource", "channel")]
    + [("end", "?")]
)


@dataclass(frozen=True, slots=True)
class Scenario:
    """The three rates are shares of cases. A case has at most one anomaly."""

    anomaly_rate: float = 0.05  # the six kinds together
    seed: int = 0
    out_of_hours_rate: float = 0.0
    stall_rate: float = 0.0
    end_markers: bool = True
    event_ids: bool = False
    cases_per_day: float | None = None  # unset: 20, or as many as keep a log within 2,000 days
    start: int = START  # microseconds since 1970
    prefix: str = "claim-"  # of case ids


def simulate(cases: int, anomaly_rate: float = 0.05, seed: int = 0, **options: Any) -> tuple[EventBatch, list[Label]]:
    """Whole cases in time order, and a label for each. The options are the other fields of `Scenario`."""
    scenario = Scenario(anomaly_rate, seed, **options)
    blocks = list(_blocks(scenario, cases))
    events = np.concatenate([np.zeros(0, _EVENT), *(events for events, _ in blocks)])
    return _batch(events, scenario), list(chain.from_iterable(labels for _, labels in blocks))


def endless(scenario: Scenario, batch_events: int = 2_000) -> Iterator[EventBatch]:
    """Batches in time order, for ever."""
    for events, _ in _blocks(scenario, None):
        for first in range(0, len(events), batch_events):
            yield _batch(events[first : first + batch_events], scenario)


def _blocks(scenario: Scenario, cases: int | None) -> Iterator[tuple[Records, list[Label]]]:
    """The events up to the arrival of each block's last case, and that block's labels."""
    random, edits = np.random.default_rng(scenario.seed), Random(scenario.seed)
    per_day = scenario.cases_per_day or max(_CASES_A_DAY, (cases or 0) / _LONGEST_LOG_DAYS)
    size = max(_BLOCK_CASES, min(round(7 * per_day), 100 * _BLOCK_CASES))
    clock, pending = scenario.start, np.zeros(0, _EVENT)
    for first in count(0, size) if cases is None else range(0, cases, size):
        stop = first + size if cases is None else min(first + size, cases)
        starts = clock + np.cumsum(random.exponential(DAY / per_day, stop - first)).astype(np.int64)
        case_ids = [f"{scenario.prefix}{number:07}" for number in range(first, stop)]
        events, labels = _claims(case_ids, starts, scenario, random, edits)
        pending, clock = np.concatenate((pending, events)), int(starts[-1])
        pending = pending[np.argsort(pending["time"], kind="stable")]
        due = len(pending) if stop == cases else np.searchsorted(pending["time"], clock)
        yield pending[:due], labels
        pending = pending[due:]


def _claims(
    case_ids: list[str], starts: Ints, scenario: Scenario, random: np.random.Generator, edits: Random
) -> tuple[Records, list[Label]]:
    altered = alter(claims.draw_cases(case_ids, random), scenario.anomaly_rate, edits)
    cases, labels = altered.cases, altered.labels
    lengths = np.diff(cases.offsets)
    # Among the cases that are still normal, so that each rate is a share of all cases.
    lots = np.where([label.kind == NORMAL for label in labels], random.random(len(labels)), np.inf)
    lots *= max(1 - scenario.anomaly_rate, 1e-9)
    stalled = lots < scenario.stall_rate
    off_hours = ~stalled & (lots < scenario.stall_rate + scenario.out_of_hours_rate)
    positions = random.integers(1, lengths)

    def labelled(chosen: Bools, kind: str) -> Ints:
        for case, position in zip(np.flatnonzero(chosen).tolist(), positions[chosen].tolist(), strict=True):
            labels[case] = Label(case_ids[case], kind, (position,), position)
        return np.where(chosen, positions, NOWHERE)

    times = schedule(cases, starts, labelled(stalled, STALL), labelled(off_hours, OUT_OF_HOURS), random)
    events = np.zeros(len(times), _EVENT)
    events["time"] = times - times % 1000
    events["case"] = np.repeat(np.array(case_ids, object), lengths)
    events["amount"] = np.repeat(np.round(200 * 50 ** random.beta(2, 2, len(labels)), 2), lengths)
    events["channel"] = np.repeat(random.integers(len(claims.CHANNELS), size=len(labels)), lengths)
    events["position"] = np.arange(len(times)) - np.repeat(cases.offsets[:-1], lengths)
    events["activity"] = cases.activities
    events["user"], events["resource"] = cases.values.T
    events["end"][cases.offsets[1:] - 1] = scenario.end_markers
    return events, labels


def _batch(events: Records, scenario: Scenario) -> EventBatch:
    case_ids = events["case"].tolist()
    positions = events["position"].tolist()
    return EventBatch(
        case_ids,
        claims.ACTIVITIES[events["activity"]].tolist(),
        events["time"].copy(),
        events["end"].copy(),
        {
            "user": claims.USERS[events["user"]].tolist(),
            "resource": claims.RESOURCES[events["resource"]].tolist(),
            "amount": events["amount"].tolist(),
            "channel": claims.CHANNELS[events["channel"]].tolist(),
        },
        [f"{case_id}.{at}" for case_id, at in zip(case_ids, positions, strict=True)] if scenario.event_ids else None,
    )
