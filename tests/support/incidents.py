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
        """At once, or at so many times the pace of their timestamps as `speed()` says from moment to moment."""

        def paced():
            first, clock, due = 0, events.times[0], time.monotonic()
            while first < len(events):
                clock, due = clock + speed() * 250_000, due + 0.25
                time.sleep(max(due - time.monotonic(), 0))
                if (stop := int(events.times.searchsorted(clock))) > first:
                    yield from messages(first, stop)
                first = stop

        def messages(first, stop):
            return zip(*event_messages(events, first, stop), strict=True)

        send(self._bootstrap, self._name, paced() if speed else messages(0, len(events)))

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
