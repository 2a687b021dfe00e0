"""Takes the silent steps that decide nothing out of a net. Its traces and its soundness stay the same."""

from collections import defaultdict
from dataclasses import replace

from casewatch.process.net import PetriNet, Transition


def reduced(net: PetriNet) -> PetriNet:
    """The initial places gain no way in, and the final places no way out."""
    transitions = list(dict.fromkeys(map(_sorted, net.transitions)))
    marked = {*net.initial, *net.final}
    while True:
        before = len(transitions)
        for _ in range(2):  # each rule has a mirror image, which is the same rule on the reversed net
            transitions = [Transition(t.activity, t.outputs, t.inputs) for t in _fused(transitions, marked)]
        if len(transitions) == before:
            break
    number: dict[int, int] = {}
    for place in (*net.initial, *net.final, *(place for t in transitions for place in t.inputs + t.outputs)):
        number.setdefault(place, len(number))

    def renumbered(places: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted(number[place] for place in places))

    kept = tuple(Transition(t.activity, renumbered(t.inputs), renumbered(t.outputs)) for t in transitions)
    return PetriNet(len(number), kept, renumbered(net.initial), renumbered(net.final))


def _sorted(transition: Transition) -> Transition:
    return Transition(transition.activity, tuple(sorted(transition.inputs)), tuple(sorted(transition.outputs)))


def _fused(transitions: list[Transition], marked: set[int]) -> list[Transition]:
    """Where a silent step is the only way out of its only input, what fills that place fills its outputs instead."""
    kept = dict(enumerate(transitions))
    consumers: dict[int, list[int]] = defaultdict(list)
    producers: dict[int, set[int]] = defaultdict(set)
    for number, transition in kept.items():
        for place in transition.inputs:
            consumers[place].append(number)
        for place in transition.outputs:
            producers[place].add(number)
    for number in range(len(transitions)):
        step = kept[number]
        if step.activity is not None or len(step.inputs) != 1:
            continue
        (place,) = step.inputs
        if place in marked or place in step.outputs or consumers[place] != [number]:
            continue
        if len(step.outputs) > 1 and len(producers[place]) > 1:
            continue  # a choice that meets and then forks is clearer as it is
        del kept[number]
        for output in step.outputs:
            producers[output] = producers[output] - {number} | producers[place]
        for producer in producers[place]:
            outputs = (new for old in kept[producer].outputs for new in (step.outputs if old == place else (old,)))
            kept[producer] = replace(kept[producer], outputs=tuple(sorted(outputs)))
    return [t for t in dict.fromkeys(kept.values()) if t.activity is not None or t.inputs != t.outputs]
