"""The leader's end: it runs the tracker over every shard's reports.

An incident's record is committed together with the board and a checkpoint that includes the reports taken. A
successor starts from that checkpoint, so it neither tells anything again nor misses it.
"""

import logging
import time
import uuid
from collections import Counter
from typing import get_args

import msgspec
from confluent_kafka.admin import AdminClient

from casewatch.incidents.board import Board
from casewatch.incidents.inquiry import Testimony
from casewatch.incidents.tracker import Asking, StoredTracker, Tracker
from casewatch.kafka.clients import RECORD_BYTES
from casewatch.kafka.incidents import ledger
from casewatch.kafka.incidents.dispatches import read_dispatch
from casewatch.kafka.incidents.merge import Cursor, ReportMerge
from casewatch.kafka.offsets import trim
from casewatch.kafka.outbox import Outbox
from casewatch.kafka.reader import PartitionReader
from casewatch.kafka.registry.registry import ModelRegistry
from casewatch.model.reference import Model
from casewatch.settings import Settings
from casewatch.storage import seal, unseal
from casewatch.telemetry.tally import Key
from casewatch.verdicts.records import IncidentKind
from casewatch.verdicts.triage import Triage

log = logging.getLogger(__name__)

_KIND, _VERSION = "incidents", 1
_READING_SECONDS, _RECORDS_A_READ = 0.05, 50
_TAKING_SECONDS = 0.1
_ANSWER_SECONDS = 15.0  # outlasts the move of a dead replica's shards
_CHECKPOINT_SECONDS, _CHECKPOINT_BYTES_A_SECOND = 3.0, 20_000
_TRIM_SECONDS = 60.0


class _Checkpoint(msgspec.Struct):
    tracker: StoredTracker
    cursor: Cursor


