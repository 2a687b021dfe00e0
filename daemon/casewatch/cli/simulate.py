"""`casewatch simulate`: insurance claims or online orders with labelled faults, as a log or as a feed to Kafka."""

import argparse
import math
import signal
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from casewatch.cli.options import add_settings_options, settings_from
from casewatch.cli.terminal import progress, say
from casewatch.collector import without_collector
from casewatch.errors import InputError
from casewatch.events.batch import EventBatch
from casewatch.events.files.opening import STANDARD_STREAM
from casewatch.events.files.writers import created, format_of, write_delimited
from casewatch.events.writing import write_log
from casewatch.settings import Settings
from casewatch.settings.base import Seconds
from casewatch.simulation import orders
from casewatch.simulation.labels import NORMAL, Label, label_columns
from casewatch.simulation.live import live, live_orders
from casewatch.simulation.simulator import Scenario, simulate

_CASES, _MOST_CASES, _MOST_DAYS = 5_000, 5_000_000, 100 * 365
_RATE = 50
_ORDERS = 18_000  # half an hour's, which holds each of the recurring troubles
_OF_CLAIMS = ("anomaly_rate", "out_of_hours_rate", "stall_rate", "no_end_markers", "event_ids")

_Log = tuple[EventBatch, list[Label]]
_Feed = Callable[[float, int], Iterator[EventBatch]]  # given the events a second, and the time


