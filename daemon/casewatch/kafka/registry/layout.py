"""The facts that a pipeline's first start fixes: its shards, and the numbers of its input topics."""

from collections.abc import Collection
from itertools import count, takewhile

from confluent_kafka.admin import AdminClient

from casewatch.errors import InputError
from casewatch.kafka.clients import partition_count
from casewatch.kafka.registry.registry import LiveRegistry, ModelRegistry
from casewatch.kafka.topics import Topics
from casewatch.settings import Settings


def numbered_inputs(registry: ModelRegistry) -> list[str]:
    return [registry.facts[name] for name in takewhile(registry.facts.__contains__, map(_fact, count()))]


def input_number(registry: LiveRegistry, topic: str) -> int:
    while topic not in (known := numbered_inputs(registry)):
        registry.agree(**{_fact(len(known)): topic})
    return known.index(topic)


def check_layout(admin: AdminClient, registry: ModelRegistry, topics: Collection[str], settings: Settings) -> None:
    """Topics may come and go, but a pipeline with none of its own left is most likely a forgotten `--name`."""
    known = numbered_inputs(registry)
    if known and set(known).isdisjoint(topics):
        raise InputError(f"the pipeline {settings.name} watches {', '.join(known)}; choose another --name")
    if registry.facts.get("partitioner", settings.kafka.partitioner) == "trusted" and len({*known, *topics}) > 1:
        raise InputError("kafka.partitioner=trusted holds for one input topic only; choose another --name without it")
    own = Topics.of(settings.name)
    shards = int(registry.facts.get("shards") or partition_count(admin, own.state) or 0)
    for topic in (own.state, own.repartition):
        if (partition_count(admin, topic) or shards) < shards:
            raise InputError(f"{topic} needs the {shards} partitions that the pipeline {settings.name} began with")


def _fact(number: int) -> str:
    return f"input.{number}" if number else "input"
