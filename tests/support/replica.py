"""A replica turned by hand in this process, so that a fault can strike at an exact step."""

import threading
import time
from contextlib import ExitStack

from casewatch.kafka.clients import Interrupted, connect
from casewatch.kafka.replica import Replica
from casewatch.kafka.topics import prepare_topics
from casewatch.telemetry.metrics import Metrics
from tests.support.cases import settings_with
from tests.support.topics import Follower


class Turned(ExitStack):
    """Its input is the topic `name`, unless the settings say otherwise. `cases` follows its verdicts."""

    def __init__(self, bootstrap, name, follow_at=None, **keys):
        super().__init__()
        usual = {"kafka__input": name, "kafka__connect_timeout": 60, "model__refresh": False}
        usual |= {"model__warmup_cases": 10**6, "cases__reorder_grace": 0.1, "cases__idle_timeout": "1000d"}
        self.settings = settings_with(name=name, kafka__bootstrap=bootstrap, **usual | keys)
        self.metrics, self._follow_at = Metrics(self.settings), follow_at or bootstrap

    def __enter__(self):
        with ExitStack() as resources:
            admin = connect(self.settings)
            prepare_topics(admin, self.settings)
            self._replica = Replica(self.settings, admin, self.metrics, threading.Event(), resources)
            self.cases = resources.enter_context(Follower(self._follow_at, f"{self.settings.name}.cases"))
            self.enter_context(resources.pop_all())
        return self

    @property
    def watch(self):
        return self._replica._intake.sources.watch

    def count(self, *key):
        return self.metrics.counts[key]

    def gauge(self, *key):
        return self.metrics.gauges.get(key)

    def until(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline, "gave up waiting for the replica"
            try:
                self._replica.turn()
            except Interrupted:
                self._replica.forget()

    def turn_for(self, seconds):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end)
