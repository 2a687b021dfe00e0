"""One replica of the daemon: the main loop, which is the only thread that touches shards or writes to Kafka."""

import gc
import logging
import re
import socket
import time
import uuid
from collections import Counter
from contextlib import ExitStack, closing
from threading import Event

from confluent_kafka.admin import AdminClient

from casewatch.errors import InputError
from casewatch.events.wire.decoding import Decoder
from casewatch.kafka.clients import Interrupted, require_topic
from casewatch.kafka.input.intake import Intake
from casewatch.kafka.leader import Leader
from casewatch.kafka.membership import Membership
from casewatch.kafka.memory import return_free_memory
from casewatch.kafka.outbox import BY_KEY, Outbox
from casewatch.kafka.registry.following import Models, offer_starting_model
from casewatch.kafka.registry.registry import LiveRegistry
from casewatch.kafka.repartition.placement import Placement
from casewatch.kafka.samples import Sampler
from casewatch.kafka.shard import Shard
from casewatch.kafka.state.log import Progress
from casewatch.kafka.state.restore import Restored, Restorer
from casewatch.kafka.state.snapshots import Snapshots
from casewatch.kafka.topics import Topics, input_topic
from casewatch.kafka.transactions import Transactions
from casewatch.settings import Settings
from casewatch.telemetry.metrics import Metrics
from casewatch.telemetry.summary import Summaries
from casewatch.telemetry.tally import Key
from casewatch.training.learning import starting_model
from casewatch.verdicts.records import encode_record

log = logging.getLogger(__name__)

_LONGEST_TURN = 1.0  # counted as silence: after a longer pause, events may be waiting that have not been fetched
_GAUGE_SECONDS = 0.5
_TIDY_SECONDS = 5.0
_HURRIED_COMMITS = 10  # a turn
_MOST_UNSCORED = 20_000  # closed cases that a backlog may pile up before the first model
_WARM_UP_PATIENCE = 120.0


def run_replica(settings: Settings, admin: AdminClient, metrics: Metrics, stop: Event) -> None:
    """Until `stop` is set. The topics must exist."""
    with ExitStack() as resources:
        replica = Replica(settings, admin, metrics, stop, resources)
        # A batch makes thousands of short-lived containers and no cycles, so collecting by the default count is waste.
        gc.freeze()
        gc.set_threshold(100_000)
        while not stop.is_set():
            try:
                replica.turn()
            except Interrupted as error:
                log.warning("%s; restoring from the last commit", error)
                replica.forget()
                stop.wait(0.5)
        metrics.ready = False
        replica.finish()


