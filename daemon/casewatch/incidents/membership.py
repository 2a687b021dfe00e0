"""Which cases belong to an incident, told from their events."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from casewatch.arrays import Bools, Ints
from casewatch.cases.state import NEVER
from casewatch.cases.traces import DEVIATING, ENDED, STILL_OPEN, Traces
from casewatch.incidents.board import END, START, Incident, Symptom


class Visits(NamedTuple):
    """Every visit of some cases to a symptom's step, of those whose outcome is known."""

    cases: Ints
    events: Ints  # the visit. At the start, the case's first event
    times: Ints  # of the outcome, or of the visit where there is none
    shows: Bools


def flagged(traces: Traces, deviating: Bools) -> Traces:
    return replace(traces, flags=traces.flags | deviating * np.uint8(DEVIATING))


def visits_to(symptom: Symptom, traces: Traces, now: int) -> Visits:
    place, names = symptom.place, traces.vocabulary.activities

    def code(name: str | None) -> int:
        return names.index(name) if name in names else -1

    if place.step == START:
        cases, events = np.arange(len(traces)), traces.offsets[:-1]
        shows = traces.activities[events] == code(place.name)
        if symptom.kind == "deviation":
            shows &= traces.flags & DEVIATING != 0
        return Visits(cases, events, traces.times[events], shows)
    events = np.flatnonzero(traces.activities == code(place.step))
    cases = np.searchsorted(traces.offsets, events, "right") - 1
    followed, flags = events + 1 < traces.offsets[cases + 1], traces.flags[cases]
    following, began = events + followed, traces.times[events]
    waits, limit = traces.times[following] - began, round(symptom.limit * 1e6)
    times, known = began + waits, followed | (flags & STILL_OPEN == 0)
    if place.aspect == "field":
        shows, times, known = np.ones(len(events), np.bool_), began, np.ones(len(events), np.bool_)
    elif place.aspect == "next":
        ended = ~followed & (flags & ENDED != 0)
        shows = ended if place.name == END else followed & (traces.activities[following] == code(place.name))
    elif symptom.kind == "deviation":
        shows = np.ones(len(events), np.bool_)
        known |= flags & DEVIATING != 0
    elif symptom.kind == "waiting":
        shows = np.where(followed, waits >= limit, flags & ENDED == 0)
        times, known = began, followed | (began + limit <= now)
    else:
        shows = waits > limit if symptom.kind == "slower" else waits < limit
        known = followed & (traces.activities[following] == code(symptom.next))
    if symptom.kind == "deviation":
        shows &= flags & DEVIATING != 0
    return Visits(cases[known], events[known], times[known], shows[known])


def members(incident: Incident, traces: Traces, now: int = NEVER) -> Bools:
    """Too few arrivals, or too many, have no cases of their own."""
    found = np.zeros(len(traces), np.bool_)
    for symptom in incident.symptoms:
        if symptom.place.aspect not in ("fewer", "more"):
            visits = visits_to(symptom, traces, now)
            during = (visits.times >= incident.since) & (visits.times <= (incident.until or NEVER))
            found[visits.cases[visits.shows & during]] = True
    return found
