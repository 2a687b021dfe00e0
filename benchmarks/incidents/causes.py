"""Seeded incidents among orders with twenty further attributes, some of them correlated."""

from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np

from benchmarks.tables import header, row
from casewatch.cases.whole_log import traces_of
from casewatch.offline.monitor import Monitor
from casewatch.settings import Settings
from casewatch.simulation.orders import Trouble, order_events
from casewatch.training.learning import train
from tests.support.cases import settings_with
from tests.support.incidents import replayed

INCIDENTS = 100
START, SECONDS = 110, 190
KINDS = {"bug": 0.08, "declines": 0.4, "slow": 3.0}  # kind: size


def copies(random, troubled, later, blamed):
    """By order. Half of the fields copy another for 60% to 90% of the orders; three of them copy the guilty one.

    After the start, 85% to 100% of the troubled orders have the blamed value, which other orders have as they did.
    """
    count, columns = len(troubled), []
    for field in range(17):
        size = int(random.integers(2, 12))
        codes = random.choice(size, count, p=random.dirichlet(np.full(size, 3)))
        if field == 0:
            codes = np.where(random.random(count) < random.uniform(0.03, 0.3), size, codes)
            if blamed:
                codes[troubled & later & (random.random(count) < random.uniform(0.85, 1))] = size
            value = f"v{size}"
        elif field % 2:
            source = columns[0 if field < 7 else int(random.integers(field))]
            codes = np.where(random.random(count) < random.uniform(0.6, 0.9), source, random.permutation(source))
        columns.append(codes)
    return columns, value


def network(random, troubled, later, blamed):
    """By order. Each field depends on an earlier one through a random table, and any of them may be the guilty one.

    The troubled orders are drawn again until they have its value, so they also have what goes with that.
    """
    count, columns = 20 * len(troubled), []
    for field in range(17):
        source = columns[random.integers(field)] if field else np.zeros(count, int)
        table = random.dirichlet(np.full(random.integers(3, 9), 0.3 if field else 3), source.max() + 1)
        columns.append((table.cumsum(axis=1)[source, :-1] < random.random((count, 1))).sum(axis=1))
    columns = random.permutation(columns)
    value = np.abs(np.bincount(columns[0]) / count - random.uniform(0.03, 0.3)).argmin()
    drawn = np.arange(len(troubled))
    if blamed:
        drawn[troubled & later] = random.choice(np.flatnonzero(columns[0] == value), (troubled & later).sum())
    return columns[:, drawn], f"v{value}"


def attributes(random, columns):
    """The columns under shuffled names, with three that hold identifiers or numbers; and the first column's name."""
    count, names = len(columns[0]), [f"field-{number}" for number in random.permutation(len(columns))]
    values = {name: np.char.add("v", codes.astype(str)) for name, codes in zip(names, columns, strict=True)}
    values |= {"number": np.arange(count) + 10**6, "session": np.char.add("s", random.permutation(count).astype(str))}
    # In order of name, or an exact tie would go to the guilty field.
    return dict(sorted(values.items())) | {"weight": random.lognormal(0, 1, count).round(2)}, names[0]


def first_causes(seed, model, generator, blamed):
    """The truth, and the first cause when the incident opened and at its last record."""
    kind = list(KINDS)[seed % len(KINDS)]
    events, labels = order_events(SECONDS, [Trouble(kind, START, size=KINDS[kind])], seed)
    orders, random = np.array([int(case[6:]) for case in events.case_ids]), np.random.default_rng(seed)
    troubled = np.array([label.kind == kind for label in labels])
    if kind == "slow":  # only some orders are slow: the rest ship as they would have
        troubled &= random.random(len(labels)) < 0.3
        times, calm = events.times.copy(), order_events(SECONDS, [], seed)[0]
        usual = dict(zip(zip(calm.case_ids, calm.activities, strict=True), calm.times.tolist(), strict=True))
        for at in np.flatnonzero(~troubled[orders]).tolist():
            times[at] = usual[events.case_ids[at], events.activities[at]]
        order = np.argsort(times, kind="stable")
        cases, steps = (np.array(column, object)[order].tolist() for column in (events.case_ids, events.activities))
        events, orders = replace(events, case_ids=cases, activities=steps, times=times[order]), orders[order]
    columns, value = generator(random, troubled, np.arange(len(labels)) >= troubled.argmax(), blamed)
    values, field = attributes(random, columns)
    events = replace(events, attributes={name: column[orders].tolist() for name, column in values.items()})
    monitor = Monitor(settings_with(model__refresh=False), model)
    calm = int(events.times.searchsorted(events.times[0] + (START - 10) * 10**6))
    monitor.process(events.slice(0, calm))  # at once, which halves the time
    found = replayed(events.slice(calm, len(events)), monitor=monitor, verdicts=False)
    records = [alert["data"] for alert in found.alerts if ".incident." in alert["type"]]
    records = [data for data in records if data["incident"] == records[0]["incident"]]
    named = [next(((each["field"], each["value"]) for each in data["causes"]), None) for data in records]
    return ((field, value) if blamed else None), named


def table():
    calm = order_events(300, seed=999)[0]
    model = train(traces_of(replace(calm, attributes={}), Settings()), Settings())
    header("Attributes", "Incidents", "Opened", "Right when it opens", "Right at its last record")
    for generator, blamed in product((copies, network), (True, False)):
        counts, count = Counter(), INCIDENTS if blamed else INCIDENTS // 2
        for seed in range(count):
            truth, named = first_causes(1000 * blamed + seed, model, generator, blamed)
            counts.update(opened=bool(named), first=named[:1] == [truth], last=named[-1:] == [truth])
        incidents = f"{count} {'with a cause' if blamed else 'without one'}"
        row(generator.__name__, incidents, *(counts[key] for key in ("opened", "first", "last")))
