"""What the page is given to show."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import median_low
from typing import Literal

import msgspec

from casewatch.checks.declared.tables import Compliance
from casewatch.incidents.common import CommonDeviation
from casewatch.kafka.questions import KnownIncident
from casewatch.verdicts.records import Alert, Verdict
from casewatch.verdicts.triage import Answer
from casewatch.web.traffic import TrafficMap, traffic_maps

SCORE_BINS = 20

Access = Literal["open", "token", "read-only"]  # to answering


class Overview(msgspec.Struct):
    """Of a set of closed cases."""

    cases: int
    scored: int
    anomalous: int  # without the suppressed
    suppressed: int
    median_duration: int | None  # milliseconds
    scores: dict[str, list[int]]  # the normal, suppressed and anomalous cases in each bin


class Refusals(msgspec.Struct):
    cause: str
    count: int
    reason: str | None  # of the latest


class Status(msgspec.Struct, kw_only=True):
    """Of the replicas that have just replied. Counts are since each of them started."""

    replicas: int
    unheard: int | None  # partitions that none of them is scoring; None without any reply
    events: int
    filtered: int
    open_cases: int
    closed_cases: int
    lag: int
    refusals: list[Refusals]
    model: str | None
    version: int
    warmup_cases: int | None  # that the first learned model waits for, while it does
    silent: bool
    controls: list[Compliance]
    unmatched: list[str]
    incidents: list[KnownIncident]


class Findings(msgspec.Struct):
    """Of a whole log."""

    model: str
    tallies: list[tuple[str, str, int]]  # kind, step and anomalous cases, since `alerts` may hold only some
    patterns: list[CommonDeviation]
    controls: list[Compliance]
    unmatched: list[str]
    caveats: list[str]


class View(msgspec.Struct, kw_only=True):
    title: str
    timezone: str
    overview: Overview
    maps: list[TrafficMap] | None  # from the simplest to the fullest. None: the page has them already
    alerts: list[Alert]  # the oldest first
    kept: int  # of these and the earlier alerts, the page keeps the newest so many
    findings: Findings | None = None  # a report's
    # The rest are the live page's.
    status: Status | None = None
    answers: list[Answer] = []  # to the alerts that it keeps
    alerts_age: float = 0  # seconds since they were read. A busy topic is read less often
    access: Access = "read-only"
    cursor: str = ""  # what to ask for next
    problem: str | None = None


def overview_of(verdicts: Sequence[Verdict]) -> Overview:
    bins = Counter(
        (_outcome(verdict), min(int(verdict.score * SCORE_BINS), SCORE_BINS - 1))
        for verdict in verdicts
        if verdict.score is not None
    )
    scores = {name: [bins[name, at] for at in range(SCORE_BINS)] for name in ("normal", "suppressed", "anomalous")}
    return Overview(
        cases=len(verdicts),
        scored=bins.total(),
        anomalous=sum(scores["anomalous"]),
        suppressed=sum(scores["suppressed"]),
        median_duration=median_low(verdict.ended - verdict.started for verdict in verdicts) if verdicts else None,
        scores=scores,
    )


def maps_of(verdicts: Iterable[Verdict]) -> list[TrafficMap]:
    return traffic_maps(Counter(tuple(verdict.trace) for verdict in verdicts))


def _outcome(verdict: Verdict) -> str:
    return "normal" if not verdict.anomalous else "suppressed" if verdict.suppressed else "anomalous"
