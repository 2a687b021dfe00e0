"""Tests how the visits to each step end: in a deviation, a stall, each next activity, and how soon.

Each share is of the visits to its own step, so a small process on a busy topic is heard as well as a large one.
"""

import math

import numpy as np

from casewatch.arrays import Record, Records
from casewatch.incidents.arrivals import count_arrival, tick
from casewatch.incidents.likelihood import LONGEST_RUN, compiled_weights
from casewatch.incidents.signals import (
    ALARM,
    ALARMED,
    CALM,
    DEVIATION,
    EARNED_CASES,
    FASTER,
    NONE,
    NOTHING,
    OCTAVES,
    OUTCOME,
    SECOND,
    SLOWER,
    WAITING,
    Tables,
    clear_run,
    end_run,
    new_signal,
    news_of_alarmed,
    threshold_of,
    weigh,
)
from casewatch.kernels import lean_kernel, part, small, wide

# Kinds of row. A past deviation was found when a model judged cases that had closed before it.
VISITED, DEVIATED, DEVIATED_PAST, CLAIMED = range(4)
# `name` is the next activity, NONE for a stall or a timeout, or a deviation's place. Step 0 is the start.
ROW = np.dtype([("time", "i8"), ("wait", "f4"), ("step", "i4"), ("name", "i4"), ("kind", "i2"), ("resumed", "i2")])

JITTER = 0.01  # seconds that are added to a wait, so that milliseconds make no ratio
_BASELINE_TRIALS, _PROBATION_TRIALS = (
    100,
    300,
)  # before the first a signal only counts; before the second it only learns
_BASELINE_WAITS = 10  # a young stream has shown only its short waits
_FEWEST_CASES = 10  # no more than drift needs, or a rediscovery would get in first
_SHORTEST = 5 * SECOND
_UNUSUAL_WAIT, _LEAST_FACTOR = 1.28, 1.5  # standard deviations of the logarithm: one wait in ten
_MOST_OF_A_KIND = 16  # signals at one step
_MEMORY = 20_000
# The signals that a kind of visit concerns. Following a step's links anew for each visit would take most of the time.
# One is out of date once a signal has been added, and those are counted in the first route's key.
_ROUTE = np.dtype([("key", "i8"), ("added", "i8"), ("count", "i4"), ("signals", "i4", 2 * _MOST_OF_A_KIND + 3)])
_ROUTES = 510


def scan(tables: Tables, rows: Records, start: int) -> tuple[int, int, int]:
    """Takes rows until one brings news. Returns the next row to take, the news and its signal."""
    return _scan(tables, rows, start, np.zeros(_ROUTES, _ROUTE))


@lean_kernel
def _scan(tables: Tables, rows: Records, start: int, routes: Records) -> tuple[int, int, int]:
    counters = tables.counters[0]
    for at in range(start, len(rows)):
        row = rows[at]
        if row["kind"] != DEVIATED_PAST:
            counters["now"] = row["time"]
        is_silence = row["name"] == NONE or (row["kind"] == DEVIATED and row["wait"] > 0)
        if is_silence:
            # Only some cases are ever abandoned, but once the input stops they are all that is heard of.
            counters["silences"] += 1
            share = 0.02 if counters["silences"] > _FEWEST_CASES // 2 else 0.5
            if counters["moved_at"] < row["time"] - row["wait"] * share * SECOND:
                continue  # nothing else has moved either
        if row["kind"] != VISITED:
            news, source = _deviation(tables, routes, row)
        else:
            if row["name"] != NONE:
                counters["moved_at"], counters["silences"] = row["time"], 0
                if not counters["tick"] - 3600 * SECOND < row["time"] < counters["tick"] + SECOND:
                    before, counters["tick"] = counters["tick"], row["time"]
                    news, source = tick(tables, before if before < row["time"] else row["time"] - 1, row["time"])
                    if news != NOTHING:
                        return at, news, source
            news, source = _visit(tables, routes, row)
        if news != NOTHING:
            return at + 1, news, source
    return len(rows), NOTHING, NONE


