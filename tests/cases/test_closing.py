import random

import pytest

from casewatch.cases import inputs, state
from casewatch.cases.traces import FORGOTTEN, MISSING_END, MISSING_START
from tests.support.assembly import Assembly

END = {"end": True}
DAY = 86_400
YEAR = 365 * DAY


def test_an_end_flag_closes_the_case_once_the_grace_is_over():
    assembly = Assembly().send(("x", "a", 0), ("x", "b", 5, END)).pass_time(6)
    assert assembly.closings("x") == []
    assert assembly.pass_time(7).closings("x") == [("ab", 0, "end")]


def test_an_end_activity_closes_the_case():
    assembly = Assembly(cases__end_activities="b,c").send(("x", "a", 0), ("x", "b", 5)).pass_time(7)
    assert assembly.closings("x") == [("ab", 0, "end-activity")]


def test_silence_closes_a_case_in_event_time():
    assembly = Assembly(cases__idle_timeout=60).send(("x", "a", 0)).pass_time(59, start=0, step=5)
    assert assembly.closings("x") == []
    assembly.pass_time(60)
    assert assembly.closings("x") == [("a", 0, "timeout")]
    assert not assembly.of("x", state.CLOSE)[0].flags & MISSING_END


def test_silence_closes_a_case_on_an_idle_topic_without_blaming_it_for_its_end():
    assembly = Assembly(cases__idle_timeout=60).send(("x", "a", 0)).tick(59)
    assert assembly.closings("x") == []
    assert assembly.tick(1).closings("x") == [("a", 0, "timeout")]
    assert assembly.of("x", state.CLOSE)[0].flags & MISSING_END


def test_a_closed_case_wakes_and_continues_as_its_next_revision():
    assembly = Assembly(cases__idle_timeout=60).send(("x", "a", 0)).pass_time(YEAR).send(("x", "b", YEAR, END)).tick(2)
    assert assembly.closings("x") == [("a", 0, "timeout"), ("ab", 1, "end")]


def test_a_forgotten_case_is_known_to_have_lost_its_beginning():
    assembly = Assembly(limits__dormant_bytes=1000).send(("x", "a", 0, END)).pass_time(100, start=0, step=1)
    assembly.send(("x", "b", 100, END), ("new", "b", 100, END)).tick(2)
    assert assembly.closings("x") == [("a", 0, "end"), ("b", 0, "end")]
    assert assembly.of("x", state.CLOSE)[1].flags & FORGOTTEN
    assert not assembly.of("new", state.CLOSE)[0].flags & FORGOTTEN


@pytest.mark.parametrize("longest_gap", [5, 3600, YEAR])
def test_the_closing_silence_is_learned_whether_cases_take_seconds_or_years(longest_gap):
    chance, events, last = random.Random(1), [], {}
    for case in range(600):
        time = case * longest_gap / 20
        for activity in "abcd":
            events.append((f"c{case}", activity, time))
            last[f"c{case}"] = time
            time += chance.uniform(0.1, 1) * longest_gap
    assembly = Assembly().send(*sorted(events, key=lambda event: event[2]))
    over = [case for case, time in last.items() if time < max(last.values()) - 4 * longest_gap]
    assert len(over) > 500
    assert {assembly.closings(case)[-1][0] for case in over} == {"abcd"}
    # The first cases show what the gaps are, and may close early and wake.
    assert [assembly.closings(case) for case in over[20:]] == [[("abcd", 0, "timeout")]] * len(over[20:])


def test_a_case_stalls_once_while_others_go_on():
    assembly = Assembly().apply(inputs.StallLimits({"a": 100_000_000})).send(("x", "a", 0))
    assert not assembly.pass_time(99, start=0, step=5).of("x", state.STALL)
    assert len(assembly.pass_time(500, start=100, step=5).of("x", state.STALL)) == 1


def test_no_case_stalls_while_the_whole_input_is_silent():
    assembly = Assembly().apply(inputs.StallLimits({"a": 100_000_000})).send(("x", "a", 0)).pass_time(10).tick(500)
    assert not assembly.of("x", state.STALL)
    assert len(assembly.pass_time(600, start=510, step=5).of("x", state.STALL)) == 1


