"""Which symptoms are one trouble, and which of them describes it. The incidents go by their serial numbers."""

from collections.abc import Mapping

import numpy as np

from casewatch.arrays import Record
from casewatch.incidents.board import Incident, Symptom
from casewatch.incidents.detector import Detector
from casewatch.incidents.inquiry import Inquiry
from casewatch.incidents.signals import FEWER, OUTCOME

_MOSTLY_WAITING = 0.2


def at_place(incidents: Mapping[int, Incident], symptom: Symptom) -> int | None:
    """What was accepted covers more deviations there, but not another change of a rate."""
    for serial, incident in incidents.items():
        covers = incident.status == "open" or symptom.kind == "deviation"
        if covers and any(each.place == symptom.place for each in incident.symptoms):
            return serial
    return None


def sharing_cases(incidents: Mapping[int, Incident], found: Incident, inquiry: Inquiry) -> int | None:
    """The incident that has most of the same cases, or the other side of the same shift between outcomes."""
    cases, symptom = inquiry.members(found), found.symptoms[0]
    for serial, incident in incidents.items():
        first = incident.symptoms[0]
        if incident.status != "open" and symptom.kind != "deviation":
            continue
        together = abs(found.since - incident.since) <= found.latest - found.since
        if together and symptom.kind == first.kind == "outcome" and symptom.place.step == first.place.step:
            return serial
        # When an incident has most cases, it also has most of any other's.
        theirs = inquiry.members(incident)
        if 2 * np.count_nonzero(cases & theirs) > np.count_nonzero(cases) and (together or incident.share < 0.5):
            return serial
    return None


def upstream_wait(incidents: Mapping[int, Incident], detector: Detector, signal: Record) -> int | None:
    """Cases that pile up at a step change the mix and the pace of the steps after it."""
    for serial, incident in incidents.items():
        first = incident.symptoms[0]
        piled = first.kind == "waiting" and incident.status == "open" and incident.share >= _MOSTLY_WAITING
        if piled and OUTCOME <= signal["kind"] < FEWER and detector.leads_to(first.place.step, signal):
            return serial
    return None


def rank(symptom: Symptom, signal: Record, most: float) -> tuple[int, float]:
    """The lowest describes the incident. A slow step also makes a few cases stall, and a stall makes them deviate."""
    if symptom.kind == "waiting":
        return 0 if signal["share"] >= _MOSTLY_WAITING else 3, 0
    if symptom.kind == "deviation":
        return 6 if symptom.place.aspect in ("wait", "haste") or 2 * signal["cases"] < most else 1, signal["began"]
    return 2 if symptom.kind in ("slower", "faster") else 5, signal["began"]
