"""A pipeline's topics: their names, how they are created, and what they must be like."""

import logging
import time
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, NamedTuple

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic, OffsetSpec, ResourceType

from casewatch.errors import CasewatchError, InputError
from casewatch.kafka.clients import Interrupted, in_words, partition_count, refuse_if_hopeless, require_topic
from casewatch.settings import Settings

log = logging.getLogger(__name__)

_MOST_OUTPUT_PARTITIONS = 6  # a transaction costs a request and a marker for each partition that it touches
_SEGMENTS = {"segment.bytes": str(32 << 20)}  # the disk is freed a segment at a time
_TRIMMED_BY_US = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}


class Topics(NamedTuple):
    alerts: str
    cases: str
    metrics: str
    dead_letters: str
    models: str
    state: str
    repartition: str
    samples: str
    answers: str
    lookups: str

    @classmethod
    def of(cls, name: str) -> "Topics":
        return cls(*(f"{name}.{field.replace('_', '-')}" for field in cls._fields))

    def required_configs(self) -> dict[str, dict[str, str]]:
        return {
            self.state: _TRIMMED_BY_US,
            self.repartition: _TRIMMED_BY_US,
            self.models: {"cleanup.policy": "compact"},
            self.samples: {"cleanup.policy": "delete"},
            self.answers: {"cleanup.policy": "compact"},
            self.lookups: {"cleanup.policy": "delete"},
            self.dead_letters: {"cleanup.policy": "delete"},
        }


def input_topic(settings: Settings) -> str:
    if not settings.kafka.input:
        raise InputError("name the topic of events with --input TOPIC, or the setting kafka.input")
    if settings.kafka.input in Topics.of(settings.name):
        raise InputError(f"{settings.kafka.input} is a topic that this pipeline writes; choose another --name")
    return settings.kafka.inputs[0]


def prepare_topics(admin: AdminClient, settings: Settings) -> None:
    """Create those that are missing, with the cluster's default replication, and refuse any that would lose data."""
    topics = Topics.of(settings.name)
    inputs = require_topic(admin, input_topic(settings))
    shards = partition_count(admin, topics.state) or inputs
    outputs = min(shards, _MOST_OUTPUT_PARTITIONS)
    partitions = {topics.state: shards, topics.repartition: shards, topics.alerts: outputs, topics.cases: outputs}
    ours = {
        topics.state: _SEGMENTS,
        topics.repartition: _SEGMENTS,
        topics.models: {**_SEGMENTS, "min.cleanable.dirty.ratio": "0.1"},
        topics.samples: {**_SEGMENTS, "retention.ms": "-1", "retention.bytes": str(1 << 30)},
        topics.lookups: {"retention.ms": "3600000"},
    }
    missing = [
        NewTopic(
            topic,
            partitions.get(topic, 1),
            config={"max.message.bytes": "1048588", **ours.get(topic, {}), **topics.required_configs().get(topic, {})},
        )
        for topic in topics
        if partition_count(admin, topic) is None
    ]
    if missing:
        create_topics(admin, missing)
    for problem in topic_problems(admin, settings)[:1]:
        raise InputError(problem)


def create_topics(admin: AdminClient, missing: list[NewTopic]) -> None:
    for topic, creation in admin.create_topics(missing, request_timeout=60).items():
        try:
            creation.result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:  # another replica was quicker
                raise CasewatchError(f"cannot create the topic {topic}: {in_words(error)}") from None
    deadline = time.monotonic() + 60
    while not all(partition_count(admin, topic.topic) for topic in missing) and time.monotonic() < deadline:
        time.sleep(0.05)  # a broker hears of a topic a moment after the controller has made it


def topic_problems(admin: AdminClient, settings: Settings) -> list[str]:
    """What is wrong with those of the pipeline's topics that exist."""
    topics = Topics.of(settings.name)
    resources = [ConfigResource(ResourceType.TOPIC, topic) for topic in topics if partition_count(admin, topic)]
    problems = []
    for resource, description in admin.describe_configs(resources, request_timeout=30).items() if resources else ():
        try:
            config = {name: entry.value for name, entry in description.result().items()}
        except KafkaException as error:
            raise CasewatchError(f"cannot read the configuration of {resource.name}: {in_words(error)}") from None
        for name, needed in topics.required_configs().get(resource.name, {}).items():
            if config.get(name, needed) != needed:
                problems.append(f"the topic {resource.name} has {name}={config[name]} and needs {name}={needed}")
        if int(config.get("max.message.bytes", 10**6)) < 10**6:
            problems.append(f"the topic {resource.name} needs max.message.bytes of at least 1000000")
    return problems


def end_offsets(admin: AdminClient, topic: str, partitions: Iterable[int], patience: float = 10) -> dict[int, int]:
    """High watermarks. They lie past any open transaction, so reading up to them waits for its outcome."""
    request = {TopicPartition(topic, partition): OffsetSpec.latest() for partition in partitions}
    deadline = time.monotonic() + patience
    while True:
        try:
            answers = admin.list_offsets(request, isolation_level=IsolationLevel.READ_UNCOMMITTED, request_timeout=5)
            return {asked.partition: answer.result().offset for asked, answer in answers.items()}
        except KafkaException as error:
            refuse_if_hopeless(error.args[0], f"read the topic {topic}")
            if time.monotonic() > deadline:
                raise Interrupted(f"cannot find the end of {topic}: {in_words(error)}") from None
            time.sleep(0.1)
            with suppress(KafkaException):
                admin.list_topics(topic, 1)  # or it goes on asking a former leader


def trim(admin: AdminClient, topic: str, starts: dict[int, int]) -> None:
    """Let each partition's records before an offset go. It does not wait: the next trim makes up for a failed one."""

    def report(deletion: Future[Any]) -> None:
        error = deletion.exception()
        if isinstance(error, KafkaException) and error.args[0].code() != KafkaError._UNSUPPORTED_FEATURE:  # the demo's
            log.warning("cannot delete old records of %s, which grows until that works: %s", topic, in_words(error))

    if starts:
        request = [TopicPartition(topic, partition, offset) for partition, offset in starts.items()]
        for deletion in admin.delete_records(request).values():
            deletion.add_done_callback(report)
