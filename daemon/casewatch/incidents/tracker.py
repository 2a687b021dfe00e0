"""Turns the signals' alarms into incidents: one for one trouble, updated sparingly, until it ends or is accepted.

It has no clock and does no I/O. Where it needs cases it yields a question, and goes on with the answers.
"""

import math
from collections.abc import Generator, Sequence
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from casewatch.arrays import Ints, Record
from casewatch.checks.sequence.check import SequenceCheck
from casewatch.incidents import grouping, rates
from casewatch.incidents.alerts import incident_alert
from casewatch.incidents.board import Board, Incident, Place, Symptom
from casewatch.incidents.detector import Detector, StoredDetector
from casewatch.incidents.inquiry import Inquiry, Question, Testimony
from casewatch.incidents.reports import Hit, Report
from casewatch.incidents.signals import ALARM, ALARMED, DEVIATION, FEWER, GROWTH, NOTHING, THRESHOLD
from casewatch.incidents.wording import local, summary_of
from casewatch.model.reference import Model
from casewatch.settings import Settings
from casewatch.verdicts.envelope import moment
from casewatch.verdicts.records import Alert, AlertType
from casewatch.verdicts.triage import Triage

Asking = Generator[Question, list[Testimony], None]

BY_TIME = "time"
_MOST_PAST = 200  # incidents that are remembered once they are over
_MOST_NUMBERS = 20_000
_GROWN = 10  # times as many cases as were last told
_WELL_KNOWN = 2_000  # cases, after which a cause will get no clearer
_ABANDONED_AFTER = 30 * 86_400_000_000  # without a case, as when nothing comes to its step any more
_PARTITION_MARGIN = 1.5


class _Live(msgspec.Struct):
    """An incident that has not ended."""

    incident: Incident
    told: int = 0  # its cases at its last record
    example: str = ""
    awaits_model: bool = False  # accepted, and not yet learned
    contested: bool = False  # a person has taken back its acceptance, so time will not give it
    records: int = 0


class StoredTracker(msgspec.Struct):
    detector: StoredDetector
    live: dict[int, _Live]  # by serial number
    past: list[Incident]
    numbers: dict[str, int]
    serial: int
    now: int


