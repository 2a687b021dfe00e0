"""What only one replica does: rediscover from everyone's cases, and report incidents, drift and silence.

The leader is whoever owns shard 0. All that it publishes goes with that shard's transaction, and is fenced with it.
"""

import logging
import time
from collections import deque

from confluent_kafka.admin import AdminClient

from casewatch.incidents.alerts import silent_alert
from casewatch.incidents.board import Board
from casewatch.kafka.incidents.coordinator import IncidentCoordinator
from casewatch.kafka.input.silence import Silence
from casewatch.kafka.offsets import trim
from casewatch.kafka.outbox import Outbox
from casewatch.kafka.reader import PartitionReader
from casewatch.kafka.registry.registry import ModelRegistry
from casewatch.kafka.samples import Sample, read_sample
from casewatch.kafka.shard import Shard
from casewatch.model.reference import Model
from casewatch.settings import Settings
from casewatch.telemetry.metrics import Metrics
from casewatch.telemetry.tally import Key
from casewatch.training.background import BackgroundDiscovery, Rediscovery
from casewatch.verdicts.triage import Triage

log = logging.getLogger(__name__)

_SECONDS_A_TURN = 0.03
_GATHERING_SECONDS = 1.5
_TRIM_SECONDS = 60.0
_MOST_HELD = 2_000  # samples


class Leader:
    def __init__(
        self,
        settings: Settings,
        admin: AdminClient,
        registry: ModelRegistry,
        shard: Shard,
        outbox: Outbox,
        metrics: Metrics,
        triage: Triage | None = None,
    ) -> None:
        self._settings, self._admin, self._registry = settings, admin, registry
        self._shard, self._outbox, self._metrics = shard, outbox, metrics
        self._triage = triage or Triage()
        self._incidents = (
            IncidentCoordinator(settings, registry, outbox, self._triage) if settings.incidents.enabled else None
        )
        self._heeded: Board | None = None
        # Samples wait until the reports up to some offset have had their say, lest an incident's cases be learned.
        self._held: deque[tuple[int, Sample]] = deque()
        self._held_until: tuple[int, int] | None = None  # so many of them, and that offset
        self._model: Model | None = None
        self._discovery: BackgroundDiscovery | None = None
        self._silence = Silence(shard.progress.silence, settings.kafka.silence_alert_after)
        self._reader = PartitionReader(settings, outbox.topics.samples, queued_max_messages_kbytes=8192)
        self._reader.follow({0: 0})
        self._kept: deque[tuple[int, int]] = deque()  # the offset and the cases of each sample that a window needs
        self._kept_cases = self._trimmed = 0
        self._trimmed_at = self._gathering_until = time.monotonic()

    @property
    def input_is_silent(self) -> bool:
        return self._shard.progress.silence.reported

    def turn(self, model: Model | None, input_ends: dict[int, int] | None) -> None:
        discovery = self._discovery = self._discovery or BackgroundDiscovery(self._settings, model, self._triage)
        if model is not None and model is not self._model:
            self._model = model
            discovery.use(model)
            if self._incidents:
                self._incidents.use(model)
        if self._incidents:
            self._heed(self._incidents, discovery)
            self._shard.changed |= self._incidents.turn(discovery.owes_a_model)
            self._heed(self._incidents, discovery)
        self._release_samples(discovery)
        self._read_samples()
        if self._has_gathered():
            for news in discovery.poll():
                if isinstance(news, Rediscovery):
                    self._conclude(news, discovery)
                else:
                    self._outbox.alert(news)
                    self._shard.changed = True
        if input_ends is not None and self._silence.look(sum(input_ends.values()), now := time.time()):
            since = self._shard.progress.silence.since
            self._outbox.alert(silent_alert(self._settings.name, round(since * 1e6), now - since))
            self._shard.changed = True

    def gauges(self) -> dict[Key, float]:
        return self._incidents.gauges() if self._incidents else {}

    def committed(self) -> None:
        if self._incidents:
            self._incidents.committed(self._admin)
        if self._kept and self._kept[0][0] > self._trimmed and time.monotonic() - self._trimmed_at > _TRIM_SECONDS:
            self._trimmed, self._trimmed_at = self._kept[0][0], time.monotonic()
            trim(self._admin, self._reader.topic, {0: self._trimmed})

    def close(self) -> None:
        if self._discovery:
            self._discovery.close()
        if self._incidents:
            self._incidents.close()
        self._reader.close()

    def _has_gathered(self) -> bool:
        """False while the window is being refilled, and for a moment at first: a backlog makes a better first model."""
        limits, progress, now = self._settings.model, self._shard.progress, time.monotonic()
        if self._reader.at_end:
            progress.samples = min(progress.samples, self._reader.positions[0])  # in case the topic was recreated
        if self._kept_cases < limits.warmup_cases:
            self._gathering_until = now + _GATHERING_SECONDS
        gathering = self._model is None and self._kept_cases < limits.window_cases and now < self._gathering_until
        return (self._held[0][0] if self._held else self._reader.positions[0]) >= progress.samples and not gathering

    def _heed(self, coordinator: IncidentCoordinator, discovery: BackgroundDiscovery) -> None:
        if coordinator.board is not self._heeded:
            self._heeded = coordinator.board
            discovery.heed(coordinator.board.incidents)

    def _read_samples(self) -> None:
        deadline = time.monotonic() + _SECONDS_A_TURN
        while time.monotonic() < deadline and len(self._held) < _MOST_HELD and (records := self._reader.read(10, 0)):
            self._held += ((record.offset(), read_sample(record.value() or b"")) for record in records)

    def _release_samples(self, discovery: BackgroundDiscovery) -> None:
        """A backlog's reading may pause for the first model, so that waits for no shard's reports."""
        progress, count = self._shard.progress, len(self._held)
        if self._incidents and count and self._model is not None and self._model.cases:
            self._held_until = self._held_until or (count, self._incidents.read)
            count, offset = self._held_until
            if self._incidents.taken < min(offset, self._incidents.read):
                return
        self._held_until = None
        for offset, sample in [self._held.popleft() for _ in range(count)]:
            # What the last leader saw only refills the window: it has already reported any drift in it.
            take = discovery.observe if offset >= progress.samples else discovery.remember
            take(sample.closed, sample.woken)
            progress.samples = max(progress.samples, offset + 1)
            self._kept.append((offset, max(len(sample.closed), 1)))
            self._kept_cases += self._kept[-1][1]
            while self._kept_cases - self._kept[0][1] >= self._settings.model.window_cases:
                self._kept_cases -= self._kept.popleft()[1]

    def _conclude(self, news: Rediscovery, discovery: BackgroundDiscovery) -> None:
        model, outcome, detail = news.model, news.outcome, news.detail
        if model is not None and self._registry.pinned and self._model is not None:
            discovery.use(self._model)
            model, outcome, detail = None, "rejected", f"model {self._model.id} is pinned"
        self._metrics.count("discoveries", outcome)
        self._metrics.observe("discovery_duration_seconds", news.seconds)
        if model is None:
            level = logging.WARNING if outcome == "failed" else logging.INFO
            log.log(level, "discovery %s after %.1f s, so the model stays: %s", outcome, news.seconds, detail)
            return
        log.info("discovered model %s in %.1f s: %s", model.id, news.seconds, "; ".join((detail, *model.graph.notes)))
        records = self._registry.publication(model, "discovered", self._settings.kafka.kept_models)
        self._outbox.records[self._outbox.topics.models, 0] += records
        self._shard.changed = True
