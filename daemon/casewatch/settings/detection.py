"""Detectors, thresholds and drift."""

from typing import Annotated, Literal

from msgspec import Meta

from casewatch.settings.base import Section, Share


class DetectionSettings(Section):
    detector: Annotated[
        Literal["auto", "half-space-trees", "isolation-forest"],
        Meta(
            description="`auto` uses the half-space trees, and the isolation forest while they are cold or unhealthy."
        ),
    ] = "auto"
    vector: Annotated[
        Literal["evidence", "paper"], Meta(description="What the detectors score. `paper` is the composite vector.")
    ] = "evidence"
    threshold: Annotated[
        Literal["auto", "empirical", "strict", "relaxed"],
        Meta(description="`auto` is calibrated with each model. The others flag a fixed share of cases."),
    ] = "auto"
    sensitivity: Annotated[
        Share, Meta(description="Trades misses for false alarms under `auto`: higher means more alerts.")
    ] = 0.5


class DriftSettings(Section):
    enabled: Annotated[bool, Meta(description="Report a change of the process, and rediscover at once.")] = True
