"""Follows cases through a drawn model, and says how one that left it went wrong."""

import difflib
import heapq
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from casewatch.arrays import Bools, Codes, Flags, Ints, grown
from casewatch.cases.traces import MISSING_END, MISSING_START, Steps, Traces
from casewatch.cases.vocabulary import Label, Vocabulary, index_of
from casewatch.checks.contract import Deviation
from casewatch.checks.words import MOST_EXPECTED, series
from casewatch.events.labels import split_lifecycle
from casewatch.kernels import kernel
from casewatch.process.automaton import NO_MOVE, followed
from casewatch.process.net import PetriNet
from casewatch.settings.alerts import Kind

# What an activity is to the model, when it is not one of its columns.
_FOREIGN, _PASSED_OVER, _UNNAMED = -1, -2, -3
# An event that the model does not allow is a repeat, else comes after a skip, and only else is out of place.
_REPEAT_COST, _SKIP_COST, _INSERT_COST = 9, 10, 15
_MOST_SEARCHED = 20_000

Move = tuple[int, int, int]  # position, state, and the column of a step that is missing there or NO_MOVE for an extra


class DrawnModel:
    def __init__(self, net: PetriNet, vocabulary: Vocabulary) -> None:
        self._automaton = followed(net)
        self._exact = index_of(self._automaton.activities)
        self._loose = index_of([" ".join(activity.split()) for activity in self._automaton.activities])
        self._known = np.array([*map(self._column, vocabulary.activities), _UNNAMED], np.int32)
        self._states = np.zeros(0, np.int32)  # by slot; NO_MOVE once the case is not known to be on the model
        self._repair = lru_cache(1024)(self._cheapest_repair)

    def _column(self, activity: str) -> int:
        """A task stands for its completion. Its other lifecycle events count only if they are drawn as well."""
        column = self._exact.get(activity, self._loose.get(" ".join(activity.split())))
        if column is None and (name := split_lifecycle(activity)[0]) != activity and self._column(name) >= 0:
            return _PASSED_OVER
        return _FOREIGN if column is None else column

    def _columns(self, activities: Codes, vocabulary: Vocabulary) -> Codes:
        columns = self._known[np.minimum(activities, len(self._known) - 1)]
        if len(unnamed := np.flatnonzero(columns == _UNNAMED)):
            codes, which = np.unique(activities[unnamed], return_inverse=True)
            columns[unnamed] = np.array([self._column(vocabulary.activities[code]) for code in codes.tolist()])[which]
        return columns

    def follow(self, steps: Steps, suspect: Bools, first_breaches: Bools) -> None:
        """Marks the steps that may be off the model, and those at which a case leaves it."""
        self._states = grown(self._states, int(steps.slots.max(initial=0)) + 1)
        columns = self._known[np.minimum(steps.activities[:, 0], len(self._known) - 1)]
        moves = self._automaton.moves
        _follow(
            moves, self._states, steps.slots, steps.positions, steps.missing_start, columns, suspect, first_breaches
        )

    def astray(self, traces: Traces) -> Bools:
        columns, automaton = self._columns(traces.activities, traces.vocabulary), self._automaton
        return _astray(automaton.moves, automaton.ends, traces.offsets, traces.flags, columns)

    def explain(self, traces: Traces, case: int) -> list[Deviation]:
        names, drawn = traces.names(case), self._automaton.activities
        columns = self._columns(traces.activities[traces.offsets[case] : traces.offsets[case + 1]], traces.vocabulary)
        repair = self._repair(tuple(columns.tolist()), int(traces.flags[case]) & (MISSING_START | MISSING_END))
        missing = [move for move in repair if move[2] != NO_MOVE]
        deviations = []
        for position, state, _ in (move for move in repair if move[2] == NO_MOVE):
            offered = [drawn[column] for column in np.flatnonzero(self._automaton.moves[state] != NO_MOVE)]
            due = next((gap for gap in missing if gap[2] == columns[position]), None)
            kind, words = self._extra(names, position, columns[position] >= 0, due[0] if due else None)
            words += f"; the model expects {_listed(offered, 'or')}" if offered else "; the case should be over"
            deviations.append(_deviation(kind, names, position, offered, f"'{names[position]}' {words}."))
            missing = [gap for gap in missing if gap is not due]
        for position in dict.fromkeys(position for position, _, _ in missing):
            gap = [move for move in missing if move[0] == position]
            if len(gap) == 1:
                skipped = self._fillers(gap[0], int(columns[position]) if position < len(names) else None)
                words = f"{_listed(skipped, 'or')} was skipped"
            else:
                skipped = [drawn[column] for _, _, column in gap]
                words = f"{_listed(skipped, 'and')} were skipped"
            place = f"before '{names[position]}'" if position < len(names) else "before the case ended"
            deviations.append(_deviation("skip", names, position, skipped, f"{words} {place}, against the model."))
        return deviations

    def _fillers(self, missing: Move, following: int | None) -> list[str]:
        """Each step that would have let the following one, or the end, come next."""
        automaton, (_, state, found) = self._automaton, missing
        fits = (
            automaton.ends
            if following is None
            else (automaton.moves[:, max(following, 0)] != NO_MOVE) & (following >= 0)
        )
        return [
            automaton.activities[column]
            for column, target in enumerate(automaton.moves[state].tolist())
            if column == found or (target != NO_MOVE and fits[target])
        ]

    def _extra(self, names: list[str], position: int, is_drawn: bool, due: int | None) -> tuple[Kind, str]:
        if due is not None:
            return ("early", "came too early") if due > position else ("late", "came too late")
        if is_drawn:
            return ("rework", "was repeated") if names[position] in names[:position] else ("insert", "is out of place")
        spellings = {activity.casefold(): activity for activity in self._automaton.activities}
        alike = difflib.get_close_matches(names[position].casefold(), spellings, n=1, cutoff=0.9)
        return "insert", "is not a drawn step" + "".join(f" (but '{spellings[name]}' is)" for name in alike)

    def _cheapest_repair(self, columns: tuple[int, ...], flags: int) -> list[Move]:
        """Dijkstra's search for an alignment. If that takes too long, the repairs of the part that it has covered."""
        ends = self._automaton.ends
        first_seen = {column: position for position, column in reversed(list(enumerate(columns)))}
        queue: list[tuple[int, int, int, tuple[Move, ...]]]
        queue = [(0, 0, state, ()) for state in range(len(ends) if flags & MISSING_START else 1)]
        settled: set[tuple[int, int]] = set()
        furthest: tuple[int, tuple[Move, ...]] = (-1, ())
        while len(settled) < _MOST_SEARCHED + len(columns) + len(ends) or not furthest[1]:
            cost, behind, state, repairs = heapq.heappop(queue)
            position = -behind  # so that of equal costs, the one that has come furthest goes first
            if (position, state) in settled:
                continue
            settled.add((position, state))
            if position == len(columns) and (flags & MISSING_END or ends[state]):
                return list(repairs)
            if repairs and position > furthest[0]:
                furthest = position, repairs
            for more, read, target, repair in self._options(columns, first_seen, position, state):
                if (position + read, target) not in settled:
                    heapq.heappush(queue, (cost + more, behind - read, target, repairs + repair))
        return list(furthest[1])

    def _options(
        self, columns: tuple[int, ...], first_seen: dict[int, int], position: int, state: int
    ) -> Iterator[tuple[int, int, int, tuple[Move, ...]]]:
        """Each next move's cost, the events that it reads, its next state and its repair."""
        moves = self._automaton.moves[state]
        if position < len(columns):
            column = columns[position]
            if column == _PASSED_OVER:
                yield 0, 1, state, ()
                return
            if column >= 0 and moves[column] != NO_MOVE:
                yield 0, 1, int(moves[column]), ()
            yield (
                _REPEAT_COST if first_seen[column] < position else _INSERT_COST,
                1,
                state,
                ((position, state, NO_MOVE),),
            )
        for column in np.flatnonzero(moves != NO_MOVE).tolist():
            yield _SKIP_COST, 0, int(moves[column]), ((position, state, column),)


