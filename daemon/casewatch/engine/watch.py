"""Turns assembly's transitions into verdicts and alerts under one model."""

from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np

from casewatch.arrays import Bools, Ints, Records, among
from casewatch.cases import state
from casewatch.cases.assembler import Assembler
from casewatch.cases.rationing import Rations
from casewatch.cases.reading import CaseReader
from casewatch.cases.traces import FORGOTTEN, MISSING_END, MISSING_START, Traces
from casewatch.cases.vocabulary import Vocabulary
from casewatch.engine.controls.control import Controls
from casewatch.engine.incidents import PartitionIncidents
from casewatch.engine.output import Output
from casewatch.engine.screening import Screening, screen
from casewatch.incidents.membership import flagged
from casewatch.settings import Settings
from casewatch.verdicts.assessment import credited
from casewatch.verdicts.completion import complete
from casewatch.verdicts.episodes import DEVIATING, DUE, Episodes, Occasion
from casewatch.verdicts.judge import Given, Judge, Judgement
from casewatch.verdicts.triage import Triage
from casewatch.verdicts.verdicts import Verdicts

_CLOSED_BY = np.array(state.CLOSED_BY, object)
_LOOK_BACK = 64  # steps of an open case that are screened after a suspect one, so that the cost has a bound


@dataclass(frozen=True, slots=True)
class _Judged:
    """Some of the transitions in hand, each with its case as it then stood."""

    at: Ints
    traces: Traces
    verdicts: Verdicts
    judgement: Judgement


