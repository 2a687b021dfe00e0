"""One replica's metrics and health. The main loop writes them in bulk, and the endpoint's thread reads them."""

import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version

import msgspec
import numpy as np
from numpy.typing import ArrayLike
from prometheus_client import Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.utils import floatToGoString

from casewatch.settings import Settings
from casewatch.telemetry.series import COUNTERS, GAUGES, HISTOGRAMS
from casewatch.telemetry.tally import Key, Tally

_OTHER = "(other)"


class Histogram:
    def __init__(self, bounds: Sequence[float]) -> None:
        self.bounds = np.array(bounds)
        self.counts = np.zeros(len(bounds) + 1, np.int64)
        self.sum = 0.0

    def add(self, values: ArrayLike) -> None:
        numbers = np.array(values, np.float64, ndmin=1)
        self.counts += np.bincount(np.searchsorted(self.bounds, numbers), minlength=len(self.counts))
        self.sum += float(numbers.sum())

    @property
    def count(self) -> int:
        return int(self.counts.sum())

    def buckets(self) -> list[tuple[str, float]]:
        return list(zip(map(floatToGoString, [*self.bounds, np.inf]), self.counts.cumsum().tolist(), strict=True))


class Metrics:
    def __init__(self, settings: Settings) -> None:
        self.counts: Counter[Key] = Counter(dict.fromkeys(_starting_at_zero(), 0))
        self.histograms = {name: Histogram(series.buckets) for name, series in HISTOGRAMS.items()}
        self.gauges: Mapping[Key, float] = {}  # replaced whole
        self.ready = False
        self._settings = settings
        limits = msgspec.structs.asdict(settings.limits)
        self._constants: dict[Key, float] = {("build_info", version("casewatch")): 1}
        self._constants |= {("limit", name): value for name, value in limits.items() if value is not None}
        self._activities: set[str] = set()
        self._process = ProcessCollector(registry=None)
        self._lock = threading.Lock()
        self.beat()

    def beat(self) -> None:
        """The main loop is turning."""
        self._last_beat = time.monotonic()

    @property
    def healthy(self) -> bool:
        return time.monotonic() - self._last_beat < self._settings.metrics.stuck_after

    def count(self, *key: str) -> None:
        with self._lock:
            self.counts[key] += 1

    def observe(self, name: str, value: float) -> None:
        with self._lock:
            self.histograms[name].add(value)

    def committed(self, tally: Tally) -> None:
        """Only what has been committed is counted, so that the counts agree with the topics."""
        with self._lock:
            self.counts.update(tally.counts)
            for (activity, kind), count in tally.deviations.items():
                self.counts["deviations", self._label(activity), kind] += count
            for name, samples in tally.samples.items():
                self.histograms[name].add(np.concatenate(samples))
            self.counts["cases_scored",] = self.histograms["case_score"].count

    def _label(self, activity: str) -> str:
        if len(self._activities) < self._settings.metrics.activities:
            self._activities.add(activity)
        return activity if activity in self._activities else _OTHER

    def values(self) -> dict[Key, float]:
        """Every counter and gauge, as they are now."""
        with self._lock:
            return {**self.counts, **self.gauges, ("ready",): self.ready}

    def collect(self) -> list[Metric]:
        counters = {
            name: CounterMetricFamily(f"casewatch_{name}", series.help, labels=series.labels)
            for name, series in COUNTERS.items()
        }
        gauges = {
            name: GaugeMetricFamily(f"casewatch_{name}", series.help, labels=series.labels)
            for name, series in GAUGES.items()
        }
        families: list[Metric] = [*counters.values(), *gauges.values(), *self._process.collect()]
        with self._lock:
            for (name, *labels), count in self.counts.items():
                counters[name].add_metric(labels, count)
            for name, histogram in self.histograms.items():
                summary = HISTOGRAMS[name].help
                families.append(HistogramMetricFamily(f"casewatch_{name}", summary, histogram.buckets(), histogram.sum))
        for (name, *labels), value in {**self._constants, **self.gauges, ("ready",): self.ready}.items():
            gauges[name].add_metric(labels, float(value))
        return labelled([family for family in families if family.samples], pipeline=self._settings.name)


def labelled(families: list[Metric], **labels: str) -> list[Metric]:
    for family in families:
        family.samples = [sample._replace(labels=labels | sample.labels) for sample in family.samples]
    return families


def _starting_at_zero() -> Iterator[Key]:
    for name, series in COUNTERS.items():
        for values in series.known if series.labels else [()]:
            yield (name, values) if isinstance(values, str) else (name, *values)
