"""What happens to the brokers. Each fault checks that the role which it strikes at has moved."""

import signal
from functools import reduce

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from tests.support.topics import wait_until

_TRANSACTIONS = "__transaction_state"


class Brokers:
    def __init__(self, cluster, fleet, topics, random):
        self._cluster, self._fleet, self._topics, self._random = cluster, fleet, topics, random

    def restart_broker(self):
        """For a lone one."""
        self._fleet.wait_until_started()
        self._cluster.stop(self._random.choice([signal.SIGKILL, signal.SIGTERM]))
        self._cluster.start()

    def kill_leader(self):
        self._wait_until_whole()
        self._fleet.working()
        topic = self._random.choice(self._topics)
        self._kill_leader_of(topic, self._random.randrange(len(wait_until(lambda: self._partitions(topic), topic))))

    def kill_coordinator(self):
        """That of a transaction which is open, and goes on."""
        self._wait_until_whole()
        victim = self._fleet.frozen_in_transaction()
        identity = victim.log().partition("transactional id is ")[2].split()[0]
        hashed = reduce(lambda total, character: (31 * total + ord(character)) % 2**32, identity, 0)  # as Java does
        partition = min(hashed, 2**32 - hashed) % self._cluster.TRANSACTION_PARTITIONS
        self._kill_leader_of(_TRANSACTIONS, partition, lambda: victim.process.send_signal(signal.SIGCONT))

    def _kill_leader_of(self, topic, partition, then=lambda: None):
        def leader():
            found = self._partitions(topic).get(partition)
            return found.leader if found and found.leader > 0 else None

        broker = self._cluster.brokers[dead := wait_until(leader, "a leader")]
        broker.stop(signal.SIGKILL)
        then()
        wait_until(lambda: leader() not in (dead, None), "another leader")
        broker.launch()  # it comes back during the next faults

    def _wait_until_whole(self):
        """With a second broker down, the cluster would be."""

        def whole():
            topics = self._metadata(None)
            return topics and all(
                len(each.isrs) == 3 for topic in topics.values() for each in topic.partitions.values()
            )

        self._fleet.wait_until_started()
        wait_until(whole, "every replica of every partition", 300)

    def _partitions(self, topic):
        return found.partitions if (found := self._metadata(topic).get(topic)) else {}

    def _metadata(self, topic):
        try:
            return (
                AdminClient({"bootstrap.servers": self._cluster.bootstrap, "log_level": 0}).list_topics(topic, 2).topics
            )
        except KafkaException:
            return {}
