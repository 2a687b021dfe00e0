"""A small learned process, and engines that watch it."""

import functools
import random

from casewatch.cases.whole_log import traces_of
from casewatch.engine.partition import Engine
from casewatch.settings import Settings
from casewatch.training.learning import train
from casewatch.verdicts.records import encode_record
from tests.support.cases import batch_of, settings_with

STEPS = ("order", "check", "approve", "pay", "ship", "close")
USERS = dict(zip(STEPS, ("clerk", "clerk", "manager", "cashier", "driver", "clerk"), strict=True))


def case(case_id, steps=STEPS, start=0, end=True):
    """About a minute between steps."""
    chance = random.Random(case_id)
    return [
        (
            case_id,
            step,
            start + 60 * at + chance.uniform(0, 20),
            {"user": USERS.get(step), "end": end and at == len(steps) - 1},
        )
        for at, step in enumerate(steps)
    ]


def traffic(count, start=0, prefix="n", every=10):
    return [event for n in range(count) for event in case(f"{prefix}{n}", start=start + every * n)]


def in_order(*streams):
    return batch_of(sorted((event for stream in streams for event in stream), key=lambda event: event[2]))


@functools.cache
def orders_model():
    return train(traces_of(in_order(traffic(600, every=1500)), Settings()), Settings())


def watching(model=None, **keys):
    engine = Engine(settings_with(**keys))
    engine.adopt(model or orders_model())
    return engine


def told(outputs, case_id):
    """The last word of each alert's type."""
    return [alert.type.rpartition(".")[2] for output in outputs for alert in output.alerts if alert.subject == case_id]


def published(outputs):
    verdicts = [encode_record(verdict) for output in outputs for verdict in output.verdicts]
    return verdicts, [encode_record(alert) for output in outputs for alert in output.alerts]
