from dataclasses import replace
from itertools import pairwise
from random import Random

import numpy as np
import pytest

from casewatch.cases.traces import MISSING_END, MISSING_START
from casewatch.process.automaton import NO_MOVE, followed
from casewatch.process.net import PetriNet, Transition
from casewatch.process.replay import states
from casewatch.process.replay.alignment import align
from casewatch.process.replay.replayer import FITS, Enabled, Replayer
from tests.support.cases import steps_of, traces_from
from tests.support.nets import REQUESTS, random_net, side_by_side


def listed_exit(automaton, case, flags):
    """The answer of the automaton that lists every state."""
    current = set(range(len(automaton.ends))) if flags & MISSING_START else {0}
    for position, activity in enumerate(case):
        column = automaton.activities.index(activity)
        if not (current := {automaton.moves[state, column] for state in current} - {NO_MOVE}):
            return position
    return FITS if flags & MISSING_END or automaton.ends[list(current)].any() else len(case)


def walks(automaton, random, count):
    """Stretches of runs, half of them with a slip."""
    for _ in range(count):
        state, case = 0, []
        while len(options := np.flatnonzero(automaton.moves[state] != NO_MOVE)) and len(case) < 25:
            case.append(automaton.activities[column := random.choice(options)])
            if automaton.ends[state := automaton.moves[state, column]] and random.random() < 0.5:
                break
        case = case[random.choice([0, 0, random.randrange(len(case))]) :]
        if random.random() < 0.5:
            at = random.randrange(len(case))
            case[at : at + random.randint(0, 1)] = [random.choice(automaton.activities)]
        yield case


@pytest.mark.parametrize("flags", [0, MISSING_END, MISSING_START])
def test_it_agrees_with_listing_every_state(flags):
    for seed in range(60):
        random = Random(seed)
        net = random_net(random, 9, names="abcdef" if seed % 3 == 0 else "abcdefghi")
        automaton = followed(net)
        cases = list(walks(automaton, random, 60))
        traces = traces_from(cases)
        traces = replace(traces, flags=traces.flags | np.uint8(flags))
        replayer = Replayer(net, traces.vocabulary, drawn=True)
        expected = [listed_exit(automaton, case, flags) for case in cases]
        assert replayer.exits(traces).tolist() == expected, seed
        leaving = [
            position == exit for case, exit in zip(cases, expected, strict=True) for position in range(len(case))
        ]
        assert replayer.follow(steps_of(traces))[0].tolist() == leaving


def test_it_says_what_was_enabled():
    traces = traces_from(["abeg", "adbeg"])
    replayer = Replayer(REQUESTS, traces.vocabulary)
    assert replayer.exits(traces).tolist() == [2, FITS]
    assert replayer.enabled(traces, 0, 2) == Enabled(["d"], False)
    assert replayer.enabled(traces, 1, 1) == Enabled(["b", "c", "d"], False)
    assert replayer.enabled(traces, 1, 5) == Enabled([], True)


def test_sixty_parallel_steps_are_followed_in_bounded_memory(monkeypatch):
    renewals, renew = [], states.States._renew
    monkeypatch.setattr(states.States, "_renew", lambda *given: (renewals.append(len(given[1])), renew(*given)))
    names, random = [f"s{number}" for number in range(60)], Random(0)
    cases = [random.sample(names, 60)[: 60 - number % 2] for number in range(300)]
    traces = traces_from(cases)
    replayer = Replayer(side_by_side(names), traces.vocabulary)
    assert replayer.exits(traces).tolist() == [FITS, 59] * 150
    assert not replayer.follow(steps_of(traces))[1].any()
    assert len(renewals) > 4
    assert max(renewals) < 300 * 62
    columns = np.append(replayer.columns(traces)[:20], np.int32(replayer.end))
    assert len(align(replayer.net, columns, False, np.ones(21, np.int32), 1)) == 40


def test_a_place_may_hold_several_tokens():
    steps = (Transition("a", (0,), (1, 1)), Transition("b", (1,), (2,)), Transition("c", (2, 2), (3,)))
    traces = traces_from(["abbc", "abc", "abbbc"])
    assert Replayer(PetriNet(4, steps, (0,), (3,)), traces.vocabulary).exits(traces).tolist() == [FITS, 2, 3]


def test_a_long_case_is_aligned_piece_by_piece():
    replayer = Replayer(REQUESTS, traces_from(["a"]).vocabulary)
    columns = np.array(["abcdefgh".index(step) for step in "a" + "bef" * 2000 + "bdeg"] + [replayer.end], np.int32)
    repairs = align(REQUESTS, columns, False, np.full(len(columns), 2, np.int32), 1)
    assert len(repairs) == 2000
    assert {later.position - earlier.position for earlier, later in pairwise(repairs)} == {3}
