"""A small purchasing process with choices, concurrency and attributes, for the evidence tests."""

import random

from casewatch.checks.sequence.scoring import Evidence
from tests.support.cases import traces_from

USERS = {"order": ["ann", "bob"], "approve": ["cy"], "pay": ["di", "ed"]}
PLAIN = ["order", "check", "approve", "pack", "bill", "ship", "pay", "close"]


def purchase(steps=PLAIN, draw=None, **changed):
    """`changed` maps a step to values that replace its usual ones."""
    draw = draw or random.Random(0)
    amount, site = round(draw.lognormvariate(5, 0.4), 2), draw.choice(["north", "south", "west"])
    return [
        (
            step,
            {"user": draw.choice(USERS.get(step, ["robot"])), "amount": amount, "site": site} | changed.get(step, {}),
        )
        for step in steps
    ]


def purchases(count, seed=0):
    draw = random.Random(seed)

    def steps():
        middle = draw.sample(["pack", "bill"], 2)
        return ["order", "check", "approve", *middle, draw.choice(["ship", "collect"]), "pay", "close"]

    return [purchase(steps(), draw) for _ in range(count)]


class Judge:
    """Examines hand-made cases under tables that were learned from `training`."""

    def __init__(self, tables, training):
        self.tables, self.vocabulary, self.evidence = tables, training.vocabulary, Evidence(tables)

    def traces(self, cases, flags=0):
        traces = traces_from(cases).recoded(self.vocabulary)
        traces.flags[:] = flags
        return traces

    def examine(self, *cases, flags=0):
        return self.evidence.examine(self.traces(cases, flags))
