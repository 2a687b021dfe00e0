"""The work that is done for every step, in constant time: it picks the few transitions that deserve more."""

from dataclasses import dataclass

import numpy as np

from casewatch.arrays import Bools, Floats, Ints, Records
from casewatch.cases import state
from casewatch.cases.reading import CaseReader
from casewatch.cases.traces import Traces
from casewatch.verdicts.judge import Judge


@dataclass(frozen=True, slots=True)
class Screening:
    """One entry a transition."""

    certain: Bools  # its case must be examined whatever the step looks like
    suspect: Bools
    unscreened: Bools  # suspect, in a way that only the whole case can explain
    resumed: Bools  # a step after a stall or a closing
    turning: Bools  # anything but a plain step
    running: Floats  # [2, transition]: the case's BCD and ACD so far, or NaN where they were not read

    def consistency(self, judge: Judge, at: Ints, traces: Traces) -> tuple[Floats, Floats]:
        """BCD and ACD at some transitions, given their cases."""
        scores = self.running.take(at, axis=1)
        if (unread := np.isnan(scores[0])).all():
            return judge.measure(traces)
        if unread.any():
            scores[:, unread] = judge.measure(traces.take(unread))
        return scores[0], scores[1]


def screen(transitions: Records, reader: CaseReader, judge: Judge | None) -> Screening:
    kinds = transitions["kind"].copy()
    certain = (kinds == state.REVISE) | (kinds == state.STALL) | (kinds == state.RULING)
    resumed = (kinds == state.STEP) & (transitions["flags"] & state.RESUMED != 0)
    screening = Screening(
        certain,
        certain.copy(),
        certain.copy(),
        resumed,
        resumed | (kinds != state.STEP),
        np.full((2, len(transitions)), np.nan),
    )
    stepping = np.flatnonzero(kinds <= state.REVISE)
    if judge is None or not len(stepping):
        return screening

    steps, own = reader.steps(transitions.take(stepping), judge.depth)
    for picked, found in zip((screening.suspect, screening.unscreened), judge.screen(steps), strict=True):
        picked[stepping[found[own]]] = True
    # A closing takes the scores of the step that caused it. Those of a lone step depend on what closing finds out.
    last = np.flatnonzero((kinds[:-1] <= state.REVISE) & (kinds[1:] == state.CLOSE))
    last = last[(transitions["slot"][last] == transitions["slot"][last + 1]) & (transitions["length"][last] > 1)]
    wanted = screening.suspect | resumed
    wanted[last] = True
    read = np.flatnonzero(wanted[stepping])
    screening.running[:, stepping[read]] = judge.follow(steps, own[read])
    screening.running[:, last + 1] = screening.running[:, last]
    return screening
