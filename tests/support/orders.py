"""A small ordering process that can be changed part-way, with cases that overlap in time."""

import random

import numpy as np

from casewatch.cases.whole_log import traces_of
from casewatch.settings import Settings
from tests.support.cases import batch_of


def order(draw):
    """One case, as [activity, attributes] pairs."""
    steps = ["receive", *draw.sample(["check stock", "check credit"], 2), "approve"]
    if draw.random() < 0.2:
        steps += ["amend", "approve"]
    steps += ["ship", "invoice", "pay"] if draw.random() < 0.75 else ["reject"]
    amount = round(draw.uniform(100, 900), 2)
    return [[step, {"user": draw.choice(["ann", "bob", "eve", "joe"]), "amount": amount}] for step in steps]


def order_events(cases, change=None, changed=(), seed=0, noise=0.0, spacing=1200):
    """`change(steps, draw)` makes the cases whose numbers are in `changed`. A `noise` share has one random fault."""
    draw, events = random.Random(seed), []
    for case in range(cases):
        steps = order(draw)
        if case in changed:
            steps = change(steps, draw)
        if draw.random() < noise:
            moved = steps.pop(draw.randrange(len(steps)))
            if draw.random() < 0.7:
                steps.insert(draw.randrange(len(steps)), moved)
        seconds = case * spacing
        for activity, attributes in steps:
            events.append((f"c{case}", activity, seconds, attributes))
            seconds += draw.uniform(600, 21_600)
    return batch_of(sorted(events, key=lambda event: event[2]))


def closing_order(events):
    traces = traces_of(events, Settings())
    return traces.take(np.argsort(traces.times[traces.offsets[1:] - 1], kind="stable"))


def _names(steps):
    return [activity for activity, _ in steps]


def new_step(steps, draw):
    return [steps[0], ["screen", steps[0][1]], *steps[1:]]


def rare_new_step(steps, draw):
    return new_step(steps, draw) if draw.random() < 0.1 else steps


def step_removed(steps, draw):
    return [step for step in steps if step[0] != "invoice"]


def step_optional(steps, draw):
    return step_removed(steps, draw) if draw.random() < 0.3 else steps


def steps_swapped(steps, draw):
    return [*steps[:-3], steps[-2], steps[-3], steps[-1]] if "pay" in _names(steps) else steps


def parallel_to_sequence(steps, draw):
    return [steps[0], *sorted(steps[1:3], key=lambda step: step[0]), *steps[3:]]


def loop_stops(steps, draw):
    return [*steps[:4], *steps[6:]] if "amend" in _names(steps) else steps


def branch_dominates(steps, draw):
    return [*steps[:-3], ["reject", steps[-1][1]]] if "pay" in _names(steps) and draw.random() < 0.8 else steps


def new_user(steps, draw):
    return [[name, {**values, "user": "zoe"} if name == "ship" else values] for name, values in steps]


def new_field(steps, draw):
    return [[name, {**values, "channel": "app"}] for name, values in steps]


def amounts_in_cents(steps, draw):
    return [[name, {**values, "amount": values["amount"] * 100}] for name, values in steps]
