"""What the commands that look into a pipeline's registry share."""

import argparse
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from casewatch.cli.options import add_setting_flag, add_settings_options
from casewatch.errors import InputError
from casewatch.settings import Settings

if TYPE_CHECKING:
    from confluent_kafka.admin import AdminClient

    from casewatch.kafka.registry.registry import LiveRegistry


def add_pipeline_options(parser: argparse.ArgumentParser) -> None:
    add_setting_flag(parser, "--bootstrap", "kafka.bootstrap", "HOST:PORT", "the Kafka brokers")
    add_setting_flag(parser, "--name", "name", "NAME", "the pipeline")
    add_settings_options(parser)


@contextmanager
def open_registry(settings: Settings) -> Iterator[tuple["AdminClient", "LiveRegistry"]]:
    from casewatch.kafka.clients import connect, partition_count
    from casewatch.kafka.registry.registry import LiveRegistry
    from casewatch.kafka.topics import Topics

    admin, topic = connect(settings), Topics.of(settings.name).models
    if partition_count(admin, topic) is None:
        raise InputError(f"there is no topic {topic}, so no pipeline {settings.name} has run here; check --name")
    with closing(LiveRegistry(settings, admin)) as registry:
        registry.catch_up()
        yield admin, registry
