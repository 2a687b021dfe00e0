from itertools import count
from types import SimpleNamespace

import pytest
from confluent_kafka import murmur2

from casewatch.engine.partition import Engine
from casewatch.events.rows import take
from casewatch.kafka.repartition.placement import Placement
from casewatch.settings import Settings
from tests.support.cases import batch_of


def named(is_ours):
    return (name for name in map("c{}".format, count()) if (murmur2(name.encode(), 4) == 0) == is_ours)


@pytest.mark.parametrize(("stray_every", "merges"), [(50, False), (5, True)])
def test_the_share_of_misplaced_cases_does_not_grow_with_their_length(stray_every, merges):
    ours, others, facts = named(True), named(False), {"partitioner": "murmur2"}
    cases = [next(others if case > 300 and case % stray_every == 0 else ours) for case in range(1200)]
    events = [(name, "a", case + 15 * step) for case, name in enumerate(cases) for step in range(20)]
    events = batch_of(sorted((event for event in events if event[2] < len(cases)), key=lambda event: event[2]))
    placement = Placement(Settings(), SimpleNamespace(facts=facts, agree=facts.update), 4)
    reader = SimpleNamespace(number=0, engine=Engine(Settings(), durable=False))
    for start in range(0, len(events), 100):
        batch = events.slice(start, start + 100)
        expected = [murmur2(name.encode(), 4) for name in batch.case_ids]
        owners = placement.owners(batch.case_ids, reader)
        assert expected == ([0] * len(batch) if owners is None else owners.tolist())
        reader.engine.process(batch if owners is None else take(batch, (owners == 0).nonzero()[0]))
    assert (placement.forwards, placement.merges) == (True, merges)
