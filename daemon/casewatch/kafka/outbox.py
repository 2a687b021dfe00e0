"""Everything that the next transaction will write, and what is to be counted once it has."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from casewatch.engine.output import Output
from casewatch.events.batch import Refusal
from casewatch.events.packed import Texts
from casewatch.kafka.clients import RECORD_BYTES
from casewatch.kafka.refusals import RefusalLog
from casewatch.kafka.registry.registry import shared_record
from casewatch.kafka.topics import Topics
from casewatch.telemetry.tally import Tally
from casewatch.verdicts.records import Alert, IncidentData, encode_lines, encode_record, short_type

BY_KEY = -1  # in place of a partition

_KEY_BYTES = 10_000
_REASON_LENGTH = 2_000

Keyed = tuple[str | bytes | None, bytes | None]
Headers = list[tuple[str, str | bytes | None]]


class Origin(NamedTuple):
    """An input message, as a dead letter shows it."""

    topic: str
    partition: int
    offset: int
    key: bytes | None
    value: bytes | None
    headers: Headers | None = None  # only if they were read, as they are for a schema's id or a CloudEvent


class Outbox:
    def __init__(self, topics: Topics, withholds_payloads: Callable[[str], bool]) -> None:
        self.topics = topics
        self._withholds_payloads = withholds_payloads  # of an input topic
        self._refusal_log = RefusalLog()
        self.clear()

    def clear(self) -> None:
        self.records: defaultdict[tuple[str, int], list[Keyed]] = defaultdict(list)  # by topic and partition
        self.dead_letters: list[tuple[bytes | None, bytes | None, Headers]] = []
        self._verdicts: list[tuple[Texts, bytes]] = []  # packed, since they are most of the records
        self.tally = Tally()
        self.counts = self.tally.counts
        self.first_message_ms: int | None = None

    def __bool__(self) -> bool:
        return bool(self.records or self._verdicts or self.dead_letters)

    def by_destination(self) -> Iterator[tuple[str, int, Iterable[Keyed]]]:
        for keys, lines in self._verdicts:
            yield self.topics.cases, BY_KEY, zip(keys, lines.split(b"\n"), strict=False)
        for (topic, partition), records in self.records.items():
            yield topic, partition, records

    def add(self, topic: str, partition: int, key: str | bytes | None, value: bytes | None) -> None:
        self.records[topic, partition].append((key, value))

    def share(self, name: str, value: bytes | None) -> None:
        """Every replica finds it in its registry's `shared` once this is committed."""
        self.add(self.topics.models, 0, *shared_record(name, value))

    def publish(self, output: Output) -> None:
        for verdicts in output.closings:
            self.tally.verdicts(verdicts)
            for piece in verdicts.pieces():
                self._verdicts.append((Texts.of([verdict.case_id for verdict in piece]), encode_lines(piece)))
        for alert in output.alerts:
            self.alert(alert)
        for kind, _ in output.withheld:
            self.counts["alerts_suppressed", short_type(kind)] += 1
        self.counts["duplicate_events",] += output.duplicates
        self.counts["late_events",] += output.late_events

    def alert(self, alert: Alert) -> None:
        self.tally.alert(alert)
        other = alert.data.incident if isinstance(alert.data, IncidentData) else alert.type
        key = alert.subject if isinstance(alert.subject, str) else other
        self.add(self.topics.alerts, BY_KEY, key, encode_record(alert))

    def refuse(self, origin: Origin, refusal: Refusal) -> None:
        """The letter keeps the message's key and value, so that it can be sent again once the cause is mended."""
        key, value, payload = origin.key, origin.value, "whole"
        own = [header for header in origin.headers or () if not header[0].startswith("casewatch.")]
        if sum(len(name) + len(text or b"") + 10 for name, text in own) > _KEY_BYTES:
            own, payload = [], "cut"
        if self._withholds_payloads(origin.topic):
            key, value, own, payload = None, None, [], "withheld"
        elif len(key or b"") > _KEY_BYTES or len(value or b"") > RECORD_BYTES:
            key, value, payload = key and key[:_KEY_BYTES], value and value[:RECORD_BYTES], "cut"
        headers: dict[str, str | bytes | None] = {
            "casewatch.cause": refusal.cause,
            "casewatch.reason": refusal.reason[:_REASON_LENGTH].encode(errors="replace"),
            "casewatch.topic": origin.topic,
            "casewatch.partition": str(origin.partition),
            "casewatch.offset": str(origin.offset),
            "casewatch.payload": payload,
        }
        self.dead_letters.append((key, value, [*own, *headers.items()]))
        self._refusal_log.add(refusal, origin.topic, origin.partition, origin.offset)
        self.counts["dead_letters", refusal.cause] += 1
