"""Assembles one partition's events into cases. It knows nothing of models or scores."""

from collections.abc import Iterator

import numpy as np

from casewatch.arrays import Codes, Flags, Ints, Records, distinct
from casewatch.cases import allocation, collection, inputs, intake, state
from casewatch.cases.coding import Coder
from casewatch.cases.doubt import opening_stretch
from casewatch.cases.pieces import pieces
from casewatch.cases.rows import Arrivals
from casewatch.cases.slots import Slots
from casewatch.cases.stored import Journal
from casewatch.cases.traces import FORGOTTEN, MISSING_START
from casewatch.events.batch import EventBatch
from casewatch.events.packed import Texts
from casewatch.settings import Settings

_NO_CODES, _NO_INTS, _NO_FLAGS = np.zeros(0, np.int32), np.zeros(0, np.int64), np.zeros(0, np.uint8)
_NO_ARRIVALS = Arrivals(
    _NO_CODES, _NO_INTS, _NO_CODES, _NO_FLAGS, np.zeros(0, np.uint16), np.zeros((0, 0), np.int32), _NO_INTS
)
_TASKS = {
    inputs.Tick: intake.TICK,
    inputs.StallLimits: intake.RESCHEDULE,
    inputs.Reissue: intake.REISSUE,
    inputs.Finish: intake.FINISH,
}
_MEMORY_A_BYTE = 1.8  # of a case: room to grow, dead rows, and the work of reclaiming them
_SHED_AT_ONCE = 4_000_000  # bytes of open cases, when the budget has fallen; their verdicts take memory too
_MOST_BYTES = 6e9  # rows and cells are numbered in 32 bits
_WORTH_COMPACTING = 0.1  # the share of dead bytes


