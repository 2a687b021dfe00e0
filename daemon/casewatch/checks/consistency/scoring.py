"""Behavioural and attribute consistency (BCD, ACD), as docs/method.md defines them.

An event's term in BCD is settled once K more have come. A slot holds the sum of the settled terms and the attribute
cost, in 12 bytes, and the few unsettled terms are worked out from the case's last K activities.
"""

from typing import NamedTuple

import numpy as np
from numpy import ascontiguousarray as _packed

from casewatch.arrays import Bools, Codes, Flags, Floats, Ints, Singles, grown
from casewatch.cases.traces import MISSING_START, Steps, Traces
from casewatch.cases.vocabulary import MISSING
from casewatch.checks.consistency.neighbourhoods import Neighbourhoods
from casewatch.checks.consistency.profile import FIRST_VALUE, Profile
from casewatch.checks.timing.calendar import off_day, off_hours, week_minutes
from casewatch.events.hashing import KeyTable, find, table_of
from casewatch.kernels import AHEAD, lean_kernel, prefetch, small, wide
from casewatch.settings import Settings


class _Behaviour(NamedTuple):
    seen: KeyTable
    matches: Floats  # for each of `seen`, its weight over its neighbourhood's norm
    sets: Codes
    members: Flags
    units: Floats  # the same for a neighbour that the training cases lacked
    alone: Bools  # [missing start, activity]: a case of just this step is consistent


class _Attributes(NamedTuple):
    fields: Codes
    prices: Floats  # the time of an event is one more attribute, and comes last
    free: Bools
    optional: Bools  # what `allowed` says of MISSING, which most cells of a wide log are
    ranges: Floats
    allowed: KeyTable
    days: Flags
    hours: Flags


class _Cases(NamedTuple):
    slots: Codes
    positions: Codes
    missing_start: Bools
    settled: Floats
    costs: Singles


