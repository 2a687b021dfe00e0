"""The tracker alone, on made-up reports."""

import numpy as np
import pytest

from casewatch.incidents import detector
from casewatch.incidents.board import Place
from casewatch.incidents.reports import BEGUN, STOPPED, VISIT, Hit, Report
from casewatch.incidents.tracker import StoredTracker, Tracker
from casewatch.kafka.incidents.dispatches import Dispatch, read_dispatch, sealed_pieces
from casewatch.kafka.incidents.merge import Cursor, ReportMerge
from casewatch.settings import Settings
from casewatch.simulation.orders import START
from casewatch.storage import seal, unseal
from casewatch.verdicts.triage import Triage

DAY = 86_400


def report(seconds, declined=0.05, names=("order", "pay", "decline"), seed=0):
    """Cases that arrive at these times, and are paid or declined at once."""
    random, visits = np.random.default_rng(seed), np.zeros((len(seconds), 2), VISIT)
    visits["time"] = START + seconds[:, None] * 10**6
    visits["step"][:, 0] = BEGUN
    visits["next"][:, 1] = 1 + (random.random(len(seconds)) < declined)
    visits["wait"][:, 1] = random.lognormal(0, 0.5, len(seconds))
    return Report(list(names), visits.ravel(), [])


def arrivals(seconds, rate, share=lambda times: 1, seed=0):
    random = np.random.default_rng(seed)
    times = np.sort(random.uniform(0, seconds, random.poisson(seconds * rate)))
    return times[random.random(len(times)) < share(times)]


def take(tracker, reports, whole=True):
    asking = tracker.take(reports, whole)
    if next(asking, None):
        with pytest.raises(StopIteration):
            while True:
                asking.send([])
    return tracker


def fresh():
    return Tracker(Settings(), Triage())


def told(tracker):
    return [(alert.type[19:], alert.data.kind) for alert in tracker.alerts if "updated" not in alert.type]


def test_a_million_ordinary_cases_open_nothing():
    assert take(fresh(), [report(arrivals(100_000, 10))]).alerts == []


def test_abandoned_cases_that_time_out_after_the_input_stops_are_no_pile_up():
    visits = (ordinary := report(arrivals(6_000, 10), declined=0.03)).visits
    abandoned = visits["next"] == 2
    waits = np.random.default_rng(0).integers(30, 400, abandoned.sum())
    visits["next"][abandoned], visits["wait"][abandoned] = STOPPED, waits
    visits["time"][abandoned] += waits * 10**6
    visits[:] = visits[np.argsort(visits["time"], kind="stable")]
    assert (visits["next"][-40:] == STOPPED).all()
    assert told(take(fresh(), [ordinary])) == []


def hour(times):
    return (times / 3600 + 9) % 24


def weekend(times):
    return (times + 9 * 3600) // DAY % 7 >= 5


@pytest.mark.parametrize("rate", [0.05, 1])
@pytest.mark.parametrize(
    "rhythm",
    [
        lambda times: (0.55 - 0.45 * np.cos((hour(times) - 3) * np.pi / 12)) * np.where(weekend(times), 0.4, 1),
        lambda times: np.where((hour(times) >= 8) & (hour(times) < 17.5) & ~weekend(times), 1, 0.05),
        lambda times: np.where((hour(times) >= 8) & (hour(times) < 17) & ~weekend(times), 1, 0),
        lambda times: np.interp(hour(times), [6, 8, 20, 23], [0.05, 1, 1, 0.05]) * np.where(weekend(times), 0.5, 1),
    ],
    ids=["shop", "office", "closed at night", "ramps"],
)
def test_nights_and_weekends_open_nothing_but_a_fall_at_noon_does(rhythm, rate):
    noon = 15 * DAY + 3 * 3600
    tracker = take(
        fresh(), [report(arrivals(16 * DAY, rate, lambda t: rhythm(t) * np.where(abs(t - noon - 5400) < 5400, 0.3, 1)))]
    )
    assert told(tracker) == [("opened", "fewer-arrivals"), ("resolved", "fewer-arrivals")]
    assert abs(tracker.alerts[0].data.since / 1000 - START / 1e6 - noon) < 1800


