"""Keeps the cases of incidents from teaching any model, until a person or time accepts them."""

import numpy as np

from casewatch.arrays import Bools, Ints
from casewatch.cases.state import NEVER
from casewatch.cases.traces import Traces
from casewatch.events.hashing import mixed
from casewatch.incidents.board import Incident
from casewatch.incidents.drift import Drift
from casewatch.incidents.membership import members
from casewatch.settings.model import ModelSettings
from casewatch.training.window import Window

_MOST = 0.75  # of the cases at a step
_KNOWN = 0.01  # an outcome that was so common is no fault
_LOTS = 1_000


class Quarantine:
    def __init__(self, settings: ModelSettings) -> None:
        self.young = False  # the window has yet to fill
        self._settings = settings
        self._incidents: list[Incident] = []  # with cases of their own
        self._accepted: set[str] = set()
        self._meanwhile = Window(settings)  # every case since the open incidents began

    @property
    def is_open(self) -> bool:
        return any(incident.status == "open" for incident in self._incidents)

    def heed(self, incidents: list[Incident]) -> Traces | None:
        """Returns the cases to learn from, if an incident has just been accepted."""
        self._incidents = [each for each in incidents if each.symptoms[0].place.aspect not in ("fewer", "more")]
        accepted = {each.id for each in incidents if each.accepted_by is not None and each.until is None}
        cases = self._meanwhile.cases()[0] if accepted - self._accepted else None
        self._accepted = accepted
        if not self.is_open and self._meanwhile.reported:
            self._meanwhile = Window(self._settings)
        return None if cases is None else self.without(cases)

    def admit(self, cases: Traces, woken: list[str]) -> Traces:
        if self.is_open:
            self._meanwhile.add(cases, woken)
        return self.without(cases)

    def without(self, cases: Traces) -> Traces:
        return cases.take(~withheld) if (withheld := self.withheld(cases)).any() else cases

    def withheld(self, cases: Traces) -> Bools:
        """What is left must still be a true picture of the process as it was."""
        withheld = np.zeros(len(cases), np.bool_)
        for incident in self._unaccepted(cases):
            own, kind = members(incident, cases), incident.kind
            starts = cases.times[cases.offsets[:-1]]
            if kind == "outcome" and incident.usual > _KNOWN:
                # As many as would have had it anyway stay, by lot. A young model needs them all, to know their path.
                ordinary = incident.usual * (1 - incident.share) / max(incident.share * (1 - incident.usual), 1e-9)
                own &= (mixed(starts) % _LOTS >= ordinary * _LOTS) & (not self.young)
            elif kind in ("deviation", "waiting") and incident.share > _MOST:  # only those that avoid its step are left
                own |= _during(incident, starts)
            withheld |= own
        return withheld

    def flowing(self, closed: Traces) -> Traces:
        """Those that did not end during a pile-up, when only the cases that avoid its step can finish."""
        for incident in self._unaccepted(closed):
            if incident.kind == "waiting":
                closed = closed.take(~_during(incident, closed.times[closed.offsets[1:] - 1]))
        return closed

    def behind(self, drift: Drift) -> str | None:
        """The incident that is about the same steps or fields as a drift."""
        words = " ".join(drift.new + drift.gone)
        for incident in reversed(self._incidents):
            places = [symptom.place for symptom in incident.symptoms]
            names = [f"'{name}'" for place in places for name in (place.step, place.name) if name]
            names += [f"{place.name} " for place in places if place.aspect == "field"]
            if incident.overlaps(drift.since, drift.time) and any(name in words for name in names):
                return incident.id
        return None

    def _unaccepted(self, cases: Traces) -> list[Incident]:
        if not self._incidents or not len(cases):
            return []
        earliest = int(cases.times.min())
        return [each for each in self._incidents if each.accepted_by is None and each.overlaps(earliest, NEVER)]


def _during(incident: Incident, times: Ints) -> Bools:
    return (times >= incident.since) & (times <= (incident.until or NEVER))
