"""Says whether cases fit a sound net, where they leave it, and what it offered there."""

from dataclasses import dataclass

import numpy as np

from casewatch.arrays import Bools, Codes, Flags, Ints, grown
from casewatch.cases.traces import MISSING_END, MISSING_START, Steps, Traces, offsets_of
from casewatch.cases.vocabulary import Vocabulary, index_of
from casewatch.events.labels import split_lifecycle
from casewatch.process.names import comparable
from casewatch.process.net import PetriNet
from casewatch.process.replay.states import (
    ANYWHERE,
    FOREIGN,
    OFF,
    PASSED_OVER,
    PROBE,
    RESTART,
    RESTART_ANYWHERE,
    START,
    States,
)

FITS = -1
# A miner reads each case in one way. Its net has others only where silent steps can restart a block, and there they
# can run to hundreds.
_MINED_PATIENCE = 12
_UNNAMED = -3  # a column: only the activity's name can tell, and steps have none


@dataclass(frozen=True, slots=True)
class Enabled:
    activities: list[str]  # sorted
    end: bool  # the case could have ended


class Replayer:
    """`vocabulary` is the model's, with which that of all traces and steps begins.

    The names of a `drawn` net match whatever their spacing, and a task stands for its completion: its other lifecycle
    events count only if they are drawn as well.
    """

    def __init__(self, net: PetriNet, vocabulary: Vocabulary, drawn: bool = False) -> None:
        self.net, self.activities, self._drawn = net, net.activities(), drawn
        self.end = len(self.activities)  # the column that ends a case
        self._exact = index_of(self.activities)
        self._loose = index_of(list(map(comparable, self.activities)))
        self._known = np.array([*map(self._column, vocabulary.activities), _UNNAMED if drawn else FOREIGN], np.int32)
        self._whole, self._open = (States(net) if drawn else States(net, _MINED_PATIENCE) for _ in range(2))
        self._slots = np.zeros(0, np.int32)  # the state of each

    def exits(self, traces: Traces) -> Ints:
        """For each case FITS, or the position at which it leaves the net, which is its length if it ends too soon."""
        return self.exits_of(self.columns(traces), traces.offsets, traces.flags)

    def exits_of(self, columns: Codes, offsets: Ints, flags: Flags) -> Ints:
        lengths = np.diff(offsets)
        owners = np.repeat(np.arange(len(flags), dtype=np.int32), lengths)
        states = np.where(flags & MISSING_START, ANYWHERE, START).astype(np.int32)
        leaving = np.flatnonzero(self._whole.advance(states, owners, columns) == 1)
        ended = np.flatnonzero(flags & MISSING_END == 0).astype(np.int32)
        self._whole.advance(states, ended, np.full(len(ended), self.end, np.int32))
        exits = np.where(states == OFF, lengths, FITS)
        exits[owners[leaving]] = leaving - offsets[owners[leaving]]
        return exits

    def follow(self, steps: Steps) -> tuple[Bools, Bools]:
        """The steps at which a case leaves the net, and all those after which it is not known to be on it."""
        self._slots = grown(self._slots, int(steps.slots.max(initial=0)) + 1)
        columns = self.columns_of(steps.activities[:, 0])
        restarts = (steps.positions == 0) * (np.uint8(RESTART) + steps.missing_start)
        unnamed = columns == _UNNAMED
        results = self._open.advance(self._slots, steps.slots, np.where(unnamed, PASSED_OVER, columns), restarts)
        return results == 1, (results > 0) | unnamed

    def enabled(self, traces: Traces, case: int, position: int) -> Enabled:
        """What the net offers after the case's events before that position. Nothing, if it has left by then."""
        first = traces.offsets[case]
        columns = self.columns(traces, np.s_[first : first + position])
        offered = self.offered(columns, bool(traces.flags[case] & MISSING_START))[-1]
        return Enabled([self.activities[column] for column in np.flatnonzero(offered[:-1])], bool(offered[-1]))

    def offered(self, columns: Codes, missing_start: bool, at: Ints | None = None) -> Bools:
        """[position, column]: what is enabled at each of the ascending positions `at`, or else after all `columns`."""
        restarts = np.zeros(len(columns) + 1, np.uint8)
        restarts[0] = RESTART_ANYWHERE if missing_start else RESTART
        return self.offered_in(
            np.append(columns, np.int32(PASSED_OVER)), restarts, np.array([len(columns)]) if at is None else at
        )

    def offered_in(self, columns: Codes, restarts: Flags, at: Ints) -> Bools:
        """Likewise for many cases in a row, each of which begins where `restarts` says so."""
        width = self.end + 1
        # Each event becomes its restart, its probes if it has any, and its step.
        sizes = np.full(len(columns), 2)
        sizes[at] += width
        firsts = offsets_of(sizes)
        moves, modes = np.full(firsts[-1], PASSED_OVER, np.int32), np.zeros(firsts[-1], np.uint8)
        probes = firsts[at, None] + 1 + np.arange(width)
        modes[firsts[:-1]], moves[firsts[1:] - 1] = restarts, columns
        modes[probes], moves[probes] = PROBE, np.arange(width)
        return np.asarray(self._whole.advance(np.zeros(1, np.int32), np.zeros_like(moves), moves, modes)[probes] == 0)

    def columns_of(self, activities: Codes) -> Codes:
        return self._known[np.minimum(activities, len(self._known) - 1)]

    def columns(self, traces: Traces, events: slice = np.s_[:]) -> Codes:
        """Of each event: its activity's place in `activities`, FOREIGN or PASSED_OVER."""
        activities = traces.activities[events]
        columns = self.columns_of(activities)
        if len(unnamed := np.flatnonzero(columns == _UNNAMED)):
            codes, which = np.unique(activities[unnamed], return_inverse=True)
            names = traces.vocabulary.activities
            columns[unnamed] = np.array([self._column(names[code]) for code in codes.tolist()])[which]
        return columns

    def _column(self, activity: str) -> int:
        column = self._exact.get(activity, self._loose.get(comparable(activity), FOREIGN) if self._drawn else FOREIGN)
        if column == FOREIGN and self._drawn and (name := split_lifecycle(activity)[0]) != activity:
            return PASSED_OVER if self._column(name) >= 0 else FOREIGN
        return column
