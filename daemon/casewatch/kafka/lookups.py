"""A replica's side of NAME.lookups. It replies between commits, so a reply tells only of what has been committed."""

from collections.abc import Mapping
from contextlib import suppress

import msgspec
from confluent_kafka import KafkaException, Producer
from confluent_kafka.admin import AdminClient

from casewatch.engine.lookup import look_up
from casewatch.incidents.alerts import incident_data
from casewatch.kafka.clients import RECORD_BYTES
from casewatch.kafka.incidents.ledger import incidents_of
from casewatch.kafka.offsets import end_offsets
from casewatch.kafka.questions import QUESTION, KnownIncident, Question, Reply, lookup_producer
from casewatch.kafka.reader import PartitionReader
from casewatch.kafka.registry.registry import ModelRegistry
from casewatch.kafka.shard import Shard
from casewatch.kafka.topics import Topics
from casewatch.settings import Settings
from casewatch.telemetry.metrics import Metrics

_MOST_INCIDENTS = 50
_A_TURN = 20  # questions. Of more, the older ones have waited out a stop and nobody listens any longer


class Lookups:
    def __init__(
        self,
        settings: Settings,
        admin: AdminClient,
        name: str,
        metrics: Metrics,
        shard_count: int,
        registry: ModelRegistry,
    ) -> None:
        self._registry = registry
        self._settings, self._name, self._metrics, self._shard_count = settings, name, metrics, shard_count
        self._topic = Topics.of(settings.name).lookups
        start = end_offsets(admin, self._topic, [0])
        self._reader = PartitionReader(settings, self._topic, queued_max_messages_kbytes=2048)
        self._reader.follow(start)
        self._producer: Producer | None = None

    def serve(self, shards: Mapping[int, Shard]) -> None:
        for record in [each for each in self._reader.read(1000, 0) if each.key() == QUESTION][-_A_TURN:]:
            try:
                question = msgspec.json.decode(record.value() or b"", type=Question)
            except (ValueError, RecursionError):
                continue
            if self._producer is None:
                self._producer = lookup_producer(self._settings)
            self._producer.poll(0)
            with suppress(KafkaException, BufferError):  # the asker says that it has heard nothing
                self._producer.produce(self._topic, self._reply(question, shards), question.id, 0)

    def close(self) -> None:
        if self._producer is not None:
            self._producer.purge()
        self._reader.close()

    def _incidents(self) -> list[KnownIncident]:
        newest = sorted(incidents_of(self._registry), key=lambda each: each.status == "open")[-_MOST_INCIDENTS:]
        return [KnownIncident(each.status, incident_data(each), each.aliases) for each in newest]

    def _reply(self, question: Question, shards: Mapping[int, Shard]) -> bytes:
        reply = Reply(self._name, list(shards), self._shard_count)
        if question.case_id is None:
            reply.metrics = [(key, float(value)) for key, value in self._metrics.values().items()]
            reply.incidents = self._incidents() if 0 in shards else []
        else:
            found = (look_up(shard.engine, question.case_id, self._settings) for shard in shards.values())
            reply.case = next(filter(None, found), None)
        while len(content := msgspec.json.encode(reply)) > RECORD_BYTES and (case := reply.case) and case.events:
            kept = len(case.events) * 3 // 4
            case.omitted_events += len(case.trace[kept:])
            del case.trace[kept:], case.events[kept:]
        return content