def test_a_case_at_the_event_limit_closes_and_takes_no_more():
    assembly = Assembly(limits__case_events=3).send(*[("x", "a", time) for time in range(5)], ("y", "a", 5)).tick(9)
    assert assembly.closings("x") == [("aaa", 0, "event-limit")]
    assert assembly.fates == [state.ACCEPTED] * 3 + [state.TOO_MANY_EVENTS] * 2 + [state.ACCEPTED]


def test_past_the_open_case_limit_the_quietest_case_closes():
    assembly = Assembly(limits__open_cases=20, cases__reorder_grace=0).send(*[(f"c{n}", "a", n) for n in range(22)])
    closed = [(each.case, each.closed_by) for each in assembly.transitions if each.kind == state.CLOSE]
    assert [cause for _, cause in closed] == ["case-limit"] * 2
    assert assembly.assembler.counter("open") == 20
    assert [case for case, _ in closed] == ["c0", "c1"]


def test_an_activity_past_the_limit_is_refused_and_the_rest_carry_on():
    assembly = Assembly(limits__activities=2).send(*[("x", name, time) for time, name in enumerate("abca")]).finish()
    assert assembly.fates[2] == state.TOO_MANY_ACTIVITIES
    assert assembly.closings("x") == [("aba", 0, "end-of-log")]


def test_memory_stays_flat_on_fresh_ids_and_values():
    assembly = Assembly(limits__dormant_bytes=100_000, limits__values=100)
    assembler, sizes = assembly.assembler, []
    for round_ in range(40):
        numbers = range(round_ * 500, (round_ + 1) * 500)
        assembly.send(*[(f"c{n}", "a", n, {"end": True, "event_id": f"e{n}", "v": f"v{n}", "n": n}) for n in numbers])
        sizes.append((sum(array.nbytes for array in assembler.arrays), assembler.slots.used))
    assert sizes[-1] == sizes[10]
    assert [len(labels) for labels in assembler.coder.vocabulary.values] == [100, 100]


@pytest.mark.parametrize(("marked", "closed"), [(True, False), (False, True)])
def test_where_cases_mark_their_end_a_silent_one_is_given_longer(marked, closed):
    events = [event for n in range(900) for event in ((f"c{n}", "a", n), (f"c{n}", "b", n + 50, {"end": marked}))]
    assembly = Assembly().send(*sorted([*events, ("slow", "a", 600)], key=lambda event: event[2]))
    assert bool(assembly.closings("slow")) == closed


@pytest.mark.parametrize("length", [5, 40])
def test_event_ids_are_remembered_as_long_as_their_case_and_no_longer(length):
    def fates(start):
        events = [("x", "a", start + at, {"event_id": str(at), "end": at == length - 1}) for at in range(length)]
        assembly.send(*events[1:-1]).tick(3).send(events[0]).tick(3)  # the first comes late
        return assembly.send(*events).assembler.fates.tolist()

    assembly = Assembly(limits__dormant_bytes=3000)
    assert fates(0) == [state.DUPLICATE] * (length - 1) + [state.ACCEPTED]
    assembly.pass_time(200, start=100, step=1)
    assert assembly.of("x", state.FORGET)
    assert fates(300) == [state.DUPLICATE] * (length - 1) + [state.ACCEPTED]
    assert [len(trace) for trace, _, _ in assembly.tick(5).closings("x")] == [length, length]


def test_an_open_case_is_doubted_for_its_beginning_just_as_it_will_be_when_it_closes():
    assembly = Assembly(cases__idle_timeout=60).send(("x", "a", 0)).pass_time(100, start=0, step=1)
    assembly.send(("x", "b", 100), ("y", "a", 100)).tick(3)
    transitions = assembly.assembler.open_cases(0, 1000)
    shown = dict(
        zip(assembly.assembler.slots.names(transitions["slot"]), transitions["flags"] & MISSING_START, strict=True)
    )
    assembly.tick(100)
    assert [shown[name] for name in "xy"] == [MISSING_START, 0]
    assert [assembly.of(name, state.CLOSE)[-1].flags & MISSING_START for name in "xy"] == [MISSING_START, 0]
