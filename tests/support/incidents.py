"""What a stream makes a pipeline publish, as parsed JSON: in a replay, or on Kafka with two replicas."""

import json
import time
from contextlib import ExitStack, contextmanager
from datetime import datetime
from typing import NamedTuple

from casewatch.events.writing import event_messages
from casewatch.offline.monitor import Monitor
from casewatch.settings import Settings
from casewatch.verdicts.records import encode_record
from tests.support.daemon import Daemon
from tests.support.topics import Follower, create_topic, send


class Published(NamedTuple):
    alerts: list
    verdicts: dict  # each case's latest

    def incidents(self, word="opened"):
        return sorted((alert for alert in self.alerts if alert["type"] == f"casewatch.incident.{word}"), key=seconds_of)

    @property
    def alerting(self):
        return {alert["subject"] for alert in self.alerts if "subject" in alert}


def seconds_of(alert):
    return datetime.fromisoformat(alert["time"]).timestamp()


def replayed(events, settings=None, monitor=None, finish=True, verdicts=True):
    monitor, found = monitor or Monitor(settings or Settings()), Published([], {})

    def take(output):
        found.alerts.extend(json.loads(encode_record(output.alerts)))
        if verdicts:
            found.verdicts.update((each["case_id"], each) for each in json.loads(encode_record(output.verdicts)))

    for batch in monitor.batches(events):
        take(monitor.process(batch))
    if finish:
        take(monitor.finish())
    return found


class Pipeline:
    def __init__(self, bootstrap, name, options, stack):
        self._bootstrap, self._name, self._options, self._stack = bootstrap, name, options, stack
        create_topic(bootstrap, name, 4)
        self.replicas = [self.start(), self.start()]
        self.alerts = stack.enter_context(Follower(bootstrap, f"{name}.alerts"))
        for replica in self.replicas:
            replica.wait_ready().wait_for(lambda one=replica: one.metric("partitions_owned") == 2, "its share")

    def start(self):
        return self._stack.enter_context(Daemon(self._bootstrap, self._name, self._name, *self._options))

    def send(self, events, speed=None):
        """At so many times the pace of their timestamps, or at once."""
        began, size = time.monotonic(), int(60 * speed / 4) if speed else len(events)

        def paced():
            for first in range(0, len(events), size):
                stop = min(first + size, len(events))
                due = began + (events.times[stop - 1] - events.times[0]) / 1e6 / speed if speed else 0
                time.sleep(max(due - time.monotonic(), 0))
                yield from zip(*event_messages(events, first, stop), strict=True)

        send(self._bootstrap, self._name, paced())

    def wait_for(self, condition, what):
        return self.replicas[-1].wait_for(condition, what)

    def published(self):
        with Follower(self._bootstrap, f"{self._name}.cases") as cases:
            verdicts = {verdict["case_id"]: verdict for verdict in cases.drain().records()}
        return Published(self.alerts.drain().records(), verdicts)


@contextmanager
def two_replicas(bootstrap, name, *options):
    with ExitStack() as stack:
        yield Pipeline(bootstrap, name, options, stack)
