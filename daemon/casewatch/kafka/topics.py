"""A pipeline's topics: their names, how they are created, and what they must be like."""

import logging
import re
import time
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewTopic,
    ResourceType,
)

from casewatch.errors import CasewatchError, InputError
from casewatch.kafka.clients import in_words, partition_count, require_topic
from casewatch.kafka.memory import memory_limit
from casewatch.settings import Settings
from casewatch.settings.kafka import TOPIC_NAME

log = logging.getLogger(__name__)

_MOST_OUTPUT_PARTITIONS = 6  # a transaction costs a request and a marker for each partition that it touches
# Both only free the disk sooner, and some managed clusters refuse them.
_TUNING = {"segment.bytes": str(64 << 20), "min.cleanable.dirty.ratio": "0.1"}
_TRIMMED_BY_US = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
_REFUSED_CONFIG = (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG, KafkaError.INVALID_REQUEST)


class Topics(NamedTuple):
    alerts: str
    cases: str
    metrics: str
    dead_letters: str
    models: str
    state: str
    repartition: str
    samples: str
    reports: str
    answers: str
    lookups: str

    @classmethod
    def of(cls, name: str) -> "Topics":
        return cls(*(f"{name}.{field.replace('_', '-')}" for field in cls._fields))

    @property
    def trimmed(self) -> tuple[str, ...]:
        return self.state, self.repartition, self.samples, self.reports

    @property
    def read_back(self) -> tuple[str, ...]:
        return *self.trimmed, self.models, self.answers, self.lookups

    def required_configs(self) -> dict[str, dict[str, str]]:
        return {
            **dict.fromkeys((self.state, self.repartition), _TRIMMED_BY_US),
            **{topic: {"cleanup.policy": "compact"} for topic in (self.models, self.answers)},
            **{
                topic: {"cleanup.policy": "delete"}
                for topic in (self.samples, self.reports, self.lookups, self.dead_letters)
            },
        }


def check_input_setting(settings: Settings) -> None:
    if not settings.kafka.inputs:
        raise InputError("name the topic of events with --input TOPIC, or the setting kafka.input")
    for topic in set(settings.kafka.inputs).intersection(Topics.of(settings.name)):
        raise InputError(f"{topic} is a topic that this pipeline writes; choose another --name")


def input_topics(admin: AdminClient, settings: Settings) -> list[str]:
    """Those that are named, whether or not they exist, and those that a pattern matches now."""
    named = [entry for entry in settings.kafka.inputs if TOPIC_NAME.fullmatch(entry)]
    if not (patterns := [entry for entry in settings.kafka.inputs if entry not in named]):
        return named
    try:
        existing = admin.list_topics(timeout=30).topics.keys() - {*named, *Topics.of(settings.name)}
    except KafkaException as error:
        raise CasewatchError(f"cannot list the topics: {in_words(error)}") from None
    matched = (topic for topic in existing if any(re.fullmatch(pattern, topic) for pattern in patterns))
    return named + sorted(topic for topic in matched if not topic.startswith("__"))


def input_partitions(admin: AdminClient, settings: Settings) -> dict[str, int]:
    if not (topics := input_topics(admin, settings)):
        advice = "a pattern is a regular expression for the whole name, such as 'orders-.*'"
        raise InputError(f"no topic matches {', '.join(settings.kafka.inputs)}; {advice}")
    return {topic: require_topic(admin, topic) for topic in topics}


def prepare_topics(admin: AdminClient, settings: Settings) -> None:
    """Create those that are missing, with the cluster's default replication, and refuse any that would lose data."""
    create_topics(admin, missing_topics(admin, settings))
    for problem in topic_problems(admin, settings)[:1]:
        raise InputError(problem)
    if not can_trim(admin, settings):
        _bound_by_size(admin, settings)


