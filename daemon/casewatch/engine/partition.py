"""The engine of one partition. It takes a batch, a tick or a model, and returns what to publish."""

from collections.abc import Iterable, Iterator
from itertools import chain

import msgspec
import numpy as np

from casewatch.arrays import Ints, Records
from casewatch.cases import inputs, state
from casewatch.cases.assembler import Assembler
from casewatch.cases.reading import CaseReader, HeldCase
from casewatch.cases.stored import Journal, apply_changes
from casewatch.detectors.forests import ForestChanges, Forests
from casewatch.engine import migration
from casewatch.engine.block import Block, seal_block, unseal_block
from casewatch.engine.controls.control import Controls, StoredControls
from casewatch.engine.incidents import PartitionIncidents
from casewatch.engine.output import Output
from casewatch.engine.sampler import OpenCaseSampler
from casewatch.engine.sections import Section, Sections
from casewatch.engine.snapshot import Snapshot, joined, load_snapshot, snapshot_bytes
from casewatch.engine.watch import Watch
from casewatch.events.batch import EventBatch, Refusal
from casewatch.events.packed import Texts
from casewatch.incidents.board import Board
from casewatch.model.reference import Model
from casewatch.settings import Settings
from casewatch.storage import version_of
from casewatch.verdicts.episodes import Episode, Episodes
from casewatch.verdicts.judge import Judge
from casewatch.verdicts.triage import Triage

_EPISODE_BYTES = 600


class Standing(msgspec.Struct):
    model_id: str | None = None
    warm: bool = False  # it has had a model that knows the process