class Replica:
    def __init__(
        self, settings: Settings, admin: AdminClient, metrics: Metrics, stop: Event, resources: ExitStack
    ) -> None:
        self._settings, self._admin, self._metrics = settings, admin, metrics
        self._name = f"{re.sub(r'[^A-Za-z0-9.-]', '', socket.gethostname())}-{uuid.uuid4().hex[:8]}"
        given, decoder = starting_model(settings), Decoder(settings)
        self._registry = resources.enter_context(closing(LiveRegistry(settings, admin, metrics.beat)))
        self._shard_count = self._agree_on_layout()
        self._membership = resources.enter_context(closing(Membership(settings, self._shard_count)))
        if given:
            offer_starting_model(given, self._registry, settings)
        self._shards: dict[int, Shard] = {}
        self._epochs: dict[int, int] = {}
        self._outbox = Outbox(Topics.of(settings.name), decoder.withholds_payloads)
        self._sampler = Sampler(settings, self._outbox)
        self._models = Models(settings, self._registry, metrics)
        placement = Placement(settings, self._registry, self._shard_count)
        self._intake = Intake(settings, admin, decoder, placement, self._shards, self._outbox, metrics)
        resources.callback(self._intake.close)
        self._restorer = resources.enter_context(closing(Restorer(settings, admin, self._shard_count)))
        self._snapshots = Snapshots(settings, admin, self._outbox)
        self._transactions = Transactions(settings, self._name, self._membership, metrics, stop)
        self._summaries = Summaries(metrics, settings.name, self._name)
        self._leader: Leader | None = None
        resources.callback(self._resign)
        self._turned_at = self._gauged_at = self._summed_at = self._tidied_at = time.monotonic()
        self._waiting_since: float | None = None
        self._models.refresh()
        if not self._models.warm:
            log.info("warming up: cases are scored once %d have closed", settings.model.warmup_cases)

    def turn(self) -> None:
        self._metrics.beat()
        self._transactions.prepare()
        self._follow_group()
        self._models.refresh()
        if self._restorer.pending:
            self._restore()
        self._models.spread(self._shards.values())
        self._sampler.wanted = self._settings.model.refresh or self._settings.drift.enabled or not self._models.warm
        self._await_first_model()
        self._intake.read()
        before, self._turned_at = self._turned_at, time.monotonic()
        if self._settings.kafka.ticks:
            for number, shard in self._shards.items():
                shard.pass_time(min(self._turned_at - before, _LONGEST_TURN), self._intake.caught_up(number))
        if self._leader:
            self._leader.turn(self._models.model, self._intake.watch.ends)
        if self._turned_at - self._summed_at >= self._settings.metrics.summary_interval > 0:
            self._summarise()
        self._commit()
        self._hurry_snapshot()
        if self._turned_at - self._gauged_at > _GAUGE_SECONDS:
            self._gauge()
        if self._turned_at - self._tidied_at > _TIDY_SECONDS:
            self._tidied_at = self._turned_at
            return_free_memory()

    def forget(self) -> None:
        """Memory may be ahead of Kafka. The next turn restores whichever shards are still ours."""
        self._metrics.ready = False
        self._outbox.clear()
        self._drop(list(self._epochs))
        self._membership.poll()
        self._gauge()

    def finish(self) -> None:
        """Every turn ends with a commit, so only the last summary and the clocks are left to write."""
        for shard in self._shards.values():
            shard.changed = True
        if self._settings.metrics.summary_interval > 0:
            self._summarise()
        try:
            self._commit()
        except Interrupted as error:
            log.warning("%s; the last summary may be missing", error)
        log.info("stopped")

    def _agree_on_layout(self) -> int:
        topic, state = input_topic(self._settings), Topics.of(self._settings.name).state
        self._registry.catch_up()
        facts = self._registry.facts
        shards, inputs = (
            int(facts.get("shards") or require_topic(self._admin, state)),
            require_topic(self._admin, topic),
        )
        if facts.get("input", topic) == topic:
            if min(inputs, require_topic(self._admin, Topics.of(self._settings.name).repartition)) < shards:
                raise InputError(
                    f"{topic} and the repartition topic each need the {shards} partitions that {state} has"
                )
            self._registry.agree(input=topic, shards=str(shards))
        if facts["input"] != topic:
            raise InputError(f"the pipeline {self._settings.name} watches {facts['input']}; choose another --name")
        return int(facts["shards"])

    def _follow_group(self) -> None:
        self._membership.poll()
        epochs = self._membership.epochs
        if epochs != self._epochs:
            self._drop([shard for shard, epoch in self._epochs.items() if epochs.get(shard) != epoch])
            for shard in epochs.keys() - self._epochs.keys():
                self._restorer.begin(shard)
            self._epochs = dict(epochs)
            self._sampler.share = len(epochs) / self._shard_count
            log.info("assigned %d of %d partitions: %s", len(epochs), self._shard_count, sorted(epochs))
            self._gauge()
        ready = self._membership.joined and not self._restorer.pending
        if ready and not self._metrics.ready:
            self._gauge()
            log.info("ready: watching %s", self._settings.kafka.input)
        self._metrics.ready = ready

    def _drop(self, numbers: list[int]) -> None:
        for number in numbers:
            del self._epochs[number]
            self._shards.pop(number, None)
            self._restorer.cancel(number)
            self._snapshots.cancel(number)
        if 0 in numbers:
            self._resign()
        if numbers:
            self._intake.follow()
            gc.collect()

    def _resign(self) -> None:
        if self._leader:
            self._leader.close()
            self._leader = None

    def _restore(self) -> None:
        restored = list(self._restorer.advance(0 if self._shards else 0.02))
        new = [source for each in restored if each.progress is None for source in self._intake.sources(each.shard)]
        # A shard without state starts where the group's offsets say, so that history can be skipped.
        offsets = self._membership.committed(input_topic(self._settings), new) if new else {}
        if offsets:
            log.warning("no state, but the group has offsets: starting from %s, with no open cases", offsets)
        for each in restored:
            inputs = {source: offsets[source] for source in self._intake.sources(each.shard) if source in offsets}
            self._install(each, each.progress or Progress(inputs))

    def _install(self, restored: Restored, progress: Progress) -> None:
        number, engine = restored.shard, restored.engine
        shard = Shard(number, engine, progress, restored.writer, self._outbox, self._sampler, self._settings)
        self._shards[number] = shard
        self._models.equip(shard)
        if restored.progress:
            self._metrics.count("restores")
            self._metrics.observe("restore_duration_seconds", restored.seconds)
            log.info("restored partition %d in %.2f s: %d open cases", number, restored.seconds, engine.open_cases)
        if number == 0:
            self._registry.catch_up()  # with all that the last leader shared
            self._leader = Leader(self._settings, self._admin, self._registry, shard, self._outbox, self._metrics)

    def _await_first_model(self) -> None:
        """A backlog could close, and then forget, more cases than the first model would ever get to score."""
        if self._models.warm:
            if self._waiting_since and all(shard.model_id == self._registry.in_use for shard in self._shards.values()):
                self._waiting_since = None
                self._intake.pause(0)
        elif self._waiting_since is None and self._unscored() > max(_MOST_UNSCORED, self._settings.model.warmup_cases):
            log.info("%d closed cases await the first model, so reading pauses for it", self._unscored())
            self._waiting_since = time.monotonic()
            self._intake.pause(_WARM_UP_PATIENCE)

    def _unscored(self) -> int:
        return self._metrics.histograms["case_duration_seconds"].count - self._metrics.counts["cases_scored",]

    def _summarise(self) -> None:
        self._summed_at = time.monotonic()
        if self._shards:
            self._gauge()
            summary = self._summaries.next(self._registry.in_use)
            self._outbox.add(self._outbox.topics.metrics, BY_KEY, self._name, encode_record(summary))

    def _commit(self) -> None:
        outbox, began = self._outbox, time.monotonic()
        self._snapshots.contribute()
        saved = [shard for shard in self._shards.values() if shard.changed]
        if not saved and not outbox:
            return
        for shard in saved:
            shard.save()
        witnesses = saved or list(self._shards.values())[:1]  # some offset must go, to have the group's check
        self._transactions.commit(outbox, [offset for shard in witnesses for offset in self._intake.offsets(shard)])
        self._metrics.committed(outbox.tally)
        self._metrics.observe("commit_duration_seconds", time.monotonic() - began)
        if (outbox.first_message_ms or -1) > 0:
            self._metrics.observe("latency_seconds", max(time.time() - (outbox.first_message_ms or 0) / 1000, 0))
        outbox.clear()
        self._metrics.beat()
        self._snapshots.committed(saved, self._intake.behind)
        self._intake.committed()
        if self._leader:
            self._leader.committed()

    def _hurry_snapshot(self) -> None:
        """No row is reclaimed while a snapshot is being read, so it must outrun a backlog."""
        extra = _HURRIED_COMMITS if self._intake.behind else 0
        while self._snapshots.holds_an_engine or (extra > 0 and self._snapshots.under_way):
            self._commit()
            extra -= 1

    def _gauge(self) -> None:
        self._gauged_at = time.monotonic()
        engines = [shard.engine for shard in self._shards.values()]
        open_cases = [engine.open_cases for engine in engines]
        detectors = Counter({"half-space-trees": 0, "isolation-forest": 0, "none": 0})
        detectors.update(engine.detector or "none" for engine in engines)
        gauges: dict[Key, float] = {
            ("open_cases",): sum(open_cases),
            ("fullest_partition_open_cases",): max(open_cases, default=0),
            ("dormant_cases",): sum(engine.dormant_cases for engine in engines),
            ("state_bytes",): sum(engine.state_bytes for engine in engines),
            ("overflowed_fields",): max((engine.overflowed_fields for engine in engines), default=0),
            ("partitions_owned",): len(self._epochs),
            ("partitions_restoring",): len(self._restorer.pending),
            ("leader",): self._leader is not None,
            ("input_silent",): self._leader is not None and self._leader.input_is_silent,
            **{("detector_partitions", name): count for name, count in detectors.items()},
            **self._models.gauges(),
        }
        if (lag := self._intake.lag()) is not None:
            gauges["lag_messages",] = lag
        self._metrics.gauges = gauges
