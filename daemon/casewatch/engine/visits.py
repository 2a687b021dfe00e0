"""Reads from assembly's transitions how each visit to a step has ended."""

import numpy as np

from casewatch.arrays import Codes, Ints, Records
from casewatch.cases import state
from casewatch.cases.assembler import Assembler
from casewatch.cases.traces import MISSING_END
from casewatch.incidents.board import START
from casewatch.incidents.reports import BEGUN, ENDED, STOPPED, VISIT, Report
from casewatch.kernels import lean_kernel


def report_of(assembler: Assembler, transitions: Records, grace: int) -> tuple[Report, Codes, dict[str, int]]:
    """A report without hits, the transition of each of its visits, and the number of those to each step."""
    arrays, names = assembler.arrays, assembler.coder.vocabulary.activities
    visits, at = np.empty(len(transitions), VISIT), np.empty(len(transitions), np.int32)
    codes, used = np.full(len(names), -1, np.int32), np.empty(len(names), np.int32)
    counts = np.zeros(len(names) + 1, np.int64)
    count, named = _visits(
        transitions, arrays.links, arrays.times, arrays.activities, grace, visits, at, codes, used, counts
    )
    activities = [names[code] for code in used[:named].tolist()]
    by_step = dict(zip((START, *activities), counts[: named + 1].tolist(), strict=True))
    return Report(activities, visits[:count], []), at[:count], by_step


@lean_kernel
def _visits(
    transitions: Records,
    links: Codes,
    times: Ints,
    activities: Codes,
    grace: int,
    visits: Records,
    at: Codes,
    codes: Codes,
    used: Codes,
    counts: Ints,
) -> tuple[int, int]:
    """Fills the last five, and returns the numbers of visits and of the activities that they use."""
    count = named = 0
    for index in range(len(transitions)):
        transition = transitions[index]
        kind, row = transition["kind"], transition["tail"]
        if kind == state.STEP:
            step_row, next_code = links[row], 0
        elif kind == state.STALL or (kind == state.CLOSE and transition["closed_by"] == state.BY_TIMEOUT):
            step_row, next_code = row, STOPPED
        elif kind == state.CLOSE and transition["closed_by"] <= state.BY_END_ACTIVITY:
            step_row, next_code = row, ENDED
        else:
            continue
        # A visit stops once, and not by a silence of the whole input.
        if kind != state.STEP and transition["flags"] & (state.RESUMED | state.REISSUED | MISSING_END):
            continue
        # What a case does after it has closed is a life that the baseline has not seen out.
        if transition["revision"] > 0 and not transition["flags"] & state.RESUMED:
            continue
        for each in (step_row, row):
            if each != state.NOWHERE and codes[activities[each]] < 0:
                codes[activities[each]], used[named] = named, activities[each]
                named += 1
        visit = visits[count]
        visit["step"] = BEGUN if step_row == state.NOWHERE else codes[activities[step_row]]
        visit["next"] = codes[activities[row]] if kind == state.STEP else next_code
        visit["time"] = transition["time"] - grace if next_code == STOPPED else min(times[row], transition["time"])
        wait = transition["silence"] if next_code == STOPPED else times[row] - times[max(step_row, 0)]
        visit["wait"] = 0 if step_row == state.NOWHERE else wait / 1e6
        visit["resumed"] = transition["flags"] & state.RESUMED != 0
        counts[visit["step"] + 1] += 1
        at[count] = index
        count += 1
    return count, named
