"""NAME.lookups, as one who asks sees it: a question goes to all replicas, and each replies from its main loop.

So any replica, and any command, can show a case that another holds, with no address to know but Kafka's.
"""

import time
import uuid
from contextlib import suppress

import msgspec
from confluent_kafka import KafkaError, Producer
from confluent_kafka.admin import AdminClient

from casewatch.kafka.clients import new_producer, refuse_if_hopeless
from casewatch.kafka.offsets import end_offsets
from casewatch.kafka.reader import PartitionReader
from casewatch.kafka.search import partitions_of
from casewatch.kafka.topics import Topics
from casewatch.settings import Settings
from casewatch.verdicts.case_record import CaseRecord
from casewatch.verdicts.records import IncidentData

QUESTION = b"question"  # its key. A reply's is the question's id


class Question(msgspec.Struct):
    id: str
    case_id: str | None = None  # None asks for the replica's metrics


class KnownIncident(msgspec.Struct):
    state: str
    data: IncidentData
    aliases: list[str]  # other ids by which verdicts name it


class Reply(msgspec.Struct):
    replica: str
    shards: list[int]  # those that it is scoring
    shard_count: int
    case: CaseRecord | None = None
    metrics: list[tuple[tuple[str, ...], float]] = []
    incidents: list[KnownIncident] = []  # from the leader


def unheard(replies: list[Reply]) -> int | None:
    """The number of shards that no reply speaks for, or None if there is no reply at all."""
    return replies[0].shard_count - len({shard for each in replies for shard in each.shards}) if replies else None


def lookup_producer(settings: Settings) -> Producer:
    """What it sends is of no use a few seconds later, and does no harm twice."""
    return new_producer(settings, {"enable.idempotence": False, "message.timeout.ms": 10_000, "linger.ms": 0})


class Asker:
    def __init__(self, settings: Settings, admin: AdminClient) -> None:
        self._admin, self._topic = admin, Topics.of(settings.name).lookups
        partitions_of(admin, self._topic)
        self._producer = lookup_producer(settings)
        self._reader = PartitionReader(settings, self._topic, fetch_wait_max_ms=20)

    def ask(self, case_id: str | None, patience: float) -> list[Reply]:
        """The replies up to the one that has the case or completes the shards, or those that came in time."""
        question, replies = Question(uuid.uuid4().hex, case_id), dict[str, Reply]()
        self._reader.follow(end_offsets(self._admin, self._topic, [0], patience=0))
        try:
            self._producer.produce(self._topic, msgspec.json.encode(question), QUESTION, 0, on_delivery=self._sent)
            deadline = time.monotonic() + patience
            while time.monotonic() < deadline and unheard(list(replies.values())) != 0:
                self._producer.poll(0)
                for record in self._reader.read(100, 0.02):
                    if record.key() == question.id.encode():
                        with suppress(ValueError):
                            reply = msgspec.json.decode(record.value(), type=Reply)
                            replies[reply.replica] = reply
                if any(reply.case for reply in replies.values()):
                    break
        finally:
            self._reader.follow({})  # or it would go on fetching for a page that nobody has open
        return list(replies.values())

    def close(self) -> None:
        self._producer.purge()
        self._reader.close()

    def _sent(self, error: KafkaError | None, _: object) -> None:
        if error is not None:
            refuse_if_hopeless(error, f"write to the topic {self._topic}")
