"""An operator who answers alerts while faults are inflicted, and the check that every answer holds."""

import threading
from collections import Counter
from contextlib import closing, suppress

from confluent_kafka import KafkaException

from casewatch.errors import CasewatchError
from casewatch.kafka.answers import LiveTriage
from casewatch.kafka.clients import connect
from casewatch.settings import load_settings
from tests.support.topics import Follower, wait_until


class Operator(threading.Thread):
    """It rejects nothing, so that the alerts stay those of an undisturbed run."""

    def __init__(self, bootstrap, name):
        super().__init__(daemon=True)
        self.given, self._done, self._brokers, self._pipeline = {}, threading.Event(), bootstrap, name
        self._settings = load_settings(assignments={"name": name, "kafka.bootstrap": bootstrap}.items())

    def run(self):
        with Follower(self._brokers, f"{self._pipeline}.alerts") as alerts:
            while not (self._done.wait(0.5) and self.given):
                raised = (alert["id"] for alert in alerts.records() if not alert["data"].get("clears"))
                if alert := next((alert for alert in raised if alert not in self.given), None):
                    decision = ("acknowledged", "confirmed")[len(self.given) % 2]
                    wait_until(lambda: self._answer(alert, decision), "Kafka to take an answer", 600)  # noqa: B023
                    self.given[alert] = decision

    def check(self, replicas):
        """Once the faults are over. Gives the number of answers."""
        self._done.set()
        self.join(900)
        with Follower(self._brokers, f"{self._pipeline}.answers") as stored:
            assert {each["alert"]: each["decision"] for each in stored.drain().records()} == self.given != {}
        for decision, count in Counter(self.given.values()).items():
            for replica in replicas:
                replica.wait_for(lambda: replica.metric("answered_alerts", answer=decision) == count, "answers")  # noqa: B023
        return len(self.given)

    def _answer(self, alert, decision):
        """An operator who is told of a failure answers again."""
        with (
            suppress(CasewatchError, KafkaException),
            closing(LiveTriage(self._settings, connect(self._settings))) as answers,
        ):
            return answers.answer(alert, decision, "chaos", "")
