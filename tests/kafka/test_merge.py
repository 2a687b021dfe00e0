from copy import deepcopy
from random import Random

import numpy as np
import pytest

from casewatch.kafka.repartition.merge import IDLE, Merge, MergeProgress, turns_of
from casewatch.kafka.repartition.records import Load, Parcel, joined, read_parcel
from tests.support.cases import batch_of

SOURCES = 3


def log_of(seconds, random):
    """Each event goes to a random input partition, and those are read at very different speeds."""
    queues = [[] for _ in range(SOURCES)]
    for number, second in enumerate(seconds):
        random.choice(queues).append((str(number), "a", second))
    log, before = [], [np.zeros(0, np.int64)] * SOURCES
    while any(queues):
        source = random.choices(range(SOURCES), (20, 3, 1))[0]
        count = random.randrange(1, 8)
        if events := queues[source][:count]:
            del queues[source][:count]
            batch = batch_of(events)
            turns = turns_of(batch.times, before[source])
            before[source] = np.concatenate((before[source], batch.times))[-8:]
            load = Load(batch, np.full(len(batch), source), np.zeros(len(batch), np.int64), turns)
            log += [Parcel(load), Parcel(marks={source: int(turns[-1]) if queues[source] else IDLE})]
    return [read_parcel(parcel.sealed()) for parcel in log]


def merged(log, random, crashes=0.0):
    merge, order, offset, now = Merge(MergeProgress()), [], 0, 0
    while offset < len(log):
        merge.take(offset, log[offset], now)
        offset, now = offset + 1, now + 1
        if load := merge.release(SOURCES, now):
            order += map(int, load.events.case_ids)
        if offset == merge.progress.seen < len(log) and random.random() < crashes:
            merge = Merge(deepcopy(merge.progress))
            offset = merge.progress.start
    assert not merge.held and merge.progress.start == len(log)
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


def test_waking_input_waits_for_the_other_partitions():
    def parcel(source, second):
        batch = batch_of([(str(second), "a", second)])
        return Parcel(Load(batch, np.array([source]), np.array([0]), batch.times), marks={source: int(batch.times[0])})

    merge = Merge(MergeProgress(marks={0: IDLE, 1: IDLE}))
    assert merge.release(2, 10) is None
    merge.take(0, parcel(0, 50), 10)
    assert merge.release(2, 10.1) is None
    merge.take(1, parcel(1, 40), 10.2)
    assert merge.release(2, 11).events.case_ids == ["40"]


def test_loads_with_different_attributes_join():
    batches = batch_of([("c", "a", 0, {"x": 1})]), batch_of([("d", "b", 1, {"y": "v", "event_id": "e"})])
    events = joined([Load(batch, batch.times, batch.times, batch.times) for batch in batches]).events
    assert (events.attributes, events.event_ids) == ({"x": [1, None], "y": [None, "v"]}, [None, "e"])
