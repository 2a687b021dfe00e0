"""What may happen side by side in a net, from its structure alone. It is exact for a sound free-choice net."""

from collections import defaultdict
from functools import lru_cache

import numpy as np

from casewatch.arrays import Bools
from casewatch.process.net import PetriNet


def concurrent_activities(net: PetriNet, numbers: dict[str, int]) -> Bools:
    """[number, number]: both may be enabled at once, by different tokens."""
    places, together = concurrent_places(net), np.zeros((len(numbers), len(numbers)), np.bool_)
    if not len(places):
        return together
    steps = [(numbers[step.activity], list(step.inputs)) for step in net.transitions if step.activity in numbers]
    owners = np.array([number for number, _ in steps], np.int64)
    beside = np.array([places[inputs].all(axis=0) for _, inputs in steps]).reshape(len(steps), net.places)
    for number, inputs in steps:
        together[number, owners[beside[:, inputs].all(axis=1)]] = True
    return together


@lru_cache(4)
def concurrent_places(net: PetriNet) -> Bools:
    """[place, place]: both may hold a token at once. What is beside all of a step's inputs is beside its outputs.

    It is empty for a net with only one token, which may have very many places.
    """
    if len(net.initial) < 2 and all(len(step.outputs) < 2 for step in net.transitions):
        return np.zeros((0, 0), np.bool_)
    together = np.zeros((net.places, net.places), np.bool_)
    for marking in (net.initial, *(step.outputs for step in net.transitions)):
        if len(marking) > 1:
            places, tokens = np.unique(marking, return_counts=True)
            together[np.ix_(places, places)] |= ~np.diag(tokens == 1)
    consumers = defaultdict(list)
    for index, step in enumerate(net.transitions):
        for place in step.inputs:
            consumers[place].append(index)
    pending = set(range(len(net.transitions)))
    while pending:
        changed = np.zeros(net.places, np.bool_)
        for index in sorted(pending):
            step = net.transitions[index]
            beside = together[list(step.inputs)].all(axis=0)
            for place in step.outputs:
                if (gained := beside & ~together[place]).any():
                    together[place, gained] = together[gained, place] = changed[place] = True
                    changed |= gained
        pending = {index for place in np.flatnonzero(changed).tolist() for index in consumers[place]}
    return together