class Assembler:
    """`prepare` makes an input of a batch, and `apply` turns any input into transitions."""

    def __init__(self, settings: Settings, partitions: int = 1) -> None:
        self.arrays = allocation.empty_arrays(allocation.limits_of(settings, partitions))
        self.limits = self.arrays.limits
        self.coder = Coder(settings)
        self.slots = Slots()
        self.stall_after: dict[str, int] = {}
        self.held: list[str] = []
        self.journal: Journal | None = None
        self.fates: Flags = _NO_FLAGS  # of the events last applied
        self.coming = self.arrays.transitions[:0]  # those that have happened, but that `apply` has yet to give
        self.spared: Ints = _NO_INTS  # by slot, as far as it goes: cases to forget only after the others
        self.keeps_numbers = False  # of rows and names, while a snapshot is being read
        self._may_have_unused_names = True

    def counter(self, name: str) -> int:
        return int(self.arrays.counters[name][0])

    @property
    def now(self) -> int | None:
        """The clock as event time. Unlike the clock itself, it can go back."""
        return self.counter("clock") - self.counter("offset") if self.counter("arrivals") else None

    @property
    def nbytes(self) -> int:
        arrays = sum(array.nbytes for array in self.arrays) - self.arrays.identity_index.nbytes  # mostly untouched
        return arrays + self.slots.nbytes + self.coder.nbytes

    def fit(self, budget: int, besides: int = 0) -> None:
        """From the next input on, sheds cases so that they, their names and so many bytes `besides` fit the budget."""
        self.coder.most_bytes = budget // 4
        spare = budget - besides - self.coder.nbytes - self.arrays.tombstones.nbytes
        least = self.counter("bytes") - self.counter("dormant_bytes") - _SHED_AT_ONCE
        self.limits["bytes"] = max(min(max(spare, budget // 4) / _MEMORY_A_BYTE, _MOST_BYTES), least)

    def prepare(self, batch: EventBatch) -> inputs.Events:
        """The result must be the next input applied."""
        if self._may_have_unused_names and not self.keeps_numbers:
            self._may_have_unused_names = False
            if (kept := collection.names_to_keep(self.arrays, self.coder)) and self.journal:
                self.journal.keep_names(kept)
            elif kept:
                collection.keep_names(self.arrays, self.coder, kept)
        coded = self.coder.code(batch)
        slots, _, new_slots = self.slots.find(batch.case_ids)
        return inputs.Events(Arrivals(slots, np.ascontiguousarray(batch.times), *coded), new_slots)

    def apply(self, given: inputs.Input) -> Iterator[Records]:
        """The transitions, a few at a time. Their rows and slots hold only until the next are asked for."""
        arrivals, vacated = _NO_ARRIVALS, [_NO_CODES]
        if isinstance(given, inputs.Events):
            arrivals, vacated = given.arrivals, [given.new_slots]
            self._admit(given)
        elif isinstance(given, inputs.StallLimits | inputs.Hold):
            self.stall_after = given.stall_after if isinstance(given, inputs.StallLimits) else self.stall_after
            self.held = given.activities if isinstance(given, inputs.Hold) else self.held
            self._describe_activities()
        task, elapsed = _TASKS.get(type(given), intake.NOTHING), getattr(given, "elapsed", 0)
        self.fates = np.zeros(len(arrivals.slots), np.uint8)
        at, rows, cells = 0, 1, len(arrivals.fields)
        while rows:
            self._make_room(len(self.fates) - at + rows, int(np.count_nonzero(arrivals.cells[:, at:])) + cells)
            self.arrays = allocation.with_transitions(self.arrays, rows + 1)
            self.arrays.counters["transitions"] = 0
            at, rows, cells = intake.run(self.arrays, arrivals, self.spared, self.fates, at, task, elapsed)
            task = task if task == intake.FINISH else intake.NOTHING
            transitions = self.arrays.transitions[: self.counter("transitions")]
            vacated.append(transitions["slot"][transitions["kind"] == state.FORGET])
            if self.journal:
                self.journal.buried.append(self.slots.keys[vacated[-1], 0])
            self.coming = transitions
            for piece in pieces(self.arrays, transitions, len(self.coder.vocabulary.fields)):
                self.coming = self.coming[len(piece) :]
                yield piece
        slots = np.concatenate(vacated)
        if len(free := slots[self.arrays.cases["status"][slots] == state.FREE]):
            self.slots.release(distinct(free))
            if self.journal:
                self.journal.renamed.append(free)

    def compact(self) -> None:
        """Row numbers change, so no transition may be waiting to be read."""
        kept = allocation.live_rows(self.arrays)
        if self.journal:
            self.journal.keep_rows(kept)
        else:
            allocation.keep_rows(self.arrays, kept)
        self._may_have_unused_names = True

    def resume(self) -> None:
        """After stored state has been put in the arrays: works out all that is not stored."""
        arrays = self.arrays
        allocation.with_slots(arrays, max(self.slots.used, len(arrays.cases)))
        for which, heap, size in ((state.SILENCE, arrays.timers, "open"), (state.GRACE, arrays.graces, "waiting")):
            arrays.cases["heap_at"][heap["slot"][: self.counter(size)], which] = np.arange(self.counter(size))
        if len(arrays.identities):
            allocation.resize(arrays.identities, len(arrays.times))
        self.arrays = allocation.reindexed(arrays)

    def slot_of(self, case_id: str) -> int:
        """NOWHERE if the case is neither open nor dormant."""
        return int(self.slots.look_up(Texts.of([case_id]))[0])

    def standing(self, slots: Codes | None = None) -> Records:
        """These cases, or all, as transitions that show them as they are: a CLOSE if dormant, else a STEP."""
        slots = np.flatnonzero(self.arrays.cases["status"] != state.FREE).astype(np.int32) if slots is None else slots
        cases, shown = self.arrays.cases.take(slots), np.zeros(len(slots), state.TRANSITION)
        for name in ("tail", "length", "revision", "closed_by"):
            shown[name] = cases[name]
        shown["slot"], shown["before"], shown["length_before"] = slots, cases["tail"], cases["length"]
        shown["kind"] = np.where(cases["status"] == state.DORMANT, state.CLOSE, state.STEP)
        shown["time"], shown["silence"] = self.now or 0, self.counter("clock") - cases["seen"]
        early = cases["begun"] < opening_stretch(self.arrays.counters, self.limits)
        shown["flags"] = cases["flags"] | early * np.uint8(MISSING_START)
        return shown

    def open_cases(self, seen_since: int, most: int) -> Records:
        """As they stand: the open cases last heard from, oldest first. `seen_since` is by the clock counter."""
        cases, slots = self.arrays.cases, self.arrays.timers["slot"][: self.counter("open")]
        slots = slots[(cases["seen"][slots] >= seen_since) & (cases["length"][slots] > 0)]
        if len(slots) > most:
            slots = slots[np.argpartition(cases["seen"][slots], -most)[-most:]]
        shown = self.standing(slots[np.argsort(cases["seen"][slots], kind="stable")])
        shown["flags"] &= FORGOTTEN | MISSING_START
        return shown

    def cases_between(self, since: int, until: int) -> Records:
        """As they stand: the open and dormant cases that were under way between two event times."""
        cases, offset = self.arrays.cases, self.counter("offset")
        begun = cases["begun"] <= np.float32(until + offset - self.counter("origin"))
        chosen = (cases["status"] != state.FREE) & (cases["length"] > 0) & (cases["seen"] >= since + offset) & begun
        return self.standing(np.flatnonzero(chosen).astype(np.int32))

    def open_among(self, slots: list[int]) -> list[str]:
        codes = np.array(slots, np.int32)
        return list(self.slots.names(codes[self.arrays.cases["status"][codes] == state.OPEN])) if slots else []

    def _admit(self, events: inputs.Events) -> None:
        arrays, new = self.arrays, events.new_slots
        allocation.with_slots(arrays, self.slots.used)
        allocation.with_graces(arrays, len(events.arrivals.slots))
        arrays.cases["key"][new] = self.slots.keys[new, 0]
        arrays.cases["id_bytes"][new] = np.minimum(self.slots.sizes[new], 0xFFFF)
        if self.journal:
            self.journal.renamed.append(new)
        if len(arrays.timeouts) < len(self.coder.vocabulary.activities):
            allocation.with_activities(arrays, len(self.coder.vocabulary.activities))
            self._describe_activities()
        if len(events.arrivals.identities):
            self.arrays = allocation.with_identities(arrays)

    def _make_room(self, rows: int, cells: int) -> None:
        # Half dead means that a limit has fallen, and the memory is wanted now.
        is_full, dead = not allocation.has_room(self.arrays, rows, cells), allocation.dead_share(self.arrays)
        if compacts := dead > (_WORTH_COMPACTING if is_full else 0.5) and not self.keeps_numbers:
            self.compact()
        if is_full or compacts:
            self.arrays = allocation.with_rows(self.arrays, rows, cells, compacts)

    def _describe_activities(self) -> None:
        names, held = self.coder.vocabulary.activities, set(self.held)
        self.arrays.timeouts["stall_after"] = [self.stall_after.get(name, 0) for name in names]
        self.arrays.timeouts["held"] = [name in held for name in names]
