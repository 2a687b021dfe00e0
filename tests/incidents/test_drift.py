from dataclasses import replace

import numpy as np
import pytest

from casewatch.cases.traces import MISSING_END, MISSING_START
from casewatch.incidents.drift import DriftMonitor
from casewatch.settings import Settings
from casewatch.simulation.simulator import simulate
from tests.support import orders
from tests.support.cases import settings_with
from tests.support.orders import closing_order, order_events


def drifts_in(traces, settings=None):
    return DriftMonitor(settings or Settings()).observe(traces)


def changing(change, changed=range(500, 1000), cases=1500, **options):
    return closing_order(order_events(cases, change, changed, **options))


@pytest.mark.parametrize(
    ("change", "side", "words"),
    [
        (orders.new_step, "new", "the step 'screen'"),
        (orders.step_removed, "gone", "the step 'invoice'"),
        (orders.step_optional, "new", "'pay' directly after 'ship'"),
        (orders.steps_swapped, "new", "'ship' directly after 'invoice'"),
        (orders.parallel_to_sequence, "gone", "'check stock' directly after 'receive'"),
        (orders.loop_stops, "gone", "a repeat of 'approve'"),
        (orders.branch_dominates, "gone", "the step 'ship'"),
        (orders.new_user, "new", "user 'zoe'"),
        (orders.new_field, "new", "channel 'app'"),
        (orders.amounts_in_cents, "new", "amount between 10000 and 100000"),
    ],
)
def test_a_change_and_its_reversal_are_each_named_once_and_promptly(change, side, words):
    traces = changing(change, noise=0.05)
    there, back = drifts_in(traces)
    assert any(named.startswith(words) for named in getattr(there, side))
    assert any(named.startswith(words) for named in getattr(back, {"new": "gone", "gone": "new"}[side]))
    for drift, at in ((there, 500), (back, 1000)):
        case = traces.case_ids.index(drift.case_id)
        assert at < case <= at + 160
        assert drift.time == traces.times[traces.offsets[case + 1] - 1]
        assert abs(len(traces) - drift.since_cases - at) < 75
        assert all(named[0] in drift.summary for named in (drift.new, drift.gone) if named)


def test_a_change_in_one_case_of_ten_takes_longer_but_is_found():
    (drift,) = drifts_in(changing(orders.rare_new_step, range(500, 1000), cases=1000))
    assert drift.new[0].startswith("the step 'screen'")


@pytest.mark.parametrize("spacing", [300, 1200, 90_000])
def test_a_short_burst_is_not_drift(spacing):
    assert drifts_in(changing(orders.new_step, range(610, 670), cases=1200, spacing=spacing, noise=0.05)) == []


@pytest.mark.parametrize("spacing", [30, 1200])
def test_neither_anomalies_nor_the_short_first_and_long_last_cases_are_drift(spacing):
    assert drifts_in(closing_order(order_events(3000, noise=0.45, spacing=spacing))) == []


@pytest.mark.parametrize("cases_per_day", [20, 400])
def test_weekly_waves_of_claims_are_not_drift(cases_per_day):
    assert drifts_in(closing_order(simulate(10_000, 0.2, cases_per_day=cases_per_day)[0])) == []


def test_identifiers_and_everyday_turnover_are_not_drift():
    def staffed(steps, draw):
        clerk = draw.randrange(400) if draw.random() < 0.8 else f"temp {next(cases) // 100}"
        return [[name, {"clerk": str(clerk), "receipt": str(draw.random())}] for name, _ in steps]

    cases = iter(range(2000))
    assert drifts_in(changing(staffed, range(2000), cases=2000)) == []


def test_a_stream_with_thousands_of_open_cases_is_sampled_and_still_found():
    traces = changing(orders.new_step, range(6000, 10_000), cases=10_000, spacing=60)
    (drift,) = drifts_in(traces)
    assert abs(drift.since_cases - 4000) < 500


@pytest.mark.parametrize("flag", [MISSING_START, MISSING_END])
def test_cases_seen_in_part_are_left_out(flag):
    traces = changing(orders.step_removed)
    partial = np.array([500 <= int(case_id[1:]) < 1000 for case_id in traces.case_ids])
    assert drifts_in(replace(traces, flags=(partial * flag).astype(np.uint8))) == []


def test_neither_batches_nor_vocabularies_change_what_is_found():
    traces, monitor, found = changing(orders.new_user), DriftMonitor(Settings()), []
    for batch in np.split(np.arange(1500), np.sort(np.random.default_rng(0).integers(1500, size=200))):
        for drift in monitor.observe(traces.take(batch).compacted()):
            found.append(replace(drift, since_cases=drift.since_cases + 1499 - batch[-1]))
    assert len(found) == 2
    assert found == drifts_in(traces)


def test_an_early_change_is_news_only_if_the_process_was_already_known():
    def early(noise, settings=None):
        return len(drifts_in(changing(orders.new_step, range(280, 900), cases=900, noise=noise), settings))

    assert early(noise=0) == 1
    assert early(noise=0.3) == 0
    assert early(noise=0.3, settings=settings_with(model__refresh="false")) == 1


def test_it_can_be_switched_off():
    assert drifts_in(changing(orders.new_step), settings_with(drift__enabled="false")) == []
