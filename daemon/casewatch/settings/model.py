"""Where the reference model comes from, and how often it is replaced."""

from typing import Annotated

from msgspec import Meta

from casewatch.settings.base import Count, Seconds, Section


class ModelSettings(Section):
    path: Annotated[
        str | None, Meta(description="The model to start from (`--model`): ours, or a drawn `.bpmn` or `.pnml`.")
    ] = None
    pool: Annotated[
        str | None,
        Meta(description="The pool of a BPMN file to use, by name or id. Unset: the one whose tasks the log has."),
    ] = None
    refresh: Annotated[bool, Meta(description="Keep rediscovering. False keeps the first model.")] = True
    warmup_cases: Annotated[Count, Meta(description="Closed cases needed for the first model.")] = 100
    window_cases: Annotated[Count, Meta(description="The most closed cases that a model learns from.")] = 5_000
    window_events: Annotated[Count, Meta(description="The most events that a model learns from.")] = 200_000
    refresh_cases: Annotated[
        Count, Meta(description="Rediscover after this many closed cases; sooner while the stream is young.")
    ] = 20_000
    refresh_interval: Annotated[
        Seconds, Meta(description="Rediscover after this long, if any case has closed meanwhile.")
    ] = Seconds(3600)
