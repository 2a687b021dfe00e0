"""The engine of one partition. It takes a batch, a tick or a model, and returns what to publish."""

from collections.abc import Iterable

import numpy as np

from casewatch.arrays import Ints
from casewatch.cases import inputs, state
from casewatch.cases.assembler import Assembler
from casewatch.detectors.forests import Forests
from casewatch.engine.block import Block, Standing, seal_block, unseal_block
from casewatch.engine.output import Output
from casewatch.engine.sampler import Survey
from casewatch.engine.snapshot import Snapshot, load_snapshot, snapshot_bytes
from casewatch.engine.watch import Watch
from casewatch.events.batch import EventBatch, Refusal
from casewatch.events.packed import Texts
from casewatch.model.reference import Model
from casewatch.settings import Settings
from casewatch.verdicts.episodes import DEVIATING, Episodes
from casewatch.verdicts.judge import Judge


class Engine:
    """The same inputs in the same order give the same output, however events are cut into batches.

    `partitions` shares out the memory for dormant cases. Pass `durable=False` unless something calls `changes`.
    """

    def __init__(self, settings: Settings, partitions: int = 1, durable: bool = True) -> None:
        self._settings, self._durable = settings, durable
        self._assembler = Assembler(settings, partitions)
        self._episodes = Episodes(settings.name)
        self._forests = Forests(settings, online=True)
        self._watch = Watch(self._assembler, self._episodes, None, settings)
        self._survey = Survey()
        self._standing = Standing()
        self.migrated = False  # some of its state was of an older format
        self._budget = state.NEVER
        self._journal: list[inputs.Input] = []

    def process(self, batch: EventBatch) -> Output:
        output = self._take(self._assembler.prepare(batch))
        early_alerts = sum(alert.type == DEVIATING for alert in output.alerts)
        if (moves := self._survey.due(self._assembler, early_alerts)) is not None and len(moves):
            output.closed.append(self._watch.reader.traces(moves))
            shown = set(output.closed[-1].case_ids)
            output.woken = [case_id for case_id in output.woken if case_id not in shown]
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
        self._watch = Watch(self._assembler, self._episodes, judge, self._settings)
        self._survey.expect(model)
        self._assembler.coder.reserved = model.declared_values
        if model.id == self._standing.model_id:
            return Output()
        first = model.knows_the_process and not self._standing.warm
        self._standing = Standing(model.id, self._standing.warm or first)
        patience = inputs.Patience(judge.stall_limits())
        rescored = self._take(inputs.Reissue()) if first else Output()
        rescored.closed.clear()  # discovery has had them
        return self._take(patience, rescored)

    def finish(self) -> Output:
        """The log is over: closes every open case, without blaming it for what has not come."""
        return self._take(inputs.Finish())

    def set_budget(self, memory_bytes: int) -> None:
        """The most that this engine may hold, from its next input on."""
        self._budget = memory_bytes

    def strangers(self, case_ids: Texts) -> Ints:
        """The rows whose case is neither open nor dormant here."""
        return np.flatnonzero(self._assembler.slots.look_up(case_ids) < 0)

    def changes(self) -> bytes | None:
        """A block of all that has changed since the last block or snapshot."""
        if not self._journal:
            return None
        journal, self._journal = self._journal, []
        rules, ghosts = self._assembler.rules, len(self._assembler.arrays.ghosts)
        changed = (self._episodes.changes(), self._forests.changes())
        return seal_block(Block(rules, ghosts, journal, *changed, self._standing))

    def snapshot(self, may_copy: bool = True) -> Snapshot:
        """The whole state as it is now. Read it to its end, and give no input while it holds the engine."""
        self._journal = []
        return Snapshot(self._assembler, self._episodes.by_slot, self._forests.state(), self._standing, may_copy)

    @classmethod
    def restore(cls, settings: Settings, partitions: int, chunks: Iterable[bytes]) -> "Engine":
        """Then `apply` each later block, and `adopt` the model that `model_id` names."""
        engine = cls(settings, partitions)
        head = load_snapshot(engine._assembler, chunks)
        engine._episodes.apply(head.episodes)
        engine._standing = head.standing
        engine._forests.apply(head.forests)
        return engine

    def apply(self, sealed: bytes) -> None:
        block = unseal_block(sealed)
        self._assembler.redo(block.inputs, block.rules, block.ghosts)
        self._episodes.apply(block.episodes)
        if block.forests:
            self._forests.apply(block.forests)
        self._standing = block.standing

    @property
    def model_id(self) -> str | None:
        return self._standing.model_id

    @property
    def detector(self) -> str | None:
        return self._forests.name

    @property
    def clock(self) -> int | None:
        return self._time("clock")

    @property
    def front(self) -> int | None:
        """The newest event time that enough cases have vouched for."""
        return self._time("front")

    @property
    def open_cases(self) -> int:
        return self._assembler.gauge("open")

    @property
    def dormant_cases(self) -> int:
        return self._assembler.gauge("dormant")

    @property
    def forgotten_cases(self) -> int:
        return self._assembler.gauge("forgotten")

    @property
    def shed_cases(self) -> int:
        return 0

    @property
    def memory_bytes(self) -> int:
        return self.state_bytes

    @property
    def overflowed_fields(self) -> int:
        return len(self._assembler.coder.overflowed)

    @property
    def state_bytes(self) -> int:
        """About the size of a snapshot."""
        return snapshot_bytes(self._assembler)

    def _time(self, gauge: str) -> int | None:
        time = self._assembler.gauge(gauge)
        return time if time > -state.NEVER else None

    def _take(self, given: inputs.Input, output: Output | None = None) -> Output:
        output = output or Output()
        if self._durable:
            self._journal.append(given)
        late = self._assembler.gauge("late")
        woken = []
        for moves in self._assembler.apply(given):
            self._watch.follow(moves, output)
            woken += moves["slot"][moves["kind"] == state.WAKE].tolist()
        output.woken += self._assembler.open_among(woken)
        output.late_events += self._assembler.gauge("late") - late
        self._episodes.hand_over(output.alerts, output.suppressed)
        if not self._durable:
            self._episodes.changes()
        return output

    def _refusal(self, index: int, fate: int) -> Refusal:
        limits = self._settings.limits
        if fate == state.TOO_MANY_EVENTS:
            return Refusal(index, "limit", f"its case already has {limits.case_events} events (limits.case_events)")
        return Refusal(
            index, "limit", f"its activity is new, and there are {limits.activities} already (limits.activities)"
        )
