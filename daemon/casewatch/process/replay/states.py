"""The states that cases have reached, numbered as they come, with a cache of the moves between them.

A state is the set of markings that a case can be in. A move that is in the cache costs one look-up, and any other a
bounded search. Memory follows the states that cases are in now, and not all that there could be.
"""

from typing import NamedTuple

import numpy as np

from casewatch.arrays import Codes, Flags, Ints
from casewatch.cases.traces import events_of
from casewatch.kernels import lean_kernel, part, small
from casewatch.process.net import PetriNet
from casewatch.process.replay.firing import Closure, NetTables, closure_for, fire, first_marking, needed, tables_of

OFF, START, ANYWHERE = -1, 0, 1  # states. A case that may be anywhere is blamed only for what fits nowhere
FOREIGN, PASSED_OVER = -1, -2  # columns
RESTART, RESTART_ANYWHERE, PROBE = 1, 2, 3  # what an event may ask for. A probe leaves its slot as it was

_MOST_MARKINGS = 512  # of one search. Past that, the case may be anywhere
_CACHED = 1 << 15
_SPARE_TOKENS = 1 << 18
_FULL, _SEPARATOR = -2, -1


class _Store(NamedTuple):
    tokens: Codes  # each marking's places, once for each token, and a separator
    offsets: Ints  # by state: where its markings begin
    size: Ints  # the number of states, in its one entry
    recent: Codes  # by hash: a state. One that has been displaced gets a second number, which is harmless
    moves: Ints  # by hash: a state and column as one key, and the next state


class _Search(NamedTuple):
    rows: Flags  # markings
    keys: Ints
    arrived: Flags  # the goal has fired
    closure: Closure
    patience: int


class States:
    def __init__(self, net: PetriNet, patience: int = _MOST_MARKINGS + 1) -> None:
        """Once a search has found a way for a step, it looks at no more than `patience` markings for others."""
        self._net = tables_of(net)
        firsts = [first_marking(net, missing_start) for missing_start in (False, True)]
        first, anywhere = ([*np.repeat(np.arange(len(row)), row), _SEPARATOR] for row in firsts)
        self._renew(np.array(first + anywhere, np.int32), np.cumsum([0, len(first), len(anywhere)]))
        size = _MOST_MARKINGS + 2
        rows = np.zeros((size, 2 * net.places), np.uint8)
        keys, arrived = np.zeros(size, np.int64), np.zeros(size, np.uint8)
        self._search = _Search(rows, keys, arrived, closure_for(self._net), patience)

    def advance(self, states: Codes, slots: Codes, columns: Codes, modes: Flags | None = None) -> Codes:
        """Move `states[slot]` on by each column in turn.

        The result is 0 on the net, 1 at the step that leaves it and 2 after that. Numbers of states are good only
        in `states`, which this may renumber, and only until it is called with other ones.
        """
        modes = np.zeros(len(slots), np.uint8) if modes is None else modes
        events = _Events(np.ascontiguousarray(slots), np.ascontiguousarray(columns), modes, np.zeros_like(slots))
        done = 0
        while (done := _advance(self._net, self._store, self._search, states, events, done)) < len(slots):
            live = np.unique(np.append(states[states != OFF], (START, ANYWHERE)))
            offsets, kept = events_of(self._store.offsets, live)
            states[states != OFF] = live.searchsorted(states[states != OFF])
            self._renew(self._store.tokens[kept], offsets)
        return events.results

    def _renew(self, tokens: Codes, offsets: Ints) -> None:
        room = 2 * len(tokens) + _SPARE_TOKENS + 8 * len(self._net.salts)
        store = _Store(
            np.zeros(room, np.int32),
            np.zeros(room + 1, np.int64),
            np.array([len(offsets) - 1]),
            np.zeros(_CACHED, np.int32),
            np.zeros((_CACHED, 2), np.int64),
        )
        store.tokens[: len(tokens)], store.offsets[: len(offsets)] = tokens, offsets
        self._store = store


class _Events(NamedTuple):
    slots: Codes
    columns: Codes
    modes: Flags
    results: Codes


@lean_kernel
def _advance(net: NetTables, store: _Store, search: _Search, states: Codes, events: _Events, first: int) -> int:
    """Gives the first event for which the store had no room."""
    for event in range(first, len(events.slots)):
        slot, column, mode = events.slots[event], events.columns[event], events.modes[event]
        if mode and mode != PROBE:
            states[slot] = START if mode == RESTART else ANYWHERE
        state = int(states[slot])
        if state == OFF:
            events.results[event] = 2
        elif column != PASSED_OVER:
            following = OFF
            if column != FOREIGN:
                key = 1 + state * (len(net.goals.starts) | 1) + int(column)
                entry = (key + 40_503 * (key >> 15)) % _CACHED
                if store.moves[entry, 0] != key:
                    following = _following(net, store, search, state, int(column))
                    if following == _FULL:
                        return event
                    store.moves[entry, 0], store.moves[entry, 1] = key, following
                following = store.moves[entry, 1]
            states[slot], events.results[event] = state if mode == PROBE else following, following == OFF
    return len(events.slots)


@part
def _following(net: NetTables, store: _Store, search: _Search, state: int, column: int) -> int:
    rows, size, done, readings = search.rows, 0, 0, 0
    rows[0, :] = 0
    for token in range(store.offsets[state], store.offsets[state + 1]):
        if store.tokens[token] != _SEPARATOR:
            rows[size, store.tokens[token]] += 1
            continue
        search.keys[size], search.arrived[size] = fire(net, rows[size], -1, rows[size]), False
        size += _is_new(search, size)
        while done < size <= _MOST_MARKINGS:
            for at in range(0 if search.arrived[done] else needed(net, search.closure, rows[done], column, False)):
                step = search.closure.enabled[at]
                search.keys[size], search.arrived[size] = (
                    fire(net, rows[done], step, rows[size]),
                    net.columns[step] == column,
                )
                if size <= _MOST_MARKINGS and _is_new(search, size):
                    readings, size = readings + int(search.arrived[size]), size + 1
                if readings and size > search.patience:
                    return _numbered(store, search, size)
            done += 1
        if size > _MOST_MARKINGS:
            return ANYWHERE
        rows[size, :] = 0
    return _numbered(store, search, size)


@small
def _is_new(search: _Search, marking: int) -> bool:
    for other in range(marking):
        if search.keys[other] == search.keys[marking] and search.arrived[other] == search.arrived[marking]:
            return False
    return True


@part
def _numbered(store: _Store, search: _Search, size: int) -> int:
    """The state of the markings that have arrived."""
    tokens, new = store.tokens, store.size[0]
    first = end = store.offsets[new]
    entry = 0
    for marking in range(size):
        if search.arrived[marking]:
            entry = (entry + search.keys[marking]) % _CACHED
            for place in range(search.rows.shape[1] + 1):
                last = place == search.rows.shape[1]
                for _ in range(1 if last else int(search.rows[marking, place])):
                    if end - first == _SPARE_TOKENS:
                        return ANYWHERE
                    if end == len(tokens):
                        return _FULL
                    tokens[end] = _SEPARATOR if last else place
                    end += 1
    if end == first:
        return OFF
    known = int(store.recent[entry])
    same = store.offsets[known + 1] - store.offsets[known] == end - first
    for at in range(end - first if same else 0):
        same &= tokens[store.offsets[known] + at] == tokens[first + at]
    if same:
        return known
    store.recent[entry], store.offsets[new + 1], store.size[0] = new, end, new + 1
    return int(new)
