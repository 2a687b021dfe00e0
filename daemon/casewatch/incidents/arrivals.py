"""Tests each process's arrivals against its daily and weekly pattern.

What is usual for a quarter of an hour comes from the same weekday of the last three weeks. In the first week it comes
from days of the same kind and from the last few minutes together, and only an abrupt change counts.
"""

import math

from casewatch.arrays import Record, Singles
from casewatch.incidents.signals import (
    ALARM,
    ALARMED,
    EARNED_CASES,
    FEWER,
    MORE,
    NONE,
    NOTHING,
    SECOND,
    Tables,
    clear_run,
    end_run,
    new_signal,
    news_of_alarmed,
    weigh,
)
from casewatch.kernels import small, wide

_SLOT_SECONDS = 900
_SLOT, _DAY, _WEEK = _SLOT_SECONDS * SECOND, 96, 7 * 96
SLOTS = 3 * _WEEK + 2
_FEWEST_ARRIVALS = 100  # for a pattern of its own
_FALL, _JUMP = 0.5, 2.5  # the factors that the tests are tuned to
_CLEAR_FALL, _CLEAR_JUMP = 0.65, 1.8
_SHORTEST, _ABRUPT = 45 * SECOND, 300 * SECOND
_SILENT_ARRIVALS, _SILENT_SECONDS = 20, 5.0
_DAYTIME = 2 * 3600 * SECOND  # a stream this old may well come to the end of its day or night


@small
def count_arrival(tables: Tables, name: int, time: int) -> None:
    counters = tables.counters[0]
    for at in range(counters["patterns"]):
        if tables.signals[tables.patterns[at]["fewer"]]["name"] == name:
            tables.patterns[at]["arrived"] += 1
            return
    tables.names[name]["arrivals"] += 1
    at, first = counters["patterns"], counters["signals"]
    if (
        tables.names[name]["arrivals"] >= _FEWEST_ARRIVALS
        and at < len(tables.patterns)
        and first + 2 <= len(tables.signals)
    ):
        pattern = tables.patterns[at]
        pattern["fewer"], pattern["more"] = first, first + 1
        for kind in (FEWER, MORE):
            new_signal(tables, first + kind - FEWER, wide(kind), wide(0), name)
            tables.signals[first + kind - FEWER]["pattern"] = at
        pattern["born"], pattern["slot"], pattern["spoiled"] = time, (time + counters["zone"]) // _SLOT, 1
        counters["patterns"] += 1
        counters["signals"] += 2