@small
def _visit(tables: Tables, routes: Records, row: Record) -> tuple[int, int]:
    """Returns the first news. Any other comes again with a later row."""
    step, name = tables.names[row["step"]], wide(row["name"])
    if step["visits"] == 0:
        step["born"] = row["time"]
    step["latest"] = row["time"]
    if row["step"] == 0:
        count_arrival(tables, name, row["time"])
    key = wide(row["step"]) << 32 | (name + 2) << 1 | row["resumed"]
    route = routes[1 + key % (_ROUTES - 1)]
    if route["key"] != key or route["added"] != routes[0]["key"]:
        route["key"], route["added"] = key, routes[0]["key"]
        _find_route(tables, routes, row, route)
    if row["step"] != 0:
        if name != NONE and not step["troubled"]:
            step["waits"][min(wide(math.log2(max(row["wait"], 1.0))), OCTAVES - 1)] += 1
        if row["resumed"] and not step["troubled"]:
            return NOTHING, NONE  # a case that comes back to life, as some always do
    news, source, logarithm = NOTHING, NONE, math.log(row["wait"] + JITTER)
    for place in range(route["count"]):
        at = route["signals"][place]
        signal = tables.signals[at]
        kind = signal["kind"]
        hit = kind != DEVIATION and signal["name"] == name
        busy = signal["run_hits"] + signal["run_trials"] + signal["peak"] + signal["state"]
        if busy == 0 and not hit and signal["trials"] <= _MEMORY:
            signal["trials"] += not step["troubled"]  # all that its trial would come to
            continue
        if kind >= SLOWER:
            if signal["run_hits"] == 0:
                _set_limit(signal)
            hit = logarithm > signal["limit"] if kind == SLOWER else logarithm < signal["limit"]
            signal["run_sum"] += logarithm
            signal["run_squares"] += logarithm * logarithm
        elif kind == WAITING and hit:
            signal["limit"] = min(signal["limit"], logarithm) if signal["run_hits"] else logarithm
        signal["run_trials"] += 1
        found = _trial(tables, signal, step, hit, row["time"])
        if news == NOTHING and found != NOTHING:
            news, source = found, wide(at)
    if not step["troubled"]:
        kept = 0.5 if step["visits"] > _MEMORY else 1.0
        step["visits"], step["squares"] = kept * step["visits"] + 1, kept * step["squares"] + row["wait"] ** 2
    return news, source


@part
def _find_route(tables: Tables, routes: Records, row: Record, route: Record) -> None:
    if row["step"] != 0:
        _prepare(tables, routes, row["step"], row["name"])
    route["count"], at = 0, tables.names[row["step"]]["first"]
    while at != NONE:
        kind, name = tables.signals[at]["kind"], tables.signals[at]["name"]
        # A visit that ends a pile-up has counted for waiting already.
        if name == row["name"] if kind >= SLOWER else row["name"] != NONE if kind == OUTCOME else not row["resumed"]:
            route["signals"][route["count"]] = at
            route["count"] += 1
        at = tables.signals[at]["link"]


@small
def _prepare(tables: Tables, routes: Records, step: int, name: int) -> None:
    """Gives a step the signals that a visit with this outcome needs, and notes whether it is troubled."""
    known, troubled, at = 0, False, tables.names[step]["first"]
    while at != NONE:
        signal = tables.signals[at]
        if signal["kind"] != DEVIATION:
            troubled |= signal["state"] == ALARMED
            known |= (signal["name"] == name or signal["kind"] == WAITING) << signal["kind"]
        at = signal["link"]
    tables.names[step]["troubled"] = troubled
    for kind in range(WAITING, 1 + (WAITING if name == NONE else OUTCOME if name == 0 else FASTER)):
        if not known >> kind & 1:
            _add(tables, routes, kind, step, wide(NONE) if kind == WAITING else name)


@small
def _deviation(tables: Tables, routes: Records, row: Record) -> tuple[int, int]:
    """Its visit comes apart, and counts against it."""
    at = wide(tables.names[row["step"]]["first"])
    while at != NONE and (tables.signals[at]["kind"] != DEVIATION or tables.signals[at]["name"] != row["name"]):
        at = wide(tables.signals[at]["link"])
    if at == NONE:
        at = _add(tables, routes, wide(DEVIATION), wide(row["step"]), wide(row["name"]))
    if at == NONE:
        return NOTHING, NONE
    signal = tables.signals[at]
    signal["limit"] = row["wait"]
    if row["kind"] == DEVIATED_PAST:
        signal["hits"] += signal["state"] == CALM
        return NOTHING, NONE
    if signal["run_hits"]:
        signal["level"] -= signal["miss"]
    news = _trial(tables, signal, tables.names[row["step"]], row["kind"] != VISITED, row["time"])
    if row["kind"] == CLAIMED and signal["state"] == CALM:
        if signal["run_hits"] == 0:
            signal["began"], signal["run_hits"] = row["time"], 1
        signal["level"], signal["latest"] = threshold_of(tables, signal), row["time"]
        news = ALARM
    return news, at


