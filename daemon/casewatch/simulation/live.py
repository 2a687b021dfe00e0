"""Simulated cases on the wall clock, for a feed that runs for ever.

A clock that merely ran fast would stamp events centuries ahead within days, and jump back when the feed restarted.
So the claims themselves are sped up, and each event is stamped with the moment at which it is due.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from casewatch.checks.timing.calendar import DAY
from casewatch.events.batch import EventBatch
from casewatch.simulation.claims import EVENTS_A_CASE
from casewatch.simulation.orders import EVENTS_AN_ORDER, Trouble, endless_orders
from casewatch.simulation.simulator import Scenario, endless

DAY_SECONDS = 2  # so a claim takes half a minute, and a stall outlasts the reorder grace and any commit
_BATCH_SECONDS = 0.1


def live(scenario: Scenario, rate: float, now_us: int) -> Iterator[EventBatch]:
    """Small batches from `now_us` on, at `rate` events a second. Case ids differ from those of any earlier start."""
    prefix = _unique(scenario.prefix, now_us)
    scenario = replace(scenario, cases_per_day=rate * DAY_SECONDS / EVENTS_A_CASE, prefix=prefix)
    speed = DAY // (DAY_SECONDS * 1_000_000)
    for batch in endless(scenario, max(round(rate * _BATCH_SECONDS), 1)):
        yield replace(batch, times=now_us + (batch.times - scenario.start) // speed)


def live_orders(troubles: Sequence[Trouble], seed: int, rate: float, now_us: int) -> Iterator[EventBatch]:
    """Likewise. Orders take seconds, so they need no speeding up."""
    batch_events = max(round(rate * _BATCH_SECONDS), 1)
    return endless_orders(troubles, seed, rate / EVENTS_AN_ORDER, now_us, _unique("order-", now_us), batch_events)


def _unique(prefix: str, now_us: int) -> str:
    return f"{prefix}{np.base_repr(now_us // 1000, 36).lower()}-"
