from dataclasses import replace
from random import Random

from casewatch.process.firing import TooManyStates, explore
from casewatch.process.soundness import flaw_of
from tests.support.nets import random_net, side_by_side


def test_shrinking_agrees_with_listing_every_marking():
    found = []
    for random in map(Random, range(400)):
        net = random_net(random, 6, "abcdef")
        steps, side = list(net.transitions), random.choice(["inputs", "outputs"])
        at, place = random.randrange(len(steps)), random.randrange(2, max(net.places, 3))
        steps[at] = replace(steps[at], **{side: (*getattr(steps[at], side)[random.randint(0, 1) :], place)})
        net = replace(net, places=net.places + 1, transitions=tuple(steps))
        try:
            found.append(explore(net, 2000).flaw() is None)
        except TooManyStates:
            continue
        assert (flaw_of(net) is None) == found[-1]
    assert 40 < sum(found) < len(found) - 40


def test_large_nested_blocks_need_no_listing():
    assert flaw_of(side_by_side(list(map(str, range(200))))) is None
    assert {flaw_of(random_net(Random(seed), 150, "abc")) for seed in range(5)} == {None}
