"""Replicas of one pipeline, and the things that happen to them."""

import json
import signal
import time
from collections import Counter
from contextlib import ExitStack

from confluent_kafka import IsolationLevel, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from tests.support.daemon import Daemon
from tests.support.topics import partition_count, wait_until

REPLICAS = 3


class Fleet(ExitStack):
    """Each fault is a method. It waits for the moment that it needs, so it happens whatever the machine's speed."""

    FAULTS = ("kill_in_transaction", "freeze", "kill_in_restore", "scale_up", "scale_down", "kill")

    def __init__(self, broker, name, topic, partitions, options, random):
        super().__init__()
        self.replicas, self.done = [], Counter()
        self._broker, self._name, self._topic, self._options, self._random = broker, name, topic, options, random
        self._partitions = partitions
        self._admin = AdminClient({"bootstrap.servers": broker.bootstrap, "log_level": 0})

    def start(self):
        replica = Daemon(self._broker.bootstrap, self._name, self._topic, *self._options)
        self.replicas.append(self.enter_context(replica))
        return replica

    def partitions_of(self, replica):
        return set(json.loads(replica.log().rpartition(" partitions: ")[2].partition("\n")[0]))

    def newest_model(self):
        return max(replica.metric("model_version") for replica in self.replicas)

    def inflict(self, fault):
        for replica in self.replicas:
            assert replica.process.poll() is None, "a replica ended by itself"
        getattr(self, fault)()
        self.done[fault] += 1

    def kill(self):
        self._replace(self._working())

    def kill_in_transaction(self):
        self._replace(self.frozen_in_transaction())

    def freeze(self):
        """It wakes with a transaction under way, after its partitions have gone to others."""
        victim = self.frozen_in_transaction()
        others = [replica for replica in self.replicas if replica is not victim]
        wait_until(lambda: sum(each.metric("partitions_owned") for each in others) == self._partitions, "a takeover")
        time.sleep(self._random.uniform(0, 1.5))
        victim.process.send_signal(signal.SIGCONT)

    def kill_in_restore(self):
        newcomer = self.start()
        while True:
            log = newcomer.log()
            if log.count("assigned") > log.count("assigned 0 "):
                newcomer.process.send_signal(signal.SIGSTOP)
                if "ready" not in newcomer.log().rpartition("assigned")[2]:
                    break
                self.end(newcomer, signal.SIGKILL)  # too late
                newcomer = self.start()
            assert newcomer.process.poll() is None, "a replica ended by itself"
            time.sleep(0.002)
        self.end(newcomer, signal.SIGKILL)

    def scale_up(self):
        if len(self.replicas) > REPLICAS:
            self.scale_down()
        newcomer = self.start()
        newcomer.wait_for(lambda: newcomer.metric("partitions_owned"), "a share for the new replica")

    def scale_down(self):
        assert self.end(self._working(), signal.SIGTERM) == 0
        if len(self.replicas) < REPLICAS:
            self.start()

    def restart_broker(self):
        self._working()
        for replica in self.replicas:
            replica.wait_for(lambda replica=replica: "assigned" in replica.log(), "a replica to have started")
        self._broker.stop(self._random.choice([signal.SIGKILL, signal.SIGTERM]))
        self._broker.start()

    def _working(self):
        """A replica that has just committed events."""
        before = {replica: replica.metric("events_total") for replica in self.replicas}
        order = self._random.sample(self.replicas, len(self.replicas))
        return wait_until(lambda: [each for each in order if each.metric("events_total") > before[each]], "work", 240)[
            0
        ]

    def frozen_in_transaction(self):
        """Freezes replicas at random moments, until one is caught with state records that it has not committed."""
        deadline = time.monotonic() + 240
        while time.monotonic() < deadline:
            victim = self._working()
            for _ in range(20):
                time.sleep(self._random.uniform(0, 0.05))
                victim.process.send_signal(signal.SIGSTOP)
                shards = self.partitions_of(victim)
                caught = {each for each in self._open_transactions().items() if each[0] in shards}
                if caught:
                    time.sleep(0.3)  # a commit that was already on its way would end it
                    if caught & self._open_transactions().items():
                        return victim
                victim.process.send_signal(signal.SIGCONT)
        raise AssertionError("no replica was caught in a transaction")

    def _open_transactions(self):
        """The first offset of each, by partition of the state topic."""
        asked = {TopicPartition(f"{self._name}.state", n): OffsetSpec.latest() for n in range(self._partitions)}
        try:
            ends, stable = (
                {
                    at.partition: end.result().offset
                    for at, end in self._admin.list_offsets(asked, isolation_level=level).items()
                }
                for level in (IsolationLevel.READ_UNCOMMITTED, IsolationLevel.READ_COMMITTED)
            )
        except KafkaException:
            partition_count(self._admin, f"{self._name}.state")  # to learn of the restarted broker
            return {}
        return {partition: offset for partition, offset in stable.items() if offset < ends[partition]}

    def end(self, replica, how):
        self.replicas.remove(replica)
        return replica.stop(how)

    def _replace(self, replica):
        self.end(replica, signal.SIGKILL)
        if len(self.replicas) < REPLICAS:
            self.start()
