"""A partition's part in incidents: it reports its steps, and keeps an incident's further cases quiet.

The leader's answer takes a moment, in which a busy partition could raise thousands of alerts. So the partition runs
the leader's test on its own deviations, to a higher threshold, and names the incident that the leader must then open.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass

import msgspec
import numpy as np

from casewatch.arrays import Codes, Ints, Records
from casewatch.cases.assembler import Assembler
from casewatch.cases.traces import Traces
from casewatch.checks.contract import Deviation
from casewatch.engine.testimony import testify
from casewatch.engine.visits import report_of
from casewatch.incidents.board import START, Board, Incident, Place
from casewatch.incidents.inquiry import Question, Testimony
from casewatch.incidents.likelihood import LONGEST_RUN, weights
from casewatch.incidents.membership import flagged, members
from casewatch.incidents.reports import BEGUN, PAST, VISIT, Hit, Report, place_of
from casewatch.settings import Settings
from casewatch.verdicts.completion import is_declared
from casewatch.verdicts.episodes import Episode, Episodes, Occasion
from casewatch.verdicts.records import Verdict
from casewatch.verdicts.suppression import is_telling

_ENOUGH_CASES = 20  # twice what the leader needs
_PILE = 4  # cases at one place, after which one alert is enough for each
_MOST_RUNS = 10_000
_MOST_COUNTED = 1_000  # incidents


@dataclass(slots=True)
class _Run:
    """The deviations at one place since its test last stood at zero."""

    since: int
    began: int  # these two count the visits to its step
    visits: int
    level: float = 0.0
    cases: int = 0
    fired: bool = False
    time: int = 0
    incident: str | None = None


class _Stored(msgspec.Struct):
    """All the runs and visits if it is `whole`, and else those that have changed."""

    alerting: dict[str, int]
    ended: dict[str, int]
    runs: list[tuple[Place, _Run]]
    visits: dict[str, int]
    whole: bool


class PartitionIncidents:
    def __init__(self, assembler: Assembler, episodes: Episodes, settings: Settings, partitions: int = 1) -> None:
        self._assembler, self._episodes, self._partitions = assembler, episodes, partitions
        self._enabled, self._quota = settings.incidents.enabled, settings.incidents.alerting_cases // partitions
        self.board = Board()
        self._alerting: dict[str, int] = {}  # by incident: its cases here that have alerted
        self._changed = self._cleared = False
        self._runs: dict[Place, _Run] = {}
        self._unsaved_runs: dict[Place, _Run] = {}
        self._unsaved_visits: set[str] = set()
        self._ended: dict[str, int] = {}  # when incidents stopped here, as far as this partition can tell
        self._visits: Counter[str] = Counter()  # by step, before the transitions in hand
        self._latest_counts: dict[str, int] = {}  # and among them
        self._report = Report([], np.zeros(0, VISIT), [])
        self._transitions: Codes = np.zeros(0, np.int32)  # of each visit in the report
        self._times: Ints = np.zeros(0, np.int64)  # of the transitions in hand
        self._grace = settings.cases.reorder_grace.microseconds
        self._transitions_by_step: dict[str, memoryview] = {}

    @property
    def board(self) -> Board:
        return self._board

    @board.setter
    def board(self, board: Board) -> None:
        self._board, self.learning = board, all(each.symptoms[0].place.step == START for each in board.open)
        self._by_place: defaultdict[Place, list[Incident]] = defaultdict(list)
        for incident in reversed(board.incidents):
            for place in {symptom.place for symptom in incident.symptoms}:
                self._by_place[place].append(incident)
        self._over = {name for each in board.incidents if each.status != "open" for name in (each.id, *each.aliases)}
        self._accepts = any(each.accepted_by is not None and each.until is None for each in board.incidents)

    def state(self) -> bytes:
        return self._stored(whole=True)

    def changes(self) -> bytes | None:
        self._count_visits()
        changed = self._changed or self._unsaved_runs or self._unsaved_visits
        return self._stored(self._cleared) if changed else None

    def apply(self, sealed: bytes) -> None:
        stored = msgspec.msgpack.decode(sealed, type=_Stored)
        if stored.whole:
            self._runs, self._visits = {}, Counter()
        self._alerting, self._ended = stored.alerting, stored.ended
        self._runs.update(stored.runs)
        dict.update(self._visits, stored.visits)  # a Counter would add them

    def _stored(self, whole: bool) -> bytes:
        self._count_visits()
        runs, steps = (self._runs, self._visits.keys()) if whole else (self._unsaved_runs, self._unsaved_visits)
        visits = {step: self._visits[step] for step in sorted(steps)}
        self._unsaved_runs, self._unsaved_visits, self._changed, self._cleared = {}, set(), False, False
        return msgspec.msgpack.encode(_Stored(self._alerting, self._ended, list(runs.items()), visits, whole))

    def _count_visits(self) -> None:
        """Those of the transitions last in hand."""
        if self._runs:
            self._visits.update(self._latest_counts)
            self._unsaved_visits.update(self._latest_counts)
        self._latest_counts = {}

    def report(self, transitions: Records) -> list[Report]:
        """It gains its hits as the same transitions are judged."""
        if not self._enabled:
            return []
        self._count_visits()
        self._report, self._transitions, self._latest_counts = report_of(self._assembler, transitions, self._grace)
        self._transitions_by_step = {}
        self._times = transitions["time"]
        return [self._report]

    def names_for(self, closed: Traces) -> dict[int, str]:
        """The cases of incidents that need no deviation to be theirs, such as a declined payment among too many."""
        names: dict[int, str] = {}
        earliest = int(closed.times.min()) if self._board.incidents else 0
        for incident in self._board.incidents:
            by_rate = incident.symptoms[0].kind != "deviation" and incident.accepted_by is None
            if by_rate and (incident.until is None or incident.until >= earliest):
                names |= dict.fromkeys(np.flatnonzero(members(incident, closed)).tolist(), incident.id)
        return names

    def flagged(self, traces: Traces, transitions: Records) -> Traces:
        return flagged(traces, self._episodes.among(transitions["slot"]))

    def answer(self, question: Question) -> Testimony:
        return testify(self._assembler, self._episodes, question, self._partitions)

    def admit(
        self, occasion: Occasion, traces: Traces, case: int, transition: int | None, stalled: bool = False
    ) -> None:
        """Counts a deviating case, names its incident, and mutes it if that has had its share of alerts.

        `transition` is its place among the transitions in hand, or None if this is no news.
        """
        if not self._enabled or not occasion.unaccepted:
            return
        verdict, deviations = occasion.verdict, occasion.unaccepted
        ended, episode = (verdict.closed_by or "").startswith("end"), self._episodes.episode(occasion.slot)
        places = [place_of(each, traces, case, ended, stalled) for each in deviations]
        place, waits = places[0], places[0].aspect == "wait"
        # A wait also makes its case time out, its next step late, and every later step late from an earlier one.
        known = (episode.waited and waits) or any(each.tag in episode.places for each in places if episode.places)
        if not known:
            episode.places, episode.incident, episode.quiet = [*episode.places[-7:], place.tag], None, False
            episode.waited = waits
        incident, accepted = None, False
        if self._by_place and (episode.incident is None or self._accepts):
            for each, at in zip(reversed(deviations), reversed(places), strict=True):  # the first decides
                covering = self._covering(at, *_span(each, at, occasion, stalled)) if at in self._by_place else None
                accepted = covering is not None and covering.accepted_by is not None
                incident = covering.id if covering and not accepted else incident
        if not known and transition is None and incident is None:
            hits = self._report.hits
            hits.append(Hit(hits[-1].visit if hits else 0, place, PAST, ""))
        elif not known and transition is not None and (incident is not None or _tells_of_a_rate(verdict)):
            incident = self._count(deviations[0], place, occasion, transition, incident, accepted)
        if episode.incident is None and incident is not None:
            episode.incident, episode.quiet = incident, not known and not self._may_alert(incident)
        verdict.incident = episode.incident or verdict.incident
        # The first deviation is the fault, and the checks tell it again in other words. A rule is never accepted away.
        if self._accepts and accepted and not any(map(is_declared, deviations)):
            verdict.anomalous, verdict.deviations, verdict.incident, occasion.unaccepted = False, [], None, []
        elif episode.quiet or (known and episode.waited and (episode.incident or self._is_piling_up(place))):
            apart = None
            if episode.quiet and verdict.closed_by and transition is not None and len(deviations) > 1:
                apart = self._fault_apart(occasion, places, episode, transition)
            occasion.unaccepted = [each for each in deviations if each is apart or is_declared(each)]

    def _fault_apart(
        self, occasion: Occasion, places: list[Place], episode: Episode, transition: int
    ) -> Deviation | None:
        """Of a quiet case that closes: a fault that no incident accounts for, and that few such cases share."""
        found = [
            (each, place, self._covering(place, *_span(each, place, occasion, False)))
            for each, place in zip(occasion.unaccepted, places, strict=True)
        ]
        own = [each for each, _, covering in found if covering]
        own = own or [each for each, place, _ in found if place.tag in episode.places]
        for each, place, _ in found:
            follows = (episode.waited and place.aspect == "wait") or any(_follows_from(each, one) for one in own)
            if is_telling(each) and not follows and not is_declared(each):
                # Counted under a name of its own, so that it opens no second incident for the same trouble.
                among_its_cases = place._replace(name=f"{place.name} in {episode.incident}")
                if self._advance(among_its_cases, transition, occasion.time).cases < _PILE:
                    return each
        return None

    def _is_piling_up(self, place: Place) -> bool:
        return place in self._runs and self._runs[place].cases >= _PILE

    def _covering(self, place: Place, begin: int, end: int) -> Incident | None:
        for incident in self._by_place.get(place, ()):
            stopped_here = incident.until is None and incident.latest <= self._ended.get(incident.id, -1) < begin
            if incident.overlaps(begin, end) and not stopped_here:
                return incident
        return None

    def _may_alert(self, incident: str) -> bool:
        count = self._alerting.get(incident, 0)
        if count < self._quota:
            self._alerted(incident, count + 1)
        return count < self._quota

    def _alerted(self, incident: str, count: int) -> None:
        self._alerting[incident], self._changed = count, True
        if len(self._alerting) > _MOST_COUNTED:
            del self._alerting[next(iter(self._alerting))]

    def _count(
        self,
        deviation: Deviation,
        place: Place,
        occasion: Occasion,
        transition: int,
        incident: str | None,
        accepted: bool,
    ) -> str | None:
        """Reports the case, and returns its incident: the given one, or one that this partition opens."""
        run, claim = self._advance(place, transition, occasion.time), None
        if incident in self._ended and self._covering(place, occasion.time, occasion.time) is None:
            incident = None
        if incident is None and run.fired and not accepted:
            if run.incident is None:
                taken = [int(name.rpartition("-")[2]) for name in self._alerting if name.startswith(place.tag)]
                run.incident = f"{place.tag}-{max([self._board.numbers.get(place.tag, 0), *taken]) + 1}"
            incident = claim = run.incident
        if incident is not None:
            run.incident = incident
            if incident not in self._alerting:  # the cases that led to it have alerted
                self._alerted(incident, run.cases - 1)
        before = bisect_right(self._transitions.data, transition)
        time = min(occasion.time, self._times.item(transition) - self._grace)
        wait = (occasion.time / 1000 - occasion.times[-1]) / 1000 if place.aspect == "wait" else 0.0
        self._report.hits.append(Hit(before, place, time, deviation.summary, claim, max(wait, 0.0), run.cases))
        return incident

    def _advance(self, place: Place, transition: int, time: int) -> _Run:
        if place.step not in self._transitions_by_step:
            names = self._report.activities
            code = BEGUN if place.step == START else names.index(place.step) if place.step in names else len(names)
            self._transitions_by_step[place.step] = self._transitions.compress(self._report.visits["step"] == code).data
        visits = self._visits[place.step] + bisect_right(self._transitions_by_step[place.step], transition)
        run, usual = self._runs.get(place), self._board.usual.get(place.tag, 0.0)
        hit, miss = weights(usual, min(run.cases / max(run.visits - run.began, 1), 1) if run and run.fired else 0)
        if run:
            run.level += miss * max(visits - run.visits - 1, 0)
            if run.level <= 0 and run.fired and run.incident:
                self._ended[run.incident] = run.time
        faded = run is None or run.level <= 0 or (not run.fired and time - run.since > LONGEST_RUN)
        if run is None or faded or run.incident in self._over:
            if len(self._runs) >= _MOST_RUNS:
                self._runs.clear()
                self._ended.clear()
                self._visits.clear()
                self._unsaved_runs, self._cleared = {}, True
            run = self._runs[place] = _Run(time, visits - 1, visits)
            hit = weights(usual, 0)[0]
        run.level, run.visits, run.time = min(run.level + hit, self._board.threshold), visits, time
        run.cases += 1
        self._unsaved_runs[place] = run
        enough = max(self._quota, _ENOUGH_CASES) if self._board.young else min(self._quota, _ENOUGH_CASES)
        run.fired |= run.level >= self._board.threshold and run.cases > enough
        return run


def _tells_of_a_rate(verdict: Verdict) -> bool:
    """The end of a log closes all its cases at once, and a case that closes again has had its say."""
    return verdict.closed_by is None or (verdict.revision == 0 and verdict.closed_by != "end-of-log")


def _follows_from(deviation: Deviation, fault: Deviation) -> bool:
    """A fault of the steps also shows at those beside it, and a wrong value wherever it is kept."""
    if deviation.kind == "attribute":
        return deviation.field == fault.field or deviation.position == fault.position
    return abs(deviation.position - fault.position) <= 1


def _span(deviation: Deviation, place: Place, occasion: Occasion, stalled: bool) -> tuple[int, int]:
    """Until the deviation's event, or until now if that has not come. A wait lasts from the event before."""
    times, position = occasion.times, deviation.position + stalled
    end = times[position] * 1000 + 999 if position < len(times) else occasion.time
    return times[min(max(position - 1, 0), len(times) - 1)] * 1000 if place.aspect == "wait" else end - 999, end