class Engine:
    """The same inputs in the same order give the same output, however events are cut into batches.

    `partitions` shares out the memory for dormant cases. Pass `durable=False` unless something calls `changes`.
    """

    def __init__(self, settings: Settings, partitions: int = 1, durable: bool = True) -> None:
        self._settings, self._durable = settings, durable
        self._assembler = Assembler(settings, partitions)
        self._episodes = episodes = Episodes(settings.name)
        self._forests = forests = Forests(settings, online=True)
        self.incidents = incidents = PartitionIncidents(self._assembler, episodes, settings, partitions)
        self.controls = controls = Controls(self._assembler, episodes, settings, partitions)
        self._sections = Sections(
            Section("standing", Standing, lambda: self._standing, self._new_standing, self._restore_standing),
            Section("episodes", dict[int, Episode | None], lambda: episodes.by_slot, episodes.changes, episodes.apply),
            Section("forests", ForestChanges, forests.state, forests.changes, forests.apply),
            Section("incidents", bytes, incidents.state, incidents.changes, incidents.apply),
            Section("controls", StoredControls, controls.state, controls.changes, controls.apply),
        )
        self.model: Model | None = None
        self.triage = Triage()
        self.migrated = False  # some of its state was of an older format
        self._watch = self._watch_with(None)
        self._sampler = OpenCaseSampler()
        self._standing = self._stored_standing = Standing()
        self._budget = state.NEVER
        self._is_live = self._is_migrating = self._has_changed = False

    def process(self, batch: EventBatch) -> Output:
        output = self._take(self._live().prepare(batch))
        if (shown := self._sampler.due(self._assembler, len(batch), len(output.alerts))) is not None and len(shown):
            output.closed.append(self.incidents.flagged(self.reader.traces(shown, without_strays=True), shown))
            case_ids = set(output.closed[-1].case_ids)
            output.woken = [case_id for case_id in output.woken if case_id not in case_ids]
        fates = self._assembler.fates
        if fates.any():
            output.duplicates = int(np.count_nonzero(fates == state.DUPLICATE))
            refused = np.flatnonzero(fates > state.DUPLICATE).tolist()
            output.refusals = [self._refusal(index, fates[index]) for index in refused]
        return output

    def tick(self, seconds: float) -> Output:
        """Wall time that passed while the partition was caught up and silent."""
        return self._take(inputs.Tick(max(round(seconds * 1e6), 1)))

    def adopt(self, model: Model) -> Output:
        """Open cases carry over. Those that closed before there was a model get their next revision now."""
        judge = Judge(model, self._forests, self._settings)
        coder = self._live().coder
        coder.reserved, coder.known = model.declared_values, model.vocabulary
        self.controls.adopt(judge)
        self.model, self._watch = model, self._watch_with(judge)
        if model.id == self._standing.model_id:
            return Output()
        first = model.knows_the_process and not self._standing.warm
        self._standing = Standing(model.id, self._standing.warm or first)
        rescored = self._take(inputs.Reissue()) if first else Output()
        rescored.closed.clear()  # discovery has had them
        return self._take(inputs.StallLimits(judge.stall_limits()), rescored)

    def heed(self, board: Board) -> Output:
        """What the leader knows of incidents."""
        self.incidents.board = board
        return self._take(inputs.Hold(board.held)) if board.held != self._assembler.held else Output()

    def receive(self, message: bytes) -> Output:
        """One of the `Output.messages` that were addressed to this partition."""
        output = Output()
        return self._follow(self.controls.receive(message, output), output)

    def finish(self) -> Output:
        """The log is over: closes every open case, without blaming it for what may still have come."""
        return self._take(inputs.Finish())

    def set_budget(self, memory_bytes: int) -> None:
        """The most that this engine may hold, from its next input on."""
        self._budget = memory_bytes
        self._assembler.fit(memory_bytes)
        self.controls.exchange.fit(memory_bytes // 2)

    def strangers(self, case_ids: Texts) -> Ints:
        """The rows whose case is neither open nor dormant here."""
        return np.flatnonzero(self._assembler.slots.look_up(case_ids) == state.NOWHERE)

    def held(self, case_id: str) -> HeldCase | None:
        slot = self._live().slot_of(case_id)
        return None if slot == state.NOWHERE else self.reader.held(slot)

    def changes(self) -> bytes | None:
        """A block of all that has changed since the last block or snapshot."""
        journal, sections = self._assembler.journal, self._sections.changes()
        cases, self._has_changed = journal.changes() if journal and self._has_changed else [], False
        return seal_block(Block(cases, sections)) if cases or sections else None

    def snapshot(self, may_copy: bool = True) -> Snapshot:
        """The whole state as it is now. Read it to its end, and give no input while it holds the engine."""
        if journal := self._live().journal:
            journal.drop_changes()
        self._has_changed = False
        return Snapshot(self._assembler, self._sections.state(), may_copy)

    @classmethod
    def restore(cls, settings: Settings, partitions: int, chunks: Iterable[bytes]) -> "Engine":
        """Then `apply` each later block, and `adopt` the model that `model_id` names."""
        engine, parts = cls(settings, partitions), joined(chunks)
        first = next(parts, b"")
        load = migration.load_snapshot if engine._meets(version_of(first)) == 1 else load_snapshot
        engine._sections.apply(load(engine._assembler, chain([first], parts)))
        return engine

    def apply(self, sealed: bytes) -> None:
        """A block, before any input."""
        if self._meets(version_of(sealed)) == 1:
            self._sections.apply(migration.apply_block(self._assembler, sealed))
            return
        block = unseal_block(sealed)
        for changes in block.cases:
            apply_changes(self._assembler, changes)
        self._sections.apply(block.sections)

    @property
    def reader(self) -> CaseReader:
        return self._watch.reader

    @property
    def model_id(self) -> str | None:
        return self._standing.model_id

    @property
    def detector(self) -> str | None:
        return self._forests.name

    @property
    def clock(self) -> int | None:
        """Event time, which runs on by ticks. After wild timestamps, or when history is loaded, it goes back."""
        return self._live().now

    @property
    def front(self) -> int | None:
        """The newest event time that enough cases have vouched for."""
        return None if self.clock is None else self._assembler.counter("front")

    @property
    def open_cases(self) -> int:
        return self._assembler.counter("open")

    @property
    def dormant_cases(self) -> int:
        return self._assembler.counter("dormant")

    @property
    def forgotten_cases(self) -> int:
        return self._assembler.counter("forgotten")

    @property
    def shed_cases(self) -> int:
        """Those closed early so far, to stay within a limit."""
        return self._assembler.counter("shed")

    @property
    def overflowed_fields(self) -> int:
        return len(self._assembler.coder.overflowed)

    @property
    def memory_bytes(self) -> int:
        return self._assembler.nbytes + _EPISODE_BYTES * len(self._episodes.by_slot) + self.controls.memory_bytes

    @property
    def fullness(self) -> float:
        """What open cases take, as a share of the size at which they are shed."""
        count = self._assembler.counter
        return (count("bytes") - count("dormant_bytes")) / max(int(self._assembler.limits["bytes"][0]), 1)

    @property
    def state_bytes(self) -> int:
        """About the size of a snapshot."""
        return snapshot_bytes(self._assembler)

    def _watch_with(self, judge: Judge | None) -> Watch:
        return Watch(self._assembler, self._episodes, judge, self._settings, self.incidents, self.controls)

    def _new_standing(self) -> Standing | None:
        is_new, self._stored_standing = self._standing != self._stored_standing, self._standing
        return self._standing if is_new else None

    def _restore_standing(self, standing: Standing) -> None:
        self._standing = self._stored_standing = standing

    def _meets(self, version: int | None) -> int | None:
        """Stored state of this version comes next, or None does."""
        if self._is_migrating and version != 1:
            migration.conclude(self._assembler)
        self._is_migrating = version == 1
        self.migrated |= version == 1
        return version

    def _live(self) -> Assembler:
        """The assembler, once all stored state has been applied."""
        assembler = self._assembler
        if not self._is_live:
            self._is_live = True
            self._meets(None)
            assembler.resume()
            assembler.journal = Journal(assembler) if self._durable else None
        return assembler

    def _take(self, given: inputs.Input, output: Output | None = None) -> Output:
        output, assembler = output or Output(), self._live()
        assembler.fit(self._budget, _EPISODE_BYTES * len(self._episodes.by_slot) + self.controls.memory_bytes)
        self._has_changed = True
        chunks = self.controls.follow(assembler.apply(given), output, last=isinstance(given, inputs.Finish))
        return self._follow(chunks, output)

    def _follow(self, chunks: Iterator[Records], output: Output) -> Output:
        assembler, self._watch.triage = self._live(), self.triage
        late, woken = assembler.counter("late"), []
        for transitions in chunks:
            self._watch.follow(transitions, output)
            woken += transitions["slot"][transitions["kind"] == state.WAKE].tolist()
        output.closed = [traces.without_strays(assembler.coder.reserved) for traces in output.closed]
        output.woken += assembler.open_among(woken)
        output.late_events += assembler.counter("late") - late
        self._episodes.hand_over(output.alerts, output.withheld)
        if not self._durable:
            self._sections.drop_changes()
        return output

    def _refusal(self, index: int, fate: int) -> Refusal:
        limits = self._settings.limits
        if fate == state.TOO_MANY_EVENTS:
            return Refusal(index, "limit", f"its case already has {limits.case_events} events (limits.case_events)")
        return Refusal(
            index, "limit", f"its activity is new, and {limits.activities} others are in use (limits.activities)"
        )
