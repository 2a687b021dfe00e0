"""The periodic record on NAME.metrics, for those who have no Prometheus."""

from collections import Counter
from datetime import UTC, datetime

import msgspec

from casewatch.telemetry.metrics import Metrics
from casewatch.telemetry.tally import Key

_MEANS = ("score", "bcd", "acd", "icd")


class Summary(msgspec.Struct, kw_only=True):
    """Counts and means cover `since` to `time`, on one replica. The other numbers hold at `time`."""

    pipeline: str
    replica: str
    since: datetime
    time: datetime
    events: int
    duplicates: int
    dead_letters: int
    cases_closed: int
    cases_anomalous: int
    alerts: dict[str, int]
    means: dict[str, float | None]
    open_cases: int
    lag: int
    partitions: int
    model: str | None


class Summaries:
    def __init__(self, metrics: Metrics, pipeline: str, replica: str) -> None:
        self._metrics, self._pipeline, self._replica = metrics, pipeline, replica
        self._since = datetime.now(UTC)
        self._counts: Counter[Key] = Counter()
        self._sums = dict.fromkeys(_MEANS, (0.0, 0))

    def next(self, model: str | None) -> Summary:
        metrics, now = self._metrics, datetime.now(UTC)
        totals: Counter[str] = Counter()
        alerts: Counter[str] = Counter()
        for (name, *labels), count in (metrics.counts - self._counts).items():
            totals[name] += count
            if name == "alerts":
                alerts[labels[0]] += count
        since, self._since, self._counts = self._since, now, metrics.counts.copy()
        return Summary(
            pipeline=self._pipeline,
            replica=self._replica,
            since=since,
            time=now,
            events=totals["events"],
            duplicates=totals["duplicate_events"],
            dead_letters=totals["dead_letters"],
            cases_closed=totals["cases_closed"],
            cases_anomalous=totals["cases_anomalous"],
            alerts=alerts,
            means={name: self._mean(name) for name in _MEANS},
            open_cases=int(metrics.gauges.get(("open_cases",), 0)),
            lag=int(metrics.gauges.get(("lag_messages",), 0)),
            partitions=int(metrics.gauges.get(("partitions_owned",), 0)),
            model=model,
        )

    def _mean(self, name: str) -> float | None:
        histogram = self._metrics.histograms[f"case_{name}"]
        total_before, count_before = self._sums[name]
        total, count = self._sums[name] = histogram.sum, histogram.count
        return round((total - total_before) / (count - count_before), 6) if count > count_before else None