@small
def _trial(tables: Tables, signal: Record, step: Record, hit: bool, time: int) -> int:
    reached = False
    if hit or signal["run_hits"] > 0:
        if hit and (signal["run_hits"] == 0 or signal["state"] == ALARMED):
            _set_weights(signal, time)
        signal["run_hits"] += hit
        reached = weigh(tables, signal, signal["hit"] if hit else signal["miss"], time)
        if reached:
            signal["cases"] = signal["run_hits"]
    if signal["state"] == ALARMED:
        return news_of_alarmed(signal, time)
    trusted = signal["kind"] == DEVIATION and tables.counters[0]["trusts_model"] != 0
    if signal["trials"] < _BASELINE_TRIALS and not trusted:
        signal["level"] = signal["peak"] = 0
    # A run that outgrows its baseline says more of what is usual than that does.
    if (
        signal["level"] > 0
        and time - signal["began"] < LONGEST_RUN
        and (trusted or signal["run_trials"] < signal["trials"])
    ):
        if not reached:
            return NOTHING
        patience = 3 * math.sqrt(step["squares"] / max(step["visits"], 1.0)) * SECOND
        if trusted or _is_ready(tables, signal, step, patience):
            # For as long as the step takes, the quick outcomes of a change are over-counted.
            # And when a timeout gets shorter, a long stretch of cases runs into it at once.
            limit = math.exp(signal["limit"]) if signal["kind"] == WAITING else signal["limit"]
            lasted = time - signal["began"] >= max(
                _SHORTEST, patience if signal["kind"] >= OUTCOME else limit * SECOND / 2
            )
            return ALARM if lasted and signal["run_hits"] >= _FEWEST_CASES else NOTHING
    if step["troubled"]:
        clear_run(signal)
    else:
        end_run(tables, signal)
    return NOTHING


@small
def _is_ready(tables: Tables, signal: Record, step: Record, patience: float) -> bool:
    if signal["kind"] == WAITING and 2 * signal["hits"] > signal["trials"]:
        return False  # where most cases end, more of them ending there is no wait
    timeless = signal["kind"] == DEVIATION and signal["limit"] == 0
    aged = timeless or signal["began"] - step["born"] >= _BASELINE_WAITS * patience
    return bool(aged and signal["trials"] >= _PROBATION_TRIALS and tables.names[0]["visits"] >= EARNED_CASES)


@small
def _set_limit(signal: Record) -> None:
    """The wait past which about one in ten of the baseline's lie, on the signal's side."""
    trials = max(signal["trials"], 1.0)
    mean = signal["sum"] / trials
    reach = _UNUSUAL_WAIT * math.sqrt(max(signal["squares"] / trials - mean * mean, 0.0))
    signal["limit"] = mean + max(reach, math.log(_LEAST_FACTOR)) * (1 if signal["kind"] == SLOWER else -1)


@small
def _set_weights(signal: Record, time: int) -> None:
    trials, observed = max(signal["trials"], 1.0), 0.0
    if signal["state"] == ALARMED:
        observed = signal["run_hits"] / max(signal["run_trials"], signal["run_hits"])
    else:
        signal["began"] = time
    # The usual share is known only so well, and the doubt goes against an alarm.
    usual = min(signal["hits"] / trials, 1.0)
    usual += 2 * math.sqrt(usual * (1 - usual) / trials) + (1 / trials if signal["trials"] else 0.0)
    signal["hit"], signal["miss"] = compiled_weights(usual, observed)


@small
def _add(tables: Tables, routes: Records, kind: int, step: int, name: int) -> int:
    """At a crowded step it takes the place of the least telling signal of its kind. Returns NONE without room."""
    counters, weakest, count, at = tables.counters[0], wide(NONE), 0, wide(tables.names[step]["first"])
    least = math.inf
    routes[0]["key"] += 1
    while at != NONE:
        signal = tables.signals[at]
        count += signal["kind"] == kind
        weight = (signal["trials"] if kind >= SLOWER else signal["hits"]) + 100 * signal["level"]
        if signal["kind"] == kind and signal["state"] == CALM and weight < least:
            weakest, least = at, weight
        at = wide(signal["link"])
    if count < _MOST_OF_A_KIND and counters["signals"] < len(tables.signals):
        weakest = counters["signals"]
        counters["signals"] += 1
        tables.signals[weakest]["link"], tables.names[step]["first"] = tables.names[step]["first"], weakest
    if weakest != NONE:
        new_signal(tables, weakest, kind, step, name)
        if kind < SLOWER:
            tables.signals[weakest]["trials"] = tables.names[step]["visits"]
    return weakest