def _between(kind: type[int] | type[float], low: float, high: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            number = kind(text)
        except ValueError:
            number = math.nan
        if not low <= number <= high:
            raise argparse.ArgumentTypeError(f"expected a {'whole ' * (kind is int)}number from {low:,} to {high:,}")
        return number

    return parse


def _trouble(text: str) -> orders.Trouble:
    kind, *numbers = text.split(":")
    try:
        if kind == "none" and not numbers:
            return orders.Trouble("outage", 0, 0)
        start, seconds, size = numbers + [""] * (3 - len(numbers))
        if kind in orders.KINDS and (not size or 0 <= float(size) <= (1000 if kind == "slow" else 1)):
            lasts = Seconds.parse(seconds) if seconds else _MOST_DAYS * 86_400
            return orders.Trouble(kind, Seconds.parse(start), lasts, float(size) if size else None)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected none, or one of {', '.join(orders.KINDS)} as in bug:15m:5m:0.08")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_share = partial(add, type=_between(float, 0, 1), metavar="SHARE")
    add("--process", choices=("claims", "orders"), default="claims", help="what to simulate (default: claims)")
    add(
        "--trouble",
        type=_trouble,
        action="append",
        metavar="KIND:START[:LENGTH[:SIZE]]",
        help="of orders; repeat it for several (default: each kind in turn)",
    )
    add("-o", "--output", type=Path, metavar="FILE", help=".csv, .jsonl, .xes or .parquet (default: standard output)")
    add("--labels", type=Path, metavar="FILE", help="write each case's kind of anomaly and its positions, as CSV")
    add(
        "--cases",
        type=_between(int, 1, _MOST_CASES),
        metavar="N",
        help=f"how many (default: {_CASES:,} claims, or {_ORDERS:,} orders)",
    )
    add("--seed", type=_between(int, 0, 2**64), default=0, metavar="N", help="a seed gives one log (default: 0)")
    add_share("--anomaly-rate", help="cases with one of the six kinds of anomaly (default: 0.05)")
    add_share("--out-of-hours-rate", default=0.0, help="cases with a step outside its hours (default: 0)")
    add_share("--stall-rate", default=0.0, help="cases that stall, and then go on (default: 0)")
    add("--cases-per-day", type=_between(float, 0.01, 10**9), metavar="N", help="arrivals (default: 20 or more)")
    add("--no-end-markers", action="store_true", help="leave it to silence to close cases")
    add("--event-ids", action="store_true", help="give every event an id")
    add("--bootstrap", metavar="HOST:PORT", help="the Kafka brokers to feed (kafka.bootstrap)")
    add("--topic", help="feed this topic endlessly, on the wall clock, instead of writing a log")
    add("--rate", type=_between(float, 0.1, 10**7), metavar="N", help=f"events a second of the feed (default: {_RATE})")
    add_settings_options(parser)


def run(arguments: argparse.Namespace) -> None:
    whole, endless = _orders(arguments) if arguments.process == "orders" else _claims(arguments)
    if not arguments.topic:
        if arguments.rate or arguments.bootstrap:
            raise InputError("name the topic to feed with --topic")
        cases = arguments.cases or (_ORDERS if arguments.process == "orders" else _CASES)
        if arguments.cases_per_day and cases / arguments.cases_per_day > _MOST_DAYS:
            raise InputError("the log would span over 100 years; raise --cases-per-day")
        _write(partial(whole, cases), arguments.output or STANDARD_STREAM, arguments.labels)
    elif arguments.cases or arguments.output or arguments.labels or arguments.cases_per_day:
        raise InputError("--topic feeds endlessly at --rate; to send a log, write it and use `casewatch produce`")
    else:
        settings = settings_from(arguments)
        kafka = replace(settings.kafka, bootstrap=arguments.bootstrap or settings.kafka.bootstrap)
        _feed_for_ever(endless, arguments.rate or _RATE, replace(settings, kafka=kafka), arguments.topic)


def _claims(arguments: argparse.Namespace) -> tuple[Callable[[int], _Log], _Feed]:
    scenario = Scenario(
        0.05 if arguments.anomaly_rate is None else arguments.anomaly_rate,
        arguments.seed,
        arguments.out_of_hours_rate,
        arguments.stall_rate,
        not arguments.no_end_markers,
        arguments.event_ids,
        arguments.cases_per_day,
    )
    if scenario.anomaly_rate + scenario.out_of_hours_rate + scenario.stall_rate > 1 + 1e-9:
        raise InputError("a case has at most one anomaly, so the three rates may add up to 1 at most")
    if arguments.trouble:
        raise InputError("--trouble needs --process orders")
    return partial(simulate, **asdict(scenario)), partial(live, scenario)


def _orders(arguments: argparse.Namespace) -> tuple[Callable[[int], _Log], _Feed]:
    for name in _OF_CLAIMS:
        if getattr(arguments, name):
            raise InputError(f"--{name.replace('_', '-')} is for claims; orders take --trouble")
    troubles, rate = arguments.trouble or orders.RECURRING, (arguments.cases_per_day or 0) / 86_400 or orders.RATE

    def whole(cases: int) -> _Log:
        return orders.order_events(cases / rate, troubles, arguments.seed, rate)

    return whole, partial(live_orders, troubles, arguments.seed)


def _write(make: Callable[[], _Log], output: Path, labels_path: Path | None) -> None:
    format_of(output)
    if labels_path:
        format_of(labels_path, ("csv",))
        if labels_path.resolve() == output.resolve():
            raise InputError("--labels and --output name the same file")
    with progress("Simulating"), without_collector():
        events, labels = make()
        if labels_path:
            with created(labels_path) as file:
                write_delimited(label_columns(labels), file)
        write_log(events, output)
    anomalous = sum(label.kind != NORMAL for label in labels)
    say(f"Simulated {len(events):,} events in {len(labels):,} cases, {anomalous:,} of them anomalous")


def _feed_for_ever(feed: _Feed, rate: float, settings: Settings, topic: str) -> None:
    from casewatch.cli.sending import open_sender
    from casewatch.kafka.signals import stop_on_signals

    with open_sender(settings, topic) as sender:
        stop = stop_on_signals(signal.SIGTERM, signal.SIGINT)
        say(f"Feeding {topic} about {rate:g} events a second")
        for batch in feed(rate, time.time_ns() // 1000):
            if stop.wait(batch.times[-1] / 1e6 - time.time()):
                return
            sender.send(batch)