class IncidentCoordinator:
    def __init__(self, settings: Settings, registry: ModelRegistry, outbox: Outbox, triage: Triage) -> None:
        self._registry, self._outbox, self._shards = registry, outbox, int(registry.facts["shards"])
        pieces = ledger.under(registry.shared, ledger.STATE)
        sealed = b"".join(pieces[str(number)] for number in range(len(pieces)))
        stored = unseal(_KIND, _VERSION, sealed, _Checkpoint) if sealed else None
        self._tracker = Tracker(settings, triage, stored.tracker if stored else None)
        self._saved = stored.cursor if stored else Cursor()
        self._merge = ReportMerge(self._shards, self._saved)
        self._reader = PartitionReader(settings, outbox.topics.reports, self._lost, queued_max_messages_kbytes=8192)
        self._reader.follow({0: self._saved.first})
        self.board: Board = ledger.board_of(registry)
        self.read = self.taken = self._saved.first  # offsets: the end of the topic, lately; all before has had its say
        self._shared = {name: value for name, value in registry.shared.items() if name.startswith("incident")}
        self._asking: Asking | None = None
        self._token, self._answers, self._answered = "", dict[int, list[Testimony]](), set[int]()
        self._words_seen, self._has_taken = -1, False
        self._asked_at = self._took_at = self._checkpoint_at = self._trimmed_at = time.monotonic()

    def turn(self, owes_a_model: bool) -> bool:
        """Returns whether it has written anything."""
        now, written = time.monotonic(), len(self._outbox.records.get((self._outbox.topics.models, 0), ()))
        self._read(now)
        if self._asking and (
            len(self._answered) == self._shards or now - self._asked_at > _ANSWER_SECONDS or self._merge.is_full
        ):
            self._go_on(self._asking, [piece for shard in sorted(self._answers) for piece in self._answers[shard]])
        elif not self._asking and now - self._took_at >= _TAKING_SECONDS:
            self._took_at = now
            if not owes_a_model:
                self._tracker.learned()
            self._hear_operators()
            reports, whole = self._merge.take(now)
            if reports:
                self._has_taken = True
                self._go_on(self._tracker.take(reports, whole), None)
        if not self._asking:
            self.taken = self._merge.cursor.first
            unsaved = self._has_taken or self.taken > self._saved.first + 1000
            if self._tracker.changed or (unsaved and now >= self._checkpoint_at):
                self._publish(now)
        return len(self._outbox.records.get((self._outbox.topics.models, 0), ())) > written

    def use(self, model: Model) -> None:
        self._tracker.use(model)

    def committed(self, admin: AdminClient) -> None:
        if self._saved.first and time.monotonic() - self._trimmed_at > _TRIM_SECONDS:
            self._trimmed_at = time.monotonic()
            trim(admin, self._reader.topic, {0: self._saved.first})

    def gauges(self) -> dict[Key, float]:
        kinds = Counter(incident.kind for incident in self.board.open)
        counts: dict[Key, float] = {("incidents_open", kind): kinds[kind] for kind in get_args(IncidentKind)}
        return {**counts, ("incident_cases",): sum(incident.cases for incident in self.board.open)}

    def close(self) -> None:
        self._reader.close()

    def _read(self, now: float) -> None:
        while time.monotonic() < now + _READING_SECONDS and not self._merge.is_full:
            records = self._reader.read(_RECORDS_A_READ, 0)
            for record in records:
                dispatch = read_dispatch(record.value() or b"")
                if dispatch.testimony is None:
                    self._merge.add(record.offset(), dispatch.shard, dispatch.report, now)
                elif dispatch.token == self._token and dispatch.shard not in self._answered:
                    self._answers.setdefault(dispatch.shard, []).append(dispatch.testimony)
                    self._answered.update([dispatch.shard] * dispatch.last)
            self._merge.passed(self._reader.positions[0])
            if len(records) < _RECORDS_A_READ:
                self.read = self._reader.positions[0]
                return

    def _lost(self, _partition: int, wanted: int, found: int) -> int:
        log.warning(
            "%s has lost its records from offset %d, so incidents go on from %d", self._reader.topic, wanted, found
        )
        self._merge, self._saved = ReportMerge(self._shards, Cursor(found)), Cursor(found)
        return found

    def _go_on(self, asking: Asking, answers: list[Testimony] | None) -> None:
        self._answers, self._answered, self._asked_at = {}, set(), time.monotonic()
        try:
            question = next(asking) if answers is None else asking.send(answers)
        except StopIteration:
            self._asking, self._token = None, ""
            self._share(ledger.QUESTION, None)
        else:
            self._asking, self._token = asking, uuid.uuid4().hex
            self._share(ledger.QUESTION, ledger.encode(ledger.Asked(self._token, question)))

    def _hear_operators(self) -> None:
        if self._words_seen != self._registry.shared_changes:
            self._words_seen = self._registry.shared_changes
            for incident, value in ledger.under(self._registry.shared, ledger.ACCEPTANCE).items():
                word = msgspec.msgpack.decode(value, type=ledger.Acceptance)
                if word.undone:
                    self._tracker.undo(incident)
                else:
                    self._tracker.accept(incident, word.by, word.at, word.note)

    def _publish(self, now: float) -> None:
        tracker, self._saved = self._tracker, self._merge.cursor
        for alert in tracker.alerts:
            log.info("%s: %s", alert.type, alert.data.summary)
            self._outbox.alert(alert)
        self.board, tracker.alerts, tracker.changed, self._has_taken = tracker.board(), [], False, False
        sealed = seal(_KIND, _VERSION, _Checkpoint(tracker.stored(), self._saved))
        values = ledger.board_values(self.board)
        for number, start in enumerate(range(0, len(sealed), RECORD_BYTES)):
            values[f"{ledger.STATE}{number}"] = sealed[start : start + RECORD_BYTES]
        for name in [*values, *(self._shared.keys() - values.keys())]:
            self._share(name, values.get(name))
            if name not in values and name.startswith(ledger.INCIDENT):
                self._outbox.share(name.replace(ledger.INCIDENT, ledger.ACCEPTANCE), None)
        self._checkpoint_at = now + max(_CHECKPOINT_SECONDS, len(sealed) / _CHECKPOINT_BYTES_A_SECOND)

    def _share(self, name: str, value: bytes | None) -> None:
        if self._shared.pop(name, None) != value:
            self._outbox.share(name, value)
        if value is not None:
            self._shared[name] = value
