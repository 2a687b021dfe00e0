"""NAME.answers: operators' answers to alerts. It is compacted, and only its first partition is used."""

import re
import time
from collections.abc import Callable
from contextlib import closing, suppress

import msgspec
from confluent_kafka import OFFSET_BEGINNING, KafkaError
from confluent_kafka.admin import AdminClient

from casewatch.errors import InputError
from casewatch.kafka.clients import Interrupted, in_words, new_producer, refuse_if_hopeless
from casewatch.kafka.offsets import end_offsets
from casewatch.kafka.reader import PartitionReader, Record
from casewatch.kafka.search import partitions_of, search
from casewatch.kafka.topics import Topics
from casewatch.settings import Settings
from casewatch.verdicts.decoding import decode_alert
from casewatch.verdicts.records import Alert
from casewatch.verdicts.triage import Answer, Decision, Triage, answer_to, changed

_PATIENCE = 60.0
SHORT_ID = 12  # as many characters of an alert's id as are shown, and needed


class LiveTriage:
    """Has read every answer so far once it is made."""

    def __init__(self, settings: Settings, admin: AdminClient, on_wait: Callable[[], None] = lambda: None) -> None:
        self.triage = Triage()
        self._settings, self._admin, self._on_wait = settings, admin, on_wait
        topic = Topics.of(settings.name).answers
        partitions_of(admin, topic)
        self._reader = PartitionReader(settings, topic, queued_max_messages_kbytes=2048)
        self._reader.follow({0: OFFSET_BEGINNING})
        try:
            self.catch_up()
        except BaseException:
            self.close()
            raise

    def refresh(self, timeout: float = 0) -> None:
        for record in self._reader.read(1000, timeout):
            self.triage.take(record.key(), record.value())

    def catch_up(self) -> None:
        end, deadline = end_offsets(self._admin, self._reader.topic, [0])[0], time.monotonic() + _PATIENCE
        while end > max(self._reader.positions[0], 0):
            if time.monotonic() > deadline:
                raise Interrupted(f"cannot read to the end of {self._reader.topic}")
            self._on_wait()
            self.refresh(0.02)

    def answer(self, alert_id: str, decision: Decision, by: str, note: str) -> Answer:
        """Returns once Kafka has it."""
        if not re.fullmatch(rf"[0-9a-f]{{{SHORT_ID},32}}", alert_id):
            raise InputError(
                f"an alert is named by its id, or its first {SHORT_ID} characters; see `casewatch case ID`"
            )
        self.catch_up()
        # An answer outlives its alert, and can still be changed then.
        earlier = next((each for each in self.triage.answers.values() if each.alert.startswith(alert_id)), None)
        blank = earlier or answer_to(self._find(alert_id))
        answer = changed(blank, decision, by, round(time.time() * 1000), note)
        self._write(answer)
        self.catch_up()
        return answer

    def close(self) -> None:
        self._reader.close()

    def _find(self, alert_id: str) -> Alert:
        topic, needle = Topics.of(self._settings.name).alerts, alert_id.encode()

        def pick(records: list[Record]) -> list[Record]:
            return [each for each in records if needle in (each.value() or b"")]

        with closing(search(self._settings, self._admin, topic, partitions_of(self._admin, topic), pick)) as stretches:
            for record in (record for found in stretches for record in found):
                with suppress(ValueError, RecursionError):
                    if (alert := decode_alert(record.value())).id.startswith(alert_id):
                        return alert
        raise InputError(f"there is no alert {alert_id} in {topic}")

    def _write(self, answer: Answer) -> None:
        failures: list[KafkaError | None] = []
        topic, value = self._reader.topic, msgspec.json.encode(answer)
        producer = new_producer(self._settings, {"message.timeout.ms": 30_000}, linger_ms=0)
        producer.produce(topic, value, answer.key, 0, on_delivery=lambda error, _: failures.append(error))
        producer.flush()
        if (failure := failures.pop()) is not None:
            refuse_if_hopeless(failure, f"write to the topic {topic}")
            raise Interrupted(f"cannot write to {topic}, so give the answer again: {in_words(failure)}")
