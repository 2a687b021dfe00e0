"""What the page is given to show."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import median_low

import msgspec

from casewatch.verdicts.records import Alert, Verdict
from casewatch.web.traffic import TrafficMap, traffic_maps

SCORE_BINS = 20


class Overview(msgspec.Struct):
    """Of a set of closed cases."""

    cases: int
    scored: int
    anomalous: int
    suppressed: int
    median_duration: int | None  # milliseconds
    model: str | None
    normal_scores: list[int]  # cases in each bin
    anomalous_scores: list[int]


class View(msgspec.Struct, kw_only=True):
    title: str
    timezone: str
    overview: Overview
    maps: list[TrafficMap] | None  # from the simplest to the fullest. None: the page has them already
    alerts: list[Alert]  # the oldest first
    kept: int  # of these and the earlier alerts, the page keeps the newest so many
    cursor: str = ""  # what to ask for next
    problem: str | None = None
    tallies: list[tuple[str, str, int]] | None = None  # kind, activity and cases, when `alerts` holds only some


def overview_of(verdicts: Sequence[Verdict]) -> Overview:
    bins = Counter(
        (verdict.anomalous, min(int(verdict.score * SCORE_BINS), SCORE_BINS - 1))
        for verdict in verdicts
        if verdict.score is not None
    )
    normal, anomalous = ([bins[flag, at] for at in range(SCORE_BINS)] for flag in (False, True))
    return Overview(
        cases=len(verdicts),
        scored=bins.total(),
        anomalous=sum(anomalous),
        suppressed=sum(verdict.suppressed for verdict in verdicts),
        median_duration=median_low(verdict.ended - verdict.started for verdict in verdicts) if verdicts else None,
        model=verdicts[-1].model if verdicts else None,
        normal_scores=normal,
        anomalous_scores=anomalous,
    )


def maps_of(verdicts: Iterable[Verdict]) -> list[TrafficMap]:
    return traffic_maps(Counter(tuple(verdict.trace) for verdict in verdicts))
