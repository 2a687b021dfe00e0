"""NAME.models: the model versions, which one is in use, and the facts that all replicas must agree on.

The topic is compacted, and only its first partition is used. Its keys:

    model/ID/N      piece N of a model file
    version/ID      what `casewatch model list` shows; written after the pieces
    choice/current  the newest model that was discovered or given
    choice/pinned   the model that an operator chose, which wins over that
    choice/file     the model file that was last given, so that a restart does not bring it back (once choice/given)
    fact/NAME/UUID  a proposal. The first for a name holds for ever, and the UUID saves it from compaction
    shared/NAME     a value that every replica follows, such as the open incidents. The newest holds
"""

import time
import uuid
from collections.abc import Callable
from typing import Any, Literal

import msgspec
from confluent_kafka import OFFSET_BEGINNING, KafkaError
from confluent_kafka.admin import AdminClient

from casewatch.kafka.clients import RECORD_BYTES, Interrupted, in_words, new_producer, refuse_if_hopeless
from casewatch.kafka.offsets import end_offsets
from casewatch.kafka.reader import PartitionReader
from casewatch.kafka.topics import Topics
from casewatch.model.file import model_from_bytes, model_to_bytes
from casewatch.model.reference import Model
from casewatch.settings import Settings
from casewatch.storage import FormatError, seal, unseal

Record = tuple[str, bytes | None]
Choice = Literal["current", "pinned", "file"]

_KIND, _VERSION = "model record", 1
_SHARED_VERSION = 2
_PATIENCE = 60.0  # outlasts the open transaction of a dead leader


class Version(msgspec.Struct, frozen=True):
    id: str
    number: int
    published: float  # seconds since 1970
    origin: Literal["discovered", "given"]
    pieces: int
    cases: int
    miner: str
    fitness: float
    precision: float
    size: int
    fitting: float | None = None  # the share of its cases that the graph replays


class ModelRegistry:
    """What the topic's records amount to."""

    def __init__(self) -> None:
        self.versions: dict[str, Version] = {}
        self.choices: dict[str, str] = {}
        self.facts: dict[str, str] = {}
        self.shared: dict[str, bytes] = {}
        self.shared_changes = 0
        self._pieces: dict[str, bytes] = {}

    def take(self, key: bytes | None, value: bytes | None) -> None:
        kind, _, name = (key or b"").decode(errors="replace").partition("/")
        if kind == "shared":
            self.shared_changes += 1
            self.shared.pop(name, None)
            if value is not None:
                self.shared[name] = unseal(_KIND, _SHARED_VERSION, value, bytes)
        elif value is None:
            tables: dict[str, dict[str, Any]] = {"model": self._pieces, "version": self.versions}
            tables.get(kind, self.choices).pop(name, None)
        elif kind == "model":
            self._pieces[name] = value
        elif kind == "version":
            self.versions[name] = unseal(_KIND, _VERSION, value, Version)
        elif kind == "choice":
            self.choices[name] = unseal(_KIND, _VERSION, value, str)
        else:
            self.facts.setdefault(name.partition("/")[0], unseal(_KIND, _VERSION, value, str))

    @property
    def pinned(self) -> str | None:
        return self._chosen("pinned")

    @property
    def in_use(self) -> str | None:
        return self.pinned or self._chosen("current")

    def history(self) -> list[Version]:
        """The oldest first."""
        return sorted(self.versions.values(), key=lambda version: (version.number, version.published))

    def model(self, model_id: str) -> Model:
        pieces = [self._pieces.get(f"{model_id}/{number}", b"") for number in range(self.versions[model_id].pieces)]
        try:
            return model_from_bytes(b"".join(pieces))
        except FormatError as error:
            raise FormatError(f"cannot use model {model_id} of the models topic: {error}") from None

    def publication(self, model: Model, origin: Literal["discovered", "given"], kept: int) -> list[Record]:
        """The records that make a model current, and drop the versions past the newest `kept`."""
        content, history, graph = model_to_bytes(model), self.history(), model.graph
        starts = range(0, len(content), RECORD_BYTES)
        number = history[-1].number + 1 if history else 1
        quality = graph.miner, graph.fitness, graph.precision, graph.size, graph.fitting
        version = Version(model.id, number, time.time(), origin, len(starts), model.cases, *quality)
        records: list[Record] = [
            *((f"model/{model.id}/{n}", content[start : start + RECORD_BYTES]) for n, start in enumerate(starts)),
            (f"version/{model.id}", seal(_KIND, _VERSION, version)),
            choice("current", model.id),
        ]
        for old in history[: 1 - kept]:
            if old.id not in (model.id, self.in_use):
                records += [(f"version/{old.id}", None), *((f"model/{old.id}/{n}", None) for n in range(old.pieces))]
        return records

    def _chosen(self, name: Choice) -> str | None:
        return self.choices[name] if self.choices.get(name) in self.versions else None


def choice(name: Choice, model_id: str | None) -> Record:
    return f"choice/{name}", None if model_id is None else seal(_KIND, _VERSION, model_id)


def shared_record(name: str, value: bytes | None) -> Record:
    """None removes the value."""
    return f"shared/{name}", None if value is None else seal(_KIND, _SHARED_VERSION, value)


class LiveRegistry(ModelRegistry):
    """Follows the topic, and can write to it outside any transaction."""

    def __init__(self, settings: Settings, admin: AdminClient, on_wait: Callable[[], None] = lambda: None) -> None:
        super().__init__()
        self._settings, self._admin, self._on_wait = settings, admin, on_wait
        self._reader = PartitionReader(settings, Topics.of(settings.name).models, queued_max_messages_kbytes=8192)
        self._reader.follow({0: OFFSET_BEGINNING})

    @property
    def position(self) -> int:
        return max(self._reader.positions[0], 0)

    def poll(self, timeout: float = 0) -> None:
        for record in self._reader.read(100, timeout):
            self.take(record.key(), record.value())

    def catch_up(self) -> None:
        end = end_offsets(self._admin, self._reader.topic, [0])[0]
        deadline = time.monotonic() + _PATIENCE
        while end > self.position:
            if time.monotonic() > deadline:
                raise Interrupted(f"cannot read to the end of {self._reader.topic}")
            self._on_wait()
            self.poll(0.02)

    def write(self, records: list[Record]) -> None:
        """Returns once they have been read back."""
        failures: list[KafkaError | None] = []
        producer = new_producer(self._settings, {"message.timeout.ms": 30_000})
        for key, value in records:
            producer.produce(self._reader.topic, value, key, 0, on_delivery=lambda error, _: failures.append(error))
            producer.flush()  # one by one, since a choice must never be written without the model before it
            if (failure := failures.pop()) is not None:
                refuse_if_hopeless(failure, f"write to the topic {self._reader.topic}")
                raise Interrupted(f"cannot write to {self._reader.topic}: {in_words(failure)}")
        self.catch_up()

    def agree(self, **proposals: str) -> None:
        """Afterwards each of these facts has a value: ours, unless another replica's came first."""
        new = {name: value for name, value in proposals.items() if name not in self.facts}
        if new:
            self.write([(f"fact/{name}/{uuid.uuid4()}", seal(_KIND, _VERSION, value)) for name, value in new.items()])

    def close(self) -> None:
        self._reader.close()
