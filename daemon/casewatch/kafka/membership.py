"""A replica's place in the consumer group, which shares out the shards and fences those who have lost one.

The group subscribes to the state topic, whose partitions are the shards, and reads nothing: other clients do that. So
a rebalance never waits for a restore, and partitions added to the input change nobody's share.
"""

import logging
from itertools import count
from typing import Any

from confluent_kafka import OFFSET_END, Consumer, KafkaException, TopicPartition

from casewatch.errors import CasewatchError
from casewatch.kafka.clients import Interrupted, in_words, new_consumer, refuse_if_hopeless
from casewatch.kafka.topics import Topics
from casewatch.settings import Settings

log = logging.getLogger(__name__)


def group_member(settings: Settings) -> Consumer:
    required = {"partition.assignment.strategy": "cooperative-sticky"}
    return new_consumer(settings, required, session_timeout_ms=8000, heartbeat_interval_ms=500)


class Membership:
    def __init__(self, settings: Settings, shards: int) -> None:
        self.epochs: dict[int, int] = {}  # by shard. The number changes if anyone else may have had it meanwhile
        self.joined = False
        self._name, self._shards = settings.name, shards
        self._member = ""
        self._numbers = count()
        self._consumer = group_member(settings)
        self._consumer.subscribe([Topics.of(settings.name).state], self._assigned, self._revoked, self._lost)

    def poll(self) -> None:
        """Shards come and go only here, so call it between transactions."""
        for message in self._consumer.consume(100, 0):
            if (error := message.error()) is not None:
                refuse_if_hopeless(error, f"join the consumer group {self._name}")
                if error.fatal():
                    raise CasewatchError(f"cannot stay in the consumer group {self._name}: {in_words(error)}")
                log.warning("consumer group %s: %s", self._name, in_words(error))

    def credentials(self) -> Any:
        """What the broker checks before it takes a transaction's offsets."""
        metadata = self._consumer.consumer_group_metadata()
        self.check()  # afterwards, since the broker lets metadata without a member id pass unchecked
        return metadata

    def check(self) -> None:
        if self._consumer.memberid() != self._member:
            raise Interrupted("this replica has lost its place in the consumer group")

    def committed(self, partitions: dict[int, TopicPartition]) -> dict[int, int]:
        try:
            found = self._consumer.committed(list(partitions.values()), 10)
        except KafkaException as error:
            refuse_if_hopeless(error.args[0], f"read the offsets of the consumer group {self._name}")
            raise Interrupted(f"cannot read the group's offsets: {in_words(error)}") from None
        return {source: each.offset for source, each in zip(partitions, found, strict=True) if each.offset > 0}

    def close(self) -> None:
        self._consumer.close()

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        unread = [TopicPartition(each.topic, each.partition, OFFSET_END) for each in partitions]
        consumer.incremental_assign(unread)
        consumer.pause(unread)
        member = consumer.memberid()
        renewed = list(self.epochs) if member != self._member else []
        for shard in (*renewed, *(each.partition for each in partitions if each.partition < self._shards)):
            self.epochs[shard] = next(self._numbers)
        self._member, self.joined = member or "none", True

    def _revoked(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        for each in partitions:
            self.epochs.pop(each.partition, None)

    def _lost(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        log.warning("lost the consumer group's session; rejoining")
        self._revoked(consumer, partitions)
        self.joined = False
