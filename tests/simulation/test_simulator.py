from collections import Counter, defaultdict
from datetime import UTC, datetime
from itertools import islice, pairwise

import numpy as np
import pytest

from casewatch.simulation.claims import STEPS
from casewatch.simulation.injection import inject
from casewatch.simulation.labels import KINDS
from casewatch.simulation.live import live
from casewatch.simulation.simulator import Scenario, endless, simulate
from tests.support.cases import batch_of

BY_NAME = {step.activity: step for step in STEPS}
VARIANTS = [
    ["customer report", "case acceptance", assessment, "check details", "loss verification", *decision, "case closure"]
    for assessment in ("public assessment", "damage evaluation")
    for decision in (["case handling", "payment"], ["failed"])
]


def by_case(events):
    cases = defaultdict(list)
    for row, case_id in enumerate(events.case_ids):
        attributes = {name: column[row] for name, column in events.attributes.items()}
        cases[case_id].append(
            {"activity": events.activities[row], "time": events.times[row], "end": events.ends[row], **attributes}
        )
    return cases


def names(case):
    return [event["activity"] for event in case]


def in_hours(event):
    step, clock = BY_NAME[event["activity"]], datetime.fromtimestamp(event["time"] / 1e6, UTC)
    return step.days >> clock.weekday() & 1 and step.hours[0] <= clock.hour < step.hours[1]


def rightly_staffed(event):
    step = BY_NAME[event["activity"]]
    return event["user"] in step.users and event["resource"] == step.resource


def could_come_from(altered, label, original):
    """Whether undoing what the label says gives the original activities."""
    at = label.positions
    if label.kind == "skip":
        lost = len(original) - len(altered)
        return 1 <= lost <= 3 and altered == original[: at[0]] + original[at[0] + lost :]
    if label.kind in ("insert", "rework"):
        repeats = altered[at[0] - len(at) : at[0]] == altered[at[0] : at[0] + len(at)]
        return [name for i, name in enumerate(altered) if i not in at] == original and (
            repeats or label.kind == "insert"
        )
    if label.kind == "early":
        return (
            altered[: at[0]] + altered[at[-2] + 1 : at[-1]] + altered[at[0] : at[-2] + 1] + altered[at[-1] :]
            == original
        )
    if label.kind == "late":
        return (
            altered[: at[0]] + altered[at[1] : at[-1] + 1] + altered[at[0] : at[1]] + altered[at[-1] + 1 :] == original
        )
    return altered == original


@pytest.fixture(scope="module")
def troubled():
    events, labels = simulate(3000, 0.3, 5, out_of_hours_rate=0.1, stall_rate=0.1)
    return events, by_case(events), labels


def test_a_seed_gives_one_log():
    first, again, other = (simulate(50, 0.3, seed) for seed in (1, 1, 2))
    assert (by_case(first[0]), first[1]) == (by_case(again[0]), again[1])
    assert by_case(first[0]) != by_case(other[0])


def test_events_come_in_time_order_and_each_case_ends_once(troubled):
    events, cases, labels = troubled
    assert (np.diff(events.times) >= 0).all()
    assert len(cases) == len(labels) == 3000
    assert all([event["end"] for event in case] == [False] * (len(case) - 1) + [True] for case in cases.values())


def test_each_rate_is_a_share_of_all_cases(troubled):
    shares = {kind: count / 3000 for kind, count in Counter(label.kind for label in troubled[2]).items()}
    expected = dict.fromkeys(KINDS, 0.05) | {"normal": 0.5, "stall": 0.1, "out-of-hours": 0.1}
    assert shares == pytest.approx(expected, abs=0.02)


def test_a_case_departs_from_the_process_just_as_its_label_says(troubled):
    _, cases, labels = troubled
    for label in labels:
        case = cases[label.case_id]
        assert any(could_come_from(names(case), label, variant) for variant in VARIANTS), label
        assert (names(case) in VARIANTS) == (label.kind not in KINDS[:5])
        for position, event in enumerate(case):
            if event["activity"] in BY_NAME:
                assert rightly_staffed(event) != (label.kind == "attribute" and position in label.positions)
                assert bool(in_hours(event)) != (label.kind == "out-of-hours" and position in label.positions)
        if label.kind != "normal":
            assert any(names(case)[: label.shows_at] == variant[: label.shows_at] for variant in VARIANTS)
            assert label.shows_at == label.positions[0]


def test_a_stall_lasts_three_times_the_99th_percentile(troubled):
    _, cases, labels = troubled
    waits = defaultdict(list)
    for case in by_case(simulate(4000, 0, 9)[0]).values():
        for before, after in pairwise(case):
            waits[before["activity"]].append(after["time"] - before["time"])
    stalls = [
        cases[label.case_id][label.shows_at - 1 : label.shows_at + 1] for label in labels if label.kind == "stall"
    ]
    ranks = [np.mean(waits[before["activity"]] <= (after["time"] - before["time"]) / 3) for before, after in stalls]
    assert min(ranks) == pytest.approx(0.99, abs=0.006)


def test_end_markers_and_event_ids_are_optional():
    events, _ = simulate(100, 0.5, end_markers=False, event_ids=True)
    assert not events.ends.any()
    assert len(set(events.event_ids)) == len(events)
    assert simulate(1)[0].event_ids is None
    assert len(simulate(0)[0]) == 0


def test_the_endless_stream_begins_as_the_log_of_its_seed():
    batches = list(islice(endless(Scenario(seed=3), 5000), 6))
    times = np.concatenate([batch.times for batch in batches])
    assert np.array_equal(times, simulate(6000, seed=3)[0].times[: len(times)])


def test_the_live_feed_keeps_to_its_rate_and_never_reuses_a_case_id():
    now = 1_800_000_000 * 10**6
    batches = list(islice(live(Scenario(), 200, now), 1500))
    seconds = (np.concatenate([batch.times for batch in batches]) - now) / 1e6
    assert 0 <= seconds[0] < 1
    assert np.count_nonzero((seconds > 56) & (seconds <= 126)) / 70 == pytest.approx(200, rel=0.1)
    assert not set(batches[0].case_ids) & set(next(live(Scenario(), 200, now + 10**6)).case_ids)


def test_any_log_can_be_injected_and_keeps_all_else():
    original, _ = simulate(600, 0, 4)
    injected, labels = inject(original, 0.5, seed=1)
    before, after = by_case(original), by_case(injected)
    assert {label.kind for label in labels} == {"normal", *KINDS}
    for label in labels:
        old, new = before[label.case_id], after[label.case_id]
        assert could_come_from(names(new), label, names(old))
        assert (old == new) == (label.kind == "normal")
        assert (new[0]["time"], new[-1]["time"]) == (old[0]["time"], old[-1]["time"])
        assert [event["end"] for event in new].index(True) == len(new) - 1
        assert {(event["amount"], event["channel"]) for event in new} == {(old[0]["amount"], old[0]["channel"])}


def test_a_case_that_no_anomaly_can_change_stays_normal():
    events, labels = inject(batch_of([("one", "a", 0), ("two", "a", 1), ("two", "a", 1)]), 1.0)
    assert labels[0].kind == "normal"
    assert labels[1].kind in ("insert", "rework")
    assert Counter(events.case_ids) == {"one": 1, "two": 3}