@small
def tick(tables: Tables, before: int, time: int) -> tuple[int, int]:
    """Weighs the arrivals between two moments. Returns the first news and its signal; any other comes again."""
    news, source = NOTHING, NONE
    for at in range(tables.counters[0]["patterns"]):
        pattern, seconds = tables.patterns[at], (time - before) / SECOND
        fewer, more = tables.signals[pattern["fewer"]], tables.signals[pattern["more"]]
        low, high, days = _usual(tables.slots[at], pattern)
        # A silence of the whole input has an alert of its own, and may be only the end of a file.
        silent = seconds > _SLOT_SECONDS or (seconds > _SILENT_SECONDS and low * seconds > _SILENT_ARRIVALS)
        partial = tables.counters[0]["partial"] != 0
        for index in (pattern["fewer"], pattern["more"]):
            signal = tables.signals[index]
            expected = 0.0 if partial else seconds * (high if signal["kind"] == MORE else 0.0 if silent else low)
            found = _test(tables, signal, pattern, expected, before, time, days)
            if news == NOTHING and found != NOTHING:
                news, source = found, wide(index)
        if partial or fewer["state"] == ALARMED or more["state"] == ALARMED:
            pattern["spoiled"] = 1
        elif not (silent and seconds < _SLOT_SECONDS) and max(fewer["level"], more["level"]) < 5:
            memory = min(max(600 * pattern["recent_seconds"] / max(pattern["recent"], 1.0), 120.0), 600.0)
            kept = math.exp(-seconds / memory)
            pattern["recent"] = kept * pattern["recent"] + pattern["arrived"]
            pattern["recent_seconds"] = kept * pattern["recent_seconds"] + memory * (1 - kept)
        pattern["in_slot"] += pattern["arrived"]
        pattern["arrived"] = 0
        _turn(tables.slots[at], pattern, (time + tables.counters[0]["zone"]) // _SLOT)
    return news, source


@small
def _test(tables: Tables, signal: Record, pattern: Record, expected: float, before: int, time: int, days: int) -> int:
    """`days` is how long ago the time of day was last seen on such a day, or 0."""
    falling = signal["kind"] == FEWER
    factor, arrived = _FALL if falling else _JUMP, pattern["arrived"] if expected > 0 else 0.0
    if signal["run_trials"] == 0:
        signal["began"] = before
    signal["run_hits"] += arrived
    signal["run_trials"] += expected
    reached = weigh(tables, signal, arrived * math.log(factor) + (1 - factor) * expected, time)
    if reached:
        signal["cases"] = abs(signal["run_hits"] - signal["run_trials"])
    if signal["state"] == ALARMED:
        return news_of_alarmed(signal, time)
    if signal["level"] == 0:
        end_run(tables, signal)
        return NOTHING
    lasted, ratio = time - signal["began"], signal["run_hits"] / signal["run_trials"]
    is_due = reached and lasted >= _SHORTEST
    clear = ratio <= _CLEAR_FALL if falling else ratio >= _CLEAR_JUMP
    young = tables.names[0]["visits"] < EARNED_CASES
    if is_due and clear and not young and not (days == 0 and _scheduled(tables, signal, pattern, time)):
        return ALARM
    if days < 7 and (is_due or lasted > _ABRUPT):  # taken for the day's rhythm
        pattern["recent"], pattern["recent_seconds"] = signal["run_hits"], lasted / SECOND
        clear_run(signal)
    return NOTHING


@small
def _scheduled(tables: Tables, signal: Record, pattern: Record, time: int) -> bool:
    """The first evening or weekend looks like any fall, but for beginning on the hour or the half hour."""
    past = (signal["began"] + tables.counters[0]["zone"]) % (2 * _SLOT)
    near: bool = min(past, 2 * _SLOT - past) <= (time - signal["began"]) // 2
    return near and time - pattern["born"] > _DAYTIME


@small
def _usual(slots: Singles, pattern: Record) -> tuple[float, float, int]:
    """The lowest and the highest usual rate, and the days since the nearest day that they come from."""
    slot, fewest, most, days = pattern["slot"], math.inf, 0.0, 0
    weekend = (slot // _DAY + 3) % 7 >= 5
    for back in (21, 14, 7, 6, 5, 4, 3, 2, 1):
        then = slot - back * _DAY
        if back < 7 and (days >= 7 or ((then // _DAY + 3) % 7 >= 5) != weekend):
            continue
        earlier, same, later = slots[(then - 1) % SLOTS], slots[then % SLOTS], slots[(then + 1) % SLOTS]
        if min(earlier, same, later) >= 0:
            fewest, most, days = min(fewest, earlier, same, later), max(most, earlier, same, later), back
    low, high = _spread(fewest, -1.0) / _SLOT_SECONDS, _spread(most, 1.0) / _SLOT_SECONDS
    if days >= 7:
        return low, high, days
    seconds = max(pattern["recent_seconds"], 1e-3)
    return (
        min(_spread(pattern["recent"], -1.0) / seconds, low if days else math.inf),
        max(_spread(pattern["recent"], 1.0) / seconds, high),
        days,
    )


@small
def _spread(count: float, side: float) -> float:
    """A standard error to one side of a count."""
    return max(count + side * (1 + math.sqrt(count)), 0.0)


@small
def _turn(slots: Singles, pattern: Record, now: int) -> None:
    if now > pattern["slot"]:
        slots[pattern["slot"] % SLOTS] = NONE if pattern["spoiled"] else pattern["in_slot"]
        for passed in range(max(pattern["slot"] + 1, now - SLOTS), now):
            slots[passed % SLOTS] = 0
        pattern["slot"], pattern["in_slot"], pattern["spoiled"] = now, 0, 0
