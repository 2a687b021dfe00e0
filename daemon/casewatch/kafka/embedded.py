"""librdkafka's embedded broker, on loopback. It keeps little and honours no transaction: for the demo alone."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from confluent_kafka import Producer


@contextmanager
def embedded_broker(topics: Iterable[str]) -> Iterator[str]:
    """Its address. It lives inside the client that asked for it, and creates a topic when one is first named."""
    with Producer({"test.mock.num.brokers": 1, "log_level": 0}) as host:
        for topic in topics:
            host.list_topics(topic, timeout=30)
        (broker,) = host.list_topics(timeout=30).brokers.values()
        yield f"{broker.host}:{broker.port}"
