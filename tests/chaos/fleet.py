"""Replicas of one pipeline, and the things that happen to them."""

import json
import re
import signal
import time
from contextlib import ExitStack
from pathlib import Path

from confluent_kafka import IsolationLevel, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from tests.chaos.release import released_environment
from tests.support.daemon import Daemon, sets
from tests.support.topics import wait_until

REPLICAS = 3


def chart_memory_limit():
    (values,) = (Path(__file__).parents[2] / "deploy").glob("helm/*/values.yaml")
    number, unit = re.search(r"^resources:.*?limits: .*?memory: (\d+)([MG])i", values.read_text(), re.M | re.S).groups()
    return int(number) << {"M": 20, "G": 30}[unit]


def peak_memory(pid):
    """Of a process and its children, as if all had been at their peaks at once."""
    try:
        children = [
            child for task in Path(f"/proc/{pid}/task").iterdir() for child in (task / "children").read_text().split()
        ]
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    except OSError:  # it has just ended
        return 0
    return 1024 * int(peak[1] if peak else 0) + sum(map(peak_memory, children))


class Fleet(ExitStack):
    """Each fault is a method. It waits for the moment that it needs, so it happens whatever the machine's speed."""

    def __init__(self, bootstrap, name, topics, partitions, options, random):
        super().__init__()
        self.replicas, self.peak_memory = [], 0
        self._arguments, self._name, self._random = (bootstrap, name, ",".join(topics), *options), name, random
        self._partitions, self._released = partitions, []
        self.size = min(REPLICAS, partitions - 1)  # so that a newcomer always gets a partition
        self._admin = self._new_admin()

    def start(self, released=False):
        if released:
            self._released.append(replica := Daemon(*self._arguments, environment=released_environment()))
        else:
            replica = Daemon(*self._arguments, *sets(limits__memory_bytes=chart_memory_limit()))
        self.replicas.append(self.enter_context(replica))
        return replica

    def check(self):
        for replica in self.replicas:
            assert replica.process.poll() is None, "a replica ended by itself"
            self.peak_memory = max(self.peak_memory, peak_memory(replica.process.pid))
        assert self.peak_memory < chart_memory_limit(), "a pod of the chart would have been killed"

    def wait_until_started(self):
        for replica in self.replicas:
            replica.wait_for(lambda replica=replica: "assigned" in replica.log(), "a replica to have started")

    def upgrade(self):
        """One is killed in a transaction, and the others stopped in turn, unless a new format stops them first."""
        assert all("transactional id is" not in replica.log() for replica in self._released), "they are not the release"
        self.end(self.frozen_in_transaction(), signal.SIGKILL)
        self.start().wait_ready()
        for old in [replica for replica in self._released if replica in self.replicas]:
            assert self.end(old, signal.SIGTERM) == 0 or "upgrade casewatch" in old.log().splitlines()[-1]
            self.start().wait_ready()

    def partitions_of(self, replica):
        return set(json.loads(replica.log().rpartition(" partitions: ")[2].partition("\n")[0]))

    def newest_model(self):
        return max(replica.metric("model_version") for replica in self.replicas)

    def kill(self):
        self._replace(self.working())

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
        if len(self.replicas) >= self._partitions:
            self.scale_down()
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
        if len(self.replicas) > self.size:
            self.scale_down()
        newcomer = self.start()
        newcomer.wait_for(lambda: newcomer.metric("partitions_owned"), "a share for the new replica")

    def scale_down(self):
        assert self.end(self.working(), signal.SIGTERM) == 0
        if len(self.replicas) < self.size:
            self.start()

    def working(self):
        """A replica that has just committed events."""
        before = {replica: replica.metric("events_total") for replica in self.replicas}
        order = self._random.sample(self.replicas, len(self.replicas))
        busy = wait_until(lambda: [each for each in order if each.metric("events_total") > before[each]], "work", 240)
        return busy[0]

    def frozen_in_transaction(self):
        """Freezes replicas at random moments, until one is caught with state records that it has not committed."""
        deadline = time.monotonic() + 240
        while time.monotonic() < deadline:
            victim = self.working()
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
                    for at, end in self._admin.list_offsets(asked, isolation_level=level, request_timeout=1).items()
                }
                for level in (IsolationLevel.READ_UNCOMMITTED, IsolationLevel.READ_COMMITTED)
            )
        except KafkaException:
            ends = stable = {0: -1}
        if min(*ends.values(), *stable.values()) < 0:  # a leader has moved, and a new client is the quickest to hear
            self._admin = self._new_admin()
        return {partition: offset for partition, offset in stable.items() if 0 <= offset < ends[partition]}

    def _new_admin(self):
        return AdminClient({"bootstrap.servers": self._arguments[0], "log_level": 0})

    def end(self, replica, how):
        self.peak_memory = max(self.peak_memory, peak_memory(replica.process.pid))
        self.replicas.remove(replica)
        return replica.stop(how)

    def _replace(self, replica):
        self.end(replica, signal.SIGKILL)
        if len(self.replicas) < self.size:
            self.start()
