"""`casewatch check`: shows how a file or a topic will be read, and what to change."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from casewatch.cli.checks.reading import reading_findings
from casewatch.cli.checks.report import Finding, show
from casewatch.cli.logs import add_log_argument, read_with_progress
from casewatch.cli.options import add_setting_flag, add_settings_options, settings_from
from casewatch.cli.terminal import say
from casewatch.errors import CasewatchError, InputError
from casewatch.events.wire.decoding import RegistryUnavailable
from casewatch.settings import Settings

_READING = "reading needs READ on the topic and on the group"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_log_argument(parser, optional=True)
    add_setting_flag(parser, "--bootstrap", "kafka.bootstrap", "HOST:PORT", "the Kafka brokers")
    add_setting_flag(parser, "--input", "kafka.input", "TOPICS", "the topics to check, when no LOG is given")
    add_setting_flag(parser, "--topic", "kafka.input", "TOPICS", "the same as --input")
    add_setting_flag(parser, "--name", "name", "NAME", "the pipeline whose topics and permissions to check")
    add_settings_options(parser)


def run(arguments: argparse.Namespace) -> None:
    settings = settings_from(arguments)
    if arguments.log is None and not settings.kafka.input:
        raise InputError("name a log file, or a topic with --bootstrap HOST:PORT --input TOPIC")
    problems = show(_of_file(arguments.log, settings) if arguments.log else _of_topic(settings))
    if problems:
        raise InputError(f"found {problems} problem{'s' * (problems != 1)} to put right")
    say("Found nothing that would stop casewatch")


def _of_file(path: Path, settings: Settings) -> Iterator[Finding]:
    log = read_with_progress(path, settings)
    yield from reading_findings(log.events, log.mapping, log.notes, settings)
    for refusal in log.refusals:
        yield Finding("bad rows", "warning", f"{log.unit} {refusal.index}", refusal.reason)
    if log.refusals:
        yield Finding("bad rows", "warning", "in all", f"{len(log.refusals):,} skipped")


def _of_topic(settings: Settings) -> Iterator[Finding]:
    from casewatch.cli.checks.cluster import cluster_findings
    from casewatch.cli.checks.topic import topic_findings
    from casewatch.kafka.clients import connect
    from casewatch.kafka.topics import check_input_setting, input_partitions
    from casewatch.training.learning import starting_model

    check_input_setting(settings)
    admin = connect(settings)
    starting_model(settings)
    try:
        inputs = input_partitions(admin, settings)
    except InputError:
        raise
    except CasewatchError as error:  # the other permissions are still worth knowing
        inputs = {}
        yield Finding("messages", "problem", "input", f"{error}; {_READING}")
    for topic, partitions in inputs.items():
        try:
            yield from topic_findings(topic, partitions, settings, alone=len(inputs) == 1)
        except InputError:
            raise
        except RegistryUnavailable as error:
            yield Finding("messages", "problem", "fields.schema_registry", str(error))
        except CasewatchError as error:
            yield Finding("messages", "problem", topic, f"{error}; {_READING}")
    yield from cluster_findings(admin, list(inputs), settings)
