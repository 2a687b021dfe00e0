"""The cases as a tree of prefixes, so that a shared beginning is replayed once."""

import numpy as np

from casewatch.arrays import Codes
from casewatch.cases.traces import MISSING_END, MISSING_START
from casewatch.process.miners.annealing.matrix import END, FIRST_ACTIVITY, START
from casewatch.process.variants import Variants

# The columns of a tree. A root has depth 0, and its NODE is START, or END if its cases lack their start.
NODE, DEPTH, CASES, ENDING, CUT_OFF = range(5)


def prefix_tree(log: Variants) -> Codes:
    """[prefix, column], each prefix before those that extend it."""
    rows: list[list[int]] = []
    branch: list[int] = []
    paths = [
        ([END if flags & MISSING_START else START, *(FIRST_ACTIVITY + a for a in activities)], flags, cases)
        for activities, flags, cases in log.listed()
    ]
    for path, flags, cases in sorted(paths):
        for depth, node in enumerate(path):
            if depth >= len(branch) or rows[branch[depth]][NODE] != node:
                rows.append([node, depth, 0, 0, 0])
                branch[depth:] = [len(rows) - 1]
            rows[branch[depth]][CASES] += cases
        rows[branch[len(path) - 1]][CUT_OFF if flags & MISSING_END else ENDING] += cases
    return np.array(rows, np.int32)


def usual_order(log: Variants) -> list[int]:
    """The nodes of the activities that occur, by how far into a case they first do on average."""
    owners, size = log.owners, int(log.activities.max()) + 1
    firsts = np.unique(owners * size + log.activities, return_index=True)[1]
    activities, owners = log.activities[firsts], owners[firsts]
    cases, shares = log.cases[owners], (firsts - log.offsets[owners]) / np.diff(log.offsets)[owners]
    present = np.unique(activities)
    means = np.bincount(activities, cases * shares)[present] / np.bincount(activities, cases)[present]
    return [FIRST_ACTIVITY + activity for activity in present[np.argsort(means, kind="stable")].tolist()]
