"""Turns assembly's transitions into verdicts and alerts under one model."""

from dataclasses import replace

import numpy as np

from casewatch.arrays import Ints, Records
from casewatch.cases import state
from casewatch.cases.assembler import Assembler
from casewatch.cases.rationing import Rations
from casewatch.cases.reading import CaseReader
from casewatch.cases.traces import FORGOTTEN, MISSING_START, Traces
from casewatch.cases.vocabulary import Vocabulary
from casewatch.engine.controls.control import Controls
from casewatch.engine.examination import Examination, Judged, Turn, concerned, turns_of
from casewatch.engine.incidents import PartitionIncidents
from casewatch.engine.output import Output
from casewatch.engine.screening import Screening, screen
from casewatch.incidents.membership import flagged
from casewatch.settings import Settings
from casewatch.verdicts.assessment import credited
from casewatch.verdicts.completion import complete
from casewatch.verdicts.episodes import DEVIATING, DUE, Episodes, Occasion
from casewatch.verdicts.judge import Given, Judge
from casewatch.verdicts.triage import Triage
from casewatch.verdicts.verdicts import Verdicts

_CLOSED_BY = np.array(state.CLOSED_BY, object)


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
        slots, forgotten = transitions["slot"], np.flatnonzero(transitions["kind"] == state.FORGET)
        alerting = set(slots[closed.at[closed.judgement.anomalous]].tolist()) if closed else set()
        examination = Examination(transitions, screening, self._judge, self.reader, self._episodes, self._given)
        turns = examination.turns(self._rations, self._drawn, alerting)
        if closed:
            turns += turns_of(closed, np.flatnonzero(concerned(self._episodes, slots[closed.at], alerting)))
        by_place: dict[int, Turn | None] = {turn.at: turn for turn in turns}
        by_place |= dict.fromkeys(forgotten[concerned(self._episodes, slots[forgotten], alerting)].tolist())
        places = sorted(by_place)
        taken = transitions.take(places)[["slot", "kind", "flags", "silence"]].tolist() if places else []
        for at, (slot, kind, flags, silence) in zip(places, taken, strict=True):
            if (turn := by_place[at]) is None:
                self._episodes.forget(slot)
            elif kind == state.CLOSE:
                self._after_closing(turn.judged(), turn.case, slot, silence, news=not flags & state.REISSUED)
            elif kind == state.RULING and self._controls:
                self._after_ruling(self._controls, turn.judged(), turn.case, slot, silence)
            elif kind == state.STALL:
                self._after_stall(self._judge, turn.judged(), turn.case, slot, silence)
            else:
                resumed = kind == state.REVISE or bool(flags & state.RESUMED)
                if resumed or self._episodes.is_watched(slot) or (self._drawn and screening.unscreened[at]):
                    self._after_step(turn.judged(), turn.case, slot, resumed)

    def _close(self, transitions: Records, screening: Screening, output: Output) -> Judged | None:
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
        return Judged(at, traces, verdicts, judgement) if judgement else None

    def _given(self, at: Ints, traces: Traces) -> Given:
        return self._controls.given(at, traces) if self._controls else None

    def _after_closing(self, judged: Judged, case: int, slot: int, silence: int, news: bool) -> None:
        verdict = judged.verdicts[case]
        if verdict.anomalous or slot in self._episodes.by_slot:
            occasion = self._occasion(judged, case, slot, silence if verdict.closed_by == "timeout" or not news else 0)
            self._admit(occasion, judged, case, news)
            (self._episodes.anomalous if verdict.anomalous else self._episodes.normal)(occasion)

    def _after_ruling(self, controls: Controls, judged: Judged, case: int, slot: int, silence: int) -> None:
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

    def _after_stall(self, judge: Judge, judged: Judged, case: int, slot: int, silence: int) -> None:
        if stall := judge.stall(judged.traces, case, silence):
            verdict = judged.verdicts[case]
            verdict.score = max(verdict.score or 0.0, stall.score)
            verdict.anomalous, verdict.deviations = True, [stall]
            self._admit(occasion := self._occasion(judged, case, slot, silence), judged, case, stalled=True)
            if verdict.anomalous:
                self._episodes.stalled(occasion)

    def _after_step(self, judged: Judged, case: int, slot: int, resumed: bool) -> None:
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

    def _deviate(self, judged: Judged, case: int, slot: int, was_stalled: bool) -> None:
        occasion = self._occasion(judged, case, slot)
        news = occasion.unaccepted = [each for each in occasion.unaccepted if each.rule is None]
        if not news and any(each.rule for each in occasion.verdict.deviations):
            return  # a rule raises its own alerts
        if was_stalled and news and all((found.kind, found.field) == ("timing", "duration") for found in news):
            return  # the stalled alert has said so
        self._admit(occasion, judged, case)
        if occasion.verdict.anomalous:
            self._episodes.deviating(occasion)

    def _admit(self, occasion: Occasion, judged: Judged, case: int, news: bool = True, stalled: bool = False) -> None:
        self._incidents.admit(occasion, judged.traces, case, judged.at.item(case) if news else None, stalled)

    def _occasion(self, judged: Judged, case: int, slot: int, silence: int = 0) -> Occasion:
        verdict, traces = judged.verdicts[case], judged.traces
        times = traces.times[traces.offsets.item(case) : traces.offsets.item(case + 1)]
        time = times.item(-1) + silence
        deviations = verdict.deviations or (judged.judgement.explain(case) if verdict.anomalous else [])
        remaining = complete(verdict, deviations, traces, case, time, self._settings, self.triage.unrejected)
        return Occasion(slot, verdict, (times // 1000).tolist(), time, remaining)
