"""How every Kafka client is configured, and the quick check that a cluster can be reached."""

import re
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from casewatch.errors import CasewatchError, InputError
from casewatch.kafka.aws import aws_login
from casewatch.settings import Settings
from casewatch.settings.loading import read_secret

Client = TypeVar("Client")
Properties = Mapping[str, Any]

RECORD_BYTES = 900_000  # with its key and headers, a record of this size passes a default broker

# The guarantees rest on these. A user may repeat the value, but not change it.
_FIXED: dict[str, tuple[str, ...]] = {
    "acks": ("all", "-1"),
    "request.required.acks": ("all", "-1"),
    "enable.idempotence": ("true",),
    "enable.auto.commit": ("false",),
    "auto.commit.enable": ("false",),
    "isolation.level": ("read_committed",),
    "group.protocol": ("classic",),
    "partition.assignment.strategy": ("cooperative-sticky",),
    "allow.auto.create.topics": ("false",),
    "auto.offset.reset": ("earliest",),
    "message.max.bytes": ("1000000",),
    "enable.partition.eof": (),
    "group.id": (),
    "group.instance.id": (),
    "transactional.id": (),
    "bootstrap.servers": (),
    "metadata.broker.list": (),
}
_COMMON = {"client.id": "casewatch", "retry.backoff.ms": 10, "reconnect.backoff.max.ms": 1000, "log_level": 0}
_CONSUMER = {
    "fetch.queue.backoff.ms": 10,
    "fetch.wait.max.ms": 250,
    "queued.max.messages.kbytes": 16_384,
    # librdkafka unpacks a whole fetch before it looks at its queue's limit, and zstd can make that 5,000 times larger.
    # A broker sends one batch whatever its size.
    "fetch.max.bytes": 65_536,
    "message.max.bytes": 1_000,  # nothing but the least that fetch.max.bytes may be
}
# librdkafka's own, which it opens by itself.
_FILE_PROPERTIES = {f"sasl.oauthbearer.assertion.{name}file" for name in ("", "private.key.", "jwt.template.")}
_PRODUCER = {"compression.type": "lz4", "linger.ms": 20, "partitioner": "murmur2_random"}


# Waiting cures none of these.
_HOPELESS = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.INVALID_TRANSACTION_TIMEOUT,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.INVALID_RECORD,
    KafkaError._UNKNOWN_TOPIC,
}


class Interrupted(CasewatchError):
    """Kafka did not do as asked, but may later. A replica drops what it has in memory, and restores."""


def refuse_if_hopeless(error: KafkaError, attempt: str) -> None:
    if error.code() in _HOPELESS:
        raise CasewatchError(f"cannot {attempt}: {in_words(error)}")


def new_consumer(settings: Settings, required: Properties | None = None, **defaults: Any) -> Consumer:
    """It reads committed records from the earliest, and commits nothing by itself.

    `required` wins over the user's properties, and `defaults` (with _ for .) give way to them.
    """
    fixed = {
        "group.id": settings.name,
        "group.protocol": "classic",
        "enable.auto.commit": False,
        "auto.offset.reset": "earliest",
        "isolation.level": "read_committed",
    }
    return _client(Consumer, settings, {**_CONSUMER, **_dotted(defaults)}, {**fixed, **(required or {})})


def new_producer(settings: Settings, required: Properties | None = None, **defaults: Any) -> Producer:
    """It is idempotent, and places keys as Java's client does."""
    fixed = {"enable.idempotence": True, **(required or {})}
    return _client(Producer, settings, {**_PRODUCER, **_dotted(defaults)}, fixed)


def connect(settings: Settings) -> AdminClient:
    """An admin client that has heard from the cluster, or one line on why not, within `kafka.connect_timeout`."""
    errors: deque[KafkaError] = deque(maxlen=20)
    admin = _client(AdminClient, settings, {}, {"error_cb": errors.append, "allow.auto.create.topics": False})
    deadline = time.monotonic() + settings.kafka.connect_timeout
    while True:
        try:
            admin.list_topics(f"{settings.name}.models", timeout=0.5)
            return admin
        except KafkaException:
            admin.poll(0)
        refused = [error for error in errors if error.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL)]
        if refused or time.monotonic() > deadline:
            causes = refused or [error for error in errors if error.code() != KafkaError._ALL_BROKERS_DOWN]
            cause = in_words(causes[-1]) if causes else f"no answer in {settings.kafka.connect_timeout:g} s"
            raise CasewatchError(f"cannot reach Kafka at {settings.kafka.bootstrap}: {cause}")


def partition_count(admin: AdminClient, topic: str, timeout: float = 30) -> int | None:
    """None if there is no such topic."""
    try:
        found = admin.list_topics(topic, timeout=timeout).topics[topic]
    except KafkaException as error:
        raise CasewatchError(f"cannot look up the topic {topic}: {in_words(error)}") from None
    if found.error is not None and found.error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
        return None
    if found.error is not None and not found.partitions:
        raise CasewatchError(f"cannot use the topic {topic}: {in_words(found.error)}")
    return len(found.partitions)


def require_topic(admin: AdminClient, topic: str, timeout: float = 30) -> int:
    """The number of its partitions."""
    count = partition_count(admin, topic, timeout)
    if count is None:
        raise InputError(f"the topic {topic} does not exist; create it, or check its name")
    return count


def in_words(error: KafkaError | KafkaException) -> str:
    """librdkafka's sentence, without its notes on timing and connection state."""
    cause = error.args[0] if isinstance(error, KafkaException) else error
    return re.sub(r" \(after \d+ms in state .*", "", cause.str() if isinstance(cause, KafkaError) else str(cause))


def _client(
    kind: Callable[[dict[str, Any]], Client], settings: Settings, defaults: Properties, fixed: Properties
) -> Client:
    if not settings.kafka.bootstrap:
        raise InputError("name a broker with --bootstrap HOST:PORT, or the setting kafka.bootstrap")
    users = user_properties(settings)
    login = aws_login(settings.kafka.aws_region) if settings.kafka.aws_region else {}
    try:
        return kind({**_COMMON, **defaults, **login, **users, **fixed, "bootstrap.servers": settings.kafka.bootstrap})
    except KafkaException as error:
        problem = in_words(error)
        for name, value in users.items():
            if value and re.search("password|secret|passphrase|key.pem|jaas|oauthbearer.config", name):
                problem = problem.replace(value, "[hidden]")
        raise InputError(f"bad setting in kafka.properties: {problem}") from None


def user_properties(settings: Settings) -> dict[str, str]:
    properties = {}
    for name, value in _flattened(settings.kafka.properties):
        if name.endswith(".file") and name not in _FILE_PROPERTIES:
            name, value = name.removesuffix(".file"), read_secret(f"kafka.properties.{name}", value)
        bare = name.removeprefix("topic.")  # librdkafka takes a topic's properties with or without this prefix
        if bare not in _FIXED:
            properties[name] = value
        elif value.lower() not in _FIXED[bare]:
            rule = f"must stay {_FIXED[bare][0]}, for the guarantees to hold" if _FIXED[bare] else "is set by casewatch"
            raise InputError(f"kafka.properties.{name} {rule}")
    return properties


def _flattened(table: Properties, prefix: str = "") -> Iterator[tuple[str, str]]:
    """TOML reads an unquoted `sasl.username` as a table inside a table."""
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, str(value).lower() if isinstance(value, bool) else str(value)


def _dotted(defaults: Properties) -> dict[str, Any]:
    return {name.replace("_", "."): value for name, value in defaults.items()}