def _deviation(kind: Kind, names: list[str], position: int, expected: list[str], summary: str) -> Deviation:
    activity = names[min(position, len(names) - 1)]
    shown: list[Label] = list(expected[:MOST_EXPECTED])
    observed = activity if position < len(names) else None
    return Deviation(
        kind=kind, position=position, activity=activity, observed=observed, expected=shown, score=1.0, summary=summary
    )


def _listed(names: list[str], conjunction: str) -> str:
    return series([f"'{name}'" for name in names], conjunction, MOST_EXPECTED)


@kernel
def _follow(
    moves: Codes,
    states: Codes,
    slots: Codes,
    positions: Codes,
    missing_start: Bools,
    columns: Codes,
    suspect: Bools,
    first_breaches: Bools,
) -> None:
    for step in range(len(slots)):
        slot, column = slots[step], columns[step]
        if positions[step] == 0:
            states[slot] = NO_MOVE if missing_start[step] else 0
        if column == _PASSED_OVER:
            continue
        if states[slot] != NO_MOVE and column != _UNNAMED:  # only its name can tell, and steps have none
            states[slot] = NO_MOVE if column == _FOREIGN else moves[states[slot], column]
            first_breaches[step] = states[slot] == NO_MOVE
        suspect[step] |= states[slot] == NO_MOVE or column == _UNNAMED


@kernel
def _astray(moves: Codes, ends: Bools, offsets: Ints, flags: Flags, columns: Codes) -> Bools:
    """A case with a missing start may have begun in any state."""
    astray = np.ones(len(flags), np.bool_)
    for case in range(len(flags)):
        for state in range(len(ends) if flags[case] & MISSING_START else 1):
            for event in range(offsets[case], offsets[case + 1]):
                if columns[event] != _PASSED_OVER:
                    state = NO_MOVE if columns[event] == _FOREIGN else moves[state, columns[event]]
                if state == NO_MOVE:
                    break
            if state != NO_MOVE and (flags[case] & MISSING_END or ends[state]):
                astray[case] = False
                break
    return astray
