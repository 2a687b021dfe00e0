"""An insurer's claims, with parallel checks, a choice, sparse data, and one fault of each kind on demand."""

import random

from casewatch.cases.traces import ENDED
from casewatch.cases.whole_log import traces_of
from casewatch.settings import Settings
from tests.support.cases import batch_of

DAY = 86_400
FLOW_FAULTS = ("no check", "no choice", "both choices", "paid twice", "never closed", "early payment", "crash")
VALUE_FAULTS = ("no expert", "no police", "changed sum", "own review", "other iban", "late payment", "odd channel")


def claim(draw, fault=None):
    """(activity, days after the start, attributes). Three in a hundred are withdrawn, which is no fault."""
    team, garage = draw.randrange(6), int(40 * draw.random() ** 2)
    handler, reviewer = (f"handler {team}{member}" for member in draw.sample("abcde", 2))
    total = round(draw.uniform(5_200, 9_000) if fault == "no expert" else draw.lognormvariate(7.3, 0.9), 2)
    cause = "theft" if fault == "no police" else draw.choices(["collision", "glass", "theft"], [6, 3, 1])[0]
    channel = f"gateway {draw.random()}" if fault == "odd channel" else draw.choice(["web", "phone"])
    steps = [("register", {"claimed": total, "cause": cause, "garage": f"garage {garage}", "team": f"team {team}"})]
    if not fault and draw.random() < 0.03:
        return [("register", 0, steps[0][1]), ("withdraw", 1, {})]
    ways = draw.sample(["call", "write", "visit"], {"no choice": 0, "both choices": 2}.get(fault, 1))
    branches = [["check policy", "check history"], ["ask garage", *ways, "get quote"], ["take photos"]]
    while branches:
        branch = draw.choice(branches)
        steps.append((branch.pop(0), {}))
        branches = [branch for branch in branches if branch]
    steps += [("police report", {})] * (cause == "theft" and fault != "no police")
    steps += [("assess", {"by": handler})]
    steps += [("expert", {})] * (total > 5_000 and fault != "no expert")
    steps += [("review", {"by": handler if fault == "own review" else reviewer}), ("notify", {"channel": channel})]
    steps += [("remind", {})] * (draw.random() < 0.3)
    iban = f"XX{draw.randrange(10**9)}" if fault == "other iban" else f"NL{garage * 7919}"
    paid = total * 1.1 if fault == "changed sum" else total
    steps += [("pay", {"paid": paid, "iban": iban})] * (1 + (fault == "paid twice")) + [("close", {})]
    names = [name for name, _ in steps]
    if fault in ("no check", "never closed"):
        del steps[names.index("check history" if fault == "no check" else "close")]
    elif fault == "early payment":
        steps.insert(names.index("assess"), steps.pop(names.index("pay")))
    elif fault == "crash":
        steps.insert(draw.randrange(1, len(steps)), ("crash", {}))
    day, timed = 0, []
    for name, attributes in steps:
        if name == "pay" and "notify" in (done := {one[0]: one[1] for one in timed}):
            day = max(day, done["notify"] + draw.uniform(10, 14) + 40 * (fault == "late payment"))
        timed.append((name, day, attributes))
        day += draw.uniform(0.1, 9 if name == "notify" else 1)
    return timed


def claims(count, faults=(), each=1, seed=0):
    """The traces, and each one's fault or None."""
    draw = random.Random(seed)
    labels = [*faults * each, *[None] * (count - each * len(faults))]
    draw.shuffle(labels)
    events = [
        (f"claim {number}", name, (number / 4 + day) * DAY, attributes)
        for number, fault in enumerate(labels)
        for name, day, attributes in claim(draw, fault)
    ]
    traces = traces_of(batch_of(events), Settings())
    traces.flags[:] &= ENDED
    return traces, labels
