"""The events of a trial, the odd messages that can be thrown among them, and their sender."""

import json
import threading
import time
from random import Random

from confluent_kafka import Producer

from tests.support.streams import closing_events

ODD = "odd-"  # the prefix of the cases that are no part of the process
DAY = 86_400_000


class Stream:
    """`messages` are (topic, key, event or text): the events, with redeliveries, disorder and garbage among them."""

    def __init__(self, topic, events, seed, disorder=0.002):
        random, delayed = Random(seed), {}
        self.events, self.messages = events, []
        for number, event in enumerate(events):
            message, dice = (topic, event["case_id"], event), random.random()
            if dice < disorder and not event.get("end"):
                delayed.setdefault(number + random.randrange(20, 2000), []).append(message)
            else:
                self.messages += [message] * (2 if dice > 0.995 else 1)
            self.messages += delayed.pop(number, [])
        self.messages += [message for messages in delayed.values() for message in messages]
        self.garbage = [f"garbage {number}" for number in range(len(events) // 1000)]
        for text in self.garbage:
            self.messages.insert(random.randrange(len(self.messages)), (topic, text, text))
        self.messages += [(topic, each["case_id"], each) for each in closing_events(events, 6, days=3)]
        self.odd_cases = set()
        self.encoders = {}  # by topic, for those that are not JSON


class Sender(threading.Thread):
    """Keeps the replicas under load until the last fault: each fault releases a share, and a trickle never stops."""

    def __init__(self, bootstrap, stream):
        super().__init__(daemon=True)
        self.released, self.failures, self.latest = 0.0, [], stream.messages[0]
        self._stream, self._brokers = stream, bootstrap
        self._producer = self._new_producer()

    def run(self):
        sent, messages = 0, self._stream.messages
        while sent < len(messages):
            due = self.released * len(messages) - sent
            count = int(due) + 1 if self.released >= 1 else max(int(due / 40), 2)
            for message in messages[sent : sent + count]:
                self._produce(self._producer, *message)
                self.latest = message if isinstance(message[2], dict) else self.latest
            sent += count
            self._producer.poll(0)
            time.sleep(0.05)
        self._producer.flush()

    # Each of these is a fault. That it happened is checked at the end: its cases must have verdicts.

    def wide_event(self):
        self._send_case([{f"{self._case_id()}-{number}": "junk" for number in range(120)}])

    def reused_id(self):
        self._send_case([{"end": number % 5 == 4} for number in range(1000)], steps=1)

    def compressed_backlog(self):
        self._send_case([{"filler": "x" * 900_000}] * 200, **{"compression.type": "zstd"})

    def events_ahead(self):
        for _ in range(4):
            self._send_case([{"timestamp": self.latest[2]["timestamp"] + DAY}])

    def unkeyed_message(self):
        self._send_case([{}], keyed=False)

    def open_transaction(self):
        """What it holds is aborted in the end, so it must have no verdict."""
        topic, _, event = self.latest
        producer = self._new_producer(**{"transactional.id": f"{topic}-producer", "message.timeout.ms": 60_000})
        producer.init_transactions()
        producer.begin_transaction()
        for number in range(20):
            self._produce(producer, topic, str(number), event | {"case_id": f"{ODD}aborted", "end": True})
        assert producer.flush() == 0
        time.sleep(1)
        producer.abort_transaction()

    def _send_case(self, changes, steps=0, keyed=True, **properties):
        (topic, _, event), case, producer = self.latest, self._case_id(), self._new_producer(**properties)
        self._stream.odd_cases.add(case)
        for number, change in enumerate(changes):
            usual = {"case_id": case, "activity": event["activity"], "timestamp": event["timestamp"] + steps * number}
            # As JSON, which a topic of any format takes.
            value = json.dumps(usual | {"end": number == len(changes) - 1} | change)
            self._produce(producer, topic, case if keyed else None, value)
        producer.flush()

    def _case_id(self):
        return f"{ODD}{len(self._stream.odd_cases)}"

    def _produce(self, producer, topic, key, value):
        producer.produce(
            topic, value if isinstance(value, str) else self._stream.encoders.get(topic, json.dumps)(value), key
        )

    def _new_producer(self, **properties):
        return Producer(
            {"bootstrap.servers": self._brokers, "enable.idempotence": True, "log_level": 0, "message.timeout.ms": 0}
            | {"queue.buffering.max.messages": 0, "partitioner": "murmur2_random", "retry.backoff.ms": 20}
            | {"on_delivery": lambda error, _: error and self.failures.append(error), **properties}
        )
