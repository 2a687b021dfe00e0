"""The partitions of the input topics: which shard reads each, and from where."""

import logging
import math
from collections.abc import Collection, Mapping
from functools import partial

from confluent_kafka import OFFSET_BEGINNING, TopicPartition
from confluent_kafka.admin import AdminClient

from casewatch.kafka.clients import Interrupted
from casewatch.kafka.input.watch import TopicWatch, View
from casewatch.kafka.offsets import describe, describe_with_ids
from casewatch.kafka.outbox import Outbox
from casewatch.kafka.reader import SOURCES_A_TOPIC, PartitionReader
from casewatch.kafka.registry.layout import input_number, numbered_inputs
from casewatch.kafka.registry.registry import LiveRegistry
from casewatch.kafka.shard import Shard
from casewatch.settings import Settings

log = logging.getLogger(__name__)


class Sources:
    """Topics are numbered in the order in which the pipeline met them, so a source means the same to every replica."""

    def __init__(
        self,
        settings: Settings,
        admin: AdminClient,
        registry: LiveRegistry,
        shards: Mapping[int, Shard],
        outbox: Outbox,
    ) -> None:
        self.watch = TopicWatch(admin, settings)
        self._new_reader = partial(
            PartitionReader, settings, registry.facts["input"], self._gap, queued_min_messages=40_000
        )
        self.reader = self._new_reader()
        self.all: dict[int, str] = {}  # with the id of each one's topic
        self.shard_count = int(registry.facts["shards"])
        self.ends: dict[int, int] | None = None
        self._admin, self._registry, self._shards, self._outbox = admin, registry, shards, outbox
        self._by_shard: dict[int, list[int]] = {}
        self._view: View | None = None
        self._ids: dict[str, str] = {}  # by topic, also while it is gone
        self.refresh()

    def refresh(self) -> None:
        if (view := self.watch.view) is self._view:
            return
        numbers = {topic: input_number(self._registry, topic) for topic in view.inputs}
        if self._view is None or self._view.inputs != view.inputs:
            shown = (f"{topic} ({found.partitions})" for topic, found in view.inputs.items())
            log.info("input topics and their partitions: %s", ", ".join(shown) or "none that exists")
            self._renew_reader_if_recreated(view)
            self.all, self._by_shard = {}, {}
            for topic, found in view.inputs.items():
                self.reader.add_topic(numbers[topic], topic)
                for source in range(first := numbers[topic] * SOURCES_A_TOPIC, first + found.partitions):
                    self.all[source] = found.id
                    self._by_shard.setdefault(self.shard_of(source), []).append(source)
        self._view, ends = view, view.ends
        self.ends = None if ends is None else {numbers[t] * SOURCES_A_TOPIC + at: end for (t, at), end in ends.items()}

    @property
    def match_the_shards(self) -> bool:
        """Only then can keyed input be scored where it lies."""
        return not self.all or self.all.keys() == set(range(self.shard_count))

    def of(self, shard: int) -> list[int]:
        return self._by_shard.get(shard, [])

    def shard_of(self, source: int) -> int:
        return sum(divmod(source, SOURCES_A_TOPIC)) % self.shard_count

    def place(self, source: int) -> tuple[str, int]:
        """Its topic and partition, also if this replica does not read that topic."""
        number, partition = divmod(source, SOURCES_A_TOPIC)
        if number >= len(numbered_inputs(self._registry)):
            self._registry.catch_up()
        return numbered_inputs(self._registry)[number], partition

    def follow(self, shards: Collection[Shard], but: Collection[int] = ()) -> None:
        """Read for just these shards, from where their state ends."""
        starts: dict[int, int] = {}
        epochs: dict[int, int] = {}
        for shard in shards:
            for source in self.of(shard.number):
                if (found := self.all[source]) and shard.progress.topic_ids.setdefault(source, found) != found:
                    self._start_again(source, found)
                if source not in but:
                    starts[source] = shard.progress.inputs.get(source, OFFSET_BEGINNING)
            epochs |= shard.progress.leader_epochs
        self.reader.follow(starts, epochs)

    def confirm(self, sources: Collection[int]) -> None:
        """Raises unless what was just fetched from them is of the topics that their offsets belong to.

        librdkafka carries an offset over to a new topic of the same name, and a record does not say which it is from.
        """
        known = {(self.reader.locate(source).topic, id_) for source in sources if (id_ := self._topic_id(source))}
        found = describe_with_ids(self._admin, {topic for topic, _ in known}) if known else {}
        for topic, topic_id in known:
            if topic in found and found[topic].id not in (topic_id, ""):
                raise Interrupted(f"{topic} is no longer the topic that was being read")

    def advance(self) -> None:
        """All that has been read is now in the shards or the outbox."""
        for source, position in self.reader.positions.items():
            shard = self._shards[self.shard_of(source)]
            if position >= 0 and position != shard.progress.inputs.get(source, 0):
                shard.progress.inputs[source], shard.changed = position, True
                shard.progress.leader_epochs.pop(source, None)
                if source in self.reader.leader_epochs:
                    shard.progress.leader_epochs[source] = self.reader.leader_epochs[source]

    def drained(self, source: int) -> bool:
        """Known to hold nothing more. A broker that is away, or a producer's open transaction, may hide events."""
        return self.ends is not None and self.reader.drained(source)

    def read_as_of(self, source: int) -> float:
        """A recent moment, if all that was committed by then has been read. A busy source is seldom drained."""
        view, at = self.watch.view, self.reader.locate(source)
        end = view.committed_ends.get((at.topic, at.partition), math.inf)
        return view.seen_at if self.reader.positions.get(source, -2) + 1 >= end else -math.inf  # the last is a marker

    def offsets(self, shard: Shard) -> list[TopicPartition]:
        return [self.reader.locate(at, shard.progress.inputs.get(at, 0)) for at in self.of(shard.number)]

    def unread(self) -> int | None:
        if (ends := self.ends) is None:
            return None
        return sum(
            max(ends.get(source, 0) - shard.progress.inputs.get(source, 0), 0)
            for number, shard in self._shards.items()
            for source in self.of(number)
        )

    def close(self) -> None:
        self.watch.close()
        self.reader.close()

    def _renew_reader_if_recreated(self, view: View) -> None:
        """librdkafka would wait for ever for the new topic's leader epochs to pass the old one's."""
        ids = {topic: found.id for topic, found in view.inputs.items()}
        if any(self._ids.get(topic, found) != found for topic, found in ids.items()):
            self.reader.close()
            self.reader = self._new_reader()
        self._ids |= ids

    def _topic_id(self, source: int) -> str | None:
        return self._shards[self.shard_of(source)].progress.topic_ids.get(source)

    def _gap(self, source: int, wanted: int, found: int) -> int:
        topic, partition = self.place(source)
        known, now = self._topic_id(source), describe(self._admin, [topic]).get(topic)
        if now and known and now.id not in (known, ""):
            return OFFSET_BEGINNING  # `confirm` lets nothing pass until `follow` has seen the new topic
        if now and not known and found < wanted:  # without ids, reading twice is safer than skipping a new start
            self._start_again(source, "")
            return OFFSET_BEGINNING
        where = f"partition {partition} of {topic}"
        if found > wanted:
            self._outbox.counts["expired_messages",] += found - wanted
            log.error("INPUT LOST: offsets %d to %d of %s expired before they were read", wanted, found - 1, where)
        else:
            self._outbox.counts["input_rewinds",] += 1
            log.warning(
                "%s has lost offsets %d to %d, which had been read; going on from there", where, found, wanted - 1
            )
        return found

    def _start_again(self, source: int, topic_id: str) -> None:
        log.warning("%s was deleted and made again; reading partition %d from its start", *self.place(source))
        self._outbox.counts["input_rewinds",] += 1
        shard = self._shards[self.shard_of(source)]
        shard.progress.topic_ids |= {source: topic_id} if topic_id else {}
        shard.changed = True
        shard.progress.inputs.pop(source, None)
        shard.progress.leader_epochs.pop(source, None)
        self.reader.drop(source)
