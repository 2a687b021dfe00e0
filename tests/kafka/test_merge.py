from copy import deepcopy
from random import Random

import numpy as np
import pytest

from casewatch.kafka.reader import SOURCES_A_TOPIC
from casewatch.kafka.repartition.merge import Merge, MergeProgress, stream_times
from casewatch.kafka.repartition.records import IDLE, Forwarded, RepartitionRecord, joined, read_record
from tests.support.cases import batch_of

SOURCES = [0, 1, SOURCES_A_TOPIC]
WAIT = 2


def log_of(seconds, random):
    """Each event goes to a random source, and those are read at very different speeds."""
    queues = {source: [] for source in SOURCES}
    for number, second in enumerate(seconds):
        queues[random.choice(SOURCES)].append((str(number), "a", second))
    log, before = [], dict.fromkeys(SOURCES, np.zeros(0, np.int64))
    while any(queues.values()):
        (source,), count = random.choices(SOURCES, (20, 3, 1)), random.randrange(1, 8)
        if events := queues[source][:count]:
            del queues[source][:count]
            batch = batch_of(events)
            reached = stream_times(batch.times, before[source])
            before[source] = np.concatenate((before[source], batch.times))[-8:]
            forwarded = Forwarded(batch, np.full(len(batch), source), np.zeros(len(batch), np.int64), reached)
            log += [RepartitionRecord(forwarded), RepartitionRecord(watermarks={source: int(reached[-1])})]
        if ended := [source for source in SOURCES if not queues[source]]:
            log.append(RepartitionRecord(watermarks=dict.fromkeys(ended, IDLE), caught_up=dict.fromkeys(ended, 0.0)))
    return [read_record(record.sealed()) for record in (*log, log[-1])]


def merged(log, random, crashes=0.0):
    merge, order, offset, now = Merge(MergeProgress(), WAIT), [], 0, 0
    while offset < len(log):
        merge.take(offset, log[offset], 100, now)
        offset, now = offset + 1, now + 1
        if batch := merge.release(SOURCES):
            order += map(int, batch.events.case_ids)
        if offset == merge.progress.seen < len(log) and random.random() < crashes:
            merge = Merge(deepcopy(merge.progress), WAIT)
            offset = merge.progress.start
    assert not merge.held_events and merge.progress.start == len(log)
    return order


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("crashes", [0, 0.2])
def test_events_come_out_once_and_in_time_order(seed, crashes):
    random = Random(seed)
    assert merged(log_of(range(200), random), random, crashes) == list(range(200))


@pytest.mark.parametrize("seed", range(10))
def test_any_disorder_loses_and_doubles_nothing(seed):
    random = Random(seed)
    assert sorted(merged(log_of(random.choices(range(50), k=200), random), random, 0.2)) == list(range(200))


@pytest.mark.parametrize("wild", [-(10**9), 10**9])
@pytest.mark.parametrize("seed", range(5))
def test_a_wild_timestamp_moves_nobody_else_far(seed, wild):
    random = Random(seed)
    order = merged(log_of([*range(100), wild, *range(101, 400)], random), random)
    assert max(abs(place - number) for place, number in enumerate(order)) < 60


def event(source, second, caught_up=True):
    batch = batch_of([(str(second), "a", second)])
    forwarded = Forwarded(batch, np.array([source]), np.array([0]), batch.times)
    return RepartitionRecord(
        forwarded, watermarks={source: int(batch.times[0])}, caught_up={source: 0 if caught_up else 99}
    )


def released_by_time(records, watermarks=None):
    merge, released = Merge(MergeProgress(watermarks=watermarks or {}), WAIT), {}
    for offset, (now, record) in enumerate(records):
        merge.take(offset, record, 100, now)
        if batch := merge.release([0, 1]):
            released[now] = list(batch.events.case_ids)
    return released


def test_a_source_that_was_quiet_before_a_restart_is_waited_for():
    records = [(10, event(0, 50)), (30, event(0, 51)), (31, event(1, 40, caught_up=False)), (32, event(1, 60))]
    assert released_by_time(records, {0: IDLE, 1: IDLE}) == {31: ["40"], 32: ["50", "51"]}


def test_a_quiet_source_delays_an_event_by_half_a_second():
    quiet = RepartitionRecord(watermarks={1: IDLE}, caught_up={1: 0})
    assert released_by_time([(9, quiet), (10, event(0, 50)), (10.3, quiet), (10.6, quiet)]) == {10.6: ["50"]}


@pytest.mark.parametrize(("caught_up", "expected"), [(True, {2: ["2", "3600"]}), (False, {2: ["2"]})])
def test_a_producer_an_hour_behind_is_waited_for_only_so_long_and_a_backlog_until_it_is_read(caught_up, expected):
    records = [(0, event(0, 3600)), *((now, event(1, now, caught_up)) for now in (1, 2))]
    assert released_by_time(records) == {1: ["1"]} | expected


def test_batches_with_different_attributes_join():
    batches = batch_of([("c", "a", 0, {"x": 1})]), batch_of([("d", "b", 1, {"y": "v", "event_id": "e"})])
    events = joined([Forwarded(batch, batch.times, batch.times, batch.times) for batch in batches]).events
    assert {name: list(column) for name, column in events.attributes.items()} == {"x": [1, None], "y": [None, "v"]}
    assert list(events.event_ids) == [None, "e"]
