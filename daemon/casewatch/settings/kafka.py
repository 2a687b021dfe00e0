"""The cluster, the topics and the metrics port."""

import re
from typing import Annotated, Any, Literal

from msgspec import Meta, field

from casewatch.settings.base import Seconds, Section

TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]{1,249}")


class KafkaSettings(Section):
    bootstrap: Annotated[str | None, Meta(description="Brokers, as `HOST:PORT,...` (`--bootstrap`).")] = None
    input: Annotated[
        str | tuple[str, ...] | None,
        Meta(description="The topics of events (`--input`): names, or regular expressions that match a whole name."),
    ] = None
    properties: Annotated[
        dict[str, Any],
        Meta(description="librdkafka properties for every client. `NAME.file` reads the value of `NAME` from a file."),
    ] = field(default_factory=dict)
    aws_region: Annotated[
        str | None, Meta(description="Log in to Amazon MSK in this region with IAM. It needs the extra `msk`.")
    ] = None
    workers: Annotated[
        int, Meta(ge=1, le=256, description="Replicas to run on this machine, each in a process (`--workers`).")
    ] = 1
    partitioner: Annotated[
        Literal["auto", "murmur2", "crc32", "trusted"],
        Meta(
            description="Which partition owns a case; fixed by a pipeline's first events. `auto` recognises Java's "
            "(`murmur2`) and librdkafka's (`crc32`). `trusted` takes your word that a case never changes partition."
        ),
    ] = "auto"
    connect_timeout: Annotated[Seconds, Meta(description="How long a command waits for a broker at its start.")] = (
        Seconds(5)
    )
    commit_interval: Annotated[
        Seconds, Meta(description="How long events are gathered for one transaction, unless there is a backlog.")
    ] = Seconds(0.05)
    max_wait: Annotated[
        Seconds,
        Meta(description="How long an event waits for earlier ones that have yet to reach another topic or partition."),
    ] = Seconds(2)
    ticks: Annotated[
        bool,
        Meta(description="Let wall time move the clock of a silent partition. False makes a run repeatable."),
    ] = True
    silence_alert_after: Annotated[
        Seconds | None,
        Meta(description="The silence of the whole input that raises an alert. Unset, it is learned; 0 is never."),
    ] = None
    snapshot_bytes: Annotated[
        int, Meta(ge=1, description="A partition's state log may grow by this much, or more if its state is larger.")
    ] = 16_000_000
    kept_models: Annotated[int, Meta(ge=2, le=1000, description="Model versions kept for rolling back.")] = 20

    def __post_init__(self) -> None:
        for entry in self.inputs:
            try:
                re.compile(entry)
            except re.error as error:
                raise ValueError(f"input {entry!r} is no topic's name or regular expression: {error}") from None

    @property
    def inputs(self) -> tuple[str, ...]:
        """Each name or pattern of `input`. A comma inside braces belongs to its pattern."""
        entries = re.split(r",(?![^{]*})", self.input) if isinstance(self.input, str) else self.input or ()
        return tuple(dict.fromkeys(filter(None, map(str.strip, entries))))


class MetricsSettings(Section):
    host: Annotated[str, Meta(description="The address of `/metrics`, `/healthz` and `/readyz`.")] = "0.0.0.0"
    port: Annotated[int, Meta(ge=0, le=65535, description="Their port (`--metrics-port`). 0 takes any free one.")] = (
        9464
    )
    activities: Annotated[
        int, Meta(ge=0, le=10_000, description="Activities that get a label of their own; the rest share `(other)`.")
    ] = 100
    summary_interval: Annotated[Seconds, Meta(description="How often a replica writes to `NAME.metrics`.")] = Seconds(
        10
    )
    stuck_after: Annotated[Seconds, Meta(description="`/healthz` fails when the main loop stands still this long.")] = (
        Seconds(120)
    )
