import random
from collections import defaultdict

import pytest

from casewatch.cases import state
from casewatch.cases.traces import MISSING_END
from casewatch.cases.whole_log import cases_of
from casewatch.settings import Settings
from tests.support.assembly import Assembly
from tests.support.cases import batch_of

END = {"end": True}
CENTURY = 100 * 365 * 86_400


def test_events_out_of_order_within_the_grace_are_scored_in_order():
    assembly = Assembly().pass_time(0).send(("x", "c", 1, END), ("x", "b", 0.5), ("x", "a", 0)).pass_time(3)
    assert [(each.kind, each.trace) for each in assembly.transitions if each.case == "x"] == [
        (state.STEP, "a"),
        (state.STEP, "ab"),
        (state.STEP, "abc"),
        (state.CLOSE, "abc"),
    ]


def test_ties_keep_their_order_of_arrival():
    assembly = Assembly().send(("x", "b", 0), ("x", "a", 0)).pass_time(10).send(("x", "c", 0)).finish()
    assert assembly.closings("x")[0][0] == "bac"


def test_a_later_event_is_put_in_its_place_and_the_case_closes_again():
    assembly = Assembly().send(("x", "a", 0), ("x", "c", 20, END)).pass_time(60).send(("x", "b", 10)).pass_time(70)
    assert assembly.closings("x") == [("ac", 0, "end"), ("abc", 1, "end")]


@pytest.mark.parametrize("length", [3, 200])
def test_a_redelivered_event_counts_once_in_short_and_long_cases(length):
    events = [("x", "a", time, {"event_id": f"e{time}"}) for time in range(length)]
    assembly = Assembly().send(*events, ("y", "a", 0, {"event_id": "e0"})).finish().send(*events).finish()
    assert assembly.fates.count(state.DUPLICATE) == length
    assert assembly.closings("x") == [("a" * length, 0, "end-of-log")]
    assert assembly.closings("y") == [("a", 0, "end-of-log")]


@pytest.mark.parametrize("wild", [CENTURY, -CENTURY])
@pytest.mark.parametrize("before", [0, 1, 50])
def test_wild_timestamps_close_nobody_else(wild, before):
    events = [(f"c{n}", "a", n) for n in range(100)]
    events[before:before] = [("wild", "a", wild + n) for n in range(300 if before == 50 else 1)]
    assembly = Assembly(cases__idle_timeout=1000).send(*events)
    assert [each for each in assembly.transitions if each.kind == state.CLOSE and each.case != "wild"] == []
    assembly.pass_time(1200, start=100, step=10)
    assert all(assembly.closings(case) for case, _, _ in events)


def test_a_backfill_of_old_events_still_closes_its_cases():
    assembly = Assembly(cases__idle_timeout=100).pass_time(CENTURY // 10)
    assembly.send(*[(f"c{n}", "a", n) for n in range(1000)])
    assert all(assembly.closings(f"c{n}") for n in range(800))
    assert not any(assembly.closings(f"c{n}") for n in range(900, 1000))


def hostile_stream(seed):
    chance, events = random.Random(seed), []
    for number in range(600):
        time = number + chance.choice([0, 0, 0, -1, -30, -500, CENTURY, -CENTURY]) * (chance.random() < 0.3)
        extra = {"end": chance.random() < 0.1, "event_id": chance.choice([None, f"e{chance.randrange(40)}"])}
        events.append((f"c{chance.randrange(3 + 10 * (seed % 4))}", chance.choice("abcdef"), time, extra))
    return events


@pytest.mark.parametrize("seed", range(12))
def test_every_event_ends_in_its_case_in_order_or_is_counted(seed):
    events = hostile_stream(seed)
    assembly = Assembly(cases__idle_timeout=20, limits__case_events=90, limits__activities=5).send(*events).finish()
    expected, ids, fates = defaultdict(list), set(), []
    admitted = list(dict.fromkeys(event[1] for event in events))[:5]
    for case, activity, time, extra in events:
        if activity not in admitted:
            fates.append(state.TOO_MANY_ACTIVITIES)
        elif (case, extra["event_id"]) in ids:
            fates.append(state.DUPLICATE)
        elif len(expected[case]) == 90:
            fates.append(state.TOO_MANY_EVENTS)
        else:
            fates.append(state.ACCEPTED)
            expected[case].append((time, activity))
            ids.update([(case, extra["event_id"])] if extra["event_id"] else [])
    assert assembly.fates == fates
    for case, steps in expected.items():
        closings = assembly.closings(case)
        assert closings[-1][0] == "".join(activity for _, activity in sorted(steps, key=lambda step: step[0]))
        assert [revision for _, revision, _ in closings] == list(range(len(closings)))


@pytest.mark.parametrize("seed", range(8))
def test_transitions_do_not_depend_on_batch_size(seed):
    events, chance = hostile_stream(seed), random.Random(seed)
    limits = {"limits__dormant_bytes": 3000, "limits__open_cases": 12}
    whole, pieces = Assembly(**limits).send(*events).finish(), Assembly(**limits)
    while events:
        size = chance.choice([1, 2, 7, 50])
        pieces.send(*events[:size])
        events = events[size:]
    assert pieces.finish().transitions == whole.transitions


@pytest.mark.parametrize("pause", [0.1, 10])
def test_a_restated_state_is_no_step_in_a_stream_or_a_whole_log(pause):
    steps = [("a", {}), ("a", {}), ("b", {}), ("b", {}), ("a", {}), ("a", END)]
    events = [("x", activity, pause * at, extra | {"restates": True}) for at, (activity, extra) in enumerate(steps)]
    assembly = Assembly()
    for event in events:
        assembly.send(event).tick(pause)
    assert assembly.tick(3).send(events[-1]).tick(3).closings("x") == [("aba", 0, "end")]
    traces, closed_by = cases_of(batch_of(events[::-1]), Settings())
    assert (traces.names(0), closed_by.tolist()) == (list("aba"), ["end"])


def test_the_end_of_a_log_excuses_only_a_case_that_could_still_have_gone_on():
    steps = (("ask", 0), ("quick", 1), ("slow", 2), ("done", 500))
    events = [(f"c{n}", activity, 10 * n + after) for n in range(300) for activity, after in steps]
    events += [
        (last, activity, 3_200 + after)
        for last in ("quick", "slow")
        for activity, after in steps[: 2 + (last == "slow")]
    ]
    events.sort(key=lambda event: event[2])
    traces, _ = cases_of(batch_of(events), Settings())
    assembly = Assembly().send(*events).finish()
    for case, excused in (("quick", False), ("slow", True)):
        assert bool(traces.flags[traces.case_ids.index(case)] & MISSING_END) == excused
        assert bool(assembly.of(case, state.CLOSE)[-1].flags & MISSING_END) == excused
