"""Whatever timestamps arrive, later cases are timed as if they had not."""

import random

import pytest

from casewatch.cases import inputs, state
from tests.support.assembly import Assembly
from tests.support.cases import MONDAY

HOUR, DAY = 3_600, 86_400


def watching():
    return Assembly(cases__idle_timeout=60).apply(inputs.StallLimits({"a": 50_000_000}))


def live(assembly, start, stop, ticks=True, skew=0):
    """Each second a case begins, and the one of 40 seconds ago ends."""
    for second in range(start, stop):
        assembly.send((f"c{second}", "a", second + skew), (f"c{second - 40}", "b", second + skew, {"end": True}))
        if ticks:
            assembly.tick(0.9)
    return assembly


def harmed(assembly, start, stop):
    cases = [f"c{second}" for second in range(start, stop)]
    return [case for case in cases if assembly.closings(case) != [("ab", 0, "end")] or assembly.of(case, state.STALL)]


def seconds(assembly):
    return assembly.assembler.now / 1e6 - MONDAY


def wild(count, time):
    return [(f"wild{time}-{n}", "a", time) for n in range(count)]


@pytest.mark.parametrize("count", [4, 6])
def test_a_few_events_a_day_ahead_harm_no_case(count):
    assembly = live(live(watching(), 0, 50).send(*wild(count, DAY)), 50, 140)
    assert harmed(assembly, 0, 95) == []


@pytest.mark.parametrize(("count", "ticks"), [(7, True), (7, False), (400, True), (400, False)])
def test_after_many_the_clock_comes_back_and_keeps_time_through_a_restart(count, ticks):
    assembly = live(watching(), 0, 20, ticks).send(*wild(count, DAY))
    assert seconds(assembly) == DAY
    live(live(assembly, 20, 30, ticks).restart(), 30, 220, ticks)
    assert harmed(assembly, 20, 175) == []
    assert seconds(assembly) == pytest.approx(219, abs=3)
    assembly.send(("slow", "a", 220))
    assert [round(told.time) for told in live(assembly, 220, 290, ticks).of("slow", state.CLOSE)] == [280]


def test_a_first_message_a_day_ahead_harms_no_case():
    assembly = live(watching().send(*wild(1, DAY)).tick(1), 0, 2)
    assert seconds(assembly) == pytest.approx(1, abs=2)
    assert harmed(live(assembly, 2, 200), 0, 155) == []


def test_a_host_that_is_always_a_day_ahead_moves_the_clock_only_once():
    assembly = watching()
    for start in range(0, 200, 25):
        live(assembly.send(*wild(10, DAY + start)), start, start + 25)
    assert harmed(assembly, 0, 155) == []


@pytest.mark.parametrize("away", [HOUR, 400 * DAY])
def test_the_first_live_cases_after_downtime_or_history_stay_open(away):
    assembly = live(watching(), -100, -50, ticks=False, skew=-away)
    for second in range(50):
        ending = [(f"c{second - 40}", "b", second, {"end": True})] * (second >= 40)
        assembly.send((f"c{second}", "a", second), *ending).tick(0.9)
    assert harmed(assembly.tick(3), 0, 10) == []
    assert assembly.closings("c-51") == [("a", 0, "timeout")]


def test_after_a_backfill_live_events_drive_the_clock_again():
    history = [(f"old{n}", "a", -900 * DAY + 30 * n) for n in range(2_000)]
    assembly = live(live(watching(), 0, 20, ticks=False).send(*history), 20, 90, ticks=False)
    assert harmed(assembly, 25, 45) == []


def test_two_producers_that_take_turns_do_not_count_their_time_twice():
    assembly = watching().send(("slow", "a", 0))
    for second in range(0, 50, 5):
        for skew in (0, -HOUR):
            assembly.send(*[(f"p{skew}-{second}-{n}", "b", skew + second + n / 120) for n in range(600)])
    assert not assembly.of("slow", state.CLOSE)


def test_timestamps_that_only_scatter_do_not_speed_the_clock_up():
    chance = random.Random(0)
    assembly = Assembly().send(*[(f"c{n}", "a", n / 100 - chance.uniform(0, HOUR)) for n in range(6_000)])
    assert assembly.assembler.counter("clock") / 1e6 - MONDAY < 60
