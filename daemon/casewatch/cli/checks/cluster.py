"""Whether the daemon could use its topics, its group and transactions. Nothing is created or written."""

from collections.abc import Iterator

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AclOperation, AdminClient, NewTopic

from casewatch.cli.checks.report import Finding
from casewatch.errors import CasewatchError
from casewatch.kafka.clients import in_words, new_producer
from casewatch.kafka.topics import Topics, topic_problems
from casewatch.settings import Settings

_TIMEOUT = 15


def cluster_findings(admin: AdminClient, settings: Settings) -> Iterator[Finding]:
    topics = Topics.of(settings.name)
    findings = [_own_topic(admin, topic, topics) for topic in topics]
    yield from findings
    if all(finding.status != "problem" for finding in findings):
        try:
            for problem in topic_problems(admin, settings):
                yield Finding("topics", "problem", "configuration", problem)
        except CasewatchError as error:
            yield Finding("topics", "problem", "configuration", str(error))
    yield _group(admin, settings.name)
    yield _transactions(settings)


def _own_topic(admin: AdminClient, topic: str, topics: Topics) -> Finding:
    needed = {AclOperation.WRITE, AclOperation.DESCRIBE_CONFIGS}
    if topic in (topics.state, topics.repartition, topics.models, topics.samples):
        needed.add(AclOperation.READ)
    if topic in (topics.state, topics.repartition, topics.samples):
        needed.add(AclOperation.DELETE)
    try:
        asked = admin.describe_topics(
            TopicCollection([topic]), include_authorized_operations=True, request_timeout=_TIMEOUT
        )
        description = asked[topic].result()
    except KafkaException as error:
        if error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            return _creatable(admin, topic)
        return Finding("topics", "problem", topic, f"{in_words(error)}; it needs {_listed(needed)}")
    if lacking := _lacking(needed, description.authorized_operations):
        lack = f"this user lacks the permission to {_listed(lacking)}"
        if lacking == {AclOperation.DELETE}:
            return Finding("topics", "warning", topic, f"{lack}, so the topic will keep growing")
        return Finding("topics", "problem", topic, lack)
    return Finding("topics", "ok", topic, f"it exists, with {len(description.partitions)} partition(s)")


def _creatable(admin: AdminClient, topic: str) -> Finding:
    try:
        admin.create_topics([NewTopic(topic, 1)], validate_only=True, request_timeout=_TIMEOUT)[topic].result()
    except KafkaException as error:
        advice = "create it by hand, or allow CREATE"
        return Finding("topics", "problem", topic, f"it is missing and cannot be created ({in_words(error)}); {advice}")
    return Finding("topics", "ok", topic, "the daemon will create it")


def _group(admin: AdminClient, group: str) -> Finding:
    subject = f"group {group}"
    try:
        asked = admin.describe_consumer_groups([group], include_authorized_operations=True, request_timeout=_TIMEOUT)
        description = asked[group].result()
    except KafkaException as error:
        if error.args[0].code() == KafkaError.GROUP_ID_NOT_FOUND:
            return Finding("permissions", "ok", subject, "it has no members yet")
        return Finding("permissions", "problem", subject, f"{in_words(error)}; it needs READ")
    if _lacking({AclOperation.READ}, description.authorized_operations):
        return Finding("permissions", "problem", subject, "this user lacks the permission to READ")
    return Finding("permissions", "ok", subject, f"it can be joined, and has {len(description.members)} member(s)")


def _transactions(settings: Settings) -> Finding:
    subject = f"transactional ids {settings.name}.*"
    producer = new_producer(settings, {"transactional.id": f"{settings.name}.check"})  # no replica has this id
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
