import random

import numpy as np
import pytest

from casewatch.checks.consistency.neighbourhood_learning import learn_neighbourhoods
from casewatch.process.net import PetriNet, Transition
from casewatch.process.successors import by_firing, by_shortest_path, by_structure
from casewatch.settings import Settings
from tests.support.cases import traces_from


def neighbours(net, names, activity, order):
    found = learn_neighbourhoods(net, traces_from([names]), Settings())
    bits = np.unpackbits(found.members[found.sets[names.index(activity), order - 1]], bitorder="little")
    return {name for name, bit in zip(names, bits, strict=False) if bit}, found


def random_net(chance, blocks=("sequence", "choice", "parallel", "loop", "optional")):
    transitions, places = [], iter(range(2, 1000))

    def block(start, end, depth):
        kind = chance.choice(blocks) if depth else "step"
        if kind == "step":
            transitions.append(Transition(f"t{len(transitions)}", (start,), (end,)))
        elif kind == "sequence":
            block(start, middle := next(places), depth - 1)
            block(middle, end, depth - 1)
        elif kind == "choice":
            block(start, end, depth - 1)
            block(start, end, depth - 1)
        elif kind == "optional":
            transitions.append(Transition(None, (start,), (end,)))
            block(start, end, depth - 1)
        else:
            a, b, c, d = (next(places) for _ in range(4))
            arcs = [((start,), (a, c)), ((b, d), (end,))] if kind == "parallel" else [((start,), (a,)), ((b,), (end,))]
            transitions.extend(Transition(None, *arc) for arc in arcs)
            block(a, b, depth - 1)
            block(*((c, d) if kind == "parallel" else (b, a)), depth - 1)

    block(0, 1, 3)
    net = PetriNet(next(places), tuple(transitions), (0,), (1,))
    return net, {name: number for number, name in enumerate(net.activities())}


@pytest.mark.parametrize("seed", range(40))
def test_the_structure_allows_all_that_firing_does(seed):
    net, numbers = random_net(random.Random(seed))
    fired, structural = by_firing(net, numbers, 5), by_structure(net, numbers, 5)
    for activity, orders in fired.items():
        assert not any(exact & ~wide for exact, wide in zip(orders, structural[activity], strict=True))


@pytest.mark.parametrize("seed", range(10))
def test_without_loops_or_optional_steps_the_structure_gives_the_very_next_steps(seed):
    net, numbers = random_net(random.Random(seed), ("sequence", "choice", "parallel"))
    assert by_firing(net, numbers, 1) == by_structure(net, numbers, 1)


def test_both_readings_agree_where_all_paths_are_equally_long():
    steps = [("a", 0, 1), ("b", 1, 2), ("c", 1, 2), (None, 2, 3), ("d", 3, 4)]
    net = PetriNet(5, tuple(Transition(name, (start,), (end,)) for name, start, end in steps), (0,), (4,))
    numbers = dict(zip("abcd", range(4), strict=True))
    assert by_firing(net, numbers, 3) == by_shortest_path(net, numbers, 3)


def test_four_hundred_parallel_activities_keep_their_neighbours_in_a_small_table():
    names = [f"t{number}" for number in range(400)]
    transitions = [Transition(name, (2 + at,), (402 + at,)) for at, name in enumerate(names)]
    transitions += [Transition("open", (0,), tuple(range(2, 402))), Transition("shut", tuple(range(402, 802)), (1,))]
    net = PetriNet(802, tuple(transitions), (0,), (1,))
    after, found = neighbours(net, [*names, "open", "shut"], "t399", 1)
    assert after == {*names[:399], "shut"}
    assert not found.exact
    assert found.members.nbytes + found.sets.nbytes + found.norms.nbytes < 100_000


def test_a_net_whose_tokens_pile_up_still_has_neighbourhoods():
    net = PetriNet(3, (Transition("a", (0,), (0, 1)), Transition("b", (1,), (2,))), (0,), (2,))
    assert neighbours(net, ["a", "b"], "b", 1)[0] == {"a", "b"}


def test_a_step_behind_a_deadlock_is_no_neighbour():
    steps = (Transition("a", (0,), (1,)), Transition("b", (0,), (2,)), Transition("c", (1, 2), (3,)))
    assert neighbours(PetriNet(4, steps, (0,), (3,)), ["a", "b", "c"], "a", 1)[0] == set()
