"""Every setting, in one typed tree."""

import re
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import Meta, field

from casewatch.settings.alerts import Suppression
from casewatch.settings.base import Section
from casewatch.settings.cases import CaseSettings, LimitSettings
from casewatch.settings.detection import DetectionSettings, DriftSettings
from casewatch.settings.discovery import DiscoverySettings
from casewatch.settings.fields import FieldSettings
from casewatch.settings.incidents import IncidentSettings
from casewatch.settings.kafka import KafkaSettings, MetricsSettings
from casewatch.settings.model import ModelSettings
from casewatch.settings.rules import Rule
from casewatch.settings.scoring import ScoringSettings, TimingSettings
from casewatch.settings.web import WebSettings


class Settings(Section):
    name: Annotated[
        str,
        Meta(description="The consumer group, and the prefix of every topic."),
    ] = "casewatch"
    timezone: Annotated[
        str, Meta(description="The IANA zone of working days and hours, and of timestamps that have no offset.")
    ] = "UTC"
    kafka: KafkaSettings = field(default_factory=KafkaSettings)
    fields: FieldSettings = field(default_factory=FieldSettings)
    cases: CaseSettings = field(default_factory=CaseSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    discovery: DiscoverySettings = field(default_factory=DiscoverySettings)
    scoring: ScoringSettings = field(default_factory=ScoringSettings)
    timing: TimingSettings = field(default_factory=TimingSettings)
    detection: DetectionSettings = field(default_factory=DetectionSettings)
    drift: DriftSettings = field(default_factory=DriftSettings)
    incidents: IncidentSettings = field(default_factory=IncidentSettings)
    limits: LimitSettings = field(default_factory=LimitSettings)
    metrics: MetricsSettings = field(default_factory=MetricsSettings)
    web: WebSettings = field(default_factory=WebSettings)
    rules: tuple[Rule, ...] = ()
    suppress: tuple[Suppression, ...] = ()

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,200}", self.name):
            raise ValueError("name takes up to 200 letters, digits, dots, dashes and underscores, as Kafka's topics do")
        try:
            ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"timezone {self.timezone!r} is not an IANA zone such as 'Europe/Paris'") from None
