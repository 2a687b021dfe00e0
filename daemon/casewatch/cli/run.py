"""casewatch run: the daemon."""

import argparse
import logging
import os
import signal

from casewatch.cli.options import add_setting_flag, add_settings_options, settings_from

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_setting_flag(parser, "--bootstrap", "kafka.bootstrap", "HOST:PORT", "the Kafka brokers")
    add_setting_flag(parser, "--input", "kafka.input", "TOPICS", "the topics of events: a,b,c or a regular expression")
    add_setting_flag(parser, "--name", "name", "NAME", "the consumer group, and the prefix of the topics written")
    add_setting_flag(parser, "--model", "model.path", "FILE", "the model to start from")
    add_setting_flag(parser, "--metrics-port", "metrics.port", "N", "the port of /metrics, /healthz and /readyz")
    add_setting_flag(parser, "--workers", "kafka.workers", "N", "replicas to run on this machine")
    add_settings_options(parser)


def run(arguments: argparse.Namespace) -> None:
    from casewatch.kafka.clients import connect
    from casewatch.kafka.topics import check_input_setting, prepare_topics

    settings = settings_from(arguments)
    check_input_setting(settings)
    # As the first process of a container, it would otherwise ignore this signal until it is ready.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    admin = connect(settings)
    prepare_topics(admin, settings)

    # The engine takes a second to import, which a mistyped address should not have to wait for.
    from casewatch.kafka.replica import run_replica
    from casewatch.kafka.signals import stop_on_signals
    from casewatch.kafka.workers import Workers
    from casewatch.telemetry.endpoint import endpoint
    from casewatch.telemetry.metrics import Metrics
    from casewatch.web.server import status_page

    stop = stop_on_signals(signal.SIGTERM, signal.SIGINT)
    watched = Workers(settings) if settings.kafka.workers > 1 else Metrics(settings)
    with endpoint(watched, settings.metrics) as port, status_page(settings):
        log.info("metrics and health checks are on port %d", port)
        if isinstance(watched, Workers):
            watched.run(stop)
        else:
            run_replica(settings, admin, watched, stop)