def missing_topics(admin: AdminClient, settings: Settings) -> list[NewTopic]:
    topics, inputs = Topics.of(settings.name), input_partitions(admin, settings)
    shards = partition_count(admin, topics.state) or partition_count(admin, topics.repartition) or max(inputs.values())
    outputs = min(shards, _MOST_OUTPUT_PARTITIONS)
    partitions = {topics.state: shards, topics.repartition: shards, topics.alerts: outputs, topics.cases: outputs}
    recent = {"retention.ms": "-1", "retention.bytes": str(1 << 30)}
    retention = {topics.samples: recent, topics.reports: recent, topics.lookups: {"retention.ms": "3600000"}}

    def config(topic: str) -> dict[str, str]:
        chosen = {"max.message.bytes": "1048588"} | (_TUNING if topic in topics.read_back else {})
        return chosen | retention.get(topic, {}) | topics.required_configs().get(topic, {})

    missing = (topic for topic in topics if partition_count(admin, topic) is None)
    return [NewTopic(topic, partitions.get(topic, 1), config=config(topic)) for topic in missing]


def create_topics(admin: AdminClient, missing: list[NewTopic], validate_only: bool = False) -> None:
    creations = admin.create_topics(missing, request_timeout=60, validate_only=validate_only) if missing else {}
    for topic in missing:
        try:
            creations[topic.topic].result()
        except KafkaException as error:
            plain = {name: value for name, value in (topic.config or {}).items() if name not in _TUNING}
            if error.args[0].code() in _REFUSED_CONFIG and plain != (topic.config or {}):
                create_topics(admin, [NewTopic(topic.topic, topic.num_partitions, config=plain)], validate_only)
            elif error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:  # another replica was quicker
                raise CasewatchError(f"cannot create the topic {topic.topic}: {in_words(error)}") from None
    deadline = time.monotonic() + 60 * (not validate_only)
    while time.monotonic() < deadline and not all(partition_count(admin, topic.topic) for topic in missing):
        time.sleep(0.05)  # a broker hears of a topic a moment after the controller has made it


def topic_problems(admin: AdminClient, settings: Settings) -> list[str]:
    """What is wrong with those of the pipeline's topics that exist."""
    topics = Topics.of(settings.name)
    counts = {topic: count for topic in topics if (count := partition_count(admin, topic))}
    resources, problems = [ConfigResource(ResourceType.TOPIC, topic) for topic in counts], []
    for resource, description in admin.describe_configs(resources, request_timeout=30).items() if resources else ():
        try:
            config = {name: entry.value for name, entry in description.result().items()}
        except KafkaException as error:
            raise CasewatchError(f"cannot read the configuration of {resource.name}: {in_words(error)}") from None
        if int(config.get("retention.bytes", -1)) > 0 and not can_trim(admin, settings):
            del config["retention.bytes"]  # it is set again for this start's memory
        for name, needed in topics.required_configs().get(resource.name, {}).items():
            if config.get(name, needed) != needed:
                problems.append(f"the topic {resource.name} has {name}={config[name]} and needs {name}={needed}")
        if int(config.get("max.message.bytes", 10**6)) < 10**6:
            problems.append(f"the topic {resource.name} needs max.message.bytes of at least 1000000")
    return problems


def can_trim(admin: AdminClient, settings: Settings) -> bool:
    """Whether the broker has the DeleteRecords request. Asking it for those before offset 0 deletes nothing."""
    (deletion,) = admin.delete_records(
        [TopicPartition(Topics.of(settings.name).state, 0, 0)], request_timeout=10
    ).values()
    error = deletion.exception()
    return not (isinstance(error, KafkaException) and error.args[0].code() == KafkaError._UNSUPPORTED_FEATURE)


def untrimmed_bytes(settings: Settings) -> int:
    """More than a partition's log can need: three times a state that fills the memory, and a snapshot's allowance."""
    return 4 * memory_limit(settings) + settings.kafka.snapshot_bytes


def _bound_by_size(admin: AdminClient, settings: Settings) -> None:
    topics, most = Topics.of(settings.name), str(untrimmed_bytes(settings))
    entry = ConfigEntry("retention.bytes", most, incremental_operation=AlterConfigOpType.SET)
    both = [
        ConfigResource(ResourceType.TOPIC, at, incremental_configs=[entry]) for at in (topics.state, topics.repartition)
    ]
    for resource, change in admin.incremental_alter_configs(both, request_timeout=30).items():
        try:
            change.result()
            log.warning("the broker cannot delete records, so %s now has retention.bytes=%s", resource.name, most)
        except KafkaException as error:
            advice = f"it grows until you set retention.bytes={most} on it ({in_words(error)})"
            log.error("the broker cannot delete records of %s, so %s", resource.name, advice)
