"""Random process trees from pm4py, their cases, and faults that are made otherwise than the miner's own."""

import random
from dataclasses import dataclass

from casewatch.process.net import PetriNet, Transition

CASES, FAULTY = 1000, 0.1


@dataclass(frozen=True)
class Process:
    net: PetriNet
    training: list[list[str]]
    fresh: list[list[str]]
    faulty: list[list[str]]  # the tree may still allow some


def with_fault(case, names, rng):
    """As in T. Nolle's generator, with swaps, and with steps of the process itself among those put in."""
    case, size = list(case), rng.randint(1, min(2, max(len(case) - 1, 1)))
    at = rng.randrange(len(case) - size + 1)
    match rng.choice(["skip", "insert", "rework", "early", "late", "swap"]):
        case "skip" if len(case) > 1:
            del case[at : at + size]
        case "rework":
            later = min(at + size + rng.randint(0, 3), len(case))
            case[later:later] = case[at : at + size]
        case ("early" | "late") as kind:
            moved, case[at : at + size] = case[at : at + size], []
            to = max(at + rng.randint(1, 5) * (1 if kind == "late" else -1), 0)
            case[to:to] = moved
        case "swap":
            case[at : at + 2] = case[at : at + 2][::-1]
        case _:
            case.insert(rng.randint(0, len(case)), rng.choice(names))
    return case


def net_from(net, initial, final):
    """One of ours from pm4py's."""
    number = {place: n for n, place in enumerate(sorted(net.places, key=lambda place: str(place.name)))}
    steps = [
        Transition(t.label, tuple(number[a.source] for a in t.in_arcs), tuple(number[a.target] for a in t.out_arcs))
        for t in net.transitions
    ]
    return PetriNet(len(number), tuple(steps), *(tuple(number[place] for place in m) for m in (initial, final)))


def raced(tree, rng):
    """A run in which each unfinished branch is as likely to move next. In pm4py's, each interleaving is as likely."""
    match tree.operator and tree.operator.value:
        case None:
            return [tree.label] if tree.label else []
        case "X":
            return raced(rng.choice(tree.children), rng)
        case "->":
            return [step for child in tree.children for step in raced(child, rng)]
        case "*":
            again = [*raced(tree.children[1], rng), *raced(tree, rng)] if rng.random() < 0.4 else []
            return raced(tree.children[0], rng) + again
    branches, run = [raced(child, rng) for child in tree.children], []
    while branches := [branch for branch in branches if branch]:
        run.append(rng.choice(branches).pop(0))
    return run


def random_process(activities, seed):
    """With pm4py's default mix of operators and silent steps."""
    import pm4py
    from pm4py.algo.simulation.playout.process_tree.variants.topbottom import get_ex_seq
    from pm4py.algo.simulation.tree_generator import algorithm as generator

    random.seed(seed)
    tree = generator.apply(parameters={"min": activities, "mode": activities, "max": activities + 1})
    net, rng, cases = net_from(*pm4py.convert_to_petri_net(tree)), random.Random(seed), []
    while len(cases) < 3 * CASES:
        case = raced(tree, rng) if seed % 2 else [leaf.label for leaf in get_ex_seq(tree) if leaf.label]
        cases += [case] if case else []
    names = net.activities()
    training = [with_fault(case, names, rng) if rng.random() < FAULTY else case for case in cases[:CASES]]
    return Process(net, training, cases[CASES:-CASES], [with_fault(case, names, rng) for case in cases[-CASES:]])
