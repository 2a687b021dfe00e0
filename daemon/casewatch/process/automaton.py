"""A net's complete traces as a table, so that following a case costs one look-up a step."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from casewatch.arrays import Bools, Codes
from casewatch.process.firing import Reachability, TooManyStates, explore, reached
from casewatch.process.net import PetriNet, Transition

NO_MOVE = -1
_WORK_LIMIT = 3_000_000  # markings, summed over all the states that hold them


@dataclass(frozen=True, slots=True)
class Automaton:
    """Deterministic. State 0 is the start, and every state can reach an end."""

    activities: tuple[str, ...]
    moves: Codes  # [state, activity]: the next state, or NO_MOVE
    ends: Bools  # a case may stop in this state

    def as_net(self) -> PetriNet:
        """A net with the same traces, and a place for each state."""
        source, sink = len(self.ends), len(self.ends) + 1
        transitions = [Transition(None, (source,), (0,))]
        entries: dict[tuple[int, int], int] = {}  # the moves by one activity into one state share their transition
        for state, activity in np.argwhere(self.moves != NO_MOVE).tolist():
            entry = entries.setdefault((activity, int(self.moves[state, activity])), sink + 1 + len(entries))
            transitions.append(Transition(None, (state,), (entry,)))
        transitions += [Transition(self.activities[a], (entry,), (target,)) for (a, target), entry in entries.items()]
        transitions += [Transition(None, (state,), (sink,)) for state in np.flatnonzero(self.ends).tolist()]
        return PetriNet(sink + 1 + len(entries), tuple(transitions), (source,), (sink,))


@lru_cache(4)
def followed(net: PetriNet) -> Automaton:
    """The net's automaton, made once for all the partitions and models that share the net."""
    return automaton_of(explore(net))


def automaton_of(graph: Reachability) -> Automaton:
    """The smallest automaton with the traces of the net's complete runs."""
    labels = [transition.activity for transition in graph.net.transitions]
    activities = tuple(sorted({label for label in labels if label is not None}))
    columns = {activity: column for column, activity in enumerate(activities)}
    silent: list[list[int]] = [[] for _ in graph.edges]
    visible: list[list[tuple[int, int]]] = [[] for _ in graph.edges]
    for marking, edges in enumerate(graph.edges):
        for transition, after in edges:
            if after in graph.can_finish:
                if (label := labels[transition]) is None:
                    silent[marking].append(after)
                else:
                    visible[marking].append((columns[label], after))
    states, numbers, work = [frozenset([0])], {frozenset([0]): 0}, 0
    rows, ends = [], []
    for state in states:
        markings = reached(state, silent.__getitem__)
        work += len(markings) + len(activities)
        if work > _WORK_LIMIT:
            raise TooManyStates("it has too many states")
        targets: dict[int, set[int]] = {}
        for marking in markings:
            for column, after in visible[marking]:
                targets.setdefault(column, set()).add(after)
        row = [NO_MOVE] * len(activities)
        for column in sorted(targets):
            target = frozenset(targets[column])
            row[column] = numbers.setdefault(target, len(states))
            if row[column] == len(states):
                states.append(target)
        rows.append(row)
        ends.append(graph.final in markings)
    return _minimal(Automaton(activities, np.array(rows, np.int32), np.array(ends, np.bool_)))


def _minimal(automaton: Automaton) -> Automaton:
    """Moore's refinement: states stay together while their ends and their moves' classes agree."""
    classes, count = automaton.ends.astype(np.int32), 0
    while True:
        signatures = np.column_stack((classes, np.append(classes, np.int32(NO_MOVE))[automaton.moves]))
        numbers: dict[bytes, int] = {}
        classes = np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in signatures], np.int32)
        if len(numbers) == count:
            break
        count = len(numbers)
    kept = np.unique(classes, return_index=True)[1]
    moves = np.append(classes, np.int32(NO_MOVE))[automaton.moves[kept]]
    return Automaton(automaton.activities, moves, automaton.ends[kept])
