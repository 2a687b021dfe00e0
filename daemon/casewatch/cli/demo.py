"""casewatch demo: the real daemon on librdkafka's embedded broker, fed by the simulator."""

import argparse
import logging
import signal
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing

from msgspec.structs import replace

from casewatch.cli.options import add_setting_flag, add_settings_options, settings_from
from casewatch.errors import InputError
from casewatch.settings import Settings
from casewatch.settings.kafka import KafkaSettings

log = logging.getLogger(__name__)

_INPUT = "events"
_HISTORY_EVENTS = 11_000  # sent at once, so that the first model need not wait for its cases
_BATCH_EVENTS, _BATCH_SECONDS = 30, 0.2
_ABOUT = {
    "orders": "simulating online orders; a release with a bug comes in 20 seconds, and then another trouble every 100",
    "claims": "simulating insurance claims, about a day a second; one in twenty is anomalous",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--process", choices=_ABOUT, default="orders", help="what to simulate (default: orders)")
    parser.add_argument("--seconds", type=float, metavar="N", help="stop after this long (default: on Ctrl-C)")
    add_setting_flag(parser, "--metrics-port", "metrics.port", "N", "the port of /metrics; by default any free one")
    add_settings_options(parser)
    parser.set_defaults(set=["metrics.host=127.0.0.1", "metrics.port=0"])


def run(arguments: argparse.Namespace) -> None:
    from casewatch.events.packed import Texts
    from casewatch.kafka.clients import connect
    from casewatch.kafka.embedded import embedded_broker
    from casewatch.kafka.replica import run_replica
    from casewatch.kafka.signals import stop_on_signals
    from casewatch.kafka.topics import Topics
    from casewatch.offline.rehearsal import rehearsing
    from casewatch.telemetry.endpoint import endpoint
    from casewatch.telemetry.metrics import Metrics
    from casewatch.web.server import status_page

    settings = settings_from(arguments)
    if arguments.seconds is not None and not 0 < arguments.seconds < threading.TIMEOUT_MAX:
        raise InputError("--seconds takes a number above 0")
    stop, metrics = stop_on_signals(signal.SIGTERM, signal.SIGINT), Metrics(settings)
    with rehearsing(), embedded_broker([_INPUT, *Topics.of(settings.name)]) as bootstrap:
        _ = Texts.of([""]).hashes  # a first kernel, so that compiling does not wait for the group to form
        settings = replace(settings, kafka=KafkaSettings(bootstrap=bootstrap, input=_INPUT))
        with endpoint(metrics, settings.metrics) as port, status_page(settings), ThreadPoolExecutor() as threads:
            log.info(_ABOUT[arguments.process])
            log.info("metrics: http://%s:%d/metrics", settings.metrics.host, port)
            jobs: list[Future[object]] = [threads.submit(_print_alerts, settings, stop)]
            jobs.append(threads.submit(_send, arguments.process, settings, stop))
            jobs.append(threads.submit(stop.wait, arguments.seconds))
            for job in jobs:
                job.add_done_callback(lambda _: stop.set())
            try:
                run_replica(settings, connect(settings), metrics, stop)
            finally:
                stop.set()
            for job in jobs:
                job.result()


def _send(process: str, settings: Settings, stop: threading.Event) -> None:
    from casewatch.events.writing import event_messages
    from casewatch.kafka.clients import new_producer
    from casewatch.simulation import orders
    from casewatch.simulation.simulator import Scenario, endless

    producer = new_producer(settings)
    batches = endless(Scenario(stall_rate=0.005), _BATCH_EVENTS)
    if process == "orders":
        batches = orders.endless_orders(orders.RECURRING, 0, orders.RATE, orders.START, "order-", _BATCH_EVENTS)
    for number, events in enumerate(batches):
        for key, value in zip(*event_messages(events, 0, len(events)), strict=True):
            producer.produce(_INPUT, value, key)
        producer.poll(0)
        if stop.wait(_BATCH_SECONDS if number * _BATCH_EVENTS > _HISTORY_EVENTS else 0):
            break
    producer.flush(5)


def _print_alerts(settings: Settings, stop: threading.Event) -> None:
    from casewatch.cli.output import open_alerts
    from casewatch.kafka.clients import connect, require_topic
    from casewatch.kafka.reader import PartitionReader
    from casewatch.kafka.topics import Topics
    from casewatch.verdicts.decoding import decode_alert

    topic = Topics.of(settings.name).alerts
    with closing(PartitionReader(settings, topic)) as feed, open_alerts(None) as output:
        feed.follow(dict.fromkeys(range(require_topic(connect(settings), topic)), 0))
        while not stop.is_set():
            if records := feed.read(1000, 0.2):
                output.write([decode_alert(record.value()) for record in records])
