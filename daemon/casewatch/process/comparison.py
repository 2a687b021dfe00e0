"""How two process graphs differ, in words."""

from collections.abc import Iterable

import numpy as np

from casewatch.process.automaton import NO_MOVE, Automaton, followed
from casewatch.process.firing import TooManyStates
from casewatch.process.miners.annealing.conversion import arcs_of
from casewatch.process.net import PetriNet, ProcessGraph

_MOST_PAIRS = 200_000
Arc = tuple[str | None, str | None]


def differences(old: ProcessGraph, new: ProcessGraph) -> list[str]:
    """Sentences. None at all means that the two allow the same cases."""
    if old.net == new.net:
        return []
    try:
        before, after = followed(old.net), followed(new.net)
        gained, lost = _only_in(after, before), _only_in(before, after)
    except TooManyStates:
        sentences = _changes(old.net, new.net, arcs_of(old.net), arcs_of(new.net))
        return [*sentences, "The models are too large to compare case by case."]
    sentences = _changes(old.net, new.net, _successions(before), _successions(after))
    for example, wording in ((gained, "now fits"), (lost, "no longer fits")):
        if example:
            sentences.append(f"For example, this case {wording}: {' → '.join(example)}.")
    return sentences


def _changes(old: PetriNet, new: PetriNet, old_arcs: Iterable[Arc], new_arcs: Iterable[Arc]) -> list[str]:
    before, after = set(old.activities()), set(new.activities())
    sentences = [f"'{activity}' is new." for activity in sorted(after - before)]
    sentences += [f"'{activity}' is gone." for activity in sorted(before - after)]
    were, are = set(old_arcs), set(new_arcs)
    for arcs, can in ((are - were, "can now"), (were - are, "can no longer")):
        for source, target in sorted(arcs, key=lambda arc: (arc[0] or "", arc[1] or "")):
            if {source, target} & (before - after) or source is target is None:
                continue
            if source is None:
                sentences.append(f"A case {can} begin with '{target}'.")
            elif target is None:
                sentences.append(f"A case {can} end with '{source}'.")
            elif source == target:
                sentences.append(f"'{source}' {can} repeat.")
            else:
                sentences.append(f"'{target}' {can} come straight after '{source}'.")
    return sentences


def _successions(automaton: Automaton) -> set[Arc]:
    names, moves = automaton.activities, automaton.moves
    offered = np.column_stack((moves != NO_MOVE, automaton.ends))
    targets = (*names, None)
    arcs: set[Arc] = {(None, targets[column]) for column in np.flatnonzero(offered[0])}
    for column, name in enumerate(names):
        following = offered[moves[offered[:, column], column]].any(axis=0)
        arcs.update((name, targets[other]) for other in np.flatnonzero(following))
    return arcs


def _only_in(one: Automaton, other: Automaton) -> list[str] | None:
    """A shortest case that the first allows and the second does not."""
    columns = {activity: column for column, activity in enumerate(other.activities)}
    queue = [(0, 0)]
    ways: dict[tuple[int, int], list[str]] = {(0, 0): []}
    for pair in queue:
        here, there = pair
        if one.ends[here] and ways[pair] and (there == NO_MOVE or not other.ends[there]):
            return ways[pair]
        for column in np.flatnonzero(one.moves[here] != NO_MOVE).tolist():
            activity = one.activities[column]
            known = there != NO_MOVE and activity in columns
            following = int(one.moves[here, column]), int(other.moves[there, columns[activity]]) if known else NO_MOVE
            if following not in ways:
                if len(ways) >= _MOST_PAIRS:
                    raise TooManyStates
                ways[following] = [*ways[pair], activity]
                queue.append(following)
    return None
