from itertools import count, islice
from types import SimpleNamespace

import pytest
from confluent_kafka import consistent, murmur2

from casewatch.engine.partition import Engine
from casewatch.events.rows import take
from casewatch.kafka.repartition.placement import Placement
from casewatch.settings import Settings
from tests.support.cases import batch_of


def named(is_ours, partitioner=murmur2):
    return (name for name in map("c{}".format, count()) if (partitioner(name.encode(), 4) == 0) == is_ours)


def placed(**facts):
    registry = SimpleNamespace(facts=facts, agree=lambda **new: [facts.setdefault(*each) for each in new.items()])
    return Placement(Settings(), registry, 4), facts


def shard(number=0):
    return SimpleNamespace(number=number, engine=Engine(Settings(), durable=False))


@pytest.mark.parametrize(("stray_every", "merges"), [(50, False), (5, True)])
def test_the_share_of_misplaced_cases_does_not_grow_with_their_length(stray_every, merges):
    ours, others = named(True), named(False)
    cases = [next(others if case > 300 and case % stray_every == 0 else ours) for case in range(1200)]
    events = [(name, "a", case + 15 * step) for case, name in enumerate(cases) for step in range(20)]
    events = batch_of(sorted((event for event in events if event[2] < len(cases)), key=lambda event: event[2]))
    (placement, _), reader = placed(partitioner="murmur2"), shard()
    for start in range(0, len(events), 100):
        batch = events.slice(start, start + 100)
        expected = [murmur2(name.encode(), 4) for name in batch.case_ids]
        owners = placement.owners(batch.case_ids, 0, reader)
        assert expected == ([0] * len(batch) if owners is None else owners.tolist())
        reader.engine.process(batch if owners is None else take(batch, (owners == 0).nonzero()[0]))
    assert placement.merges == merges


@pytest.mark.parametrize(("used", "other", "name"), [(murmur2, consistent, "murmur2"), (consistent, murmur2, "crc32")])
def test_a_first_message_that_fits_the_other_partitioner_decides_nothing_and_its_case_stays(used, other, name):
    stray = next(case for case in named(True, other) if used(case.encode(), 4) != 0)
    (placement, facts), reader = placed(), shard()
    for case in (stray, *islice(named(True, used), 40)):
        assert placement.owners([case], 0, reader) is None
    assert facts["partitioner"] == name and not placement.merges
    home = used(stray.encode(), 4)
    assert placement.owners([stray], home, shard(home)).tolist() == [0]


def test_a_case_that_was_proposed_after_the_partitioner_was_chosen_follows_the_partitioner():
    case = next(named(False))
    placement, _ = placed(partitioner="murmur2", **{"case.late": f"0 {case}"})
    assert placement.owners([case], 0, shard()).tolist() == [murmur2(case.encode(), 4)]
