"""Tries what `run` will do with its topics, its group and transactions. No topic is created or written."""

import time
from collections.abc import Iterator
from contextlib import closing

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AclOperation, AdminClient, NewTopic

from casewatch.cli.checks.report import Finding
from casewatch.errors import CasewatchError
from casewatch.kafka.clients import in_words, partition_count
from casewatch.kafka.membership import group_member
from casewatch.kafka.registry.layout import check_layout
from casewatch.kafka.registry.registry import LiveRegistry, ModelRegistry
from casewatch.kafka.topics import Topics, can_trim, create_topics, missing_topics, topic_problems, untrimmed_bytes
from casewatch.kafka.transactions import transactional_producer
from casewatch.settings import Settings

_TIMEOUT = 15


def cluster_findings(admin: AdminClient, inputs: list[str], settings: Settings) -> Iterator[Finding]:
    topics = Topics.of(settings.name)
    found = {topic: _own_topic(admin, topic, topics) for topic in topics}
    findings = [finding for finding in found.values() if finding]
    yield from findings
    if inputs and all(finding.status != "problem" for finding in findings):
        try:
            yield from (_creatable(admin, topic) for topic in missing_topics(admin, settings))
            yield from _configuration(admin, inputs, settings)
        except CasewatchError as error:
            yield Finding("topics", "problem", "configuration", str(error))
    yield _group(admin, inputs, settings)
    yield _transactions(settings)


def _configuration(admin: AdminClient, inputs: list[str], settings: Settings) -> Iterator[Finding]:
    topics = Topics.of(settings.name)
    for problem in topic_problems(admin, settings):
        yield Finding("topics", "problem", "configuration", problem)
    if partition_count(admin, topics.models) is None:
        check_layout(admin, ModelRegistry(), inputs, settings)
    else:
        with closing(LiveRegistry(settings, admin)) as registry:
            registry.catch_up()
            check_layout(admin, registry, inputs, settings)
    if partition_count(admin, topics.state) and not can_trim(admin, settings):
        limit = f"retention.bytes={untrimmed_bytes(settings)}"
        message = f"the broker cannot delete records, so the daemon sets {limit}, which needs ALTER_CONFIGS"
        yield Finding("topics", "warning", topics.state, message)


def _own_topic(admin: AdminClient, topic: str, topics: Topics) -> Finding | None:
    """None if it does not exist."""
    needed = {AclOperation.WRITE, AclOperation.DESCRIBE_CONFIGS}
    if topic in topics.read_back:
        needed.add(AclOperation.READ)
    if topic in topics.trimmed:
        needed.add(AclOperation.DELETE)
    try:
        asked = admin.describe_topics(
            TopicCollection([topic]), include_authorized_operations=True, request_timeout=_TIMEOUT
        )
        description = asked[topic].result()
    except KafkaException as error:
        if error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            return None
        return Finding("topics", "problem", topic, f"{in_words(error)}; it needs {_listed(needed)}")
    if lacking := _lacking(needed, description.authorized_operations):
        lack = f"this user lacks the permission to {_listed(lacking)}"
        if lacking == {AclOperation.DELETE}:
            return Finding("topics", "warning", topic, f"{lack}, so the topic will keep growing")
        return Finding("topics", "problem", topic, lack)
    return Finding("topics", "ok", topic, f"it exists, with {len(description.partitions)} partition(s)")


def _creatable(admin: AdminClient, topic: NewTopic) -> Finding:
    try:
        create_topics(admin, [topic], validate_only=True)
    except CasewatchError as error:
        return Finding("topics", "problem", topic.topic, f"{error}; create it by hand, or allow CREATE")
    return Finding("topics", "ok", topic.topic, "the daemon will create it")


def _group(admin: AdminClient, inputs: list[str], settings: Settings) -> Finding:
    group = settings.name
    subject = f"group {group}"
    try:
        asked = admin.describe_consumer_groups([group], include_authorized_operations=True, request_timeout=_TIMEOUT)
        description = asked[group].result()
    except KafkaException as error:
        if error.args[0].code() != KafkaError.GROUP_AUTHORIZATION_FAILED:  # it is new, or so is the cluster
            return _joining(subject, inputs, settings)
        return Finding("permissions", "problem", subject, f"{in_words(error)}; it needs READ")
    if _lacking({AclOperation.READ}, description.authorized_operations):
        return Finding("permissions", "problem", subject, "this user lacks the permission to READ")
    if not description.members:
        return _joining(subject, inputs, settings)
    return Finding("permissions", "ok", subject, f"it can be joined, and has {len(description.members)} member(s)")


def _joining(subject: str, inputs: list[str], settings: Settings) -> Finding:
    """Only a join shows whether the broker takes our timeouts. It is for an empty group, where it disturbs nobody."""
    with closing(group_member(settings)) as member:
        if inputs:
            member.subscribe(inputs[:1])
        deadline = time.monotonic() + _TIMEOUT
        while inputs and not member.memberid() and time.monotonic() < deadline:
            if (message := member.poll(0.05)) is not None and (error := message.error()) is not None:
                return Finding("permissions", "problem", subject, in_words(error))
    return Finding("permissions", "ok", subject, "it can be joined, and has no members yet")


def _transactions(settings: Settings) -> Finding:
    subject = f"transactional ids {settings.name}.*"
    producer = transactional_producer(settings, f"{settings.name}.check")  # no replica has this id
    try:
        producer.cluster_id(_TIMEOUT)  # connects, which spares a pause below
        producer.init_transactions(_TIMEOUT)
    except KafkaException as error:
        advice = "they need WRITE, and as many brokers as transaction.state.log.replication.factor"
        return Finding("permissions", "problem", subject, f"{in_words(error)}; {advice}")
    return Finding("permissions", "ok", subject, "transactions can be started")


def _lacking(needed: set[AclOperation], allowed: list[AclOperation] | None) -> set[AclOperation]:
    """A broker that does not say what is allowed gives None."""
    return set() if allowed is None or AclOperation.ALL in allowed else needed.difference(allowed)


def _listed(operations: set[AclOperation]) -> str:
    return ", ".join(sorted(operation.name for operation in operations))
