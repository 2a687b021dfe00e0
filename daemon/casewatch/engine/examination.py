"""Judges the open cases that screening has picked, as far as the outcome can matter."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import repeat
from typing import NamedTuple

import numpy as np

from casewatch.arrays import Bools, Ints, Records, among
from casewatch.cases import state
from casewatch.cases.rationing import Rations
from casewatch.cases.reading import CaseReader
from casewatch.cases.traces import MISSING_END, Traces
from casewatch.engine.screening import Screening
from casewatch.verdicts.episodes import Episodes
from casewatch.verdicts.judge import Given, Judge, Judgement
from casewatch.verdicts.verdicts import Verdicts

_LOOK_BACK = 64  # steps of an open case that are screened after a suspect one, so that the cost has a bound
_WORTH_POSTPONING = 200  # steps. Any call of the judge costs about as much as judging these


@dataclass(frozen=True, slots=True)
class Judged:
    """Some of the transitions in hand, each with its case as it then stood."""

    at: Ints
    traces: Traces
    verdicts: Verdicts
    judgement: Judgement


class Turn(NamedTuple):
    """A transition that may alert."""

    at: int
    case: int  # in `judged`
    judged: Callable[[], Judged]


def turns_of(judged: Judged, cases: Ints) -> Iterator[Turn]:
    judged.verdicts.keep(cases)
    return map(Turn, judged.at[cases].tolist(), cases.tolist(), repeat(lambda: judged))


def concerned(episodes: Episodes, slots: Records, alerting: set[int]) -> Bools:
    """Which cases have an alert standing, or may get one from the transitions in hand."""
    return episodes.among(slots) | among(slots, alerting)


@dataclass(frozen=True, slots=True)
class Examination:
    """Of the transitions in hand."""

    transitions: Records
    screening: Screening
    judge: Judge
    reader: CaseReader
    episodes: Episodes
    given: Callable[[Ints, Traces], Given]

    def turns(self, rations: Rations, drawn: bool, alerting: set[int]) -> list[Turn]:
        """Adds to `alerting` the slots of the cases that may raise an alert."""
        suspect, chosen = self._chosen(rations, drawn, alerting)
        if not len(chosen):
            return []
        slots, turning = self.transitions["slot"], self.screening.turning
        is_later = ~turning[chosen]
        is_later[np.unique(slots[chosen], return_index=True)[1]] = False
        is_later &= np.count_nonzero(is_later) >= _WORTH_POSTPONING
        parts, later = [self._judged(chosen[~is_later], suspect)], chosen[is_later]
        # A fault makes many of its case's later steps suspect. Once the case has alerted, nobody asks about those.
        is_moot = among(slots[later], slots[parts[0].at[parts[0].judgement.anomalous & ~turning[parts[0].at]]].tolist())
        if not is_moot.all():
            parts.append(self._judged(later[~is_moot], suspect))

        @cache
        def postponed() -> Judged:
            judged = self._judged(later[is_moot], suspect)
            judged.verdicts.keep(np.arange(len(judged.at)))
            return judged

        turns = [Turn(at, case, postponed) for case, at in enumerate(later[is_moot].tolist())]
        kinds = self.transitions["kind"]
        raising = [
            part.judgement.anomalous | (kinds[part.at] == state.STALL) | (kinds[part.at] == state.RULING)
            for part in parts
        ]
        for part, raises in zip(parts, raising, strict=True):
            alerting.update(slots[part.at[raises]].tolist())
        for part, raises in zip(parts, raising, strict=True):
            clears = turning[part.at] & concerned(self.episodes, slots[part.at], alerting)
            turns += turns_of(part, np.flatnonzero(raises | clears))
        return turns

    def _chosen(self, rations: Rations, drawn: bool, alerting: set[int]) -> tuple[Bools, Ints]:
        """Which transitions are suspect, and those that are to be judged."""
        transitions, screening, slots = self.transitions, self.screening, self.transitions["slot"]
        suspect, certain = screening.suspect.copy(), screening.certain.copy()
        suspect[self._needless()] = False
        departing = screening.unscreened & drawn  # a check says so once for each fault
        suspect |= departing
        if len(resumed := np.flatnonzero(screening.resumed)):  # such a case may have an alert to take back
            certain[resumed[concerned(self.episodes, slots[resumed], alerting.union(slots[suspect].tolist()))]] = True
        if len(long := np.flatnonzero(suspect & ~screening.unscreened & (transitions["length"] > _LOOK_BACK))):
            suspect[long] = self.judge.open(self._traces(long, _LOOK_BACK), *screening.running[:, long]).anomalous
        rationed = np.flatnonzero(suspect & ~certain & ~departing)
        suspect[rationed] = rations.grant(transitions.take(rationed))
        return suspect, np.flatnonzero(suspect | certain)

    def _needless(self) -> Ints:
        """Further steps of a case that is watched no longer, when nothing in hand could change that."""
        slots, suspects = self.transitions["slot"], np.flatnonzero(self.screening.suspect)
        suspects = suspects[self.episodes.among(slots[suspects])]
        done = {slot for slot in set(slots[suspects].tolist()) if not self.episodes.is_watched(slot)}
        turning = slots[self.screening.turning]
        done.difference_update(turning[among(turning, done)].tolist())
        return suspects[among(slots[suspects], done)]

    def _judged(self, at: Ints, suspect: Bools) -> Judged:
        traces = self._traces(at)
        consistency = self.screening.consistency(self.judge, at, traces)
        judgement = self.judge.open(traces, *consistency, suspect[at], self.given(at, traces))
        return Judged(at, traces, Verdicts(traces, self.transitions["revision"][at], None, judgement), judgement)

    def _traces(self, at: Ints, longest: int | None = None) -> Traces:
        traces = self.judge.model.boundaries.settle(self.reader.traces(self.transitions.take(at), longest))
        return replace(traces, flags=traces.flags | np.uint8(MISSING_END))
