"""The leader knows only counts. It asks the partitions for cases when it needs a cause, and not before."""

from dataclasses import replace

import msgspec
import numpy as np

from casewatch.arrays import Bools
from casewatch.cases.traces import DEVIATING, Traces, concatenate, no_traces
from casewatch.incidents.board import START, Incident, Symptom
from casewatch.incidents.causes import find_causes
from casewatch.incidents.membership import flagged, members, visits_to
from casewatch.verdicts.records import Cause

_EARLIER = 6  # times a trouble's length so far: the time before it that tells what was usual
_MOST_EXAMPLES = 50


class Question(msgspec.Struct, frozen=True):
    """For the cases that were at an activity between two times."""

    activity: str
    since: int
    until: int

    @classmethod
    def about(cls, symptom: Symptom, since: int, now: int) -> "Question":
        place = symptom.place
        return cls(place.name if place.step == START else place.step, since - _EARLIER * (now - since), now)


class Testimony(msgspec.Struct):
    traces: Traces
    places: dict[int, list[str]]  # by case: the tags of the places where it has deviated


class Inquiry:
    """The partitions' answers to one question."""

    def __init__(self, answers: list[Testimony], question: Question) -> None:
        self._traces = concatenate([no_traces(), *(answer.traces for answer in answers)])
        self._question, self._deviating = question, dict[str, list[int]]()
        first = 0
        for answer in answers:
            for case, tags in answer.places.items():
                for tag in tags:
                    self._deviating.setdefault(tag, []).append(first + case)
            first += len(answer.traces)

    def members(self, incident: Incident) -> Bools:
        return members(incident, self._flagged(incident.symptoms), self._question.until)

    def examples(self, incident: Incident) -> list[str]:
        traces, cases = self._traces, np.flatnonzero(self.members(incident))
        first = cases[np.argsort(traces.times[traces.offsets[cases]], kind="stable")[:_MOST_EXAMPLES]]
        return [traces.case_ids[case] for case in first.tolist()]

    def causes(self, incident: Incident) -> list[Cause]:
        symptom, now = incident.symptoms[0], self._question.until
        traces = self._flagged([symptom])
        visits = visits_to(symptom, traces, now)
        kept = (visits.times >= self._question.since) & (visits.times <= now)
        earlier, events = visits.times < incident.since, visits.events
        if symptom.place.aspect in ("fewer", "more"):  # who has stopped coming, or who has come
            kept &= visits.shows
            return find_causes(traces, events[kept], earlier[kept] == (symptom.place.aspect == "fewer"))
        if symptom.place.step != START and symptom.place.aspect != "field" and symptom.kind != "waiting":
            # The event that went wrong may hold the cause, such as its user. Other cases are taken at their own
            # event of that activity if they have one, or a value that the activity always has would stand out.
            names, ends = traces.vocabulary.activities, traces.offsets[visits.cases + 1]
            wanted = symptom.next or symptom.place.name
            later = np.append(
                np.flatnonzero(traces.activities == (names.index(wanted) if wanted in names else -1)), 2**62
            )
            own = later[np.searchsorted(later, events, "right")]
            events = np.where(own < ends, own, np.minimum(events + 1, ends - 1))
        return find_causes(traces, events[kept], visits.shows[kept], earlier[kept])

    def _flagged(self, symptoms: list[Symptom]) -> Traces:
        deviating = np.zeros(len(self._traces), np.bool_)
        for symptom in symptoms:
            deviating[self._deviating.get(symptom.place.tag, [])] = True
        return flagged(replace(self._traces, flags=self._traces.flags & ~np.uint8(DEVIATING)), deviating)
