"""Assembles one partition's events into cases. It knows nothing of models or scores."""

from collections.abc import Iterator

import numpy as np

from casewatch.arrays import Flags, Records, distinct
from casewatch.cases import inputs, intake, room, state
from casewatch.cases.coding import Coder
from casewatch.cases.pace import opening_stretch
from casewatch.cases.slots import Slots
from casewatch.cases.traces import FORGOTTEN, MISSING_START
from casewatch.events.batch import EventBatch
from casewatch.settings import Settings

_NO_CODES, _NO_INTS, _NO_FLAGS = np.zeros(0, np.int32), np.zeros(0, np.int64), np.zeros(0, np.uint8)
_NO_ARRIVALS = intake.Arrivals(_NO_CODES, _NO_INTS, _NO_CODES, _NO_FLAGS, np.zeros((0, 0), np.int32), _NO_INTS)
_TASKS = {inputs.Patience: intake.RESCHEDULE, inputs.Reissue: intake.REISSUE, inputs.Finish: intake.FINISH}


class Assembler:
    """`prepare` makes an input of a batch, and `apply` turns any input into moves."""

    def __init__(self, settings: Settings, partitions: int = 1) -> None:
        self.arrays = room.empty_arrays(settings, partitions)
        self.rules = self.arrays.rules.copy()
        self.coder = Coder(settings.limits)
        self.slots = Slots()
        self.stall_after: dict[str, int] = {}
        self.fates: Flags = _NO_FLAGS  # of the events last applied
        self.keeps_row_numbers = False  # while a snapshot is being read
        self._end_activities = frozenset(settings.cases.end_activities)
        self._end_marks: Flags = np.zeros(1, np.uint8)

    def gauge(self, name: str) -> int:
        return int(self.arrays.gauges[name][0])

    def prepare(self, batch: EventBatch) -> inputs.Events:
        """The result must be the next input applied."""
        coded = self.coder.code(batch)
        activities = self.coder.vocabulary.activities
        if len(self._end_marks) <= len(activities):
            ending = [name in self._end_activities for name in activities]
            self._end_marks = np.array([*ending, False], np.uint8) * np.uint8(state.END_ACTIVITY)
        slots, new_ids, new_slots = self.slots.find(batch.case_ids)
        return inputs.Events(
            self.coder.gained(),
            new_ids,
            new_slots,
            slots,
            np.ascontiguousarray(batch.times),
            coded.activities,
            self._end_marks[coded.activities] | batch.ends,
            coded.cells,
            coded.identities,
        )

    def redo(self, journal: list[inputs.Input], rules: Records, ghosts: int) -> None:
        """Apply inputs that an earlier owner of the partition has already acted on, under the settings that it had."""
        self.arrays.rules[:] = rules
        if ghosts != len(self.arrays.ghosts):
            self.arrays = self.arrays._replace(ghosts=np.zeros(ghosts, np.uint16))
        for given in journal:
            if isinstance(given, inputs.Events):
                self.coder.learn(given.names)
                self.slots.put(given.new_case_ids, given.new_slots)
            for _ in self.apply(given):
                pass
        self.arrays.rules[:] = self.rules

    def open_cases(self, seen_since: int, most: int) -> Records:
        """As moves: the open cases last heard from, oldest first."""
        cases, slots = self.arrays.cases, self.arrays.timers["slot"][: self.gauge("open")]
        slots = slots[(cases["seen"][slots] >= seen_since) & (cases["length"][slots] > 0)]
        if len(slots) > most:
            slots = slots[np.argpartition(cases["seen"][slots], -most)[-most:]]
        slots = slots[np.argsort(cases["seen"][slots], kind="stable")]
        moves = np.zeros(len(slots), state.MOVE)
        moves["slot"], moves["tail"], moves["length"] = slots, cases["tail"][slots], cases["length"][slots]
        early = cases["begun"][slots] < opening_stretch(self.arrays.gauges, self.rules)
        moves["flags"] = cases["flags"][slots] & FORGOTTEN | early * np.uint8(MISSING_START)
        return moves

    def open_among(self, slots: list[int]) -> list[str]:
        codes = np.array(slots, np.int32)
        return list(self.slots.names(codes[self.arrays.cases["status"][codes] == state.OPEN])) if slots else []

    def apply(self, given: inputs.Input) -> Iterator[Records]:
        """The moves, a bounded number at a time. Their rows and slots hold only until the next are asked for."""
        arrivals, task, elapsed = _NO_ARRIVALS, intake.NOTHING, 0
        if isinstance(given, inputs.Events):
            arrivals = self._admit(given)
        elif isinstance(given, inputs.Tick):
            task, elapsed = intake.TICK, given.elapsed
        else:
            task = _TASKS[type(given)]
        if isinstance(given, inputs.Patience):
            self.stall_after = given.stall_after
            self._tell_patience()
        self.fates = np.zeros(len(arrivals.slots), np.uint8)
        vacated = [given.new_slots] if isinstance(given, inputs.Events) else []
        at, spare_rows = 0, 1
        while spare_rows:
            self.arrays = room.with_rows(self.arrays, len(self.fates) - at + spare_rows, not self.keeps_row_numbers)
            self.arrays = room.with_moves(self.arrays, spare_rows + 1)
            self.arrays.gauges["moves"] = 0
            at, spare_rows = intake.run(self.arrays, arrivals, self.fates, at, task, elapsed)
            task = task if task == intake.FINISH else intake.NOTHING
            moves = self.arrays.moves[: self.gauge("moves")]
            if len(moves):
                vacated.append(moves["slot"][moves["kind"] == state.FORGET])
                yield moves
        if vacated:
            slots = np.concatenate(vacated)
            if len(free := slots[self.arrays.cases["status"][slots] == state.FREE]):
                self.slots.release(distinct(free))

    def _admit(self, events: inputs.Events) -> intake.Arrivals:
        room.with_slots(self.arrays, self.slots.used)
        room.with_graces(self.arrays, len(events.slots))
        self.arrays.cases["key"][events.new_slots] = self.slots.keys[events.new_slots, 0]
        if events.names.activities:
            room.with_activities(self.arrays, len(self.coder.vocabulary.activities))
            self._tell_patience()
        self.arrays = room.with_columns(self.arrays, events.cells.shape[1], len(events.identities) > 0)
        return intake.Arrivals(
            events.slots, events.times, events.activities, events.marks, events.cells, events.identities
        )

    def _tell_patience(self) -> None:
        self.arrays.pace["stall_after"] = [self.stall_after.get(name, 0) for name in self.coder.vocabulary.activities]
