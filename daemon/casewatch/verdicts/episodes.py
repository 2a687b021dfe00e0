"""Which alerts stand for each case, so that a case alerts once an episode and is cleared when it proves normal."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np

from casewatch.arrays import Bools, Codes, grown
from casewatch.checks.contract import Deviation
from casewatch.verdicts.completion import is_declared
from casewatch.verdicts.envelope import envelope
from casewatch.verdicts.records import Alert, AlertType, CaseAlertData, Verdict

DEVIATING: AlertType = "casewatch.case.deviating"
STALLED: AlertType = "casewatch.case.stalled"
DUE: AlertType = "casewatch.case.due"
ANOMALOUS: AlertType = "casewatch.case.anomalous"


class Episode(msgspec.Struct, gc=False):
    """Part of the stored state format."""

    standing: list[str] = []  # ids of the deviating and anomalous alerts not yet cleared
    stall: str | None = None  # id of the stalled alert not yet cleared
    raised: list[str] = []  # the types published in this episode
    muted: list[str] = []  # the types suppressed in this episode
    judged: int = 0  # once it has closed as anomalous: the positions which that alert accounts for
    rules: dict[str, tuple[str, str]] = {}  # by declared rule: the type and the id of its alert not yet cleared
    departed: bool = False  # it has alerted for leaving the drawn model
    places: list[str] = []  # the tags of the places where it has counted towards an incident
    incident: str | None = None
    waited: bool = False  # that is what it did wrong
    quiet: bool = False  # it came after that incident's first cases


@dataclass(slots=True)
class Occasion:
    """A case at a moment when it may alert."""

    slot: int
    verdict: Verdict
    times: list[int]  # milliseconds
    time: int  # microseconds
    unaccepted: list[Deviation]


class Withheld(NamedTuple):
    """A suppressed alert. Most are only counted, so it is not made until someone asks."""

    type: AlertType
    make: Callable[[], Alert]


class Episodes:
    def __init__(self, name: str) -> None:
        self.by_slot: dict[int, Episode] = {}
        self._has_one: Bools = np.zeros(1, np.bool_)  # the same, for asking about thousands of slots at once
        self._alerts: list[Alert] = []
        self._withheld: list[Withheld] = []
        self._name = name
        self._changed: set[int] = set()

    def changes(self) -> dict[int, Episode | None]:
        changed, self._changed = self._changed, set()
        return {slot: self.by_slot.get(slot) for slot in changed}

    def apply(self, changes: Mapping[int, Episode | None]) -> None:
        for slot, episode in changes.items():
            self._put(slot, episode)

    def among(self, slots: Codes) -> Bools:
        """Which of these cases have an episode."""
        return self._has_one.take(slots, mode="clip")

    def hand_over(self, alerts: list[Alert], withheld: list[Withheld]) -> None:
        alerts += self._alerts
        withheld += self._withheld
        self._alerts, self._withheld = [], []

    def is_stalled(self, slot: int) -> bool:
        return slot in self.by_slot and self.by_slot[slot].stall is not None

    def may_deviate(self, slot: int) -> bool:
        episode = self.by_slot.get(slot)
        return episode is None or episode.judged > 0 or DEVIATING not in episode.raised

    def is_watched(self, slot: int) -> bool:
        """Not once it has had its early alert, or an incident has stood in for that."""
        episode = self.by_slot.get(slot)
        if episode is None or episode.judged > 0:
            return True
        return DEVIATING not in episode.raised and not (episode.quiet and DEVIATING in episode.muted)

    def may_depart(self, slot: int) -> bool:
        return slot not in self.by_slot or not self.by_slot[slot].departed

    def deviating(self, occasion: Occasion) -> None:
        """Leaving the drawn model alerts, whatever else the case has alerted for."""
        episode = self.episode(occasion.slot)
        if not episode.departed and (declared := list(filter(is_declared, occasion.unaccepted))):
            occasion.unaccepted, episode.departed = declared, True
            episode.raised = [kind for kind in episode.raised if kind != DEVIATING]
        if episode.judged:
            fresh = [deviation for deviation in occasion.unaccepted if deviation.position >= episode.judged]
            if not fresh or fresh[0].score < 0.5:
                return
            occasion.unaccepted = fresh
            episode.raised, episode.muted, episode.judged = [], [], 0
        self._raise(episode, DEVIATING, occasion)

    def anomalous(self, occasion: Occasion) -> None:
        episode, verdict = self.episode(occasion.slot), occasion.verdict
        self._raise(episode, ANOMALOUS, occasion)
        episode.judged = max([len(occasion.times), *(deviation.position + 1 for deviation in verdict.deviations)])

    def stalled(self, occasion: Occasion) -> None:
        if occasion.unaccepted:
            self._alerts.append(alert := self._alert(STALLED, occasion))
            self.episode(occasion.slot).stall = alert.id
        else:
            self._withhold(STALLED, occasion)

    def ruled(self, occasion: Occasion, rule: str, severity: str, kind: AlertType | None) -> None:
        """A rule is broken (DEVIATING), nearly due (DUE) or met (None). Nothing but a suppression holds this back."""
        episode = self.episode(occasion.slot)
        if rule in episode.rules and episode.rules[rule][0] != kind:
            outcome = "is now broken" if kind == DEVIATING else "has been met"
            self._clear(episode.rules.pop(rule)[1], occasion, f"the rule '{rule}' {outcome}", (rule, severity))
        if kind and rule not in episode.rules:
            if occasion.unaccepted:
                self._alerts.append(alert := self._alert(kind, occasion, (rule, severity)))
                episode.rules[rule] = kind, alert.id
                if kind == DEVIATING and kind not in episode.raised:
                    episode.raised.append(kind)
            else:
                self._withhold(kind, occasion, (rule, severity))
        self._drop_if_empty(occasion.slot)

    def moving(self, occasion: Occasion) -> None:
        episode = self.episode(occasion.slot)
        if episode.stall:
            self._clear(episode.stall, occasion, "the case is moving again")
        episode.stall = None
        self._drop_if_empty(occasion.slot)

    def normal(self, occasion: Occasion) -> None:
        if occasion.slot in self.by_slot:
            episode = self.episode(occasion.slot)
            ending = (
                "closed as normal" if occasion.verdict.closed_by else "looks normal with the events that came since"
            )
            for alert_id in episode.standing:
                self._clear(alert_id, occasion, f"the case {ending}, so the earlier alert no longer holds")
            self._put(occasion.slot, Episode(stall=episode.stall, rules=episode.rules))
            self._drop_if_empty(occasion.slot)

    def forget(self, slot: int) -> None:
        if slot in self.by_slot:
            self._put(slot, None)
            self._changed.add(slot)

    def episode(self, slot: int) -> Episode:
        """To change."""
        self._changed.add(slot)
        if slot not in self.by_slot:
            self._put(slot, Episode())
        return self.by_slot[slot]

    def _put(self, slot: int, episode: Episode | None) -> None:
        self._has_one = grown(self._has_one, slot + 2)  # the last stands for all later slots
        self._has_one[slot] = episode is not None
        if episode is None:
            self.by_slot.pop(slot, None)
        else:
            self.by_slot[slot] = episode

    def _drop_if_empty(self, slot: int) -> None:
        if self.by_slot[slot] == Episode():
            self.forget(slot)

    def _raise(self, episode: Episode, kind: AlertType, occasion: Occasion) -> None:
        if kind in episode.raised:
            return
        if occasion.unaccepted:
            self._alerts.append(alert := self._alert(kind, occasion))
            episode.standing.append(alert.id)
            episode.raised.append(kind)
        elif kind not in episode.muted:
            self._withhold(kind, occasion)
            episode.muted.append(kind)

    def _withhold(self, kind: AlertType, occasion: Occasion, rule: tuple[str, str] | None = None) -> None:
        self._withheld.append(Withheld(kind, partial(self._alert, kind, occasion, rule)))

    def _alert(self, kind: AlertType, occasion: Occasion, rule: tuple[str, str] | None = None) -> Alert:
        verdict = occasion.verdict
        deviations = occasion.unaccepted or verdict.deviations
        broken = next(((each.rule, each.severity or "warning") for each in deviations if each.rule), None)
        data = _data(occasion, deviations[0].summary, rule or broken)
        # The last event's time tells a forgotten case that came back from its earlier life.
        moment = (verdict.case_id, verdict.revision, len(occasion.times), verdict.ended)
        return envelope(self._name, kind, occasion.time, data, *moment, *((rule[0], occasion.time) if rule else ()))

    def _clear(self, alert_id: str, occasion: Occasion, summary: str, rule: tuple[str, str] | None = None) -> None:
        data = _data(occasion, summary, rule)
        data.clears = alert_id
        self._alerts.append(envelope(self._name, "casewatch.case.cleared", occasion.time, data, alert_id))


def _data(occasion: Occasion, summary: str, rule: tuple[str, str] | None) -> CaseAlertData:
    verdict = occasion.verdict
    data = CaseAlertData(*msgspec.structs.astuple(verdict), summary=summary, times=occasion.times[: len(verdict.trace)])
    data.rule, data.severity = rule or (None, data.severity)
    return data
