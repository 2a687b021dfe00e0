"""One replica of the daemon: the main loop, which is the only thread that touches shards or writes to Kafka."""

import gc
import logging
import re
import socket
import time
import uuid
from contextlib import ExitStack, closing
from functools import cache, partial
from threading import Event

from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from casewatch.errors import CasewatchError
from casewatch.events.wire.decoding import Decoder
from casewatch.kafka.answers import LiveTriage
from casewatch.kafka.clients import Interrupted, partition_count, require_topic
from casewatch.kafka.gauges import engine_gauges
from casewatch.kafka.incidents.link import IncidentLink
from casewatch.kafka.input.intake import Intake
from casewatch.kafka.leader import Leader
from casewatch.kafka.lookups import Lookups
from casewatch.kafka.membership import Membership
from casewatch.kafka.memory import case_budget, return_free_memory
from casewatch.kafka.outbox import BY_KEY, Outbox
from casewatch.kafka.registry.following import Models, offer_starting_model
from casewatch.kafka.registry.layout import check_layout
from casewatch.kafka.registry.registry import LiveRegistry
from casewatch.kafka.samples import Sampler
from casewatch.kafka.shard import Shard
from casewatch.kafka.state.log import Progress
from casewatch.kafka.state.restore import Restored, Restorer
from casewatch.kafka.state.snapshots import Snapshots
from casewatch.kafka.topics import Topics, input_topics
from casewatch.kafka.transactions import Transactions
from casewatch.settings import Settings
from casewatch.telemetry.controls import ControlReport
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
_MOST_UNSCORED = 2_000  # closed cases that a backlog may pile up before the first model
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
        given, decoder_for = starting_model(settings), cache(partial(Decoder, settings))
        decoder_for(None)  # which refuses bad settings before the first message
        self._registry = resources.enter_context(closing(LiveRegistry(settings, admin, metrics.beat)))
        self._shard_count = self._agree_on_layout()
        self._membership = resources.enter_context(closing(Membership(settings, self._shard_count)))
        offer_starting_model(given, self._registry, settings)
        self._answers = resources.enter_context(closing(LiveTriage(settings, admin, metrics.beat)))
        self._shards: dict[int, Shard] = {}
        self._epochs: dict[int, int] = {}
        self._outbox = Outbox(Topics.of(settings.name), lambda topic: decoder_for(topic).withholds_payloads)
        self._incidents = IncidentLink(settings, self._registry, self._outbox)
        self._controls = ControlReport(settings)
        self._sampler = Sampler(settings, self._outbox)
        self._models = Models(settings, given, self._registry, metrics)
        self._intake = Intake(settings, admin, self._registry, decoder_for, self._shards, self._outbox, metrics)
        resources.callback(self._intake.close)
        self._restorer = resources.enter_context(closing(Restorer(settings, admin, self._shard_count)))
        self._snapshots = Snapshots(settings, admin, self._outbox, metrics)
        self._transactions = Transactions(settings, self._name, self._membership, metrics, stop)
        self._summaries = Summaries(metrics, settings.name, self._name)
        self._lookups = Lookups(settings, admin, self._name, metrics, self._shard_count, self._registry)
        resources.callback(self._lookups.close)
        self._leader: Leader | None = None
        resources.callback(self._resign)
        self._turned_at = self._gauged_at = self._summed_at = self._tidied_at = time.monotonic()
        self._awaits_a_model = self._ready = False
        self._budget = case_budget(settings)
        self._state_id = self._intake.sources.watch.view.state_id
        log.info("cases may take %d MB of memory", self._budget // 10**6)
        self._models.refresh()
        if not self._models.warm:
            log.info("warming up: cases are scored once %d have closed", settings.model.warmup_cases)

    def turn(self) -> None:
        self._metrics.beat()
        self._transactions.prepare()
        self._follow_group()
        self._notice_a_new_state_topic()
        self._answers.refresh()
        self._models.refresh()
        if self._restorer.pending:
            self._restore()
        for shard in self._shards.values():
            self._incidents.heed(shard)
        self._models.spread(self._shards.values())
        self._sampler.wanted = self._settings.model.refresh or self._settings.drift.enabled or not self._models.warm
        self._await_first_model()
        declared = self._models.model.declared if self._models.model else None
        self._intake.read(lambda events: self._controls.see(events, declared))
        before, self._turned_at = self._turned_at, time.monotonic()
        if self._settings.kafka.ticks:
            for number, shard in self._shards.items():
                shard.pass_time(min(self._turned_at - before, _LONGEST_TURN), self._intake.caught_up(number))
        if self._leader:
            self._leader.turn(self._models.model, self._intake.sources.ends)
        if self._turned_at - self._summed_at >= self._settings.metrics.summary_interval > 0:
            self._summarise()
        self._commit()
        self._lookups.serve(self._shards)
        self._hurry_snapshot()
        if self._turned_at - self._gauged_at > _GAUGE_SECONDS:
            self._gauge()
        if self._turned_at - self._tidied_at > _TIDY_SECONDS:
            self._tidied_at = self._turned_at
            return_free_memory()

    def forget(self) -> None:
        """Memory may be ahead of Kafka. The next turn restores whichever shards are still ours."""
        self._metrics.ready = self._ready = False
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
        topics, inputs = Topics.of(self._settings.name), input_topics(self._admin, self._settings)
        self._registry.catch_up()
        check_layout(self._admin, self._registry, inputs, self._settings)
        self._registry.agree(input=inputs[0], shards=str(require_topic(self._admin, topics.state)))
        check_layout(self._admin, self._registry, inputs, self._settings)  # another replica may have been quicker
        return int(self._registry.facts["shards"])

    def _follow_group(self) -> None:
        self._membership.poll()
        epochs = self._membership.epochs
        if epochs != self._epochs:
            self._drop([shard for shard, epoch in self._epochs.items() if epochs.get(shard) != epoch])
            for shard in epochs.keys() - self._epochs.keys():
                self._restorer.begin(shard)
            self._epochs = dict(epochs)
            self._share_memory()
            self._sampler.share = len(epochs) / self._shard_count
            log.info("assigned %d of %d partitions: %s", len(epochs), self._shard_count, sorted(epochs))
            self._gauge()
        ready = self._membership.joined and not self._restorer.pending
        if ready and not self._ready:
            self._gauge()
            log.info("ready: watching %s", ", ".join(self._settings.kafka.inputs))
        self._metrics.ready = self._ready = ready

    def _share_memory(self) -> None:
        for shard in self._shards.values():
            shard.engine.set_budget(self._budget // len(self._epochs))

    def _notice_a_new_state_topic(self) -> None:
        """What is in memory is then all that is left of the state, so it is written out whole."""
        found, topic = self._intake.sources.watch.view.state_id, self._outbox.topics.state
        if found is None and not self._shards and partition_count(self._admin, topic) is None:
            raise CasewatchError(f"{topic} has been deleted; the next start makes it again, with no open cases")
        if found and found != self._state_id:
            log.error("%s was deleted and made again; writing the state of our partitions anew", topic)
            self._state_id = found
            for shard in self._shards.values():
                self._snapshots.cancel(shard.number)
                shard.writer.forget_the_log()
                shard.changed = True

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
        sources = self._intake.sources
        new = [source for each in restored if each.progress is None for source in sources.of(each.shard)]
        # A shard without state starts where the group's offsets say, so that history can be skipped.
        offsets = self._membership.committed({source: sources.reader.locate(source) for source in new}) if new else {}
        if offsets:
            log.warning("no state, but the group has offsets: starting from %s, with no open cases", offsets)
        for each in restored:
            inputs = {source: offsets[source] for source in sources.of(each.shard) if source in offsets}
            self._install(each, each.progress or Progress(inputs))

    def _install(self, restored: Restored, progress: Progress) -> None:
        number, engine = restored.shard, restored.engine
        shard = Shard(number, engine, progress, restored.writer, self._outbox, self._sampler, self._settings)
        self._shards[number] = shard
        engine.triage, engine.controls.exchange.partition = self._answers.triage, number
        self._share_memory()
        self._incidents.brief(shard)
        self._models.equip(shard)
        self._incidents.heed(shard)
        if engine.migrated:  # a snapshot in today's format lets the old blocks go
            shard.writer.forget_the_log()
            shard.changed = True
        if restored.progress:
            self._metrics.count("restores")
            self._metrics.observe("restore_duration_seconds", restored.seconds)
            log.info("restored partition %d in %.2f s: %d open cases", number, restored.seconds, engine.open_cases)
        if number == 0:
            self._registry.catch_up()  # with all that the last leader shared
            self._leader = Leader(
                self._settings, self._admin, self._registry, shard, self._outbox, self._metrics, self._answers.triage
            )

    def _await_first_model(self) -> None:
        """A backlog read without a model raises no early alert, and its outages teach the timeouts."""
        model, shards = self._models.model, self._shards.values()
        if model and self._models.warm:
            if self._awaits_a_model and all(shard.model_id == model.id for shard in shards):
                self._awaits_a_model = False
                self._intake.pause(0)
            return
        unscored = sum(shard.engine.dormant_cases for shard in shards)
        if not self._awaits_a_model and unscored > max(_MOST_UNSCORED, self._settings.model.warmup_cases):
            log.info("%d closed cases await the first model, so reading pauses for it", unscored)
            self._awaits_a_model = True
            self._intake.pause(_WARM_UP_PATIENCE)

    def _summarise(self) -> None:
        self._summed_at = time.monotonic()
        if self._shards:
            self._gauge()
            summary = self._summaries.next(self._models.model.id if self._models.model else None)
            self._outbox.add(self._outbox.topics.metrics, BY_KEY, self._name, encode_record(summary))

    def _commit(self) -> None:
        outbox, began = self._outbox, time.monotonic()
        self._incidents.send(self._shards, self._intake.caught_up)
        self._snapshots.contribute()
        saved = [shard for shard in self._shards.values() if shard.changed]
        if not saved and not outbox:
            return
        for shard in saved:
            shard.save()
        # Some offset must go, to have the group's check, and a shard may have no input of its own.
        sources = self._intake.sources
        offsets = [offset for shard in saved or self._shards.values() for offset in sources.offsets(shard)]
        self._transactions.commit(outbox, offsets or [TopicPartition(outbox.topics.models, 0, self._registry.position)])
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
        gauges: dict[Key, float] = {
            **engine_gauges(engines),
            ("memory_budget_bytes",): self._budget,
            ("held_events",): self._intake.held_events(),
            ("partitions_owned",): len(self._epochs),
            ("partitions_restoring",): len(self._restorer.pending),
            ("leader",): self._leader is not None,
            ("input_silent",): self._leader is not None and self._leader.input_is_silent,
            **self._models.gauges(),
            **self._controls.gauges(engine.controls for engine in engines),
            **(self._leader.gauges() if self._leader else {}),
            **self._answers.triage.gauges(),
        }
        if (unread := self._intake.sources.unread()) is not None:
            gauges["lag_messages",] = unread + gauges["held_events",]
        self._metrics.gauges = gauges
