import numpy as np

from casewatch.checks.declared.ledger import Claims
from casewatch.engine.controls.exchange import Exchange
from casewatch.settings import Settings

DAY = 86_400_000_000


def claims(partition, keys, time):
    times = np.full(len(keys), time)
    case_ids = [f"{partition}-{key}" for key in keys.tolist()]
    return Claims(keys, times, times + DAY, np.full(len(keys), partition, np.int32), case_ids)


def test_a_key_is_kept_for_a_partition_that_has_not_spoken_yet():
    owner, late = Exchange(Settings(), 2), Exchange(Settings(), 2)
    late.partition = 1
    owner.tell_clock(10 * DAY, DAY)
    owner.claim(claims(0, 2 * np.arange(70_000), 0), 10 * DAY)
    late.claim(claims(1, np.array([4]), 1), 1)
    for to, message in owner.take_outbox() + late.take_outbox():
        if to == 0:
            owner.receive(message)
    (duplicate,) = [found for to, message in owner.take_outbox() if to == 1 for found in late.receive(message)]
    assert (duplicate.case_id, duplicate.earlier_case_id, owner.dropped) == ("1-4", "0-4", 0)


def test_keys_past_the_budget_are_dropped_and_counted():
    exchange = Exchange(Settings(), 1)
    exchange.fit(1_700_000)
    exchange.claim(claims(0, np.arange(70_000), 0), 0)
    assert (exchange.memory_bytes, exchange.dropped) == (1_700_000, 60_000)
