"""Creating, filling and reading topics with the bare client, independently of the code under test."""

import json
import time
from contextlib import suppress

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic


def wait_until(condition, what, seconds=120):
    """The condition's first true value. The deadline is generous, since only a failing test waits for it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return value


def partition_count(client, topic):
    try:
        return len(client.list_topics(topic, timeout=10).topics[topic].partitions)
    except KafkaException:
        return 0


def watermarks(consumer, partition):
    """A leader may be on the move."""

    def ask():
        with suppress(KafkaException):
            return consumer.get_watermark_offsets(partition, 30)
        partition_count(consumer, partition.topic)
        return None

    return wait_until(ask, f"the ends of {partition.topic}")


def create_topic(bootstrap, topic, partitions=1, config=None):
    admin = AdminClient({"bootstrap.servers": bootstrap})
    admin.create_topics([NewTopic(topic, partitions, config=config or {})])[topic].result()
    wait_until(lambda: partition_count(admin, topic), f"the topic {topic}")
    return topic


def send(bootstrap, topic, messages, **properties):
    """Each message is (key, value) or (key, value, partition). A value that is a dict goes as JSON."""
    producer = Producer({"bootstrap.servers": bootstrap, "enable.idempotence": True, "log_level": 2, **properties})
    for key, value, *partition in messages:
        if len(producer) > 50_000:
            producer.flush()
        producer.produce(topic, json.dumps(value) if isinstance(value, dict) else value, key, *partition)
    assert producer.flush(120) == 0


class Follower:
    """Reads the committed records of a topic from its start. The topic need not exist yet."""

    def __init__(self, bootstrap, topic):
        self.topic, self.messages, self._records = topic, [], []
        self._consumer = Consumer(
            {
                "bootstrap.servers": bootstrap,
                "group.id": "unused",
                "enable.auto.commit": False,
                "isolation.level": "read_committed",
                "fetch.wait.max.ms": 100,
                "fetch.queue.backoff.ms": 10,
                "log_level": 2,
            }
        )
        self._partitions = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._consumer.close()

    def poll(self):
        """Every message so far."""
        if not self._partitions:
            self._partitions = partition_count(self._consumer, self.topic)
            self._consumer.assign([TopicPartition(self.topic, n, OFFSET_BEGINNING) for n in range(self._partitions)])
        while batch := self._consumer.consume(10_000, 0.02):
            self.messages += [message for message in batch if not message.error()]
        return self.messages

    def records(self):
        """Every message so far, parsed as JSON."""
        self._records += [json.loads(message.value()) for message in self.poll()[len(self._records) :]]
        return self._records

    def drain(self):
        """Wait until everything that the topic now holds has been read."""
        wait_until(lambda: self.poll() is not None and self._partitions, f"the topic {self.topic}")
        for partition in self._consumer.assignment():
            low, high = watermarks(self._consumer, partition)

            def reached(partition=partition, high=high):
                self.poll()
                return self._consumer.position([partition])[0].offset >= high

            if high > low:
                wait_until(reached, f"the end of {self.topic}")
        return self


def recreate_topic(bootstrap, topic, partitions=1, config=None):
    admin = AdminClient({"bootstrap.servers": bootstrap, "allow.auto.create.topics": False})
    admin.delete_topics([topic])[topic].result()
    wait_until(lambda: not partition_count(admin, topic), f"the topic {topic} to go")
    create_topic(bootstrap, topic, partitions, config)