class Watch:
    def __init__(
        self,
        assembler: Assembler,
        episodes: Episodes,
        judge: Judge | None,
        settings: Settings,
        incidents: PartitionIncidents,
        controls: Controls | None = None,
    ) -> None:
        self._drawn = bool(judge and judge.model.declared and judge.model.declared.net)
        self._rations = Rations(assembler)
        self.reader = CaseReader(assembler, judge.model.vocabulary if judge else Vocabulary())
        self._episodes, self._judge, self._settings = episodes, judge, settings
        self._incidents, self._controls, self.triage = incidents, controls, Triage()

    def follow(self, transitions: Records, output: Output) -> None:
        """Scores everything in arrays first. Then the few transitions that may alert are taken one by one, in order."""
        output.reports += self._incidents.report(transitions)
        screening = screen(transitions, self.reader, self._judge)
        closed = self._close(transitions, screening, output)
        if self._judge is None:
            return
        watched = set(transitions["slot"][closed.at[closed.judgement.anomalous]].tolist()) if closed else set()
        turns: list[tuple[int, int, _Judged | None]] = []
        if still_open := self._examine_open(self._judge, transitions, screening, watched):
            cases = self._may_alert(still_open, transitions, screening, watched)
            still_open.verdicts.keep(cases)
            turns += zip(still_open.at[cases].tolist(), cases.tolist(), repeat(still_open))
        if closed:
            cases = np.flatnonzero(self._concerned(transitions["slot"][closed.at], watched))
            closed.verdicts.keep(cases)
            turns += zip(closed.at[cases].tolist(), cases.tolist(), repeat(closed))
        forgotten = np.flatnonzero(transitions["kind"] == state.FORGET)
        turns += zip(
            forgotten[self._concerned(transitions["slot"][forgotten], watched)].tolist(), repeat(0), repeat(None)
        )
        turns.sort()
        taken = transitions[["slot", "kind", "flags", "silence"]][[at for at, _, _ in turns]].tolist() if turns else []
        for (_, case, judged), (slot, kind, flags, silence) in zip(turns, taken, strict=True):
            if judged is None:
                self._episodes.forget(slot)
            elif kind == state.CLOSE:
                self._after_closing(judged, case, slot, silence, news=not flags & state.REISSUED)
            elif kind == state.RULING and self._controls:
                self._after_ruling(self._controls, judged, case, slot, silence)
            elif kind == state.STALL:
                self._after_stall(self._judge, judged, case, slot, silence)
            else:
                self._after_step(judged, case, slot, kind == state.REVISE or bool(flags & state.RESUMED))

    def _concerned(self, slots: Records, watched: set[int]) -> Bools:
        """Which cases have an alert standing, or may get one from the transitions in hand."""
        return self._episodes.among(slots) | among(slots, watched)

    def _close(self, transitions: Records, screening: Screening, output: Output) -> _Judged | None:
        at = np.flatnonzero(transitions["kind"] == state.CLOSE)
        if not len(at):
            return None
        closings = transitions.take(at)
        traces = self.reader.traces(closings)
        as_read, named = traces, self._incidents.names_for(traces)
        judgement = None
        if judge := self._judge:
            traces = judge.model.boundaries.settle(traces)
            judgement = judge.closed(
                traces,
                consistency=screening.consistency(judge, at, traces),
                given=self._given(at, traces),
                learn=self._incidents.learning,
            )
        else:
            traces = replace(traces, flags=(traces.flags & FORGOTTEN != 0) * np.uint8(MISSING_START))
        verdicts = Verdicts(traces, closings["revision"], _CLOSED_BY[closings["closed_by"]], judgement)
        verdicts.incidents = named
        output.closings.append(verdicts)
        as_read, fresh = (
            flagged(as_read, judgement.anomalous) if judgement else as_read,
            closings["flags"] & state.REISSUED == 0,
        )
        if fresh.any():  # discovery has had the others
            output.closed.append(as_read if fresh.all() else as_read.take(fresh))
        return _Judged(at, traces, verdicts, judgement) if judgement else None

    def _examine_open(
        self, judge: Judge, transitions: Records, screening: Screening, watched: set[int]
    ) -> _Judged | None:
        suspect, running, unscreened = screening.suspect.copy(), screening.running, screening.unscreened
        suspect[self._needless(transitions, screening)] = False
        departing = unscreened & self._drawn  # a check says so once for each fault
        suspect |= departing
        # A case that moves again may have an alert to take back.
        resumed = np.flatnonzero(screening.resumed)
        certain = screening.certain.copy()
        certain[
            resumed[self._concerned(transitions["slot"][resumed], watched.union(transitions["slot"][suspect].tolist()))]
        ] = True

        long = np.flatnonzero(suspect & ~unscreened & (transitions["length"] > _LOOK_BACK))
        if len(long):
            suspect[long] = judge.open(
                self._open_traces(judge, transitions.take(long), _LOOK_BACK), *running[:, long]
            ).anomalous
        rationed = np.flatnonzero(suspect & ~certain & ~departing)
        suspect[rationed] = self._rations.grant(transitions.take(rationed))
        at = np.flatnonzero(suspect | certain)
        if not len(at):
            return None
        chosen = transitions.take(at)
        traces = self._open_traces(judge, chosen)
        judgement = judge.open(traces, *screening.consistency(judge, at, traces), suspect[at], self._given(at, traces))
        return _Judged(at, traces, Verdicts(traces, chosen["revision"], None, judgement), judgement)

    def _may_alert(self, still_open: _Judged, transitions: Records, screening: Screening, watched: set[int]) -> Ints:
        """Those of the cases that may raise an alert, whose slots it adds to `watched`, or take one back."""
        slots, kinds = transitions["slot"][still_open.at], transitions["kind"][still_open.at]
        raising = still_open.judgement.anomalous | (kinds == state.STALL) | (kinds == state.RULING)
        watched.update(slots[raising].tolist())
        return np.flatnonzero(raising | (screening.turning[still_open.at] & self._concerned(slots, watched)))

    def _needless(self, transitions: Records, screening: Screening) -> Ints:
        """Further steps of a case that has raised its early alert, when nothing in hand could change that."""
        slots, suspects = transitions["slot"], np.flatnonzero(screening.suspect)
        alerted = {slot for slot in slots[suspects].tolist() if not self._episodes.may_deviate(slot)}
        turning = slots[screening.turning]
        alerted.difference_update(turning[among(turning, alerted)].tolist())
        return suspects[among(slots[suspects], alerted)]

    def _given(self, at: Ints, traces: Traces) -> Given:
        return self._controls.given(at, traces) if self._controls else None

    def _open_traces(self, judge: Judge, transitions: Records, longest: int | None = None) -> Traces:
        traces = judge.model.boundaries.settle(self.reader.traces(transitions, longest))
        return replace(traces, flags=traces.flags | np.uint8(MISSING_END))

    def _after_closing(self, judged: _Judged, case: int, slot: int, silence: int, news: bool) -> None:
        verdict = judged.verdicts[case]
        if verdict.anomalous or slot in self._episodes.by_slot:
            occasion = self._occasion(judged, case, slot, silence if verdict.closed_by == "timeout" or not news else 0)
            self._admit(occasion, judged, case, news)
            (self._episodes.anomalous if verdict.anomalous else self._episodes.normal)(occasion)

    def _after_ruling(self, controls: Controls, judged: _Judged, case: int, slot: int, silence: int) -> None:
        ruling, verdict = controls.ruling(judged.at.item(case)), judged.verdicts[case]
        if ruling.deviations:
            own = [credited(each, "declared", judged.traces, case) for each in ruling.deviations]
            is_first = verdict.anomalous and not ruling.warning and self._episodes.may_deviate(slot)
            rest = judged.judgement.explain(case) if is_first else []
            verdict.deviations = own + [each for each in rest if each.rule != ruling.rule]
            if not ruling.warning:
                verdict.anomalous, verdict.score = True, 1.0
        occasion = self._occasion(judged, case, slot, silence)
        occasion.unaccepted = [each for each in occasion.unaccepted if each.rule == ruling.rule]
        if not ruling.warning:
            self._admit(occasion, judged, case)
        kind = (DUE if ruling.warning else DEVIATING) if ruling.deviations else None
        self._episodes.ruled(occasion, ruling.rule, ruling.severity, kind)

    def _after_stall(self, judge: Judge, judged: _Judged, case: int, slot: int, silence: int) -> None:
        if stall := judge.stall(judged.traces, case, silence):
            verdict = judged.verdicts[case]
            verdict.score = max(verdict.score or 0.0, stall.score)
            verdict.anomalous, verdict.deviations = True, [stall]
            self._admit(occasion := self._occasion(judged, case, slot, silence), judged, case, stalled=True)
            if verdict.anomalous:
                self._episodes.stalled(occasion)

    def _after_step(self, judged: _Judged, case: int, slot: int, resumed: bool) -> None:
        episodes, anomalous = self._episodes, judged.verdicts[case].anomalous
        if not anomalous and slot not in episodes.by_slot:
            return
        if was_stalled := resumed and episodes.is_stalled(slot):
            judged.verdicts[case].incident = episodes.by_slot[slot].incident
            episodes.moving(self._occasion(judged, case, slot))
        if anomalous:
            if episodes.may_deviate(slot) or (self._drawn and episodes.may_depart(slot)):
                self._deviate(judged, case, slot, was_stalled)
        elif resumed and judged.judgement.normal[case]:
            episodes.normal(self._occasion(judged, case, slot))

    def _deviate(self, judged: _Judged, case: int, slot: int, was_stalled: bool) -> None:
        occasion = self._occasion(judged, case, slot)
        news = occasion.unaccepted = [each for each in occasion.unaccepted if each.rule is None]
        if not news and any(each.rule for each in occasion.verdict.deviations):
            return  # a rule raises its own alerts
        if was_stalled and news and all((found.kind, found.field) == ("timing", "duration") for found in news):
            return  # the stalled alert has said so
        self._admit(occasion, judged, case)
        if occasion.verdict.anomalous:
            self._episodes.deviating(occasion)

    def _admit(self, occasion: Occasion, judged: _Judged, case: int, news: bool = True, stalled: bool = False) -> None:
        self._incidents.admit(occasion, judged.traces, case, judged.at.item(case) if news else None, stalled)

    def _occasion(self, judged: _Judged, case: int, slot: int, silence: int = 0) -> Occasion:
        verdict, traces = judged.verdicts[case], judged.traces
        times = traces.times[traces.offsets.item(case) : traces.offsets.item(case + 1)].tolist()
        time = times[-1] + silence
        deviations = verdict.deviations or (judged.judgement.explain(case) if verdict.anomalous else [])
        remaining = complete(verdict, deviations, traces, case, time, self._settings, self.triage.unrejected)
        return Occasion(slot, verdict, [time // 1000 for time in times], time, remaining)