def test_a_jump_opens_an_incident_unless_some_partitions_are_not_being_heard():
    jump = report(arrivals(600, 30, lambda times: np.where(times < 400, 1 / 3, 1)))
    assert told(take(fresh(), [jump])) == [("opened", "more-arrivals")]
    assert told(take(fresh(), [jump], whole=False)) == []


def test_a_burst_that_is_a_habit_raises_the_threshold():
    times = arrivals(3000, 10)
    bursts = np.where(times % 40 < 2, 0.8, 0.03)
    assert told(take(fresh(), [report(times, bursts)])) == []
    assert told(take(fresh(), [report(times, np.where(times > 2800, 0.5, bursts))])) == [("opened", "outcome")]


def test_shards_that_race_and_leaders_that_die_tell_what_one_partition_would():
    times = arrivals(900, 10)
    shares = np.where((times > 400) & (times < 550), 0.4, 0.05)
    shards = [report(times[at::3], shares[at::3], seed=at) for at in range(3)]
    expected = take(fresh(), shards).alerts
    random, topic = np.random.default_rng(0), []
    while any(map(len, shards)):
        shard = random.choice(3, p=[0.7, 0.2, 0.1])
        piece, shards[shard] = shards[shard].split(min(int(random.integers(1, 400)), len(shards[shard])))
        topic += [(shard, piece)] * bool(len(piece))
    topic += [(shard, None) for shard in range(3)]

    stored, cursor, alerts, deaths = seal("test", 1, fresh().stored()), Cursor(), [], 0
    while cursor.first < len(topic):
        tracker, merge = Tracker(Settings(), Triage(), unseal("test", 1, stored, StoredTracker)), ReportMerge(3, cursor)
        for offset in range(cursor.first, min(cursor.read + int(random.integers(-3, 12)), len(topic))):
            merge.add(offset, *topic[offset], 0)
            if reports := merge.take(0)[0]:
                take(tracker, reports)
            if random.random() < 0.3:
                alerts, tracker.alerts = alerts + tracker.alerts, []
                stored, cursor = seal("test", 1, tracker.stored()), merge.cursor
        deaths += 1
    assert deaths > 10 and {alert.type[19:] for alert in expected} >= {"opened", "resolved"}
    assert alerts == expected


def test_a_report_too_large_for_a_record_goes_in_order_in_pieces():
    whole = report(arrivals(5000, 10))
    whole.hits = [Hit(at, Place("order", "next", "pay"), at, "x" * 100) for at in range(0, len(whole.visits), 7)]
    pieces = [read_dispatch(piece).report for piece in sealed_pieces(Dispatch(0, whole))]
    starts = np.cumsum([0, *(len(piece.visits) for piece in pieces)])
    assert len(pieces) > 2 and np.array_equal(np.concatenate([piece.visits for piece in pieces]), whole.visits)
    assert [at + hit.visit for at, piece in zip(starts, pieces, strict=False) for hit in piece.hits] == [
        hit.visit for hit in whole.hits
    ]


def test_names_that_come_and_go_leave_room_for_a_steady_step(monkeypatch):
    monkeypatch.setattr(detector, "_MOST_SIGNALS", 256)
    tracker = fresh()
    for second in range(300):
        times = second + np.arange(10) / 10
        take(tracker, [report(times[:1], names=(f"a{second}", f"b{second}", f"c{second}"))])
        take(tracker, [report(times, 0.05 if second < 250 else 0.5, seed=second)])
    assert told(tracker) == [("opened", "outcome")] and len(tracker.stored().detector.names) < 300


def test_an_acceptance_can_be_undone_until_it_has_been_learned():
    times = arrivals(400, 10)
    tracker = take(fresh(), [report(times, np.where(times > 300, 0.5, 0.05))])
    (incident,) = tracker.incidents
    tracker.accept(incident.id, "ann", 1)
    tracker.undo(incident.id)
    assert incident.status == "open"
    tracker.accept(incident.id, "ann", 2)
    tracker.learned()
    tracker.undo(incident.id)
    assert incident.status == "accepted" and len({alert.id for alert in tracker.alerts}) == len(tracker.alerts)
    assert told(take(tracker, [report(400 + times, 0.5)]))[-1] == ("accepted", "outcome")
