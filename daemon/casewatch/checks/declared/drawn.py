"""Follows cases through a drawn model, and says how one that left it went wrong."""

import difflib
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from casewatch.arrays import Bools, Codes
from casewatch.cases.traces import MISSING_END, MISSING_START, Steps, Traces
from casewatch.cases.vocabulary import Label, Vocabulary
from casewatch.checks.contract import Deviation
from casewatch.checks.words import MOST_EXPECTED, series
from casewatch.process.net import PetriNet
from casewatch.process.replay.alignment import EXTRA, align
from casewatch.process.replay.replayer import FITS, Replayer
from casewatch.process.replay.states import PASSED_OVER
from casewatch.settings.alerts import Kind

# An event that the model does not allow is a repeat, else comes after a skip, and only else is out of place.
_REPEAT_COST, _SKIP_COST, _INSERT_COST = 9, 10, 15
_MOST_REPAIRS = 200  # that are put into words


class _Repair(NamedTuple):
    position: int
    missing: int  # a column, or EXTRA
    options: list[str]  # what the model offered instead of an extra event, or what could fill a gap of one step


class DrawnModel:
    def __init__(self, net: PetriNet, vocabulary: Vocabulary) -> None:
        self._replayer = Replayer(net, vocabulary, drawn=True)
        self._repairs = lru_cache(1024)(self._cheapest_repairs)

    def follow(self, steps: Steps, suspect: Bools, first_breaches: Bools) -> None:
        """Marks the steps that may be off the model, and those at which a case leaves it."""
        first_breaches[:], off = self._replayer.follow(steps)
        suspect |= off

    def astray(self, traces: Traces) -> Bools:
        return np.asarray(self._replayer.exits(traces) != FITS)

    def explain(self, traces: Traces, case: int) -> list[Deviation]:
        names, drawn = traces.names(case), self._replayer.activities
        columns = self._replayer.columns(traces, np.s_[traces.offsets[case] : traces.offsets[case + 1]])
        repairs = self._repairs(columns.tobytes(), int(traces.flags[case]) & (MISSING_START | MISSING_END))
        gaps = [repair for repair in repairs if repair.missing != EXTRA]
        deviations = []
        for position, _, offered in (repair for repair in repairs if repair.missing == EXTRA):
            due = next((gap for gap in gaps if gap.missing == columns[position]), None)
            kind, words = self._extra(names, position, columns[position] >= 0, due.position if due else None)
            words += f"; the model expects {_listed(offered, 'or')}" if offered else "; the case should be over"
            deviations.append(_deviation(kind, names, position, offered, f"'{names[position]}' {words}."))
            gaps = [gap for gap in gaps if gap is not due]
        for position in dict.fromkeys(gap.position for gap in gaps):
            here = [gap for gap in gaps if gap.position == position]
            if len(here) == 1:
                skipped = here[0].options
                words = f"{_listed(skipped, 'or')} was skipped"
            else:
                skipped = [drawn[gap.missing] for gap in here]
                words = f"{_listed(skipped, 'and')} were skipped"
            place = f"before '{names[position]}'" if position < len(names) else "before the case ended"
            deviations.append(_deviation("skip", names, position, skipped, f"{words} {place}, against the model."))
        return deviations

    def _extra(self, names: list[str], position: int, is_drawn: bool, due: int | None) -> tuple[Kind, str]:
        if due is not None:
            return ("early", "came too early") if due > position else ("late", "came too late")
        if is_drawn:
            return ("rework", "was repeated") if names[position] in names[:position] else ("insert", "is out of place")
        spellings = {activity.casefold(): activity for activity in self._replayer.activities}
        alike = difflib.get_close_matches(names[position].casefold(), spellings, n=1, cutoff=0.9)
        return "insert", "is not a drawn step" + "".join(f" (but '{spellings[name]}' is)" for name in alike)

    def _cheapest_repairs(self, case: bytes, flags: int) -> list[_Repair]:
        replayer, missing_start = self._replayer, bool(flags & MISSING_START)
        columns = np.append(
            np.frombuffer(case, np.int32), np.full(int(not flags & MISSING_END), replayer.end, np.int32)
        )
        positions = np.flatnonzero(columns != PASSED_OVER)
        columns = columns[positions]
        costs = np.full(len(columns), _REPEAT_COST, np.int32)
        costs[np.unique(columns, return_index=True)[1]] = _INSERT_COST
        repairs: list[_Repair] = []
        run, read = columns[:0], 0  # the steps of the repaired case so far, and the events that they stand for
        for at, missing in align(replayer.net, columns, missing_start, costs, _SKIP_COST)[:_MOST_REPAIRS]:
            run, read = np.append(run, columns[read:at]), at + (missing == EXTRA)
            options = np.flatnonzero(replayer.offered(run, missing_start)[0, :-1]).tolist()
            if missing != EXTRA:
                options = [c for c in options if c == missing or self._leads_to(run, c, columns[at], missing_start)]
                run = np.append(run, np.int32(missing))
            repairs.append(_Repair(int(positions[at]), missing, [replayer.activities[column] for column in options]))
        return repairs

    def _leads_to(self, run: Codes, step: int, following: int, missing_start: bool) -> bool:
        longer = np.append(run, np.array([step, following], np.int32))
        flags = np.array([MISSING_END | MISSING_START * missing_start], np.uint8)
        return bool(self._replayer.exits_of(longer, np.array([0, len(longer)]), flags)[0] == FITS)


def _deviation(kind: Kind, names: list[str], position: int, expected: list[str], summary: str) -> Deviation:
    activity = names[min(position, len(names) - 1)]
    shown: list[Label] = list(expected[:MOST_EXPECTED])
    observed = activity if position < len(names) else None
    return Deviation(
        kind=kind, position=position, activity=activity, observed=observed, expected=shown, score=1.0, summary=summary
    )


def _listed(names: list[str], conjunction: str) -> str:
    return series([f"'{name}'" for name in names], conjunction, MOST_EXPECTED)
