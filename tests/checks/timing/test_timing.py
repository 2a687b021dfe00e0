from dataclasses import replace
from functools import cache

import msgspec
import numpy as np
import pytest

from casewatch.cases.traces import MISSING_END, STILL_OPEN, concatenate
from casewatch.cases.whole_log import traces_of
from casewatch.checks.timing.calendar import DAY
from casewatch.checks.timing.learning import learn_timing
from casewatch.checks.timing.scoring import TimingCheck
from casewatch.settings import Settings
from casewatch.settings.rules import Rule
from casewatch.simulation.simulator import simulate
from tests.support.cases import batch_of, settings_with, steps_of
from tests.support.checks import learned

HOUR = 3_600
USUAL = [("customer report", 0), ("case acceptance", 3), ("public assessment", 26), ("check details", 49)]


@cache
def claims(cases, anomaly_rate=0.0, seed=0, **options):
    events, labels = simulate(cases, anomaly_rate, seed, **options)
    traces, by_id = traces_of(events, Settings()), {label.case_id: label for label in labels}
    return traces, [by_id[case_id] for case_id in traces.case_ids]


def in_closing_order(traces):
    return np.argsort(traces.times[traces.offsets[1:] - 1], kind="stable")


def timing_of(training, settings):
    return learned(TimingCheck, training, settings)


def flagged(training, traces, settings=None):
    settings = settings or Settings()
    return timing_of(training, settings).judge(traces.recoded(training.vocabulary)).scores > 0


def one_claim(steps, settings=None):
    """The timing of clean claims, and a case of (activity, hours after nine on a Monday)."""
    settings, training = settings or Settings(), claims(1500)[0]
    case = traces_of(batch_of([("c", name, hours * HOUR) for name, hours in steps]), settings)
    return timing_of(training, settings), case.recoded(training.vocabulary)


def deviations(steps, settings=None):
    timing, case = one_claim(steps, settings)
    return timing.judge(case).explain(0)


def chains(waits, spacing=1_200, ends=True):
    """A case a, b, c, ... for each row of waits in seconds."""
    times = np.cumsum(np.column_stack((np.arange(len(waits)) * spacing, waits)), axis=1).tolist()
    events = [
        (f"c{case}", chr(97 + step), time, {"end": ends and step == len(row) - 1})
        for case, row in enumerate(times)
        for step, time in enumerate(row)
    ]
    return traces_of(batch_of(events), Settings())


def test_a_usual_claim_has_no_deviation():
    assert deviations(USUAL) == []


@pytest.mark.parametrize(
    ("last", "field", "observed", "summary"),
    [
        (("check details", 61), "hour", "22:00", "was done at 22:00 (UTC); its usual hours are 08:00 to 17:00"),
        (
            ("check details", 121),
            "weekday",
            "Saturday",
            "was done on a Saturday; it is usually done on Monday to Friday",
        ),
        (("case handling", 73), "weekday", "Thursday", "was done on a Thursday; it is usually done on Friday"),
        (("check details", 26.01), "duration", 36, "came only 36 seconds after 'public assessment'; it usually takes"),
        (("check details", 26 + 336), "duration", 336 * HOUR, "came 14 days after 'public assessment'; it usually"),
    ],
)
def test_a_deviation_says_what_was_seen_and_what_is_usual(last, field, observed, summary):
    (found,) = deviations([*USUAL[:3], last])
    assert (found.kind, found.position, found.activity) == ("timing", 3, last[0])
    assert (found.field, found.observed) == (field, observed)
    assert found.summary.startswith(f"'{last[0]}' {summary}")


def test_hours_are_those_of_the_configured_zone():
    (found,) = deviations([*USUAL[:3], ("check details", 61)], settings_with(timezone="Asia/Tokyo"))
    assert (found.observed, found.expected) == ("07:00", ["17:00", "02:00"])


@pytest.mark.parametrize(("zone", "found"), [("UTC", ["06:30"]), ("Etc/UTC", ["07:30", "06:30"])])
def test_with_no_zone_set_hours_learned_in_winter_allow_for_summer_time(zone, found):
    settings, winter = settings_with(timezone=zone), claims(700)[0]
    july = 26 * 7 * 24 * HOUR
    cases = traces_of(batch_of([(str(h), "payment", july - h * HOUR) for h in (1.5, 2.5)]), settings)
    findings = timing_of(winter, settings).judge(cases.recoded(winter.vocabulary))
    assert [deviation.observed for case in range(2) for deviation in findings.explain(case)] == found


def test_each_check_can_be_turned_off():
    assert deviations([*USUAL[:3], ("check details", 61)], settings_with(timing__calendar=False)) == []
    assert deviations([*USUAL[:3], ("check details", 362)], settings_with(timing__durations=False)) == []
    timing, case = one_claim(USUAL, settings_with(timing__stalls=False))
    assert timing.stall(case, 0, 100 * DAY) is None


def test_a_declared_day_is_not_unusual():
    settings = msgspec.structs.replace(Settings(), rules=(Rule(activity="check details", days="Mon-Sat"),))
    assert deviations([*USUAL[:3], ("check details", 121)], settings) == []


