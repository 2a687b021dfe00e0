"""A made-up cloud platform, whose failures show in how often things happen."""

import random

import numpy as np

from benchmarks.accuracy.measures import Label
from casewatch.events.batch import EventBatch

_START = ["request", "claim", "schedule", "fetch image"]
_SIDE_BY_SIDE = (["create disk", "attach disk"], ["create port", "bind port", "plug port"], ["write config"])
_END = ["boot", "running", "terminate", "detach disk", "unplug port", "deleted"]


def _machine(draw, failure):
    branches = [branch[:] for branch in _SIDE_BY_SIDE]
    if failure == "retries":
        branches[1][1:2] *= draw.randint(6, 14)
    if failure == "no disk":
        branches[0] = ["create disk"] * draw.randint(2, 3)
    steps = _START[:]
    while branches := [branch for branch in branches if branch]:
        steps.append(draw.choice(branches).pop(0))
    steps += ["boot"] * draw.randint(3, 8) if failure == "boot loop" else []
    steps += ["deleted"] if failure == "no disk" else _END
    for _ in range(draw.randint(0, 4) + 25 * (failure == "hangs")):
        steps.insert(draw.randint(1, len(steps) - 1), "poll")
    return steps


def machines(cases=3000, rate=0.04, seed=0):
    draw, rows, labels = random.Random(seed), [], {}
    for number in range(cases):
        failure = draw.choice(["retries", "no disk", "boot loop", "hangs"]) if draw.random() < rate else "normal"
        labels[f"vm{number}"], time = Label(failure, []), 20.0 * number
        for step in _machine(draw, failure):
            rows.append((time := time + draw.expovariate(0.5), f"vm{number}", step))
    seconds, case_ids, steps = map(list, zip(*sorted(rows), strict=True))
    times = 1_767_571_200_000_000 + (np.array(seconds) * 1e6).astype(np.int64)
    return EventBatch(case_ids, steps, times, np.zeros(len(rows), bool), {}), labels
