"""Faults of other shapes than those in the labelled logs, put into logs that have none."""

import random
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.accuracy.measures import Label, compare, run
from benchmarks.tables import print_table
from casewatch.events.batch import EventBatch
from casewatch.events.files.reading import read_log
from casewatch.events.writing import write_log
from casewatch.settings import Settings
from casewatch.simulation.simulator import simulate
from tests.support.data import DATA

RATE = 0.01
_CASES = 2_000


def _swap(case, everything, draw):
    first, second = sorted(draw.sample(range(len(case)), 2))
    case[first], case[second] = case[second], case[first]


def _replace(case, everything, draw):
    at = draw.randrange(len(case))
    case[at] = (draw.choice(everything)[0], case[at][1])


def _insert(case, everything, draw):
    case.insert(draw.randint(0, len(case)), draw.choice(everything))


def _gap(case, everything, draw):
    size = max(len(case) // 2, 1)
    at = draw.randint(0, len(case) - size)
    del case[at : at + size]


def _borrow(case, everything, draw):
    at = draw.randrange(len(case))
    activity, values = case[at]
    if present := [field for field, value in enumerate(values) if value is not None]:
        field = draw.choice(present)
        case[at] = (activity, (*values[:field], draw.choice(everything)[1][field], *values[field + 1 :]))


def _inflate(case, everything, draw):
    if cells := [(at, field) for at, (_, own) in enumerate(case) for field, x in enumerate(own) if type(x) is float]:
        at, field = draw.choice(cells)
        activity, values = case[at]
        case[at] = (activity, (*values[:field], values[field] * draw.uniform(20, 100), *values[field + 1 :]))


def _several(case, everything, draw):
    for fault in draw.sample([_swap, _replace, _insert, _borrow], 3):
        fault(case, everything, draw)


FAULTS = {
    "Two steps swapped": _swap,
    "A step replaced by another": _replace,
    "A known step inserted": _insert,
    "Half of the case missing": _gap,
    "A value from another event": _borrow,
    "A number 20 to 100 times too large": _inflate,
    "Three faults a case": _several,
}


def sources():
    yield "Simulator", simulate(_CASES, 0.0, seed=7)[0]
    for name, file in {
        "Helpdesk": "Helpdesk",
        "Sepsis": "Sepsis",
        "Fines": "Road_Traffic_Fine_Management_Process",
    }.items():
        yield name, read_log(DATA / "logs" / f"{file}.xes.gz", Settings()).events


def cases_of(events):
    """An even sample, as lists of (activity, values)."""
    names = list(dict.fromkeys(events.case_ids))
    cases = {name: [] for name in names[:: max(len(names) // _CASES, 1)]}
    for row in np.argsort(events.times, kind="stable").tolist():
        if events.case_ids[row] in cases:
            values = tuple(column[row] for column in events.attributes.values())
            cases[events.case_ids[row]].append((events.activities[row], values))
    return list(cases.values())


def spoiled(cases, fields, fault, rate=RATE):
    """The events, an hour apart so that time tells nothing, and the labels. A fault that changes nothing is none."""
    draw, everything = random.Random(1), [event for case in cases for event in case]
    rows, labels = [], {}
    for number, original in enumerate(cases):
        case = original[:]
        if len(case) > 1 and draw.random() < rate:
            fault(case, everything, draw)
        labels[f"c{number}"] = Label("normal" if case == original else "fault", [])
        rows += [(f"c{number}", activity, number + at, *values) for at, (activity, values) in enumerate(case)]
    case_ids, activities, hours, *columns = map(list, zip(*rows, strict=True))
    times = 1_767_571_200_000_000 + np.array(hours) * 3_600_000_000
    return EventBatch(
        case_ids, activities, times, np.zeros(len(rows), bool), dict(zip(fields, columns, strict=True))
    ), labels


def other_faults():
    logs = {name: (cases_of(events), list(events.attributes)) for name, events in sources()}
    rows = ([name, *(_cell(*spoiled(*log, fault)) for log in logs.values())] for name, fault in FAULTS.items())
    print_table(["F1 at the best threshold / at the default", *logs], rows)


def _cell(events, labels):
    if all(label.kind == "normal" for label in labels.values()):
        return "no numbers"
    with tempfile.TemporaryDirectory() as folder:
        write_log(events, log := Path(folder, "log.jsonl"))
        best, default, _, _ = compare(run("score", log)[0], labels)
    return f"{best:.2f} / {default:.2f}"
