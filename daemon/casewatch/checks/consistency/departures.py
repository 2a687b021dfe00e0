"""Where a case leaves the process graph, which costs it BCD, and how few training cases left it there."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from casewatch.arrays import Bools, Floats, Ints, distinct
from casewatch.cases.traces import Steps, Traces
from casewatch.checks.confidence import FEWEST_CASES
from casewatch.checks.contract import Deviation
from casewatch.checks.phrasing import Phrased
from casewatch.checks.words import MOST_EXPECTED, quoted, series, so_few
from casewatch.process.replay.replayer import FITS, Replayer
from casewatch.settings.alerts import Kind


@dataclass(frozen=True, slots=True)
class Support:
    """By the activity before, plus 1; the start of a case is 0."""

    reached: Ints  # the training cases that kept to the graph as far as that
    left: Ints  # those of them that left it next


def support_of(replayer: Replayer, traces: Traces) -> Support:
    exits, owners, size = replayer.exits(traces), traces.owners, len(traces.vocabulary.activities) + 1
    kept = (exits[owners] == FITS) | (np.arange(len(owners)) - traces.offsets[owners] < exits[owners])
    reached = np.bincount(distinct(owners[kept] * size + traces.activities[kept] + 1) % size, minlength=size)
    reached[0] = len(traces)
    return Support(reached, np.bincount(_before(traces, exits)[exits != FITS], minlength=size))


def _before(traces: Traces, exits: Ints) -> Ints:
    return np.where(exits > 0, traces.activities[np.maximum(traces.offsets[:-1] + exits - 1, 0)] + 1, 0)


class Departures:
    def __init__(self, replayer: Replayer, support: Support) -> None:
        self._replayer, self._support = replayer, support
        self._phrased = Phrased[Deviation]()
        surprise = np.log((support.reached + 1) / (support.left + 1))
        # A branch that few cases take is trusted as far as the whole graph has earned: by Good and Turing, cases
        # leave it at a new place about as often as there are places that one case has left.
        unheard_of = np.log((support.reached[0] + 1) / (np.count_nonzero(support.left == 1) + 1))
        tried = (support.left == 0) & (support.reached >= FEWEST_CASES)
        self._surprise = np.append(np.where(tried, np.maximum(surprise, unheard_of), surprise), 0.0)

    def follow(self, steps: Steps) -> tuple[Floats, Bools]:
        """Each step's surprise, and whether its case has left the graph by then."""
        leaves, off = self._replayer.follow(steps)
        return leaves * self._surprise[np.minimum(steps.activities[:, 1] + 1, len(self._surprise) - 1)], off

    def judge(self, traces: Traces) -> tuple[Floats, Ints]:
        """Each case's surprise, and its position of leaving."""
        exits = self._replayer.exits(traces)
        before = np.minimum(_before(traces, exits), len(self._surprise) - 1)
        return np.where(exits == FITS, 0.0, self._surprise[before]), exits

    def explain(self, traces: Traces, case: int, position: int, score: float) -> Deviation:
        return self._phrased.once(traces, case, (position, score), partial(self._phrase, traces, case, position, score))

    def _phrase(self, traces: Traces, case: int, position: int, score: float) -> Deviation:
        names, enabled = traces.names(case), self._replayer.enabled(traces, case, position)
        row = traces.activities.item(traces.offsets.item(case) + position - 1) + 1 if position else 0
        where = f"after {quoted(names[position - 1])}" if position else "at the start"
        step = names[position] if position < len(names) else None
        allowed = series([*map(quoted, enabled.activities), *["the end"] * enabled.end], "or", 3)
        cases = f"cases that get as far as {quoted(names[position - 1])}" if position else "cases"
        counted = so_few(self._support.left.item(row), self._support.reached.item(row))
        kind, what = self._fault(names, position, enabled.activities)
        return Deviation(
            kind=kind,
            position=position,
            activity=step or names[-1],
            observed=step,
            expected=list(enabled.activities[:MOST_EXPECTED]),
            score=score,
            summary=f"{what} {where}, where the process allows {allowed}; {counted} {cases} leave the process there",
        )

    def _fault(self, names: list[str], position: int, enabled: list[str]) -> tuple[Kind, str]:
        if position == len(names):
            return "skip", "The case ended"
        step = names[position]
        if step in names[:position]:
            return "rework", f"{quoted(step)} was done again"
        if step not in self._replayer.activities or set(names[position + 1 : position + 2]) & set(enabled):
            return "insert", f"{quoted(step)} was done"
        return "early" if set(enabled) & set(names[position:]) else "skip", f"{quoted(step)} was done"