class _Events(NamedTuple):
    """The strides let steps and whole cases share one kernel."""

    activities: Codes
    values: Codes
    numbers: Floats
    minutes: Ints
    stride: int  # of `activities`
    back: int  # the direction in which earlier activities lie
    value_stride: int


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
        matches = (1 + neighbourhoods.counts) * units[pairs // max(size, 1), order]
        alone = np.stack((neighbourhoods.starts, neighbourhoods.known))
        seen = table_of(neighbourhoods.seen)
        self._behaviour = _Behaviour(seen, matches, neighbourhoods.sets, neighbourhoods.members, units, alone)

        prices = np.full(len(profile.fields) + 1, 1 / (len(profile.fields) + 1))
        if profile.user >= 0:
            prices[:] = (1 - settings.scoring.alpha) / len(profile.fields)
            prices[profile.user] = settings.scoring.alpha
        self._attributes = _attributes_of(profile, prices)

    def follow(self, steps: Steps, wanted: Ints) -> tuple[Floats, Floats]:
        """Takes in every step, and gives the BCD and ACD of a case so far at each of the ascending `wanted` ones."""
        slots = int(steps.slots.max(initial=-1)) + 1
        self._settled, self._costs = grown(self._settled, slots), grown(self._costs, slots)
        values = steps.values.reshape(2 * len(steps), steps.values.shape[2])
        minutes, strides = week_minutes(steps.times[:, 0], self._zone), (steps.activities.shape[1], 1, 2)
        known = _packed(steps.slots), _packed(steps.positions), _packed(steps.missing_start)
        cases = _Cases(*known, self._settled, self._costs)
        events = _events(steps.activities.ravel(), values, steps.numbers, minutes, strides)
        return _advance(cases, events, wanted, self._behaviour, self._attributes)

    def measure(self, traces: Traces) -> tuple[Floats, Floats]:
        """The BCD and ACD of each whole case. It keeps no state."""
        slots = np.repeat(np.arange(len(traces), dtype=np.int32), traces.lengths)
        positions = (np.arange(len(slots)) - traces.offsets[slots]).astype(np.int32)
        missing_start = (traces.flags & MISSING_START != 0)[slots]
        cases = _Cases(slots, positions, missing_start, np.zeros(len(traces)), np.zeros(len(traces), np.float32))
        minutes = week_minutes(traces.times, self._zone)
        events = _events(traces.activities, traces.values, traces.numbers, minutes, (1, -1, 1))
        return _advance(cases, events, traces.offsets[1:] - 1, self._behaviour, self._attributes)


class Mismatches:
    """Finds the attributes that cost ACD, in some cells of the profile."""

    def __init__(self, profile: Profile, cells: Bools) -> None:
        self._attributes, self._cells = _attributes_of(profile, np.zeros(0)), cells

    def among(self, activities: Codes, values: Codes, numbers: Floats) -> tuple[Ints, Ints]:
        """Their events, ascending, and their columns."""
        found = np.zeros((len(activities) * bool(self._cells.any()), self._cells.shape[1]), np.bool_)
        if found.size:
            _mismatches(_packed(activities), _packed(values), _packed(numbers), self._attributes, self._cells, found)
        return np.divmod(np.flatnonzero(found), max(found.shape[1], 1))


def _attributes_of(profile: Profile, prices: Floats) -> _Attributes:
    days, hours = profile.calendar.days, profile.calendar.minutes
    optional = np.zeros(profile.free.shape, np.bool_)
    optional.flat[profile.allowed[profile.allowed & 0xFFFF_FFFF == MISSING + FIRST_VALUE] >> 32] = True
    return _Attributes(
        profile.fields, prices, profile.free, optional, profile.ranges, table_of(profile.allowed), days, hours
    )


def _events(activities: Codes, values: Codes, numbers: Floats, minutes: Ints, strides: tuple[int, int, int]) -> _Events:
    """In one memory layout, so that the kernel is compiled once."""
    return _Events(_packed(activities), _packed(values), _packed(numbers), _packed(minutes), *strides)


@small
def _is_allowed(attributes: _Attributes, activity: int, column: int, value: int, number: float) -> bool:
    if value == MISSING:
        return bool(attributes.optional[activity, column])
    if attributes.ranges[activity, column, 0] <= number <= attributes.ranges[activity, column, 1]:
        return True
    if attributes.free[activity, column]:
        return True
    cell = wide(activity) * len(attributes.fields) + column
    return find(attributes.allowed, cell << 32 | (value + FIRST_VALUE)) >= 0


@lean_kernel
def _mismatches(
    activities: Codes, values: Codes, numbers: Floats, attributes: _Attributes, cells: Bools, found: Bools
) -> None:
    for event, activity in enumerate(activities):
        for column, field in enumerate(attributes.fields):
            if activity < len(cells) and cells[activity, column]:
                value, number = values[event, field], numbers[event, field]
                found[event, column] = not _is_allowed(attributes, activity, column, value, number)


def _advance(
    cases: _Cases, events: _Events, wanted: Ints, behaviour: _Behaviour, attributes: _Attributes
) -> tuple[Floats, Floats]:
    bcd, acd = np.empty(len(wanted)), np.empty(len(wanted))
    _take_in(cases, events, wanted, behaviour, attributes, bcd, acd)
    return bcd, acd


@lean_kernel
def _take_in(
    cases: _Cases,
    events: _Events,
    wanted: Ints,
    behaviour: _Behaviour,
    attributes: _Attributes,
    bcd: Floats,
    acd: Floats,
) -> None:
    """Every event, and give BCD and ACD after the `wanted` ones."""
    slots, settled, costs, activities, back = cases.slots, cases.settled, cases.costs, events.activities, events.back
    size, orders = behaviour.sets.shape
    given = 0
    for event in range(len(slots)):
        soon = slots[min(event + AHEAD, len(slots) - 1)]
        prefetch(settled, soon)
        prefetch(costs, soon)
        slot, position, here = slots[event], cases.positions[event], event * events.stride
        activity = activities[here]
        if position == 0:
            settled[slot] = costs[slot] = 0

        if activity < len(attributes.days):
            cost, minute = 0.0, events.minutes[event]
            for column, field in enumerate(attributes.fields):
                value, number = events.values[event * events.value_stride, field], events.numbers[event, field]
                if not _is_allowed(attributes, activity, column, value, number):
                    cost += attributes.prices[column]
            if off_day(attributes.days, activity, minute) or off_hours(attributes.hours, activity, minute):
                cost += attributes.prices[-1]
            costs[slot] += cost

        reading = given < len(wanted) and wanted[given] == event
        unsettled = 0.0
        for reach in range(1 if reading else orders, min(position, orders) + 1):
            origin, term = activities[here + back * reach], 0.0
            for order in range(reach if origin < size else 0):
                neighbour = activities[here + back * (reach - 1 - order)]
                if neighbour < size:
                    pair = find(behaviour.seen, (origin * size + neighbour) * orders + order)
                    if pair >= 0:
                        term += (reach - order) * behaviour.matches[pair]
                    elif behaviour.members[behaviour.sets[origin, order], neighbour >> 3] >> (neighbour & 7) & 1:
                        term += (reach - order) * behaviour.units[origin, order]
            term *= 2 / (reach * (reach + 1))
            if reach == orders:
                settled[slot] += term
            else:
                unsettled += term
        if reading:
            if position:
                bcd[given] = min((settled[slot] + unsettled) / position, 1.0)
            else:
                bcd[given] = activity < size and behaviour.alone[int(cases.missing_start[event]), activity]
            acd[given] = max(1 - costs[slot] / (position + 1), 0.0)
            given += 1
