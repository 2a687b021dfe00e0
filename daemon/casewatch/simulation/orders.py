"""Seeded online orders, ten a second and without end markers, and the troubles that befall many of them at once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal, get_args

import numpy as np

from casewatch.arrays import Bools, Floats, Records
from casewatch.events.batch import EventBatch
from casewatch.simulation.labels import NORMAL, Label

Kind = Literal["bug", "outage", "declines", "slow", "quiet"]
KINDS: tuple[Kind, ...] = get_args(Kind)

START = 1_767_603_600_000_000  # Monday 2026-01-05, 09:00 UTC
RATE = 10.0  # orders a second
EVENTS_AN_ORDER = 5.8
_SIZES = {"bug": 0.08, "outage": 1.0, "declines": 0.4, "slow": 2.0, "quiet": 0.5}
_BLOCK_ORDERS = 600
_ACTIVITIES = np.array(
    [
        "place order",
        "reserve stock",
        "out of stock",
        "request payment",
        "take payment",
        "decline payment",
        "ship",
        "complete",
        "cancel",
    ],
    object,
)
_PLACE, _RESERVE, _NO_STOCK, _REQUEST, _TAKE, _DECLINE, _SHIP, _COMPLETE, _CANCEL = range(len(_ACTIVITIES))
_MEDIAN_WAITS = np.array([0, 0.3, 0.3, 0.1, 2.0, 2.0, 1.2, 0.3, 0.2])  # seconds before each
_SPREAD = 0.45  # of a wait's logarithm
_OUT_OF_STOCK, _ABANDONED, _DECLINED = 0.03, 0.03, 0.05
_FIELDS = {
    "app": (["web", "mobile", "beta"], [0.5, 0.5, 0]),
    "provider": (["acorn", "birch", "cedar"], [0.45, 0.3, 0.25]),
    "country": (["DE", "FR", "NL", "PL"], [0.4, 0.3, 0.15, 0.15]),
}
_BETA, _BIRCH = 2, 1
_EVENT = np.dtype(
    [("seconds", "f8"), ("order", "i8"), ("activity", "i1"), ("amount", "f8"), *((name, "i1") for name in _FIELDS)]
)


@dataclass(frozen=True, slots=True)
class Trouble:
    """bug: the orders of the beta app, `size` of all, skip their payment. outage: nothing is shipped.

    declines: one provider declines `size` of its payments. slow: shipping takes `size` times as long.
    quiet: only `size` of the usual orders come.
    """

    kind: Kind
    start: float  # seconds into the stream
    seconds: float = np.inf
    size: float | None = None
    every: float = np.inf  # it comes back at this interval

    def left(self, times: Floats) -> Floats:
        """The seconds that it still lasts at each time, or 0 where it is not on."""
        return np.where(times < self.start, 0, np.maximum(self.seconds - np.abs(times - self.start) % self.every, 0))


# For a feed that runs for ever: after four calm minutes, one trouble every five.
RECURRING = [Trouble(kind, 240 + 300 * at, 90, every=300 * len(KINDS)) for at, kind in enumerate(KINDS)]


def order_events(
    seconds: float,
    troubles: Sequence[Trouble] = (),
    seed: int = 0,
    rate: float = RATE,
    rhythm: Callable[[Floats], Floats] | None = None,
) -> tuple[EventBatch, list[Label]]:
    """The orders placed in so many seconds, whole. `rhythm` gives the share of `rate` that comes at each time."""
    blocks = list(_blocks(troubles, seed, rate, seconds, rhythm))
    labels = [Label(f"order-{order}", kind) for order, kind in enumerate(kind for _, kinds in blocks for kind in kinds)]
    return _batch(np.concatenate([events for events, _ in blocks]), START, "order-"), labels


def endless_orders(
    troubles: Sequence[Trouble], seed: int, rate: float, start: int, prefix: str, batch_events: int
) -> Iterator[EventBatch]:
    for events, _ in _blocks(troubles, seed, rate, np.inf, None):
        for first in range(0, len(events), batch_events):
            yield _batch(events[first : first + batch_events], start, prefix)


def _blocks(
    troubles: Sequence[Trouble], seed: int, rate: float, seconds: float, rhythm: Callable[[Floats], Floats] | None
) -> Iterator[tuple[Records, list[str]]]:
    """The events up to the end of each stretch of time, and the kind of each order that was placed in it."""
    random, pending, placed = np.random.default_rng(seed), np.zeros(0, _EVENT), 0
    length = _BLOCK_ORDERS / rate
    for block in count():
        begin, end = block * length, min((block + 1) * length, seconds)
        times = np.sort(random.uniform(begin, end, random.poisson(rate * (end - begin))))
        share = _size("quiet", times, troubles, 1.0) * (rhythm(times) if rhythm else 1)
        events, kinds = _orders(times[random.random(len(times)) < share], troubles, random)
        events["order"] += placed
        pending, placed = np.concatenate((pending, events)), placed + len(kinds)
        pending = pending[np.argsort(pending["seconds"], kind="stable")]
        due = len(pending) if end == seconds else np.searchsorted(pending["seconds"], end)
        yield pending[:due], kinds
        pending = pending[due:]
        if end == seconds:
            return


def _size(kind: Kind, times: Floats, troubles: Sequence[Trouble], usual: float) -> Floats:
    sizes = np.full(len(times), usual)
    for trouble in troubles:
        if trouble.kind == kind:
            sizes[trouble.left(times) > 0] = _SIZES[kind] if trouble.size is None else trouble.size
    return sizes


def _orders(placed: Floats, troubles: Sequence[Trouble], random: np.random.Generator) -> tuple[Records, list[str]]:
    def drawn(chance: Floats | float) -> Bools:
        return random.random(len(placed)) < chance

    values = {name: random.choice(len(names), len(placed), p=shares) for name, (names, shares) in _FIELDS.items()}
    sizes = [each.size or _SIZES["bug"] for each in troubles if each.kind == "bug"]
    values["app"][beta := drawn(max(sizes, default=_SIZES["bug"]))] = _BETA
    beta &= _size("bug", placed, troubles, 0.0) > 0
    decline = np.where(values["provider"] == _BIRCH, _size("declines", placed, troubles, _DECLINED), _DECLINED)
    paths = np.tile([_PLACE, _RESERVE, _REQUEST, _TAKE, _SHIP, _COMPLETE], (len(placed), 1))
    paths[beta, 3] = -1
    paths[declined := drawn(decline) & ~beta, 3:] = _DECLINE, _CANCEL, -1
    paths[drawn(_ABANDONED), 3:] = -1
    paths[drawn(_OUT_OF_STOCK), 1:] = _NO_STOCK, _CANCEL, -1, -1, -1
    waits = np.where(paths < 0, 0, _MEDIAN_WAITS[paths] * random.lognormal(0, _SPREAD, paths.shape))
    shipped, paid_at = paths[:, 4] == _SHIP, placed + waits[:, :4].sum(axis=1)
    slowness = np.where(shipped, _size("slow", paid_at, troubles, 1.0), 1)
    waits[:, 4] *= slowness
    held = (
        sum((each.left(paid_at + waits[:, 4]) for each in troubles if each.kind == "outage"), np.zeros(len(placed)))
        * shipped
    )
    waits[:, 4] += held + (held > 0) * random.uniform(0, 5, len(placed))  # the pile takes a moment to clear
    kinds = np.select(
        [beta & shipped, held > 0, declined & (decline > _DECLINED) & (paths[:, 3] == _DECLINE), slowness != 1],
        ["bug", "outage", "declines", "slow"],
        NORMAL,
    )
    orders, happened = np.nonzero(paths >= 0)[0], paths >= 0
    events = np.zeros(len(orders), _EVENT)
    events["seconds"], events["activity"] = (placed[:, None] + waits.cumsum(axis=1))[happened], paths[happened]
    events["order"], events["amount"] = orders, random.lognormal(4, 0.7, len(placed)).round(2)[orders]
    for name, codes in values.items():
        events[name] = codes[orders]
    return events, kinds.tolist()


def _batch(events: Records, start: int, prefix: str) -> EventBatch:
    attributes = {name: np.array(names, object)[events[name]].tolist() for name, (names, _) in _FIELDS.items()}
    return EventBatch(
        [f"{prefix}{order}" for order in events["order"].tolist()],
        _ACTIVITIES[events["activity"]].tolist(),
        start + (events["seconds"] * 1000).astype(np.int64) * 1000,
        np.zeros(len(events), np.bool_),
        {**attributes, "amount": events["amount"].tolist()},
    )