class Tracker:
    def __init__(self, settings: Settings, triage: Triage, stored: StoredTracker | None = None) -> None:
        self.alerts: list[Alert] = []  # for the caller to take
        self.changed = False  # the incidents, since the caller last reset this
        self._settings, self._triage, self._grace = settings, triage, settings.cases.reorder_grace.microseconds
        self._detector = Detector(settings.model.path is not None, stored.detector if stored else None)
        self._live, self._past, self._numbers = (stored.live, stored.past, stored.numbers) if stored else ({}, [], {})
        self._examples: dict[Place, str] = {}  # what a case was lately told at each place
        self._parallel: set[str] = set()  # activities
        self._serial, self.now = (stored.serial, stored.now) if stored else (0, 0)

    def stored(self) -> StoredTracker:
        return StoredTracker(self._detector.stored(), self._live, self._past, self._numbers, self._serial, self.now)

    @property
    def incidents(self) -> list[Incident]:
        return [*self._past, *(live.incident for live in self._live.values())]

    def use(self, model: Model) -> None:
        pairs = sequence.parallel if (sequence := model.section(SequenceCheck)) else np.zeros(0, np.int32)
        self._parallel = {model.vocabulary.activities[code] for code in np.unique(pairs).tolist()}

    def board(self) -> Board:
        """A copy, as things stand."""
        for serial in self._live:
            self._describe(serial)
        threshold = _PARTITION_MARGIN * max(THRESHOLD, 2 * self._detector.tables.records[DEVIATION])
        return Board(
            incidents=[msgspec.structs.replace(incident) for incident in self.incidents],
            numbers=dict(self._numbers),
            usual=self._detector.usual_shares(),
            threshold=float(round(threshold)) if self._detector.is_ready else math.inf,
            young=self._detector.is_young,
        )

    def take(self, reports: Sequence[Report], whole: bool = True) -> Asking:
        """Reports of about the same stretch of time. Unless they are of the `whole` input, arrivals are not tested."""
        claims = {hit.claim: hit.place for report in reports for hit in report.hits if hit.claim}
        rows, hits = self._detector.rows(reports, self._ids() if claims else ())
        if len(self._examples) > _MOST_NUMBERS:
            self._examples.clear()
        self._examples.update((hit.place, hit.summary) for hit in hits.values() if hit.summary)
        if not len(rows):
            return
        zone = moment(int(rows["time"].max())).astimezone(ZoneInfo(self._settings.timezone)).utcoffset()
        self._detector.tables.counters["zone"] = zone.total_seconds() * 1e6 if zone else 0
        self._detector.tables.counters["partial"] = not whole
        at, news = 0, ALARM
        while news != NOTHING:
            at, news, source = rates.scan(self._detector.tables, rows, at)
            self.now = int(self._detector.tables.counters["now"][0])
            if news == ALARM:
                yield from self._alarm(source, hits.get(at - 1))
            elif news == GROWTH:
                yield from self._growth(source)
            elif news != NOTHING:
                self._recovery(source)
        for claim, place in claims.items():
            self._alias(claim, place)
        for serial, live in list(self._live.items()):
            self._let_time_decide(serial, live)

    def accept(self, incident_id: str, by: str, at: int | None = None, note: str = "", why: str = "") -> None:
        """Does nothing unless it is open."""
        for serial, live in self._live.items():
            if (incident := live.incident).id == incident_id and incident.status == "open":
                self._describe(serial)
                incident.accepted_by, incident.accepted_at, incident.note, live.awaits_model = by, at, note, True
                why = why or f"{by} accepted it"
                self._tell("casewatch.incident.accepted", live, f"This now counts as normal, because {why}: ")

    def undo(self, incident_id: str) -> None:
        """Does nothing unless it was accepted and has not ended."""
        for serial, live in list(self._live.items()):
            if (incident := live.incident).id == incident_id and incident.status == "accepted":
                incident.accepted_by, incident.accepted_at, incident.note = None, None, ""
                live.awaits_model, live.contested = False, True
                self._tell("casewatch.incident.updated", live, "This is open again: ", serial)
                self._end_if_over(serial)

    def learned(self) -> None:
        """The cases of the accepted incidents have had their say in the model. Their rates are now the baseline."""
        for serial, live in list(self._live.items()):
            if live.awaits_model:
                live.awaits_model, self.changed = False, True
                # Its deviations stay watched, and accepted, for as long as the model goes on finding them.
                for at in self._signals_of(serial).tolist():
                    if self._detector.signals[at]["kind"] != DEVIATION:
                        self._detector.calm(at, accepted=True)
                self._end_if_over(serial)

    def _alarm(self, source: int, hit: Hit | None) -> Asking:
        detector = self._detector
        signal = detector.signals[source]
        symptom, claim = detector.symptom(signal), hit.claim if hit else None
        # Which of some parallel branches comes next is no outcome.
        interleaved = symptom.kind == "outcome" and {symptom.place.step, symptom.place.name} & self._parallel
        early = not interleaved and not detector.knows_the_process(signal)
        if interleaved or (early and not claim):
            detector.calm(source, accepted=True)
            return
        if hit and claim:  # the leader may have taken the run's first cases for the baseline
            signal["run_hits"] = max(signal["run_hits"], hit.run)
        found = Incident(id="", symptoms=[symptom], since=_onset(signal, symptom), latest=self.now)
        incidents = {serial: live.incident for serial, live in self._live.items()}
        serial, inquiry = grouping.at_place(incidents, symptom), None
        if serial is None:
            question = Question.about(symptom, found.since, self.now)
            inquiry = Inquiry((yield question), question)
            serial = grouping.sharing_cases(incidents, found, inquiry)
        knock_on = serial is None and (serial := grouping.upstream_wait(incidents, detector, signal)) is not None
        if serial is None:
            serial = self._serial = self._serial + 1
            tag = symptom.place.tag
            found.id = claim if claim and claim not in self._ids() else f"{tag}-{self._numbers.get(tag, 0) + 1}"
            self._live[serial] = _Live(found)
            self._note(found.id)
        live, self.changed = self._live[serial], True
        for at in (source, *([] if early else detector.siblings(signal).tolist())):
            joining = detector.alarm(at, serial, self.now)
            joining["next_report"] = math.inf if knock_on else 2 * joining["cases"]
            if not knock_on and _key(own := detector.symptom(joining)) not in map(_key, live.incident.symptoms):
                live.incident.symptoms = [*live.incident.symptoms, own]
        if live.incident is found and inquiry:
            self._describe(serial)
            found.examples, found.causes = inquiry.examples(found), inquiry.causes(found)
            self._tell("casewatch.incident.opened", live, serial=serial)
            if early:
                self.accept(found.id, BY_TIME, why="the stream is still young beside its longest cases")

    def _growth(self, source: int) -> Asking:
        signal = self._detector.signals[source]
        serial, signal["next_report"] = int(signal["incident"]), 2 * signal["cases"]
        incident = (live := self._live[serial]).incident
        before = _gist(incident)
        if incident.status != "open" or self._describe(serial) != source:
            return
        grown = incident.cases >= _GROWN * live.told
        if grown or incident.cases < _WELL_KNOWN:
            question = Question.about(incident.symptoms[0], incident.since, self.now)
            incident.causes = Inquiry((yield question), question).causes(incident) or incident.causes
        if grown or before != _gist(incident):
            self._tell("casewatch.incident.updated", live, serial=serial)

    def _recovery(self, source: int) -> None:
        serial = int(self._detector.signals[source]["incident"])
        self._describe(serial)
        self._detector.calm(source)
        self._end_if_over(serial)

    def _let_time_decide(self, serial: int, live: _Live) -> None:
        limits, own = self._settings.incidents, self._detector.signals[self._signals_of(serial)]
        if not len(own):
            return
        latest, cases = int(own["latest"].max()), own["cases"].max()
        lasted = 0 < limits.accept_after.microseconds <= latest - live.incident.since and cases >= limits.accept_cases
        if lasted and not live.contested and not self._is_confirmed(live.incident):
            self.accept(live.incident.id, BY_TIME, why="it has lasted so long")
        if self.now - latest > max(_ABANDONED_AFTER, latest - live.incident.since):
            for at in self._signals_of(serial).tolist():
                self._recovery(at)

    def _is_confirmed(self, incident: Incident) -> bool:
        return any(
            each.incident == incident.id and each.decision == "confirmed" for each in self._triage.answers.values()
        )

    def _end_if_over(self, serial: int) -> None:
        live = self._live[serial]
        if len(self._signals_of(serial)) or live.awaits_model:
            return
        live.incident.until, self.changed = self.now, True
        self._past = [*self._past[1 - _MOST_PAST :], self._live.pop(serial).incident]
        if live.incident.accepted_by is None:
            stopped = local(live.incident.latest, self._settings.timezone)
            self._tell("casewatch.incident.resolved", live, f"This stopped at about {stopped}: ")

    def _describe(self, serial: int) -> int | None:
        """Brings an incident up to date with its signals, and returns the one that describes it."""
        live, detector = self._live[serial], self._detector
        incident, keys = live.incident, list(map(_key, live.incident.symptoms))
        own = {int(at): detector.symptom(detector.signal(at)) for at in self._signals_of(serial)}
        own = {at: symptom for at, symptom in own.items() if _key(symptom) in keys}
        if not own or incident.accepted_by is not None:
            return None
        incident.latest = max(incident.latest, int(detector.signals["latest"][list(own)].max()))
        most = detector.signals["cases"][list(own)].max()
        at = min(own, key=lambda at: grouping.rank(own[at], detector.signal(at), most))
        signal = detector.signals[at]
        # As it fades, a lesser symptom may outlast the one that describes it.
        if _key(own[at]) != keys[0] and keys[0] not in map(_key, own.values()):
            return None
        incident.symptoms = [own[at], *(each for each in incident.symptoms if _key(each) != _key(own[at]))]
        incident.since, incident.cases = min(incident.since, _onset(signal, own[at])), round(signal["cases"])
        live.example = live.example or self._examples.get(own[at].place, "") * (own[at].kind == "deviation")
        incident.usual = float(signal["hits"] / max(signal["trials"], signal["hits"] * (signal["kind"] < FEWER), 1))
        incident.share = float(signal["share"] if signal["kind"] >= FEWER else min(signal["share"], 1))
        incident.summary = summary_of(
            incident, signal, detector.usual_wait(signal), live.example, self._settings.timezone
        )
        return at

    def _tell(self, kind: AlertType, live: _Live, lead: str = "", serial: int | None = None) -> None:
        if serial is not None:
            self._describe(serial)
        told = msgspec.structs.replace(live.incident, summary=lead + live.incident.summary)
        self.alerts.append(incident_alert(self._settings.name, kind, told, self.now + self._grace, live.records))
        live.told, live.records, self.changed = live.incident.cases, live.records + 1, True

    def _signals_of(self, serial: int) -> Ints:
        signals = self._detector.signals
        return np.flatnonzero((signals["state"] == ALARMED) & (signals["incident"] == serial))

    def _ids(self) -> set[str]:
        return {name for incident in self.incidents for name in (incident.id, *incident.aliases)}

    def _alias(self, claim: str, place: Place) -> None:
        there = [each for each in self.incidents if place in (symptom.place for symptom in each.symptoms)]
        if there and claim not in self._ids():
            there[-1].aliases, self.changed = [*there[-1].aliases, claim], True
            self._note(claim)

    def _note(self, incident_id: str) -> None:
        tag, _, number = incident_id.rpartition("-")
        self._numbers[tag] = max(self._numbers.pop(tag, 0), int(number))
        if len(self._numbers) > _MOST_NUMBERS:
            del self._numbers[next(iter(self._numbers))]


def _gist(incident: Incident) -> object:
    """A change in it is worth an update. The ends of a range are not."""
    return incident.kind, [(cause.field, cause.also is None) for cause in incident.causes[:1]]


def _key(symptom: Symptom) -> object:
    return symptom.kind, symptom.place, symptom.next


def _onset(signal: Record, symptom: Symptom) -> int:
    """A wait shows only after its limit."""
    return int(signal["began"]) - (round(symptom.limit * 1e6) if symptom.kind == "waiting" else 0)
