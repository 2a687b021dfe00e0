"""What the cluster says of topics and their ends, and deleting their old records."""

import logging
import time
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, NamedTuple

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from casewatch.kafka.clients import Interrupted, in_words, partition_count, refuse_if_hopeless

log = logging.getLogger(__name__)


class Description(NamedTuple):
    id: str  # another one if the topic is deleted and made again; empty if unknown, as before Kafka 2.8
    partitions: int


def describe(admin: AdminClient, topics: Collection[str]) -> dict[str, Description]:
    """Those that exist."""
    try:
        cluster = admin.list_topics(next(iter(topics)), timeout=5)
    except KafkaException as error:
        raise Interrupted(f"cannot look up {', '.join(topics)}: {in_words(error)}") from None
    if cluster.controller_id not in cluster.brokers:  # only a controller is asked for ids, and the demo's has none
        return {topic: Description("", count) for topic in topics if (count := partition_count(admin, topic))}
    return describe_with_ids(admin, topics)


def describe_with_ids(admin: AdminClient, topics: Collection[str]) -> dict[str, Description]:
    """In one request, for a cluster that is known to give ids."""
    found = {}
    for topic, answer in admin.describe_topics(TopicCollection(list(topics)), request_timeout=5).items():
        try:
            given = answer.result().topic_id
            named = given.get_most_significant_bits() or given.get_least_significant_bits()
            found[topic] = Description(str(given) if named else "", len(answer.result().partitions))
        except KafkaException as error:
            if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                refuse_if_hopeless(error.args[0], f"use the topic {topic}")
                raise Interrupted(f"cannot look up the topic {topic}: {in_words(error)}") from None
    return found


def end_offsets(admin: AdminClient, topic: str, partitions: Iterable[int], patience: float = 10) -> dict[int, int]:
    return {at: end for (_, at), end in ends_of(admin, [(topic, at) for at in partitions], patience).items()}


def ends_of(
    admin: AdminClient, partitions: list[tuple[str, int]], patience: float, committed: bool = False
) -> dict[tuple[str, int], int]:
    """High watermarks. They lie past any open transaction, so reading up to them waits for its outcome.

    The ends of what is `committed` lie before it.
    """
    level = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED
    request = {TopicPartition(*partition): OffsetSpec.latest() for partition in partitions}
    deadline, topics = time.monotonic() + patience, sorted({topic for topic, _ in partitions})
    while request:
        try:
            answers = admin.list_offsets(request, isolation_level=level, request_timeout=5)
            ends = {(asked.topic, asked.partition): answer.result().offset for asked, answer in answers.items()}
            # When one of several leaders fails to answer, librdkafka gives its partitions no error and no offset.
            if min(ends.values()) < 0:
                raise KafkaException(KafkaError(KafkaError.LEADER_NOT_AVAILABLE))
            return ends
        except KafkaException as error:
            refuse_if_hopeless(error.args[0], f"read the topic {', '.join(topics)}")
            if time.monotonic() > deadline:
                raise Interrupted(f"cannot find the end of {', '.join(topics)}: {in_words(error)}") from None
            time.sleep(0.1)
            with suppress(KafkaException):
                for topic in topics:
                    admin.list_topics(topic, 1)  # or it goes on asking a former leader
    return {}


def trim(admin: AdminClient, topic: str, starts: dict[int, int], on_failure: Callable[[], None] = lambda: None) -> None:
    """Let each partition's records before an offset go. It does not wait: the next trim makes up for a failed one."""

    def report(deletion: Future[Any]) -> None:
        error = deletion.exception()
        # A broker without the request is dealt with at the start, by `prepare_topics`.
        if isinstance(error, KafkaException) and error.args[0].code() != KafkaError._UNSUPPORTED_FEATURE:
            on_failure()
            log.warning("cannot delete old records of %s, which grows until that works: %s", topic, in_words(error))

    if starts:
        request = [TopicPartition(topic, partition, offset) for partition, offset in starts.items()]
        for deletion in admin.delete_records(request).values():
            deletion.add_done_callback(report)
