"""The signals of a pipeline by name: it codes the reports for them, and reads them back as symptoms."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from casewatch.arrays import Floats, Ints, Record, Records, Singles
from casewatch.cases.vocabulary import codes_in, index_of
from casewatch.incidents import rates, signals
from casewatch.incidents.arrivals import SLOTS
from casewatch.incidents.board import START, Aspect, Place, Symptom
from casewatch.incidents.likelihood import RAREST
from casewatch.incidents.reports import PAST, Hit, Report
from casewatch.incidents.signals import ALARMED, CALM, DEVIATION, FEWER, NONE, OUTCOME, SLOWER, WAITING
from casewatch.verdicts.records import IncidentKind

_MOST_SIGNALS, _MOST_NAMES, _MOST_PATTERNS = 16_384, 32_768, 32
_WAITS_OF_AGE, _LONG_LIVED = 5, 0.01  # only this share of cases may have had a wait of over a fifth of the stream
_KINDS: tuple[tuple[IncidentKind, Aspect], ...] = (
    ("deviation", "next"),
    ("waiting", "wait"),
    ("outcome", "next"),
    ("slower", "wait"),
    ("faster", "haste"),
    ("fewer-arrivals", "fewer"),
    ("more-arrivals", "more"),
)

Name = str | Place  # an activity, or where cases deviate


class StoredDetector(msgspec.Struct):
    names: list[Name]
    counters: Records
    signals: Records
    steps: Records
    patterns: Records
    slots: Singles
    records: Floats


class Rows(NamedTuple):
    rows: Records
    hits: dict[int, Hit]  # by row


class Detector:
    def __init__(self, trusts_model: bool, stored: StoredDetector | None = None) -> None:
        """`trusts_model`: it was given, so what it finds is unusual from the first case."""
        self._names: list[Name] = stored.names if stored else [START]
        self._index = index_of(self._names)
        self.tables = signals.Tables(
            np.zeros(1, signals.COUNTERS),
            np.zeros(_MOST_SIGNALS, signals.SIGNAL),
            np.zeros(0, signals.NAME),
            np.zeros(_MOST_PATTERNS, signals.PATTERN),
            np.full((_MOST_PATTERNS, SLOTS), NONE, np.float32),
            np.zeros(len(_KINDS)),
        )
        if stored:
            self.tables = self.tables._replace(names=stored.steps)
            for table, content in zip(self.tables, msgspec.structs.astuple(stored)[1:], strict=True):
                for name in content.dtype.names or [...]:  # a field that was added since starts at 0
                    np.asarray(table)[name][: len(content)] = content[name]
        self.tables.counters["trusts_model"] = self._trusts_model = trusts_model

    def stored(self) -> StoredDetector:
        tables, patterns = self.tables, self.tables.counters["patterns"][0]
        arrays = (tables.counters, self.signals, tables.names, tables.patterns[:patterns], tables.slots[:patterns])
        return StoredDetector(self._names, *arrays, tables.records)

    @property
    def signals(self) -> Records:
        return self.tables.signals[: self.tables.counters["signals"][0]]

    @property
    def is_ready(self) -> bool:
        """Whether any deviation, anywhere, could open an incident."""
        return self._trusts_model or self.tables.names["visits"][:1].sum() >= signals.EARNED_CASES

    @property
    def is_young(self) -> bool:
        return not self._trusts_model and not self._has_seen_out(np.arange(len(self.tables.names)))

    def knows_the_process(self, signal: Record) -> bool:
        """Whether the stream is several times as old as the long waits of the process that the signal is in.

        Until then, cases are still coming to parts of their lives for the first time.
        """
        if signal["kind"] >= FEWER or (signal["kind"] == DEVIATION and self._trusts_model):
            return True
        every = np.arange(len(self.tables.names))
        return self._has_seen_out(self._reached(signal["step"], both_ways=True) if signal["step"] else every)

    def rows(self, reports: Sequence[Report], known: Collection[str]) -> Rows:
        """Merged by time. A claim to a `known` incident is no news."""
        if len(self._names) > _MOST_NAMES or len(self.signals) == _MOST_SIGNALS:
            self._forget_idle_steps()
        parts = [self._coded(report, known) for report in reports]
        if (lacking := len(self._names) - len(self.tables.names)) > 0:
            fresh = np.zeros(lacking, signals.NAME)
            fresh["first"] = NONE
            self.tables = self.tables._replace(names=np.append(self.tables.names, fresh))
        rows, hits = parts[0], [hit for report in reports for hit in report.hits]
        if len(parts) > 1:
            order = np.argsort(np.concatenate([stream_times(part) for part in parts]), kind="stable")
            rows = np.concatenate(parts)
            ranks = np.cumsum(rows["kind"] != rates.VISITED)[order] - 1
            rows = rows[order]
            hits = [hits[rank] for rank in ranks[rows["kind"] != rates.VISITED].tolist()]
        return Rows(rows, dict(zip(np.flatnonzero(rows["kind"]).tolist(), hits, strict=True)) if hits else {})

    def symptom(self, signal: Record) -> Symptom:
        (kind, aspect), step = _KINDS[signal["kind"]], str(self._names[signal["step"]])
        name = self._names[signal["name"]]
        if signal["kind"] == DEVIATION and isinstance(name, Place):
            return Symptom(kind, name)
        if signal["kind"] == OUTCOME or signal["kind"] >= FEWER:
            return Symptom(kind, Place(step, aspect, str(name)))
        limit = max(math.exp(signal["limit"]) - rates.JITTER, 0.0)
        return Symptom(kind, Place(step, aspect), None if signal["kind"] == WAITING else str(name), limit)

    def usual_wait(self, signal: Record) -> float | None:
        """At its step, in seconds: a geometric mean, for its own next activity or else for the commonest."""
        timed = self.signals[(self.signals["step"] == signal["step"]) & (self.signals["kind"] == SLOWER)]
        usual = signal if signal["kind"] >= SLOWER else timed[timed["trials"].argmax()] if len(timed) else None
        return None if usual is None else mean_wait(usual["sum"], usual["trials"])

    def siblings(self, signal: Record) -> Ints:
        """The calm signals of the same place that are well on their way to an alarm."""
        own, place = self.signals, self.symptom(signal).place
        near = (own["step"] == signal["step"]) & (own["state"] == CALM) & (own["level"] >= signals.THRESHOLD / 2)
        return np.array([at for at in np.flatnonzero(near) if self.symptom(own[at]).place == place], np.int64)

    def leads_to(self, step: str, signal: Record) -> bool:
        """Whether cases at a step may come to the signal's, or are there."""
        return signal["step"] in self._reached(self._index.get(step, NONE), both_ways=False)

    def usual_shares(self) -> dict[str, float]:
        own = self.signals
        often = own[(own["kind"] == DEVIATION) & (own["hits"] > RAREST * own["trials"])]
        return {
            self.symptom(one).place.tag: round(min(float(one["hits"] / max(one["trials"], 1)), 1.0), 3) for one in often
        }

    def signal(self, at: int) -> Record:
        signal: Record = self.tables.signals[at]
        return signal

    def alarm(self, at: int, incident: int, time: int) -> Record:
        signal = self.signal(at)
        signal["state"], signal["incident"], signal["latest"] = ALARMED, incident, time
        if signal["kind"] < FEWER:
            signal["cases"], signal["share"] = signal["run_hits"], signal["run_hits"] / max(signal["run_trials"], 1)
        return signal

    def calm(self, at: int, accepted: bool = False) -> None:
        """Ends an alarm. Its run is dropped, or becomes the whole baseline."""
        signal = self.signals[at]
        if accepted and signal["kind"] >= FEWER:
            self.tables.slots[signal["pattern"]] = NONE
            self.tables.patterns[signal["pattern"]]["recent"] = 0
            self.tables.patterns[signal["pattern"]]["recent_seconds"] = 0
        elif accepted:
            # The limits of both speeds must move, and their shares with them, so those start afresh.
            own, timed = self.signals, signal["kind"] >= SLOWER
            for name in ("hits", "trials", "sum", "squares"):
                if timed:
                    own[name][(own["kind"] >= SLOWER) & (own["step"] == signal["step"]) & (own["state"] == CALM)] = 0
                signal[name] = 0 if timed else signal[f"run_{name}"]
        signal["state"] = CALM
        for name in ("level", "peak", "cases", "run_hits", "run_trials", "run_sum", "run_squares"):
            signal[name] = 0

    def _reached(self, step: int, both_ways: bool) -> Ints:
        own = self.signals
        routes = (own["kind"] == OUTCOME) & (own["name"] > 0)
        sources, targets = own["step"][routes], own["name"][routes]
        if both_ways:
            sources, targets = np.append(sources, targets), np.append(targets, sources)
        reached = np.zeros(len(self._names) + 1, np.bool_)  # the last stands for NONE
        reached[step] = True
        while len(new := targets[reached[sources] & ~reached[targets]]):
            reached[new] = True
        return np.flatnonzero(reached[:-1])

    def _has_seen_out(self, steps: Ints) -> bool:
        own = self.tables.names[steps]
        own = own[own["visits"] > 0]
        if not len(own):
            return False
        age = (self.tables.counters["now"][0] - own["born"].min()) / signals.SECOND
        long = own["waits"][:, max(round(math.log2(max(age, 1) / _WAITS_OF_AGE)), 0) :].sum()
        return bool(long <= _LONG_LIVED * own["waits"].sum(axis=1).max())

    def _coded(self, report: Report, known: Collection[str]) -> Records:
        # The report's negative codes index from the end.
        codes = np.append(codes_in(self._names, self._index, report.activities), (0, NONE))
        visits, rows = report.visits, np.zeros(len(report.visits), rates.ROW)
        rows["time"], rows["wait"] = visits["time"], visits["wait"]
        rows["step"], rows["name"] = np.maximum(codes[visits["step"]], 0), codes[visits["next"]]
        rows["resumed"] = visits["resumed"]
        if not report.hits:
            return rows
        hits = np.zeros(len(report.hits), rates.ROW)
        hits["time"] = [hit.time for hit in report.hits]
        hits["wait"] = [hit.wait for hit in report.hits]
        hits["step"] = codes_in(self._names, self._index, [hit.place.step for hit in report.hits])
        hits["name"] = codes_in(self._names, self._index, [hit.place for hit in report.hits])
        hits["kind"] = [
            rates.DEVIATED_PAST
            if hit.time == PAST
            else rates.CLAIMED
            if hit.claim and hit.claim not in known
            else rates.DEVIATED
            for hit in report.hits
        ]
        return np.insert(rows, [hit.visit for hit in report.hits], hits)

    def _forget_idle_steps(self) -> None:
        """Makes room: the half of the signals whose steps were visited last stay, and so do all that are in use."""
        tables, own = self.tables, self.signals
        latest = np.where(
            (own["state"] == ALARMED) | (own["kind"] >= FEWER), 2**62, tables.names["latest"][own["step"]]
        )
        kept = np.sort(np.argsort(-latest, kind="stable")[: _MOST_SIGNALS // 2])
        for name in ("fewer", "more"):
            tables.patterns[name] = np.searchsorted(kept, tables.patterns[name])
        own = own[kept]
        used = np.union1d(np.append(own["step"], 0), own["name"][own["name"] >= 0])
        own["step"] = np.searchsorted(used, own["step"])
        own["name"] = np.where(own["name"] < 0, NONE, np.searchsorted(used, own["name"]))
        steps = tables.names[used]
        steps["first"] = NONE
        for at in np.flatnonzero(own["kind"] < FEWER).tolist():
            own["link"][at], steps["first"][own["step"][at]] = steps["first"][own["step"][at]], at
        tables.signals[: len(own)], tables.counters["signals"] = own, len(own)
        self.tables, self._names = tables._replace(names=steps), [self._names[code] for code in used.tolist()]
        self._index = index_of(self._names)


def stream_times(rows: Records) -> Ints:
    """When each row was reached: a late one comes where it was read."""
    times: Ints = np.maximum.accumulate(rows["time"])
    return times


def mean_wait(logarithms: float, count: float) -> float:
    return max(math.exp(logarithms / max(count, 1)) - rates.JITTER, 0.0)
