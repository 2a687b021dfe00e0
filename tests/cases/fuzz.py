"""Seeded hostile streams through assembly. `python -m tests.cases.fuzz FIRST_SEED STOP` tries those seeds.

Each stream is taken in few batches, and again in many with restarts between them. Both must tell the same story, and
no event may be lost, doubled, or given another's attributes.
"""

import random
import sys
from collections import Counter, defaultdict

import numpy as np

from casewatch.cases import inputs, state
from casewatch.cases.doubt import opening_stretch
from tests.support.assembly import Assembly

DAY = 86_400
_SKEWS = (-1, -30, -500, DAY, -DAY, 36_500 * DAY, -15_000 * DAY)


def hostile_events(chance, count=1_500):
    """Calm stretches and stretches of one kind of trouble. Each event has its own number `n`."""
    events, time, cases = [], 0.0, chance.choice([3, 30, 300])
    while len(events) < count:
        trouble = chance.choice(["none", "none", "skew", "shift", "wide", "names", "reuse", "values", "restates"])
        skew = chance.choice(_SKEWS)
        for _ in range(chance.choice([1, 5, 20, 300])):
            time, n = time + chance.choice([0, 0.3, 1, 5]), len(events)
            case, activity = f"c{n // 7 + chance.randrange(cases)}", chance.choice("abcdef")
            extra = {"n": n, "user": chance.choice(["ann", "bob", None]), "end": chance.random() < 0.15}
            extra["event_id"] = f"e{chance.randrange(60)}" if chance.random() < 0.2 and n > 100 else None
            if trouble == "wide":
                extra |= {f"junk{n // 9}-{at}": at for at in range(chance.randrange(12))}
            elif trouble == "values":
                extra["user"] = f"user{n}"
            extra["restates"] = trouble == "restates"
            off = skew if trouble == "shift" else chance.choice(_SKEWS) * (trouble == "skew")
            case, activity = "unknown" if trouble == "reuse" else case, chr(256 + n) if trouble == "names" else activity
            events.append((case, activity, time + off, extra))
    return events


def limits_for(chance):
    return {
        "cases__reorder_grace": chance.choice([0, 2, 20]),
        "limits__activities": chance.choice([5, 80, 10_000]),
        "limits__attributes": chance.choice([14, 128]),
        "limits__case_events": chance.choice([5, 90, 10_000]),
        "limits__open_cases": chance.choice([12, 10**6]),
        "limits__dormant_bytes": chance.choice([1, 5_000, 10**6]),
    } | chance.choice([{}, {"cases__idle_timeout": 20}, {"limits__values": 70, "cases__end_activities": "f"}])


def run(keys, most_bytes, events, pauses, disturb):
    assembly, start = Assembly(**keys), 0
    for stop, given in [*pauses, (len(events), inputs.Finish())]:
        while start < stop:
            until = min(start + disturb.choice([1, 3, 40, 200]), stop) if disturb else stop
            assembly.assembler.limits["bytes"] = most_bytes
            assembly.send(*events[start:until])
            check_counters(assembly.assembler)
            start = until
            if disturb and disturb.random() < 0.5:
                assembly.save(snapshot=disturb.random() < 0.2)
            if disturb and disturb.random() < 0.3:
                assembly.restart()
        assembly.assembler.limits["bytes"] = most_bytes
        assembly.apply(given)
    return assembly


def check_counters(assembler):
    cases, count = assembler.arrays.cases, assembler.counter
    held = cases[cases["status"] != state.FREE]
    sizes = state.CASE_BYTES + held["id_bytes"] + state.ROW_BYTES * held["events"] + state.CELL_BYTES * held["cells"]
    assert (count("bytes"), count("dormant_bytes")) == (sizes.sum(), sizes[held["status"] == state.DORMANT].sum())
    assert (count("live_rows"), count("live_cells")) == (held["events"].sum(), held["cells"].sum())
    assert count("open") + count("dormant") == len(held) == len(assembler.slots.taken())
    assert count("bytes") <= assembler.limits["bytes"][0] and count("open") <= assembler.limits["open_cases"][0]


def check_story(assembly, events):
    """The last closings of each case's lives hold its accepted events, each life in order of time."""
    accepted, lives = defaultdict(list), defaultdict(lambda: [""])
    for event, fate in zip(events, assembly.fates, strict=True):
        if fate == state.ACCEPTED:
            accepted[event[0]].append(event)
    for told in assembly.transitions:
        if told.kind == state.CLOSE:
            lives[told.case][-1] = told.trace
        elif told.kind == state.FORGET:
            lives[told.case].append("")
        elif told.kind == state.STEP and "n" in told.attributes:
            case, activity, _, extra = events[round(told.attributes["n"])]
            assert (case, activity) == (told.case, told.trace[-1])
            assert all(value in (extra[name], None) for name, value in told.attributes.items())
    assert lives.keys() == accepted.keys()
    for case, own in accepted.items():
        for trace in lives[case]:
            life, own = own[: len(trace)], own[len(trace) :]
            assert trace == "".join(event[1] for event in sorted(life, key=lambda event: event[2]))
        assert not own


def fuzz(seed):
    chance = random.Random(seed)
    events, keys, most_bytes = hostile_events(chance), limits_for(chance), chance.choice([8_000, state.NEVER])
    others = [inputs.Tick(10**6), inputs.Tick(10**9), inputs.StallLimits({"a": 10**7}), inputs.Reissue()]
    pauses = [(stop, chance.choice(others)) for stop in sorted(chance.sample(range(len(events)), 12))]
    calm, disturbed = (run(keys, most_bytes, events, pauses, disturb) for disturb in (None, chance))
    assert disturbed.fates == calm.fates
    assert disturbed.transitions == calm.transitions
    check_story(disturbed, events)
    return Counter(told.closed_by or f"kind {told.kind}" for told in calm.transitions)


def bounds_are_checked():
    try:
        opening_stretch(np.zeros(0, state.COUNTERS), np.zeros(0, state.LIMITS))
    except IndexError:
        return True
    return False


if __name__ == "__main__":
    seen = Counter()
    for each in range(*map(int, sys.argv[1:])):
        print("seed", each, flush=True)
        seen += fuzz(each)
    print(f"{len(seen)} kinds of transition and closing; bounds checked: {bounds_are_checked()}")