def test_a_long_silence_is_a_stall_unless_the_case_may_be_over():
    timing, case = one_claim(USUAL)
    assert timing.stall(case, 0, 4 * DAY) is None
    stall = timing.stall(case, 0, 12 * DAY)
    assert (stall.position, stall.observed) == (3, 12 * 24 * HOUR)
    assert stall.summary.startswith("nothing has happened for 12 days since 'check details'")
    timing, case = one_claim([*USUAL, ("never seen", 50)])
    assert timing.stall(case, 0, 100 * DAY) is None


def test_without_end_markers_a_stall_is_news_only_where_cases_are_rarely_abandoned():
    traces = chains(np.random.default_rng(0).uniform(60, 120, (400, 2)), ends=False)
    assert (learn_timing(traces, Settings()).stall_after > 0).tolist() == [True, True, False]
    stopping = traces_of(batch_of([(f"s{n}", "a", 1_200 * n) for n in range(10)]), Settings())
    both = concatenate([traces, stopping])
    tables = learn_timing(both, Settings())
    assert ((tables.stall_after > 0).tolist(), tables.given_up) == ([True, True, False], (0,))
    cut_off = replace(both, flags=np.append(traces.flags, np.full(10, MISSING_END, np.uint8)))
    assert learn_timing(cut_off, Settings()).given_up == ()


def test_open_cases_teach_their_waits_and_no_ending():
    closed = chains(np.random.default_rng(0).uniform(60, 120, (100, 2)))
    begun = chains(np.random.default_rng(1).uniform(200, 300, (100, 1)), ends=False)
    begun = replace(begun, flags=np.full(100, STILL_OPEN | MISSING_END, np.uint8))
    alone, both = (learn_timing(traces, Settings()).stall_after for traces in (closed, concatenate([closed, begun])))
    assert 0 < alone[0] < 300e6 < both[0]
    assert 0 < alone[1] == both[1]


def test_anomalies_in_training_do_not_hide_their_kind():
    options = {"stall_rate": 0.04, "out_of_hours_rate": 0.04}
    traces, labels = claims(2000, 0.1, 2, **options)
    caught, kinds = flagged(claims(1000, 0.1, 1, **options)[0], traces), np.array([label.kind for label in labels])
    assert caught[kinds == "stall"].mean() > 0.95
    assert caught[kinds == "out-of-hours"].mean() > 0.95
    assert not caught[kinds == "normal"].any()


def test_suspect_steps_are_exactly_those_that_examining_blames():
    traces, _ = claims(1000, 0.1, 1, stall_rate=0.04, out_of_hours_rate=0.04)
    timing = timing_of(traces, Settings())
    findings = timing.judge(traces)
    blamed = [traces.offsets[case] + found.position for case in range(1000) for found in findings.explain(case)]
    assert len(blamed) > 50
    assert np.flatnonzero(timing.screen(steps_of(traces))).tolist() == sorted(blamed)


@pytest.mark.parametrize("cases_per_day", [5, 20, 100, 1000])
def test_the_quick_cases_that_close_first_set_no_tight_limits(cases_per_day):
    for seed in range(3):
        traces, _ = claims(max(1000, 8 * cases_per_day), 0.0, seed, cases_per_day=cases_per_day)
        order = in_closing_order(traces)
        for first in (100, 200, 400, 800):
            assert flagged(traces.take(order[:first]), traces).mean() <= 0.003


def test_a_busy_stream_learns_its_days_over_several_short_windows():
    traces, _ = claims(10_000, cases_per_day=200)
    order, settings, tables = in_closing_order(traces), Settings(), None
    for first in range(0, 7_000, 700):
        window = traces.take(order[first : first + 700]).compacted()
        tables = learn_timing(window, settings, tables)
    closure = window.vocabulary.activities.index("case closure")
    assert len(learn_timing(window, settings).calendar.day_names(closure)) == 7
    assert tables.calendar.day_names(closure) == ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]


def test_heavy_tails_are_habit():
    random = np.random.default_rng(0)
    earlier, later = (chains(random.lognormal(6, 2.5, (2000, 6)), spacing=20_011) for _ in range(2))
    assert flagged(earlier, later).mean() < 0.01


def test_waiting_overnight_is_no_anomaly_even_if_few_steps_do():
    random = np.random.default_rng(0)
    working = np.cumsum(
        np.column_stack((random.uniform(0, 30 * 8 * HOUR, 3000), random.uniform(100, 500, (3000, 3)))), 1
    )
    times = working + working // (8 * HOUR) * 16 * HOUR
    events = [
        (f"c{case}", "abcd"[step], time) for case, row in enumerate(times.tolist()) for step, time in enumerate(row)
    ]
    traces = traces_of(batch_of(events), Settings())
    assert 0.01 < np.mean(np.ptp(times, axis=1) > HOUR) < 0.05
    assert not flagged(traces, traces).any()


def test_bare_dates_have_no_hours_and_no_step_too_soon():
    days = np.random.default_rng(0).integers(20, 40, (1000, 2)) * 24 * HOUR
    assert not flagged(chains(days, spacing=24 * HOUR), chains(np.array([[0, 5 * HOUR]]))).any()


def test_nothing_is_learned_from_no_cases_or_from_single_events():
    traces = claims(1500)[0]
    singles = traces_of(batch_of([(f"c{n}", "customer report", 0) for n in range(500)]), Settings())
    for training in (traces.take(np.zeros(0, np.int64)), singles.recoded(traces.vocabulary)):
        assert not flagged(training, traces).any()
