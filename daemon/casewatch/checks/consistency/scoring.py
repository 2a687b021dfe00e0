"""Behavioural, attribute and integrated consistency (BCD, ACD, ICD), as docs/method.md defines them.

An event's term in BCD is settled once K more have come. A slot holds the sum of the settled terms and the attribute
cost, in 12 bytes, and the few unsettled terms are worked out from the case's last K activities.
"""

from typing import Any

import numpy as np

from casewatch.arrays import Bools, Codes, Floats, Ints, Singles, grown
from casewatch.cases.traces import MISSING_START, Steps, Traces
from casewatch.cases.vocabulary import MISSING
from casewatch.checks.consistency.neighbourhoods import Neighbourhoods
from casewatch.checks.consistency.profile import FIRST_VALUE, Profile
from casewatch.checks.timing.calendar import off_day, off_hours, week_minutes
from casewatch.kernels import AHEAD, inline, kernel, prefetch
from casewatch.settings import Settings

_EMPTY = -1
_SCRAMBLE = 0x9E3779B97F4A7C15 - 2**64


class Consistency:
    """One instance serves one partition under one model, whose K it uses."""

    def __init__(self, neighbourhoods: Neighbourhoods, profile: Profile, settings: Settings) -> None:
        size, orders = neighbourhoods.sets.shape
        self.depth = orders + 1
        self._zone = settings.timezone
        self._settled: Floats = np.zeros(0)
        self._costs: Singles = np.zeros(0, np.float32)

        units = 1 / np.maximum(neighbourhoods.norms, 1)
        pairs, order = np.divmod(neighbourhoods.seen, orders)
        seen, places = _hashed(neighbourhoods.seen)
        matches = np.zeros(len(seen))
        matches[places] = (1 + neighbourhoods.counts) * units[pairs // max(size, 1), order]
        self._behaviour = (seen, matches, neighbourhoods.sets, neighbourhoods.members, units)
        self._alone = np.stack((neighbourhoods.starts, neighbourhoods.known))

        # The time of an event is one more attribute, and comes last.
        prices = np.full(len(profile.fields) + 1, 1 / (len(profile.fields) + 1))
        if profile.user >= 0:
            prices[:] = (1 - settings.scoring.alpha) / len(profile.fields)
            prices[profile.user] = settings.scoring.alpha
        calendar = profile.calendar
        self._attributes = (profile.fields, prices, profile.free, profile.ranges, _hashed(profile.allowed)[0])
        self._calendar = (calendar.days, calendar.minutes)

    def follow(self, steps: Steps, wanted: Ints) -> tuple[Floats, Floats]:
        """Takes in every step, and gives the BCD and ACD of a case so far at each of the ascending `wanted` ones."""
        slots = int(steps.slots.max(initial=-1)) + 1
        self._settled, self._costs = grown(self._settled, slots), grown(self._costs, slots)
        values = steps.values.reshape(2 * len(steps), steps.values.shape[2])
        layout = (steps.activities.shape[1], 1, 2)
        cases = (steps.slots, steps.positions, steps.missing_start, self._settled, self._costs)
        return self._score(cases, steps.activities.ravel(), values, steps.numbers, steps.times[:, 0], layout, wanted)

    def measure(self, traces: Traces) -> tuple[Floats, Floats]:
        """The BCD and ACD of each whole case. It keeps no state."""
        slots = np.repeat(np.arange(len(traces), dtype=np.int32), traces.lengths)
        positions = (np.arange(len(slots)) - traces.offsets[slots]).astype(np.int32)
        missing_start = (traces.flags & MISSING_START != 0)[slots]
        cases = (slots, positions, missing_start, np.zeros(len(traces)), np.zeros(len(traces), np.float32))
        lasts = traces.offsets[1:] - 1
        return self._score(cases, traces.activities, traces.values, traces.numbers, traces.times, (1, -1, 1), lasts)

    def _score(
        self,
        cases: tuple[Codes, Codes, Bools, Floats, Singles],
        activities: Codes,
        values: Codes,
        numbers: Floats,
        times: Ints,
        layout: tuple[int, int, int],
        wanted: Ints,
    ) -> tuple[Floats, Floats]:
        # One memory layout, so that the kernel is compiled once.
        events = tuple(map(np.ascontiguousarray, (activities, values, numbers, week_minutes(times, self._zone))))
        tables = (self._behaviour, self._alone, self._attributes, self._calendar)
        return _advance(tuple(map(np.ascontiguousarray, cases)), events, layout, wanted, tables)


def _hashed(keys: Ints) -> tuple[Ints, Ints]:
    """An open-addressing table of the keys, at most a quarter full, and where each went."""
    table = np.full(1 << (4 * len(keys)).bit_length(), _EMPTY, np.int64)
    places = (keys * _SCRAMBLE >> 32) & (len(table) - 1)
    waiting = np.arange(len(keys))
    while len(waiting):
        vacant = waiting[table[places[waiting]] == _EMPTY]
        table[places[vacant]] = keys[vacant]
        waiting = waiting[table[places[waiting]] != keys[waiting]]
        places[waiting] = (places[waiting] + 1) & (len(table) - 1)
    return table, places


@inline
def _place(table: Ints, key: int) -> int:
    """Where the key is, or else an empty place."""
    place = (key * _SCRAMBLE >> 32) & (len(table) - 1)
    while table[place] != key and table[place] != _EMPTY:
        place = (place + 1) & (len(table) - 1)
    return place


@kernel
def _advance(cases: Any, events: Any, layout: tuple[int, int, int], wanted: Ints, tables: Any) -> tuple[Floats, Floats]:
    """Take in every event, and give BCD and ACD after the `wanted` ones.

    `layout` lets steps and whole cases share the code: the stride of `activities`, the direction in which earlier
    activities lie, and the stride of `values`.
    """
    slots, positions, missing_start, settled, costs = cases
    activities, values, numbers, minutes = events
    stride, back, value_stride = layout
    (seen, matches, sets, members, units), alone, (fields, prices, free, ranges, allowed), calendar = tables
    days, hours = calendar
    size, orders = sets.shape
    bcd, acd = np.empty(len(wanted)), np.empty(len(wanted))
    given = 0
    for event in range(len(slots)):
        soon = slots[min(event + AHEAD, len(slots) - 1)]
        prefetch(settled, soon)
        prefetch(costs, soon)
        slot, position, here = slots[event], positions[event], event * stride
        activity = activities[here]
        if position == 0:
            settled[slot] = costs[slot] = 0

        if activity < len(days):
            cost = 0.0
            for column in range(len(fields)):
                number, value = numbers[event, fields[column]], values[event * value_stride, fields[column]]
                if ranges[activity, column, 0] <= number <= ranges[activity, column, 1]:
                    continue
                if free[activity, column] and value != MISSING:
                    continue
                key = (activity * len(fields) + column) << 32 | (value + FIRST_VALUE)
                if allowed[_place(allowed, key)] != key:
                    cost += prices[column]
            if off_day(days, activity, minutes[event]) or off_hours(hours, activity, minutes[event]):
                cost += prices[-1]
            costs[slot] += cost

        reading = given < len(wanted) and wanted[given] == event
        unsettled = 0.0
        for reach in range(1 if reading else orders, min(position, orders) + 1):
            origin, term = activities[here + back * reach], 0.0
            for order in range(reach if origin < size else 0):
                neighbour = activities[here + back * (reach - 1 - order)]
                if neighbour < size:
                    key = (origin * size + neighbour) * orders + order
                    place = _place(seen, key)
                    if seen[place] == key:
                        term += (reach - order) * matches[place]
                    elif members[sets[origin, order], neighbour >> 3] >> (neighbour & 7) & 1:
                        term += (reach - order) * units[origin, order]
            term *= 2 / (reach * (reach + 1))
            if reach == orders:
                settled[slot] += term
            else:
                unsettled += term
        if reading:
            if position:
                bcd[given] = min((settled[slot] + unsettled) / position, 1.0)
            else:
                bcd[given] = activity < size and alone[int(missing_start[event]), activity]
            acd[given] = max(1 - costs[slot] / (position + 1), 0.0)
            given += 1
    return bcd, acd
