"""Processes whose cases last a good part of the stream, or never say that they are over."""

from random import Random

from casewatch.cases.traces import MISSING_END, STILL_OPEN
from casewatch.cases.whole_log import traces_of
from casewatch.engine.partition import Engine
from casewatch.model.boundaries import Boundaries
from casewatch.settings import Settings
from tests.support.engines import case, in_order, traffic, watching
from tests.support.incidents import replayed

DAY = 86_400


def shown_open(output):
    return {
        case_id: bool(flags & MISSING_END)
        for traces in output.closed
        for case_id, flags in zip(traces.case_ids, traces.flags.tolist(), strict=True)
        if flags & STILL_OPEN
    }


def test_a_step_from_which_some_cases_go_on_after_very_long_is_a_usual_end():
    draw, events = Random(0), []
    for n in range(600):
        events += case(f"c{n}", ("admit", "treat", "release"), n * DAY / 2, end=False)
        if draw.random() < 0.4:
            events.append((f"c{n}", "return", n * DAY / 2 + draw.expovariate(1 / (50 * DAY))))
    traces = traces_of(in_order(event for event in events if event[2] < 300 * DAY), Settings())
    released = traces.activities[traces.offsets[1:] - 1] == traces.vocabulary.activities.index("release")
    assert (traces.flags[released] & MISSING_END != 0).mean() > 0.9, "each of them may yet return"
    ends = Boundaries.of(traces).ends
    assert [name for name, usual in zip(traces.vocabulary.activities, ends, strict=True) if usual] == [
        "release",
        "return",
    ]


def test_discovery_sees_a_long_silent_case_as_ended_before_it_closes():
    slow = [(f"slow{n}", step, 10 * n + at) for n in range(40) for step, at in (("wait", 0), ("go on", 3_000))]
    events = in_order(traffic(900, every=30), slow, case("left", ("order", "check"), 15_000, end=False))
    engine, shown, closed = Engine(Settings()), {}, set()
    for start in range(0, len(events), 100):
        output = engine.process(events.slice(start, start + 100))
        shown |= shown_open(output)
        closed |= {verdict.case_id for verdict in output.verdicts}
    assert "left" not in closed and shown["left"] is False


def test_a_surge_of_alerts_shows_discovery_the_open_cases_at_once():
    engine = watching()
    engine.process(in_order(traffic(2_000)))
    calm = engine.process(in_order(traffic(40, 21_000, "calm")))
    odd = [event for n in range(40) for event in case(f"odd{n}", ("order", "escalate"), 22_000 + n, end=False)]
    surge = engine.process(in_order(odd, traffic(20, 22_200, "after")))
    assert not shown_open(calm) and len(surge.alerts) >= 30
    assert {f"odd{n}" for n in range(40)} <= shown_open(surge).keys()


def test_a_yearly_batch_in_a_young_stream_is_told_once_and_learned():
    events = []
    for n in range(3_000):
        start = n * DAY / 4
        steps = (("fine", 0), ("pay", 1)) if n % 2 else (("fine", 0), ("send", 10), ("penalty", 200))
        events += [(f"c{n}", step, start + DAY * days * (1 + n % 7 / 50)) for step, days in steps]
        if not n % 2 and (year := next((y for y in (700, 1_100) if start < (y - 250) * DAY), None)):
            events.append((f"c{n}", "collect", year * DAY))
    found = replayed(in_order(events))
    collected = [event[0] for event in events if event[1] == "collect"]
    (opened,), (accepted,) = (
        [alert["data"] for alert in found.incidents(word) if alert["data"]["kind"] == "deviation"]
        for word in ("opened", "accepted")
    )
    assert "'collect'" in opened["summary"] and "young" in accepted["summary"]
    assert len(collected) == 1_500 and len(found.alerting & set(collected)) <= 100
    assert not any(found.verdicts[case_id]["anomalous"] for case_id in collected[-100:])
